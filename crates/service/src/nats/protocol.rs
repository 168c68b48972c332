//! The subjects and headers that callers and workers agree on.
//!
//! A request is a frame, sent to `GROUP.run` for any worker or to `GROUP.worker.ID` for one. The
//! worker sends heartbeats to the reply subject, and then a frame or a service error. A frame
//! above the message limit goes through the object store, and a header names it.
//!
//! `GROUP.worker.PIPELINE@VERSION` reaches any worker that has that pipeline in that version, and
//! `GROUP.worker.PIPELINE@` any that has it at all. A caller turns to those after a `not_found`.

use std::time::Duration;

use async_nats::{HeaderMap, HeaderName, Message};
use cl_actors_arrays::{check_name, check_version};

use crate::error::{Error, with_causes};

/// The name of the object that holds the frame.
pub(crate) const OBJECT: HeaderName = HeaderName::from_static("Cl-Actors-Object");
/// On a request: the key that its stored frame and its stored answer are sealed with.
pub(crate) const KEY: HeaderName = HeaderName::from_static("Cl-Actors-Key");
/// On a heartbeat and on an error: the worker's id.
pub(crate) const WORKER: HeaderName = HeaderName::from_static("Cl-Actors-Worker");
/// On an error: its kind.
pub(crate) const KIND: HeaderName = HeaderName::from_static("Cl-Actors-Error");

/// How every inbox begins.
pub(crate) const INBOXES: &str = "_INBOX.";

/// The time between heartbeats.
pub(crate) const HEARTBEAT: Duration = Duration::from_millis(500);

/// The key of a worker's id in its service's metadata.
pub(crate) const WORKER_KEY: &str = "worker";

pub(crate) fn subject(group: &str, worker: Option<&str>) -> String {
    worker.map_or_else(|| format!("{group}.run"), |worker| format!("{group}.worker.{worker}"))
}

/// The subject token `PIPELINE@VERSION`, which takes the place of a worker's id. `None` for an
/// invalid name or version, so that callers' text cannot enter a subject.
pub(crate) fn holders_of(pipeline: &str, version: Option<&str>) -> Option<String> {
    check_name(pipeline).ok()?;
    version.map_or(Ok(()), check_version).ok()?;
    Some(format!("{pipeline}@{}", version.unwrap_or_default().replace('.', ":")))
}

pub(crate) fn with_header(name: HeaderName, value: &str) -> HeaderMap {
    let mut headers = HeaderMap::new();
    headers.insert(name, value);
    headers
}

pub(crate) fn header(
    message: &Message,
    name: impl async_nats::header::IntoHeaderName,
) -> Option<&str> {
    Some(message.headers.as_ref()?.get(name)?.as_str())
}

/// Ids and objects' names come from other programs, and go into subjects.
pub(crate) fn is_hex(text: &str) -> bool {
    (1..=32).contains(&text.len()) && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

pub(crate) fn unavailable(what: &str, error: &(dyn std::error::Error + 'static)) -> Error {
    Error::Unavailable(format!("{what}: {}", with_causes(error)))
}
