//! Jobs that you give a line of OpenCL C: a map, and scans and reductions by your own operator.

mod map;
mod operator;

pub use map::Map;
pub use operator::Operator;
