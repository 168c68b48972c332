//! Arrays on the host or on a device, and what is known of them before their values are.

mod outline;
mod storage;
mod transpose;
mod value;

pub use outline::{Outline, Preparation, several_columns};
pub(crate) use storage::{Operand, Storage, cast, in_kind};
pub(crate) use transpose::transposed;
pub use value::Array;
