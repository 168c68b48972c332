//! The client, and the calls that it offers over any transport.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use cl_actors_arrays::Tensor;

use super::http;
#[cfg(feature = "nats")]
use super::nats;
use crate::admission::Ticket;
use crate::error::{Error, Result, invalid};
use crate::model::{Answer, DESCRIBE, Metadata, Request, ResidentKind, Response};
use crate::settings::{LONGEST, Settings};
use crate::worker::Worker;

/// Sends requests to a [`Worker`] in this process, to a server, or to a NATS group. Clones share
/// their connections. Its futures need a tokio runtime.
///
/// Pipelines are pure, so a remote request whose worker is busy, hangs or dies is tried again: up
/// to `client.attempts` times, with random pauses, within its deadline.
#[derive(Clone)]
pub struct Client {
    transport: Arc<Transport>,
    timeout: Duration,
}

enum Transport {
    Local(Worker),
    Http(Box<http::HttpTransport>),
    #[cfg(feature = "nats")]
    Nats(Box<nats::NatsTransport>),
}

impl From<Worker> for Client {
    fn from(worker: Worker) -> Self {
        Self { timeout: worker.timeout(), transport: Arc::new(Transport::Local(worker)) }
    }
}

impl Client {
    /// A client of the service at an `http://`, `https://`, `nats://` or `tls://` URL. The last is NATS over TLS.
    pub async fn connect(url: &str, settings: &Settings) -> Result<Self> {
        let transport = match url.split_once("://").map(|(scheme, _)| scheme) {
            Some("http" | "https") => {
                Transport::Http(Box::new(http::HttpTransport::new(url, settings)?))
            }
            #[cfg(feature = "nats")]
            Some("nats" | "tls") => {
                Transport::Nats(Box::new(nats::NatsTransport::connect(url, settings).await?))
            }
            #[cfg(not(feature = "nats"))]
            Some("nats" | "tls") => {
                return Err(invalid!(
                    "this program was built without the feature nats of cl-actors-service"
                ));
            }
            _ => {
                return Err(invalid!(
                    "a service's URL begins with http://, https://, nats:// or tls://"
                ));
            }
        };
        Ok(Self { transport: Arc::new(transport), timeout: settings.service.timeout_s })
    }

    /// The worker, if it is in this process.
    pub fn worker(&self) -> Option<&Worker> {
        if let Transport::Local(worker) = &*self.transport { Some(worker) } else { None }
    }

    /// Runs a request. Dropping the future gives it up.
    pub async fn call(&self, request: Request) -> Result<Response> {
        let timeout = self.timeout_of(&request);
        within(timeout, async {
            self.send(request, &Ticket::default()).await?.into_response().await
        })
        .await
    }

    /// Every pipeline that is served.
    pub async fn pipelines(&self) -> Result<Vec<Metadata>> {
        self.metadata(Request::new(DESCRIBE)).await
    }

    /// One pipeline's metadata.
    pub async fn describe(&self, pipeline: &str) -> Result<Metadata> {
        self.describe_version(pipeline, None).await
    }

    /// A pipeline's metadata, from a worker that has it in this version.
    pub(crate) async fn describe_version(
        &self,
        pipeline: &str,
        version: Option<&str>,
    ) -> Result<Metadata> {
        let request = Request::new(DESCRIBE).parameter("pipeline", pipeline);
        let all = self.metadata(version.into_iter().fold(request, Request::version)).await?;
        let found = all.iter().find(|metadata| metadata.name == pipeline).cloned();
        let names = all.iter().map(|metadata| &metadata.name);
        let metadata = found.ok_or_else(|| Metadata::missing(pipeline, names))?;
        metadata.must_have(version).map(|()| metadata)
    }

    async fn metadata(&self, request: Request) -> Result<Vec<Metadata>> {
        if let Some(worker) = self.worker() {
            return Ok(worker.metadata());
        }
        let Response { parameters, .. } = self.call(request).await?;
        let all = parameters.text(DESCRIBE, "metadata", |json| serde_json::from_str(json).ok())?;
        all.ok_or_else(|| Error::Internal("the answer holds no metadata".to_owned()))
    }

    /// Keeps data on a worker's device, and gives its handle. To use it, set the parameter that is
    /// named as an input to the handle. Whoever has the handle can read and delete the data.
    pub async fn upload(&self, kind: ResidentKind, data: impl Into<Tensor>) -> Result<String> {
        let response = self.call(Request::new("upload").input(kind.name(), data)).await?;
        response
            .handle()
            .map(str::to_owned)
            .ok_or_else(|| Error::Internal("the answer holds no handle".to_owned()))
    }

    /// Frees what [`upload`](Self::upload) or [`Request::keep`] left on the device.
    pub async fn delete(&self, handle: &str) -> Result<()> {
        self.call(Request::new("delete").parameter("handle", handle)).await.map(drop)
    }

    /// As [`call`](Self::call) for a server, which sends large outputs on from the device.
    pub(crate) async fn run(&self, request: Request, ticket: &Ticket) -> Result<Answer> {
        within(self.timeout_of(&request), self.send(request, ticket)).await
    }

    fn timeout_of(&self, request: &Request) -> Duration {
        request.timeout.unwrap_or(self.timeout).min(LONGEST)
    }

    async fn send(&self, request: Request, ticket: &Ticket) -> Result<Answer> {
        match &*self.transport {
            Transport::Local(worker) => ticket.cover(worker.run(request, ticket)).await,
            Transport::Http(transport) => transport.run(request, ticket).await,
            #[cfg(feature = "nats")]
            Transport::Nats(transport) => transport.run(request, ticket).await,
        }
    }
}

async fn within<T>(timeout: Duration, answer: impl Future<Output = Result<T>>) -> Result<T> {
    let late =
        |_| Error::Deadline(format!("the deadline passed: there was no answer within {timeout:?}"));
    tokio::time::timeout(timeout, answer).await.map_err(late)?
}

impl fmt::Debug for Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Client").field("worker", &self.worker()).finish_non_exhaustive()
    }
}
