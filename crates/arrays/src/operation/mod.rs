//! What describes an operation. The operations themselves are in [`crate::operations`].

mod call;
mod description;
mod sample;

pub use call::{Admit, Forecast};
pub(crate) use description::{Estimate, take};
pub use description::{Input, Operation, Output, ResultShape};
pub use sample::Sample;
pub(crate) use sample::small_numbers;
