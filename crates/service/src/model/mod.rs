//! The one request model, which the command line, HTTP and NATS share.

mod decimal;
mod footprint;
mod metadata;
mod parameter;
mod request;
mod scalar;
mod tensor;

pub(crate) use decimal::whole_value;
pub use decimal::{parse_number, parse_rounding};
pub use footprint::Footprint;
pub use metadata::{Metadata, TensorMetadata};
pub use parameter::Parameter;
pub(crate) use parameter::Parameters;
pub(crate) use request::JsonOutputs;
pub(crate) use request::{DESCRIBE, MOST_TENSORS};
pub use request::{Origin, Request, Response};
pub(crate) use scalar::EXACT_INTEGERS;
pub use scalar::{DataType, Exact, Scalar};
pub(crate) use tensor::{MOST_DIMENSIONS, count_of};
pub use tensor::{Tensor, Values};
