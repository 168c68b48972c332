//! How requests refer to data that stays on a worker's device.

use serde::Deserialize;

/// What resident data is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ResidentKind {
    /// A matrix. One of integers is kept as `f64` too, and one of `f16` as `f32`.
    Matrix,
    /// An ascending array, which is checked and gets an index.
    Sorted,
    /// Any array, as it is.
    Values,
}

impl ResidentKind {
    pub(crate) const ALL: [Self; 3] = [Self::Matrix, Self::Sorted, Self::Values];

    /// The input of `upload` that takes such data.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Matrix => "matrix",
            Self::Sorted => "sorted",
            Self::Values => "values",
        }
    }
}

/// A handle is the id of its worker, a dot, and 128 random bits.
pub(crate) fn new_handle(worker: &str) -> String {
    format!("{worker}.{:032x}", rand::random::<u128>())
}

/// The id of the worker that made a handle, or `None` if the text is no handle.
pub(crate) fn worker_of(handle: &str) -> Option<&str> {
    let is_hex =
        |text: &str, len| text.len() == len && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    handle
        .split_once('.')
        .filter(|(worker, secret)| is_hex(worker, 16) && is_hex(secret, 32))
        .map(|(worker, _)| worker)
}
