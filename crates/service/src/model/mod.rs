//! The one request model, which the command line, HTTP, gRPC and NATS share.

mod handle;
mod metadata;
mod payload;
mod request;
mod type_names;

pub use handle::ResidentKind;
pub(crate) use handle::{new_handle, worker_of};
pub use metadata::{Metadata, TensorMetadata};
pub(crate) use payload::{Content, Payload, Place, STREAMED_BYTES};
pub(crate) use request::{Answer, DESCRIBE, EXPLAIN, FORMULA, JsonOutputs, KEEP};
pub use request::{Origin, Request, Response};
pub(crate) use type_names::{protocol_name, type_named};
