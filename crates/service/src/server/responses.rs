//! Answers and errors as the responses of HTTP and of gRPC.

use axum::Json;
use axum::body::Body;
use axum::http::header::{CONTENT_TYPE, RETRY_AFTER, WWW_AUTHENTICATE};
use axum::http::{HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use serde_json::json;
use tonic::{Code, Status};

use crate::error::{Error, Result, status_of};

/// The handles that an answer carries, as an extension of the HTTP response.
#[derive(Clone)]
pub(super) struct Handles(pub Vec<String>);

pub(super) fn respond(content_type: &'static str, body: Body, handles: Vec<String>) -> Response {
    let mut response = Response::new(body);
    if !handles.is_empty() {
        response.extensions_mut().insert(Handles(handles));
    }
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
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

pub(super) fn as_json<T>(outcome: Result<T>) -> Result<Json<T>, Refusal> {
    outcome.map(Json).map_err(Refusal)
}

/// Clients limit the size of the trailer that holds an error's message.
const LONGEST_ERROR: usize = 700;

/// An error as gRPC's status, with its kind in the metadata.
pub(super) fn status_from(error: &Error) -> Status {
    let code = match error {
        Error::Invalid(_) => Code::InvalidArgument,
        Error::Overflow(_) => Code::OutOfRange,
        Error::Unauthorized(_) => Code::Unauthenticated,
        Error::Forbidden(_) => Code::PermissionDenied,
        Error::NotFound(_) => Code::NotFound,
        Error::TooLarge(_) => Code::ResourceExhausted,
        Error::Slow(_) | Error::Busy(_) | Error::Unavailable(_) | Error::Unreachable(_) => {
            Code::Unavailable
        }
        Error::Deadline(_) => Code::DeadlineExceeded,
        _ => Code::Internal,
    };
    let mut status = Status::new(code, format!("{:.LONGEST_ERROR$}", error.to_string()));
    let kind = tonic::metadata::MetadataValue::from_static(error.kind());
    status.metadata_mut().insert("cl-actors-error", kind);
    status
}

pub(super) fn grpc_refusal(error: &Error) -> Response {
    status_from(error).into_http()
}
