//! Arrays on the host or on a device, and what is known of them before their values are.

mod outline;
mod storage;

pub use outline::{Outline, Preparation};
pub use storage::Array;
pub(crate) use storage::{Operand, cast};
