//! The HTTP endpoints.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, Request as HttpRequest, State};
use axum::http::header::{ACCEPT_ENCODING, CONTENT_ENCODING, CONTENT_TYPE};
use axum::http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::json;

use super::dispatcher::Dispatcher;
use super::region_endpoints;
use super::repository::config_of;
use super::responses::{Refusal, as_json, respond};
use super::shared_memory::LocalCaller;
use crate::admission::{ANSWER_LIMITS, AnswerLimit};
use crate::error::{Error, Result, ensure, invalid, quoted};
use crate::model::{Metadata, Request};
use crate::wire::oip::Inference;
use crate::wire::oip_response::ResponseFormat;
use crate::wire::{BodyReader, Compression, OutgoingBody, frame, oip_request, oip_response};

const JSON_LENGTH: HeaderName = HeaderName::from_static("inference-header-content-length");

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
    let index = async |State(dispatcher): Shared| as_json(dispatcher.index().await);
    let mut router = Router::new()
        .route("/v2", get(async |State(dispatcher): Shared| Json(dispatcher.about())))
        .route("/v2/health/live", get(async || Json(json!({"live": true}))))
        .route("/v2/health/ready", get(ready))
        .route("/v2/repository/index", post(index))
        .route("/v2/models/stats", get(all_statistics))
        .route("/metrics", get(metrics))
        .route(frame::PATH, post(native))
        .merge(region_endpoints::all());
    let metadata =
        async |State(dispatcher): Shared, path| as_json(describe(&dispatcher, path).await);
    let config = async |State(dispatcher): Shared, path| {
        as_json(describe(&dispatcher, path).await.map(config_of))
    };
    let statistics = async |State(dispatcher): Shared, path| {
        let Model { name, version } = model_in(path)?;
        as_json(dispatcher.statistics(&name, version.as_deref()).await)
    };
    for model in ["/v2/models/{name}", "/v2/models/{name}/versions/{version}"] {
        router = router
            .route(model, get(metadata))
            .route(&format!("{model}/config"), get(config))
            .route(&format!("{model}/stats"), get(statistics))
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

/// The protocol has one path for all statistics and for the metadata of a model called `stats`.
async fn all_statistics(State(dispatcher): Shared) -> Result<Response, Refusal> {
    Ok(match dispatcher.backend.pipelines().await?.into_iter().find(|own| own.name == "stats") {
        Some(model) => Json(model).into_response(),
        None => Json(dispatcher.statistics("", None).await?).into_response(),
    })
}

async fn ready(State(dispatcher): Shared) -> impl IntoResponse {
    let is_ready = dispatcher.probe().await;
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

async fn metrics(State(dispatcher): Shared) -> impl IntoResponse {
    (
        [(CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        dispatcher.metrics.text(),
    )
}

/// A reader of a request's body, which it decompresses if it can. If it cannot, the body is to be discarded.
fn reader_of(dispatcher: &Dispatcher, request: HttpRequest) -> (BodyReader, Result<()>) {
    let compression = Compression::of_header(request.headers().get(CONTENT_ENCODING));
    let reader = BodyReader::of_request(request.into_body(), dispatcher.rate);
    (reader.decompressed(compression.clone().unwrap_or_default()), compression.map(drop))
}

async fn native(State(dispatcher): Shared, request: HttpRequest) -> Result<Response, Refusal> {
    let limits =
        request.headers().get(ANSWER_LIMITS).map(|value| value.to_str().unwrap_or_default());
    let limits = AnswerLimit::from_header(limits);
    let (mut reader, is_readable) = reader_of(&dispatcher, request);
    let answer =
        async { dispatcher.answer_frame(&mut reader, is_readable.and(limits)?).await }.await;
    reader.discard();
    let (body, handles) = answer?;
    Ok(respond(frame::CONTENT_TYPE, body.into_body(), handles))
}

fn json_length(headers: &HeaderMap) -> Result<Option<u64>> {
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
    let (json_length, caller) =
        (json_length(request.headers()), request.extensions().get::<LocalCaller>().copied());
    // Many HTTP libraries list all that they can read, unasked, and numbers compress slowly and little.
    // So only a caller that names a single compression gets it.
    let compression =
        Compression::of_header(request.headers().get(ACCEPT_ENCODING)).unwrap_or_default();
    let (mut reader, is_readable) = reader_of(&dispatcher, request);
    let read = async {
        let (json_length, ticket) =
            (is_readable.and(json_length)?, dispatcher.admit(&mut reader).await?);
        let mut inference = oip_request::read(&mut reader, json_length, &ticket).await?;
        address(&mut inference.request, &name, version).map(|()| (inference, ticket))
    };
    let read = read.await;
    reader.discard();
    let (Inference { request, id, places }, ticket) =
        read.inspect_err(|error| dispatcher.note_failure(&name, error))?;

    let format = ResponseFormat { id, json_outputs: request.json_outputs.clone() };
    let answer = dispatcher.infer(request, places, caller, &ticket).await?;
    let handles = answer.handles();
    let (parts, json_length) = oip_response::write(name, answer, format, ticket).await?;
    let content_type =
        if json_length.is_some() { "application/octet-stream" } else { "application/json" };
    let mut response = match compression {
        Some(compression) => compressed(content_type, parts, compression, handles),
        None => respond(content_type, parts.into_body(), handles),
    };
    response.headers_mut().extend(json_length.map(|len| (JSON_LENGTH, len.into())));
    Ok(response)
}

fn compressed(
    content_type: &'static str,
    parts: OutgoingBody,
    compression: Compression,
    handles: Vec<String>,
) -> Response {
    let mut response =
        respond(content_type, Body::from_stream(compression.encode(parts.into_stream())), handles);
    response.headers_mut().insert(CONTENT_ENCODING, HeaderValue::from_static(compression.name()));
    response
}
