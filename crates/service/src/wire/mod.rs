//! Requests and responses as bytes: the native frame, and the Open Inference Protocol.

pub mod frame;
mod json_data;
pub mod oip_request;
pub mod oip_response;
mod pace;
mod parts;
mod source;

pub use pace::Pace;
pub use parts::Parts;
pub use source::Source;

/// The most bytes that the names, shapes and parameters of a request or a response may take.
const LARGEST_HEADER: usize = 256 << 10;
