//! The one checker. Each method adds a value to a [`Graph`](super::graph::Graph), with the type that
//! NumPy gives it and with its operands cast to the types that it needs, or refuses it.

mod arrays;
mod elementwise;
mod folds;
mod groups;
mod jobs;
mod promotion;
