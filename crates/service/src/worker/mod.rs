//! The registry of pipelines, on one device.

mod registry;
mod resident;
mod warm;
mod watchdog;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use cl_actors::Device;

use futures::future::BoxFuture;

use registry::{Entry, Kind, Registry};
pub use resident::ResidentKind;
pub(crate) use resident::Residents;
#[cfg(feature = "nats")]
pub(crate) use resident::worker_of;
use watchdog::Watchdog;

use crate::admission::{DeviceMemory, Quota, Ticket, mib};
use crate::error::{Error, Result, ensure, invalid, listed, quoted};
use crate::jobs::{Actors, Array, Chunks, Context, Outline};
use crate::model::{
    DESCRIBE, DataType, Footprint, JsonOutputs, Metadata, Parameters, Request, Response, Tensor,
};
use crate::settings::{Settings, check_name};

/// The ready-made jobs, the configuration's pipelines and resident data, on one device. Kernels are
/// built by [`warm`](Self::warm), or else at their first request. Clones are handles to the same worker.
///
/// To send it requests, make a [`Client`](crate::Client) of it with `into()`.
#[derive(Clone)]
pub struct Worker(Arc<Inner>);

struct Inner {
    id: String,
    registry: Registry,
    actors: Actors,
    residents: Residents,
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
    /// Their kernels are trusted as your own code is: each must stay inside its buffers for every
    /// request that its definition accepts. On a CPU device it can otherwise corrupt this process.
    pub fn new(device: &Device, settings: &Settings) -> Result<Self> {
        let id = format!("{:016x}", rand::random::<u64>());
        let registry = Registry::new(&id, device, settings)?;
        let (watchdog, rounds) = Watchdog::new(settings.service.hang_s);
        let device_bytes = match settings.compute.memory_limit_mib {
            0 => device.info().global_memory,
            limit => device.info().global_memory.min(mib(limit)),
        };
        let inner = Arc::new(Inner {
            residents: Residents::new(&id, &settings.limits),
            id,
            registry,
            actors: Actors::new(device),
            watchdog,
            warm_types: settings.service.warm.clone(),
            warm_options: settings.service.warm_options,
            device_claims: Arc::new(Quota::new(device_bytes)),
            most_work: settings.limits.work,
            timeout: settings.service.timeout_s,
        });
        rounds.start(Arc::downgrade(&inner))?;
        Ok(Self(inner))
    }

    /// What its answers name it by.
    pub fn id(&self) -> &str {
        &self.0.id
    }

    /// Its device.
    pub fn device(&self) -> &Device {
        &self.0.actors.device
    }

    /// Keeps data on the device for good, outside the quota. Requests use its name as they would a handle.
    pub async fn keep(&self, name: &str, kind: ResidentKind, data: Tensor) -> Result<()> {
        check_name(name)?;
        self.0.residents.keep(self.context(&Ticket::default()), name, kind, data.into()).await
    }

    /// Begins a `scan` or a `reduce` of `len` values of this type, which are sent chunk by chunk and not with the request.
    pub async fn in_chunks(
        &self,
        request: &Request,
        values: DataType,
        len: usize,
    ) -> Result<Chunks> {
        let entry = self.0.registry.find(request)?;
        entry.output_names(&[values; 2], request)?;
        Chunks::begin(&self.0.actors, request, values, len).await
    }

    /// Ends when the device is lost or hangs, with what happened. Every request fails from then on.
    pub async fn failure(&self) -> Error {
        self.0.watchdog.failure().await
    }

    pub(crate) fn metadata(&self) -> Vec<Metadata> {
        self.0.registry.metadata()
    }

