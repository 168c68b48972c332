//! Gives a running server a new configuration.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::access::Access;
use super::routes::Routes;
use crate::error::{Error, invalid, listed};
use crate::settings::{ServiceSettings, Settings};
use crate::worker::Worker;

/// Replaces a [`Server`](super::Server)'s pipelines, data, token and certificate while it runs.
pub struct Reloader {
    pub(super) routes: Arc<Routes>,
    pub(super) address: SocketAddr,
    pub(super) first: Settings,
}

impl Reloader {
    /// Checks the settings, lets `load` give their data to [`Worker::keep`], and warms their pipelines.
    /// Only then does the server turn to them, so after an error it serves as before. Requests under way
    /// finish with what they began with, and handles stay valid. A front has no use for `load`. A reload waits until the server is ready.
    ///
    /// The other settings stay as they were at the start, and a warning names the tables that differ.
    pub async fn reload<E: From<Error>>(
        &mut self,
        settings: &Settings,
        load: impl AsyncFnOnce(&Worker) -> Result<(), E>,
    ) -> Result<(), E> {
        self.routes.dispatcher.warm.cancelled().await;
        let access = Access::new(settings, self.address)?;
        if access.tls.is_some() != self.routes.access.read().tls.is_some() {
            return Err(invalid!("turning TLS on or off needs a restart").into());
        }
        if let Some(worker) = self.routes.dispatcher.backend.worker() {
            let successor = worker.successor(settings)?;
            load(&successor).await?;
            worker.adopt(successor).await?;
            self.routes.dispatcher.metrics.learn_all(worker);
        }
        let old = std::mem::replace(&mut *self.routes.access.write(), access);
        if !old.has_token_of(&self.routes.access.read()) {
            self.routes.dispatcher.token_changes.fetch_add(1, Relaxed);
        }
        let tables = fixed_parts(&self.first).into_iter().zip(fixed_parts(settings));
        let changed =
            Vec::from_iter(tables.filter(|(old, new)| old != new).map(|((name, _), _)| name));
        if !changed.is_empty() {
            tracing::warn!("these changes take effect only at a restart: {}", listed(changed));
        }
        tracing::info!("reloaded");
        Ok(())
    }
}

/// The parts of the settings that only a start reads, by name and as text.
fn fixed_parts(
    Settings { compute, service, limits, client, nats, .. }: &Settings,
) -> [(&'static str, String); 5] {
    let service = ServiceSettings {
        token_file: None,
        tls_certificate: None,
        tls_key: None,
        ..service.clone()
    };
    [
        ("the device's keys", format!("{compute:?}")),
        ("[service]", format!("{service:?}")),
        ("[limits]", format!("{limits:?}")),
        ("[client]", format!("{client:?}")),
        ("[nats]", format!("{nats:?}")),
    ]
}
