//! A worker: the pipelines and the resident data of one device.

mod compute;
mod eval;
mod registry;
mod resident;
mod uploads;
mod warm;
mod watchdog;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use cl_actors::Device;
use cl_actors_arrays::{ActorCache, CallContext, DataType, Parameters, Tensor, check_name};
use futures::future::BoxFuture;
use tokio::sync::watch;

use compute::{Call, RequestBudget};
use registry::{Kind, Registry};
use resident::Residents;
use warm::WarmUp;
use watchdog::Watchdog;

use crate::admission::{DeviceMemory, Quota, Ticket, mib};
use crate::error::{Error, Result};
use crate::model::{Answer, DESCRIBE, Metadata, Request, ResidentKind};
use crate::settings::Settings;

/// The ready-made jobs, the configuration's pipelines and resident data, on one device. Kernels are
/// built by [`warm`](Self::warm), or else at their first request. Clones are handles to the same worker.
///
/// To send it requests, make a [`Client`](crate::Client) of it with `into()`.
#[derive(Clone)]
pub struct Worker {
    inner: Arc<Inner>,
    /// A reload replaces this. A request keeps the one that it began with.
    registry: watch::Sender<Arc<Registry>>,
}

struct Inner {
    id: String,
    actors: ActorCache,
    residents: Arc<Residents>,
    watchdog: Watchdog,
    warm_types: Vec<DataType>,
    warm_options: bool,
    /// What requests have claimed of the device's memory.
    device_claims: Arc<Quota>,
    most_work: u64,
    timeout: Duration,
}

impl Worker {
    /// Checks the configuration's pipelines, as far as that needs no compiler.
    ///
    /// A pipeline with a kernel step is refused unless [`Settings::trust_kernels`] was called.
    pub fn new(device: &Device, settings: &Settings) -> Result<Self> {
        let id = format!("{:016x}", rand::random::<u64>());
        let registry = watch::Sender::new(Arc::new(Registry::new(&id, device, settings)?));
        let residents = Arc::new(Residents::new(&id, &settings.limits));
        let expiring = Arc::downgrade(&residents);
        let expire = move || expiring.upgrade().iter().for_each(|residents| residents.expire());
        let watchdog = Watchdog::start(&id, device, settings.service.hang_s, expire)?;
        let device_bytes = match settings.compute.memory_limit_mib {
            0 => device.info().global_memory,
            limit => device.info().global_memory.min(mib(limit)),
        };
        let inner = Arc::new(Inner {
            residents,
            id,
            actors: ActorCache::new(device),
            watchdog,
            warm_types: settings.service.warm.clone(),
            warm_options: settings.service.warm_options,
            device_claims: Arc::new(Quota::new(device_bytes)),
            most_work: settings.limits.work,
            timeout: settings.service.timeout_s,
        });
        Ok(Self { inner, registry })
    }

    /// This worker with the pipelines of other settings, and none of the configuration's data yet.
    /// It shares the device, the jobs' actors and the handles.
    pub(crate) fn successor(&self, settings: &Settings) -> Result<Self> {
        let registry = Registry::new(self.id(), self.device(), settings)?;
        Ok(Self { inner: self.inner.clone(), registry: watch::Sender::new(Arc::new(registry)) })
    }

    /// Warms a successor's pipelines, and then serves those and its data in place of its own.
    pub(crate) async fn adopt(&self, successor: Self) -> Result<()> {
        successor.warm_with(&[]).await?;
        self.registry.send_replace(successor.registry());
        Ok(())
    }

    /// Changes at each [`adopt`](Self::adopt).
    #[cfg(feature = "nats")]
    pub(crate) fn reloads(&self) -> watch::Receiver<impl Send + Sync + use<>> {
        self.registry.subscribe()
    }

    fn registry(&self) -> Arc<Registry> {
        self.registry.borrow().clone()
    }

    /// The worker's id, which is new at each start. Its answers and its handles carry it.
    pub fn id(&self) -> &str {
        &self.inner.id
    }

    /// The device that it computes on.
    pub fn device(&self) -> &Device {
        self.inner.actors.device()
    }

    /// Builds and runs the configuration's pipelines, and the operations for the types in `service.warm`.
    /// An error names what does not build or does not match its declaration.
    pub async fn warm(&self) -> Result<()> {
        self.warm_with(&self.inner.warm_types).await
    }

    fn warm_with<'a>(&'a self, types: &'a [DataType]) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let (registry, ticket) = (&self.registry(), Ticket::default());
            let run = &|request| self.run(request, &ticket);
            let warm_up = WarmUp { registry, actors: &self.inner.actors, run };
            warm_up.plans().await?;
            warm_up.operations(types, self.inner.warm_options).await
        })
    }

    /// Keeps data on the device for good, outside the quota. Requests use its name as they would a handle.
    pub async fn keep(&self, name: &str, kind: ResidentKind, data: Tensor) -> Result<()> {
        check_name(name)?;
        let array =
            resident::prepare(CallContext::unlimited(&self.inner.actors), kind, data.into());
        let array = array.await?.resident(Arc::new(()));
        self.registry().data.lock().insert(name.to_owned(), array);
        Ok(())
    }

    /// Ends when the device is lost or hangs, with what happened. Every request fails from then on.
    pub async fn failure(&self) -> Error {
        self.inner.watchdog.failure().await
    }

    pub(crate) fn metadata(&self) -> Vec<Metadata> {
        self.registry().metadata()
    }

    /// The bytes of their quota that uploads take.
    pub(crate) fn resident_bytes(&self) -> u64 {
        self.inner.residents.charged_bytes()
    }

    pub(crate) fn device_memory(&self) -> DeviceMemory {
        DeviceMemory {
            device: self.device().clone(),
            claimed: self.inner.device_claims.clone(),
            uploads: self.inner.residents.quota.clone(),
        }
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.inner.timeout
    }

    pub(crate) fn run<'a>(
        &'a self,
        request: Request,
        ticket: &'a Ticket,
    ) -> BoxFuture<'a, Result<Answer>> {
        Box::pin(async move {
            self.inner.watchdog.check()?;
            let registry = &*self.registry();
            if request.pipeline == DESCRIBE {
                return registry.describe(&request);
            }
            let entry = registry.find(&request)?;
            let budget = RequestBudget { ticket, most_work: self.inner.most_work };
            let context = CallContext { actors: &self.inner.actors, budget: &budget };
            let call = Call::new(context, ticket, &self.inner.residents, registry, request);
            let done = match entry.kind {
                Kind::Upload => Box::pin(call.upload(entry)).await,
                Kind::Delete => call.delete(entry).map(|()| (Vec::new(), Parameters::default())),
                Kind::Eval => Box::pin(call.eval()).await,
                Kind::Operation(_) | Kind::Plan(_) => call.compute(entry).await,
            };
            let (outputs, parameters) =
                done.inspect_err(|error| self.inner.watchdog.notice(error))?;
            Ok(Answer { outputs, origin: entry.origin.clone(), parameters })
        })
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").field("id", &self.id()).field("device", self.device()).finish()
    }
}