    pub(crate) fn residents(&self) -> &Residents {
        &self.0.residents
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

    fn context<'a>(&'a self, ticket: &'a Ticket) -> Context<'a> {
        Context { actors: &self.0.actors, ticket, most_work: self.0.most_work }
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
            let (context, residents) = (self.context(ticket), &self.0.residents);
            if let Kind::Upload | Kind::Delete = entry.kind {
                entry.output_names(&[], &request)?;
            }
            match entry.kind {
                Kind::Upload => Box::pin(residents.upload(context, request))
                    .await
                    .map(|own| response.parameters = own),
                Kind::Delete => residents.delete(&request),
                _ => self
                    .compute(entry, context, request)
                    .await
                    .map(|outputs| response.outputs = outputs),
            }
            .inspect_err(|error| self.0.watchdog.notice(error))?;
            Ok(response)
        })
    }

    async fn compute(
        &self,
        entry: &Entry,
        context: Context<'_>,
        mut request: Request,
    ) -> Result<Vec<(String, Tensor)>> {
        let inputs = self.gather(entry, &mut request)?;
        let types: Vec<DataType> = inputs.iter().map(|input| input.data_type).collect();
        let names = entry.output_names(&types, &request)?;
        let place = |name: &str| request.outputs.iter().position(|wanted| wanted == name);
        let claim = |work: Footprint, outputs: &[Outline]| {
            let answer = names.iter().zip(outputs).filter_map(|(name, output)| {
                let place = if request.outputs.is_empty() { 0 } else { place(name)? };
                let in_json = usize::from(request.json_outputs.contains(place));
                let text = Footprint::on_host(output.count(), in_json * JsonOutputs::LONGEST_VALUE);
                Some(output.host_copy(output.data_type) + text)
            });
            context.ticket.reserve_work(work + answer.sum()).map_err(|error| {
                let has_json = (0..names.len()).any(|place| request.json_outputs.contains(place));
                match error {
                    Error::TooLarge(_) if has_json => error.within("with the answer in JSON"),
                    other => other,
                }
            })
        };
        let outlines: Vec<Outline> = inputs.iter().map(Array::outline).collect();
        let arrays = match &entry.kind {
            Kind::Job(job) => {
                let (work, outputs) = job.foresee(context, &outlines, &request.parameters)?;
                claim(work, &outputs)?;
                (job.run)(context, inputs, &request.parameters).await?
            }
            Kind::Custom(custom) => {
                let (work, outputs) = custom.foresee(context, &outlines, &request.parameters)?;
                claim(work, &outputs)?;
                Box::pin(custom.run(context, inputs, &request.parameters, work)).await?
            }
            Kind::Upload | Kind::Delete => Vec::new(),
        };
        let mut outputs = Vec::with_capacity(arrays.len());
        for (name, array) in names.into_iter().zip(arrays) {
            if request.outputs.is_empty() || place(name).is_some() {
                outputs.push((name.to_owned(), array.into_tensor().await?));
            }
        }
        outputs.sort_by_key(|(name, _)| place(name));
        Ok(outputs)
    }

    /// Takes the inputs in the pipeline's order: tensors, or resident data that a parameter names.
    fn gather(&self, entry: &Entry, request: &mut Request) -> Result<Vec<Array>> {
        let names = || entry.metadata.inputs.iter().map(|input| input.name.as_str());
        for (name, _) in &request.inputs {
            ensure!(
                names().any(|known| known == name),
                "{} has no input {}; it has: {}",
                request.pipeline,
                quoted(name),
                listed(names())
            );
        }
        let mut take = |name: &str| {
            let place = request.inputs.iter().position(|(given, _)| given == name);
            let tensor = place.map(|place| request.inputs.swap_remove(place).1);
            let handle =
                request.parameters.text(name, "the handle or name of resident data", Some)?;
            let is_twice = request.inputs.iter().any(|(given, _)| given == name)
                || (tensor.is_some() && handle.is_some());
            ensure!(!is_twice, "the input {name} is given twice");
            match (tensor, handle.or_else(|| entry.default_for(name))) {
                (Some(tensor), _) => Ok(tensor.into()),
                (None, Some(handle)) => self.0.residents.get(handle),
                (None, None) => Err(invalid!("the input {name} is missing")),
            }
        };
        names().map(&mut take).collect()
    }
}

impl fmt::Debug for Worker {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Worker").field("id", &self.id()).field("device", self.device()).finish()
    }
}
