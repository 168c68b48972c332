//! Sends requests to a worker, wherever that is.

mod calls;
mod http;
#[cfg(feature = "nats")]
mod nats;
mod retries;
mod stage;

pub use calls::Client;
pub use stage::Tensors;
