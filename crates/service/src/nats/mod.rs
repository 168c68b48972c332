//! What callers and workers share of NATS. The two ends are `client::nats` and `server::nats`.

pub mod connect;
pub mod discovery;
pub mod heartbeat;
mod object;
pub mod protocol;
pub mod refusals;
pub mod seal;
pub mod store;
