//! Element types, numbers of any type, and host vectors of them.

mod decimal;
mod exact;
mod scalar;
mod table;
mod tensor;
mod values;

pub(crate) use decimal::whole_value;
pub use decimal::{parse_number, parse_rounding};
pub(crate) use exact::EXACT_INTEGERS;
pub use exact::Exact;
pub use scalar::Scalar;
pub(crate) use table::Words;
pub use table::{DataType, Values};
pub use tensor::{MOST_DIMENSIONS, Tensor, count_of};
