//! Fused passes: the scan's, the reduction's and the selection's own blocks, with hooks in place of a
//! tile's load and store.
//!
//! This is the layer below the formulas of `cl-actors-arrays`, which are the safe way to use it.
//! A [`Pass`] says what to compute, a [`PassSource`] is its OpenCL C, and [`PassActors`] run it.

mod actors;
mod code;
mod feed;
mod functions;
mod hooks;
mod launch;
mod layout;
mod operands;
mod pass;
mod program;
mod source;
mod stream;
mod terms;
mod users;

use cl_actors::{AnyArray, Device, Pipeline};

pub use actors::PassActors;
pub use feed::Feed;
pub use launch::{PassCall, ScalarValue};
pub use pass::{Check, Fault, Fold, Function, Output, Pass, ScalarInput, Term, TermId, TermKind};
pub use source::{PassProgram, PassSource};
pub(crate) use users::{keep_if, map};

pub use crate::route::JobCall;
use crate::route::{Needs, OnDevice, at_once};

/// Brings a call's `count` arrays to the device, runs the actors, and brings their results where they
/// are wanted. Each result must be memory that nobody else holds.
///
/// # Safety
/// With `may_lend`, a device that shares the host's memory works in the caller's own vectors. The actors
/// must then be as [`Device::lend`] requires, as those of passes are.
pub unsafe fn with_transfers<A: Send + 'static>(
    device: &Device,
    count: usize,
    may_lend: bool,
    actors: &OnDevice<A>,
) -> Pipeline<JobCall<A>, Vec<AnyArray>> {
    at_once(device, &vec![Needs { length: false, alignment: !may_lend }; count], actors)
}
