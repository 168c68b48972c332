//! The HTTP endpoints.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Request as HttpRequest, State};
use axum::http::header::{CONTENT_ENCODING, CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::dispatcher::Dispatcher;
use crate::admission::{ANSWER_LIMITS, AnswerLimit};
use crate::error::{Error, Result, ensure, invalid, quoted, status_of};
use crate::model::{Metadata, Request};
use crate::wire::{BodyReader, OutgoingBody, frame, oip_request, oip_response};

const JSON_LENGTH: HeaderName = HeaderName::from_static("inference-header-content-length");

/// A front is ready if the service behind it answers within this time.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

type Shared = State<Arc<Dispatcher>>;

/// A model's name, and perhaps its version.
#[derive(Deserialize)]
struct Model {
    name: String,
    version: Option<String>,
}

type Named = Result<Path<Model>, PathRejection>;

fn model_in(path: Named) -> Result<Model> {
    path.map(|Path(model)| model).map_err(|rejection| invalid!("{rejection}"))
}

pub(super) fn all(dispatcher: Arc<Dispatcher>) -> Router {
    let mut router = Router::new()
        .route("/v2", get(about))
        .route("/v2/health/live", get(async || Json(json!({"live": true}))))
        .route("/v2/health/ready", get(ready))
        .route("/v2/repository/index", post(index))
        .route("/metrics", get(metrics))
        .route(frame::PATH, post(native));
    for model in ["/v2/models/{name}", "/v2/models/{name}/versions/{version}"] {
        router = router
            .route(
                model,
                get(async |State(dispatcher): Shared, path| {
                    describe(&dispatcher, path).await.map(Json).map_err(Refusal)
                }),
            )
            .route(&format!("{model}/ready"), get(model_ready))
            .route(&format!("{model}/infer"), post(infer));
    }
    let unknown = async |method: Method, uri: Uri| {
        Refusal(Error::NotFound(format!(
            "there is no endpoint {method:.20} {}",
            quoted(uri.path())
        )))
    };
    router
        .fallback(unknown)
        .method_not_allowed_fallback(async move |method, uri| {
            (StatusCode::METHOD_NOT_ALLOWED, unknown(method, uri).await)
        })
        .with_state(dispatcher)
}

pub(super) fn error_json(error: &Error) -> String {
    json!({"error": error.to_string(), "kind": error.kind()}).to_string()
}

/// An error as an HTTP response.
pub(super) struct Refusal(pub Error);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let Self(error) = self;
        let status =
            StatusCode::from_u16(status_of(&error)).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        let advice = match error {
            Error::Busy(_) | Error::Unavailable(_) => Some([(RETRY_AFTER, "1")]),
            Error::Unauthorized(_) => Some([(WWW_AUTHENTICATE, "Bearer")]),
            _ => None,
        };
        (status, advice, [(CONTENT_TYPE, "application/json")], error_json(&error)).into_response()
    }
}

async fn about() -> Json<Value> {
    Json(
        json!({"name": "cl-actors", "version": env!("CARGO_PKG_VERSION"), "extensions": ["binary_tensor_data"]}),
    )
}

async fn ready(State(dispatcher): Shared) -> impl IntoResponse {
    let answers = async || {
        matches!(
            tokio::time::timeout(PROBE_TIMEOUT, dispatcher.backend.pipelines()).await,
            Ok(Ok(_))
        )
    };
    let is_ready = dispatcher.is_ready() && answers().await;
    let status = if is_ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    (status, Json(json!({"live": true, "ready": is_ready})))
}

async fn describe(dispatcher: &Dispatcher, path: Named) -> Result<Metadata> {
    let Model { name, version } = model_in(path)?;
    dispatcher.backend.describe_version(&name, version.as_deref()).await
}

async fn model_ready(State(dispatcher): Shared, path: Named) -> Result<impl IntoResponse, Refusal> {
    let (metadata, is_ready) = (describe(&dispatcher, path).await?, dispatcher.is_ready());
    let status = if is_ready { StatusCode::OK } else { StatusCode::SERVICE_UNAVAILABLE };
    Ok((status, Json(json!({"name": metadata.name, "ready": is_ready}))))
}

