//! Numbers of any element type, and host vectors of them. The types themselves are the kernels' table.

mod convert;
mod decimal;
mod dispatch;
mod exact;
mod scalar;
mod tensor;
mod values;

pub use cl_actors_kernels::DataType;
pub(crate) use decimal::whole_value;
pub use decimal::{parse_half, parse_number, parse_rounding};
pub(crate) use dispatch::{bits_type, with_bits, with_element, with_type};
pub(crate) use exact::EXACT_INTEGERS;
pub use exact::Exact;
pub use scalar::Scalar;
pub use tensor::{MOST_DIMENSIONS, Tensor, count_of};
pub use values::{ArrayElement, Values};
