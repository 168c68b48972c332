//! The one request model, which the command line, HTTP and NATS share.

mod handle;
mod metadata;
mod request;

pub use handle::ResidentKind;
pub(crate) use handle::{new_handle, worker_of};
pub use metadata::{Metadata, TensorMetadata};
pub(crate) use request::{DESCRIBE, JsonOutputs};
pub use request::{Origin, Request, Response};
