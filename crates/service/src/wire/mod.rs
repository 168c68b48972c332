//! Requests and responses as bytes: the native frame, and the Open Inference Protocol in JSON and in gRPC.

mod body_reader;
mod compression;
pub mod frame;
pub mod grpc_request;
pub mod grpc_response;
mod json_data;
mod minimum_rate;
pub mod oip;
pub mod oip_request;
pub mod oip_response;
mod outgoing;
pub mod proto;

pub use body_reader::BodyReader;
pub use compression::Compression;
pub use minimum_rate::MinimumRate;
pub use outgoing::OutgoingBody;
