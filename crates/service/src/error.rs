//! What the transports need to know of an error. The type itself is that of `cl-actors-arrays`.

pub(crate) use cl_actors_arrays::message::{ensure, invalid, listed, quoted};
pub use cl_actors_arrays::{Error, Result};

/// The HTTP status that an error is answered with. NATS's service errors use the same numbers.
pub(crate) fn status_of(error: &Error) -> u16 {
    match error {
        Error::Invalid(_) | Error::Overflow(_) => 400,
        Error::Unauthorized(_) => 401,
        Error::Forbidden(_) => 403,
        Error::NotFound(_) => 404,
        Error::Slow(_) => 408,
        Error::TooLarge(_) => 413,
        Error::Busy(_) => 429,
        Error::Unavailable(_) | Error::Unreachable(_) => 503,
        Error::Deadline(_) => 504,
        _ => 500,
    }
}

pub(crate) fn late(timeout: std::time::Duration) -> Error {
    Error::Deadline(format!("the deadline passed: there was no answer within {timeout:?}"))
}

/// Whether another try, perhaps on another worker, may succeed.
pub(crate) fn is_transient(error: &Error) -> bool {
    matches!(error, Error::Busy(_) | Error::Unavailable(_) | Error::Device(_) | Error::Slow(_))
}

/// An error's message, followed by those of its causes.
pub(crate) fn with_causes(error: &(dyn std::error::Error + 'static)) -> String {
    let mut texts: Vec<String> = std::iter::successors(Some(error), |error| error.source())
        .map(ToString::to_string)
        .collect();
    texts.dedup_by(|cause, earlier| earlier.contains(cause.as_str()));
    texts.join(": ")
}
