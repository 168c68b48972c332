//! A worker: the pipelines and the resident data of one device.

mod compute;
mod eval;
mod registry;
mod resident;
mod warm;
mod watchdog;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use cl_actors::Device;
use cl_actors_arrays::{ActorCache, CallContext, DataType, Parameters, Tensor, check_name};
use futures::future::BoxFuture;

use compute::{RequestBudget, compute};
use eval::eval;
use registry::{Kind, Registry};
use resident::Residents;
use warm::WarmUp;
use watchdog::Watchdog;

use crate::admission::{DeviceMemory, Quota, Ticket, mib};
use crate::error::{Error, Result};
use crate::model::{DESCRIBE, Metadata, Request, ResidentKind, Response};
use crate::settings::Settings;

/// The ready-made jobs, the configuration's pipelines and resident data, on one device. Kernels are
/// built by [`warm`](Self::warm), or else at their first request. Clones are handles to the same worker.
///
/// To send it requests, make a [`Client`](crate::Client) of it with `into()`.
#[derive(Clone)]
pub struct Worker(Arc<Inner>);

struct Inner {
    id: String,
    registry: Registry,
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
        let registry = Registry::new(&id, device, settings)?;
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
            registry,
            actors: ActorCache::new(device),
            watchdog,
            warm_types: settings.service.warm.clone(),
            warm_options: settings.service.warm_options,
            device_claims: Arc::new(Quota::new(device_bytes)),
            most_work: settings.limits.work,
            timeout: settings.service.timeout_s,
        });
        Ok(Self(inner))
    }

    /// The worker's id, which is new at each start. Its answers and its handles carry it.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// The device that it computes on.
    pub fn device(&self) -> &Device {
        self.0.actors.device()
    }

    /// Builds and runs the configuration's pipelines, and the operations for the types in `service.warm`.
    /// An error names what does not build or does not match its declaration.
    pub async fn warm(&self) -> Result<()> {
        let Inner { registry, actors, residents, warm_types, warm_options, .. } = &*self.0;
        let ticket = Ticket::default();
        let warm_up =
            WarmUp { registry, actors, residents, run: &|request| self.run(request, &ticket) };
        warm_up.plans().await?;
        warm_up.operations(warm_types, *warm_options).await
    }

    /// Keeps data on the device for good, outside the quota. Requests use its name as they would a handle.
    pub async fn keep(&self, name: &str, kind: ResidentKind, data: Tensor) -> Result<()> {
        check_name(name)?;
        self.0.residents.keep(CallContext::unlimited(&self.0.actors), name, kind, data.into()).await
    }

    /// Ends when the device is lost or hangs, with what happened. Every request fails from then on.
    pub async fn failure(&self) -> Error {
        self.0.watchdog.failure().await
    }

    pub(crate) fn metadata(&self) -> Vec<Metadata> {
        self.0.registry.metadata()
    }

    /// The bytes of their quota that uploads take.
    pub(crate) fn resident_bytes(&self) -> u64 {
        self.0.residents.charged_bytes()
    }

    pub(crate) fn device_memory(&self) -> DeviceMemory {
        DeviceMemory {
            device: self.device().clone(),
            claimed: self.0.device_claims.clone(),
            uploads: self.0.residents.quota.clone(),
        }
    }

    pub(crate) fn timeout(&self) -> Duration {
        self.0.timeout
    }

    pub(crate) fn run<'a>(
        &'a self,
        request: Request,
        ticket: &'a Ticket,
    ) -> BoxFuture<'a, Result<Response>> {
        Box::pin(async move {
            self.0.watchdog.check()?;
            if request.pipeline == DESCRIBE {
                return self.0.registry.describe(&request);
            }
            let entry = self.0.registry.find(&request)?;
            let mut response = Response {
                outputs: Vec::new(),
                origin: entry.origin.clone(),
                parameters: Parameters::default(),
            };
            let budget = RequestBudget { ticket, most_work: self.0.most_work };
            let context = CallContext { actors: &self.0.actors, budget: &budget };
            let residents = &*self.0.residents;
            if let Kind::Upload | Kind::Delete = entry.kind {
                entry.output_names(&[], &request)?;
            }
            match entry.kind {
                Kind::Upload => Box::pin(residents.upload(context, ticket, request))
                    .await
                    .map(|own| response.parameters = own),
                Kind::Eval => {
                    Box::pin(eval(context, ticket, residents, request, &mut response)).await
                }
                Kind::Delete => residents.delete(&request),
                _ => compute(context, ticket, residents, entry, request)
                    .await
                    .map(|outputs| response.outputs = outputs),
            }
            .inspect_err(|error| self.0.watchdog.notice(error))?;
            Ok(response)
        })
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").field("id", &self.id()).field("device", self.device()).finish()
    }
}