async fn index(State(dispatcher): Shared) -> Result<Json<Value>, Refusal> {
    let state = if dispatcher.is_ready() { "READY" } else { "UNAVAILABLE" };
    let entry =
        |model: Metadata| json!({"name": model.name, "version": model.versions[0], "state": state});
    Ok(Json(dispatcher.backend.pipelines().await?.into_iter().map(entry).collect()))
}

async fn metrics(State(dispatcher): Shared) -> impl IntoResponse {
    (
        [(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        dispatcher.metrics.text(),
    )
}

/// The handle that the answer to an upload carries, as an extension of the HTTP response.
#[derive(Clone)]
pub(super) struct Uploaded(pub String);

fn respond(content_type: &'static str, parts: OutgoingBody, handle: Option<String>) -> Response {
    let mut response = Response::new(Body::new(parts));
    if let Some(handle) = handle {
        response.extensions_mut().insert(Uploaded(handle));
    }
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

async fn native(State(dispatcher): Shared, request: HttpRequest) -> Result<Response, Refusal> {
    let limits =
        request.headers().get(ANSWER_LIMITS).map(|value| value.to_str().unwrap_or_default());
    let limits = AnswerLimit::from_header(limits);
    let mut reader = BodyReader::of_request(request.into_body(), dispatcher.rate);
    let answer = async { dispatcher.answer_frame(&mut reader, limits?).await }.await;
    reader.discard();
    let (body, handle) = answer?;
    Ok(respond(frame::CONTENT_TYPE, body, handle))
}

fn json_length(headers: &HeaderMap) -> Result<Option<u64>> {
    let is_plain = headers.get(CONTENT_ENCODING).is_none_or(|encoding| encoding == "identity");
    ensure!(is_plain, "a compressed request is not supported; send it without Content-Encoding");
    let parse = |value: &HeaderValue| value.to_str().ok().and_then(|text| text.parse().ok());
    let length = headers.get(JSON_LENGTH).map(parse);
    length
        .map(|length| {
            length.ok_or_else(|| {
                invalid!("Inference-Header-Content-Length must be a number of bytes")
            })
        })
        .transpose()
}

/// Gives a request the model that its URL names. A body that names another one is at fault.
fn address(request: &mut Request, name: &str, version: Option<String>) -> Result<()> {
    ensure!(
        ["", name].contains(&request.pipeline.as_str()),
        "the body's model_name is {}, but the URL's is {}",
        quoted(&request.pipeline),
        quoted(name)
    );
    if let (Some(in_body), Some(in_url)) = (&request.version, &version) {
        ensure!(
            in_body == in_url,
            "the body's model_version is {}, but the URL's is {}",
            quoted(in_body),
            quoted(in_url)
        );
    }
    (request.pipeline, request.version) = (name.to_owned(), version.or(request.version.take()));
    Ok(())
}

async fn infer(
    State(dispatcher): Shared,
    path: Named,
    request: HttpRequest,
) -> Result<Response, Refusal> {
    let Model { name, version } = model_in(path)?;
    let json_length = json_length(request.headers());
    let mut reader = BodyReader::of_request(request.into_body(), dispatcher.rate);
    let read = async {
        let (json_length, ticket) = (json_length?, dispatcher.admit(&mut reader).await?);
        Ok((oip_request::read(&mut reader, json_length, &ticket).await?, ticket))
    };
    let read = read.await;
    reader.discard();
    let ((mut request, format), ticket) =
        read.inspect_err(|error| dispatcher.note_failure(&name, error))?;
    address(&mut request, &name, version)
        .inspect_err(|error| dispatcher.note_failure(&name, error))?;

    let response = dispatcher.run(request, &ticket).await?;
    let handle = response.handle().map(str::to_owned);
    Ok(match oip_response::write(name, response, format, ticket).await? {
        (parts, None) => respond("application/json", parts, handle),
        (parts, Some(json_length)) => {
            let mut response = respond("application/octet-stream", parts, handle);
            response.headers_mut().insert(JSON_LENGTH, json_length.into());
            response
        }
    })
}
