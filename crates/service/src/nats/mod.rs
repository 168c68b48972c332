//! Many workers behind NATS.
//!
//! A request is a frame, sent to `GROUP.run` for any worker or to `GROUP.worker.ID` for one. The
//! worker sends signs of life to the reply subject, and then a frame or a service error. A frame
//! above the message limit goes through the object store, and a header names it.

mod caller;
mod connect;
mod member;
mod object;
mod roll;
mod store;

use std::time::Duration;

use async_nats::{HeaderMap, HeaderName, Message};

pub(crate) use caller::Caller;
pub(crate) use member::Member;

/// The name of the object that holds the frame.
const OBJECT: HeaderName = HeaderName::from_static("Cl-Actors-Object");
/// On a sign of life and on an error: the worker's id.
const WORKER: HeaderName = HeaderName::from_static("Cl-Actors-Worker");
/// On an error: its kind.
const KIND: HeaderName = HeaderName::from_static("Cl-Actors-Error");

/// The time between signs of life.
const PULSE: Duration = Duration::from_millis(500);

/// The key of a worker's id in its service's metadata.
const WORKER_KEY: &str = "worker";

fn subject(group: &str, worker: Option<&str>) -> String {
    worker.map_or_else(|| format!("{group}.run"), |worker| format!("{group}.worker.{worker}"))
}

fn with_header(name: HeaderName, value: &str) -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert(name, value);
    headers
}

fn header(message: &Message, name: impl async_nats::header::IntoHeaderName) -> Option<&str> {
    Some(message.headers.as_ref()?.get(name)?.as_str())
}

/// Ids and objects' names come from other programs, and go into subjects.
fn is_hex(text: &str) -> bool {
    (1..=32).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn unavailable(what: &str, error: &(dyn std::error::Error + 'static)) -> crate::Error {
    crate::Error::Unavailable(format!("{what}: {}", crate::error::with_causes(error)))
}
