//! The one request model, which the command line, HTTP and NATS share.

mod handle;
mod metadata;
mod request;
mod type_names;

pub use handle::ResidentKind;
pub(crate) use handle::{new_handle, worker_of};
pub use metadata::{Metadata, TensorMetadata};
pub(crate) use request::{DESCRIBE, EXPLAIN, FORMULA, JsonOutputs};
pub use request::{Origin, Request, Response};
pub(crate) use type_names::{protocol_name, type_named};
