//! The one request model, which the command line, HTTP and NATS share.

mod metadata;
mod parameter;
mod request;
mod scalar;
mod tensor;

pub use metadata::{Metadata, TensorMetadata};
pub use parameter::Parameter;
pub(crate) use parameter::Parameters;
pub(crate) use request::{DESCRIBE, MOST_TENSORS};
pub use request::{Origin, Request, Response};
pub use scalar::{DataType, Exact, Scalar};
pub(crate) use tensor::{MOST_DIMENSIONS, count_of};
pub use tensor::{Tensor, Values};
