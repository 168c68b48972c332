//! The OpenCL C building blocks that the jobs share, and the macros that each one needs.

mod expression;
mod names;
mod operator;
mod quirks;
mod source;

pub use expression::Expression;
pub(crate) use expression::UsersType;
pub use operator::Op;
pub(crate) use operator::users_partial_bytes;
pub(crate) use source::{OPTIONS, PREFETCH_BYTES, Source, look_back_words, with_file};
