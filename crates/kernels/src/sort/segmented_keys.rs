//! What a sort of segments is sent, and how its offsets can be wrong.

use cl_actors::Error;

use crate::launcher::{Parameter, status};
use crate::route::Bytes;

/// The keys, whose length the host knows, and the segments' offsets.
#[derive(Clone)]
pub(crate) struct SegmentedKeys {
    pub keys: Bytes,
    pub offsets: Bytes,
    /// A bound on the segments' lengths, which may spare the job its wait for the list of the long ones.
    pub longest: Option<usize>,
}

pub(crate) fn bad_ends() -> Error {
    Error::invalid("the offsets must start with 0, and end with the number of values")
}

pub(crate) fn falling_offsets(segment: u32) -> Error {
    Error::invalid(format!("the offsets must never fall, but do after offset {segment}"))
}

/// The status of `segment_marks.cl`.
pub(super) fn failures() -> Parameter<'static> {
    status(|[kinds, first, ..]| if kinds & 1 == 0 { falling_offsets(!first) } else { bad_ends() })
}
