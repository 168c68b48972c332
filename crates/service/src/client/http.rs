//! Native frames over HTTP.

use std::time::Duration;

use futures::future::BoxFuture;
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use hyper::{StatusCode, Uri};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use serde::Deserialize;

use super::retries::Retries;
use crate::admission::{ANSWER_LIMITS, Ticket};
use crate::error::{Error, Result, ensure, invalid, with_causes};
use crate::model::{Answer, Request};
use crate::settings::Settings;
use crate::tls;
use crate::wire::{BodyReader, MinimumRate, OutgoingBody, frame};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// Shorter than the server's, so that a request seldom meets a connection as it closes.
const IDLE_TIMEOUT: Duration = Duration::from_secs(30);

const LONGEST_ERROR: u64 = 1 << 20;

pub(super) struct HttpTransport {
    client: Client<HttpsConnector<HttpConnector>, axum::body::Body>,
    uri: Uri,
    authorization: Option<HeaderValue>,
    attempts: u32,
    rate: MinimumRate,
}

#[derive(Deserialize)]
struct Refusal {
    error: String,
    kind: String,
}

impl HttpTransport {
    pub fn new(url: &str, settings: &Settings) -> Result<Self> {
        ensure!(
            !url.contains(['@', '?', '#']),
            "an HTTP URL may have no user, query or fragment; a token goes in CL_ACTORS_TOKEN or service.token_file"
        );
        let uri = format!("{}{}", url.trim_end_matches('/'), frame::PATH)
            .parse()
            .map_err(|error| invalid!("{url}: {error}"))?;
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_nodelay(true);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let tls = tls::for_client(settings, url.starts_with("https"))?;
        let connector = HttpsConnectorBuilder::new()
            .with_tls_config(tls)
            .https_or_http()
            .enable_http1()
            .wrap_connector(tcp);
        let authorization = settings.read_token()?.map(|token| {
            let mut value = HeaderValue::try_from(format!("Bearer {}", token.0))
                .expect("a token is visible ASCII");
            value.set_sensitive(true);
            value
        });
        let client = Client::builder(TokioExecutor::new())
            .pool_timer(TokioTimer::new())
            .pool_idle_timeout(IDLE_TIMEOUT)
            .build(connector);
        Ok(Self {
            client,
            uri,
            authorization,
            attempts: settings.client.attempts,
            rate: MinimumRate::new(&settings.limits),
        })
    }

    pub fn run<'a>(
        &'a self,
        request: Request,
        ticket: &'a Ticket,
    ) -> BoxFuture<'a, Result<Answer>> {
        Box::pin(async move {
            let limits = ticket.answer_limits_header(request.json_outputs.bytes_per_value());
            let limits = limits.and_then(|text| HeaderValue::try_from(text).ok());
            let (body, mut retries) = (frame::write_request(request)?, Retries::new(self.attempts));
            loop {
                match self.post(body.clone(), limits.clone(), ticket).await {
                    Ok(response) => return Ok(response),
                    Err(error) => retries.after(error).await?,
                }
            }
        })
    }

    async fn post(
        &self,
        body: OutgoingBody,
        answer_limits: Option<HeaderValue>,
        ticket: &Ticket,
    ) -> Result<Answer> {
        let mut request = hyper::Request::new(body.into_body());
        (*request.method_mut(), *request.uri_mut()) = (hyper::Method::POST, self.uri.clone());
        request.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(frame::CONTENT_TYPE));
        request
            .headers_mut()
            .extend(self.authorization.clone().map(|value| (AUTHORIZATION, value)));
        if let Some(limits) = answer_limits {
            request.headers_mut().insert(ANSWER_LIMITS, limits);
        }

        let server = self.uri.authority().map_or("", |authority| authority.as_str());
        let response = self.client.request(request).await.map_err(|error| {
            let (causes, cause) = (with_causes(&error), std::error::Error::source(&error));
            if error.is_connect() {
                Error::Unreachable(format!("cannot connect to {server}: {causes}"))
            } else if cause
                .and_then(|cause| cause.downcast_ref())
                .is_some_and(hyper::Error::is_parse)
            {
                Error::Unreachable(format!(
                    "{server} does not answer in HTTP; if it has a certificate, use https://"
                ))
            } else {
                Error::Unavailable(format!("the connection to {server} broke: {causes}"))
            }
        })?;
        let status = response.status();
        let mut reader = BodyReader::of_body(response.into_body(), self.rate, Error::Unavailable);
        if status == StatusCode::OK {
            return frame::read_response(reader, ticket).await;
        }
        let body = reader.read_bytes(reader.len().min(LONGEST_ERROR) as usize).await?;
        Err(match serde_json::from_slice(&body) {
            Ok(Refusal { error, kind }) => Error::from_kind(&kind, error),
            // A proxy may answer with these statuses and no error body of ours.
            Err(_) if matches!(status.as_u16(), 429 | 502..=504) => {
                Error::Unavailable(format!("{server} answered {status}"))
            }
            Err(_) => {
                Error::Unreachable(format!("{server} answered {status}, and not as cl-actors does"))
            }
        })
    }
}
