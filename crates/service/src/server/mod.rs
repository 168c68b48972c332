//! A server's life: it listens, warms up, serves, and drains.

mod access;
mod connection;
mod dispatcher;
mod endpoints;
mod grpc;
mod grpc_infer;
mod http2;
mod metrics;
#[cfg(feature = "nats")]
mod nats;
mod region_endpoints;
mod reload;
mod repository;
mod responses;
mod routes;
mod shared_memory;
mod socket;
#[cfg(feature = "nats")]
mod subscriptions;
mod threads;
mod undelivered;

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use tokio::net::{TcpListener, TcpSocket};

use access::Access;
use connection::Acceptor;
use dispatcher::Dispatcher;
pub use reload::Reloader;
use routes::Routes;

use crate::client::Client;
use crate::error::{Error, Result, invalid};
use crate::settings::Settings;

const DEFAULT_ADDRESS: SocketAddr =
    SocketAddr::new(std::net::IpAddr::V4(Ipv4Addr::LOCALHOST), 8000);

/// Takes requests over HTTP and gRPC, and from a NATS group if it has joined one, and hands them to a
/// [`Client`]. The client leads to a worker in this process, or to another service, in which case
/// this server is called a front.
pub struct Server {
    listener: TcpListener,
    address: SocketAddr,
    acceptor: Acceptor,
    dispatcher: Arc<Dispatcher>,
    settings: Settings,
    #[cfg(feature = "nats")]
    group: Option<nats::QueueMember>,
}

impl Server {
    /// Checks the address, the token and the TLS files as [`bind`](Self::bind) does, without listening,
    /// and that the files for NATS can be read.
    pub fn check(settings: &Settings) -> Result<()> {
        Access::new(settings, settings.service.listen.unwrap_or(DEFAULT_ADDRESS))?;
        let nats = &settings.nats;
        for file in [&nats.credentials_file, &nats.nkey_file, &nats.tls_certificate, &nats.tls_key]
            .into_iter()
            .flatten()
        {
            crate::settings::read(&settings.path(file))?;
        }
        Ok(())
    }

    /// Listens at `service.listen`. An address other than loopback is an error without a token.
    pub async fn bind(backend: Client, settings: &Settings) -> Result<Self> {
        let wanted = settings.service.listen.unwrap_or(DEFAULT_ADDRESS);
        let access = Access::new(settings, wanted)?;
        if access.tls.is_none() && !wanted.ip().is_loopback() {
            tracing::warn!("without TLS, the token and all data cross the network in the clear");
        }
        let listen = || {
            let socket = if wanted.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
            socket.set_reuseaddr(cfg!(unix))?;
            socket.bind(wanted)?;
            let listener = socket.listen(settings.limits.connections.clamp(128, 4096))?;
            listener.local_addr().map(|address| (listener, address))
        };
        let (listener, address) =
            listen().map_err(|error| invalid!("cannot listen at {wanted}: {error}"))?;
        let dispatcher = Arc::new(Dispatcher::new(backend, settings));
        Ok(Self {
            listener,
            address,
            acceptor: Acceptor::new(Routes::new(dispatcher.clone(), access), &settings.limits)?,
            dispatcher,
            settings: settings.clone(),
            #[cfg(feature = "nats")]
            group: None,
        })
    }

    /// Connects to NATS. The server's worker joins the queue group `nats.group` once it is warm.
    #[cfg(feature = "nats")]
    pub async fn join(mut self, url: &str) -> Result<Self> {
        self.group =
            Some(nats::QueueMember::connect(url, self.dispatcher.clone(), &self.settings).await?);
        Ok(self)
    }

    /// A handle that gives the server new settings while it runs.
    pub fn reloader(&self) -> Reloader {
        Reloader {
            routes: self.acceptor.routes.clone(),
            address: self.address,
            first: self.settings.clone(),
        }
    }

    /// Where it listens, with the port that it got.
    pub fn url(&self) -> String {
        format!(
            "{}://{}",
            if self.settings.service.tls_key.is_some() { "https" } else { "http" },
            self.address
        )
    }

    /// Serves until `stop` ends, and then gives the requests under way `service.drain_s` to finish.
    /// It is ready once its worker is warm.
    ///
    /// It is an error if the worker's kernels do not build, or if its device is lost or hangs. The
    /// requests under way then fail at once.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<()> {
        let (dispatcher, worker) =
            (self.dispatcher.clone(), self.dispatcher.backend.worker().cloned());
        tracing::info!(
            url = self.url(),
            worker = worker.as_ref().map(|worker| worker.id()),
            device = worker.as_ref().map(|worker| worker.device().name()),
            "listening"
        );
        let accepting = self.acceptor.start(self.listener);

        let start_and_serve = async {
            if let Some(worker) = &worker {
                worker.warm().await?;
            }
            dispatcher.open();
            #[cfg(feature = "nats")]
            if let Some(group) = &self.group {
                group.join().await?;
            }
            tracing::info!("ready");
            std::future::pending().await
        };
        let failure = async {
            match &worker {
                Some(worker) => worker.failure().await,
                None => std::future::pending().await,
            }
        };
        let mut failure = std::pin::pin!(failure);
        let mut outcome: Result<()> = tokio::select! {
            outcome = start_and_serve => outcome,
            error = &mut failure => Err(error),
            () = stop => Ok(()),
        };

        drop(accepting);
        dispatcher.close();
        if outcome.is_ok() {
            let limit = self.settings.service.drain_s;
            tracing::info!(requests = dispatcher.capacity.requests.used(), "draining");
            tokio::select! {
                () = dispatcher.tasks.wait() => {}
                () = tokio::time::sleep(limit) => {
                    tracing::warn!(requests = dispatcher.capacity.requests.used(), "the time to drain is over");
                }
                error = failure => outcome = Err(error),
            }
        }
        let stopped =
            Error::Unavailable("the service stopped before the request was done".to_owned());
        dispatcher.cut_off(outcome.clone().err().unwrap_or(stopped)).await;
        #[cfg(feature = "nats")]
        if let Some(group) = self.group {
            group.leave().await;
        }
        outcome
            .inspect(|()| tracing::info!("stopped"))
            .inspect_err(|error| tracing::error!(%error, "stopped"))
    }
}
