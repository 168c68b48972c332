//! Requests and responses as bytes: the native frame, and the Open Inference Protocol.

mod body_reader;
pub mod frame;
mod json_data;
mod minimum_rate;
pub mod oip_request;
pub mod oip_response;
mod outgoing;

pub use body_reader::BodyReader;
pub use minimum_rate::MinimumRate;
pub use outgoing::OutgoingBody;
