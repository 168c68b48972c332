//! The pipelines of [`cl_actors`] as a service: over HTTP and gRPC, behind NATS, or in your own process.
//!
//! | Type | What it is |
//! |---|---|
//! | [`Request`], [`Response`] | A pipeline's name, parameters and tensors, and what comes back |
//! | [`Worker`] | The ready-made jobs, the configuration's pipelines and resident data, on one device |
//! | [`Client`] | Sends requests to a worker: in this process, at an HTTP address, or in a NATS group |
//! | [`Server`] | Takes requests from the network, within [`Limits`], and hands them to a client |
//!
//! ```
//! use cl_actors_service::{Client, Request, Server, Settings, Worker};
//!
//! # #[tokio::main] async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let settings = Settings::from_toml("service = { listen = '127.0.0.1:0', warm = [] }")?;
//! let device = cl_actors::ComputeSystem::start()?.best_device()?;
//! let server = Server::bind(Worker::new(&device, &settings)?.into(), &settings).await?;
//! let url = server.url();
//! tokio::spawn(server.run(std::future::pending()));
//!
//! let client = Client::connect(&url, &Settings::default()).await?;
//! let cumsum = Request::new("scan").parameter("inclusive", true);
//! let remote = client.pipeline::<Vec<i64>, Vec<i64>>(cumsum).await?;
//! let last = remote.map(|sums| sums.last().copied());
//! assert_eq!(last.send(vec![3, 1, 4]).await?, Some(8));
//! # Ok(()) }
//! ```
//!
//! Tensors, operations and plans come from [`cl_actors_arrays`], whose types are also found here.
//! The feature `nats` adds `nats://` URLs and `Server::join`.

#[cfg(target_endian = "big")]
compile_error!(
    "tensors go to and from the network as they lie in memory, which must be little-endian"
);

// An `async fn` is compiled again in each crate that awaits it, with all that it calls. So the
// functions behind the public ones return a `BoxFuture`, which keeps their code in this crate.

mod admission;
mod client;
mod error;
mod model;
#[cfg(feature = "nats")]
mod nats;
mod server;
mod settings;
mod tls;
mod wire;
mod worker;

#[cfg(doctest)]
#[doc = include_str!("../../../docs/calling.md")]
mod calling {}

pub use cl_actors_arrays::{
    ArrayElement, Bool, DataType, Exact, Parameter, Scalar, Tensor, TextFormula, Values, f16,
    parse_number, parse_rounding, with_type,
};
pub use client::{Client, Tensors};
pub use error::{Error, Result};
pub use model::{Metadata, Origin, Request, ResidentKind, Response, TensorMetadata};
pub use server::{Reloader, Server};
pub use settings::{
    ClientSettings, DataFile, Limits, NatsSettings, ServiceSettings, Settings, Token,
};
pub use worker::Worker;
