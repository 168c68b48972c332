//! Runs one request for an operation or a plan: gathers its inputs, admits it, and reads or keeps its results.

use cl_actors_arrays::{Array, Budget, CallContext, DataType, Footprint, Forecast, Parameters};
use parking_lot::Mutex;

use super::registry::{COMMON, Entry, Kind, Registry};
use super::resident::{Residents, Share, charge_for};
use crate::admission::Ticket;
use crate::error::{Error, Result, ensure, invalid, listed, quoted};
use crate::model::{JsonOutputs, KEEP, Payload, Request, TensorMetadata, worker_of};

/// The most that a frame's header takes for one output. Its other fields take at most twice that.
const HEADER_BYTES: u64 = 256;

/// The parameters that an answer has beside the handles of kept outputs.
const ANSWERS_OWN: [&str; 3] = ["worker", "device", "expiry_s"];

/// An answer's outputs and parameters.
pub(super) type Results = (Vec<(String, Payload)>, Parameters);

/// The service's limits, as operations and plans see them.
pub(super) struct RequestBudget<'a> {
    pub ticket: &'a Ticket,
    pub most_work: u64,
}

impl Budget for RequestBudget<'_> {
    fn check_work(&self, what: &str, steps: u128) -> Result<()> {
        let limit = self.most_work;
        if steps > limit.into() {
            return Err(Error::TooLarge(format!(
                "{what} is {steps}, above the limit of {limit} (limits.work)"
            )));
        }
        Ok(())
    }

    fn claim(&self, memory: Footprint) -> Result<()> {
        self.ticket.reserve_work(memory)
    }
}

/// A request at its worker.
pub(super) struct Call<'a> {
    pub context: CallContext<'a>,
    pub ticket: &'a Ticket,
    pub residents: &'a Residents,
    registry: &'a Registry,
    pub request: Request,
    /// Whether its outputs stay on the device, and then the quota that they can take at most.
    pub keeps: bool,
    share: Mutex<Option<Share>>,
}

impl<'a> Call<'a> {
    pub fn new(
        context: CallContext<'a>,
        ticket: &'a Ticket,
        residents: &'a Residents,
        registry: &'a Registry,
        request: Request,
    ) -> Self {
        Self {
            context,
            ticket,
            residents,
            registry,
            request,
            keeps: false,
            share: Mutex::default(),
        }
    }

    /// Takes out the parameters that every pipeline takes, except those that this one `has` itself.
    pub fn take_common(&mut self, has: impl Fn(&str) -> bool) -> Result<()> {
        let parameters = &mut self.request.parameters;
        self.keeps = parameters.0.contains_key(KEEP) && !has(KEEP) && parameters.flag(KEEP)?;
        parameters.0.retain(|name, _| !COMMON.contains(&name.as_str()) || has(name));
        Ok(())
    }

    /// The data of a handle, or of a name in the configuration.
    pub fn resident(&self, handle: &str) -> Result<Array> {
        match worker_of(handle) {
            Some(_) => self.residents.get(handle),
            None => self.registry.data(handle),
        }
    }

    pub async fn compute(mut self, entry: &Entry) -> Result<Results> {
        self.take_common(|name| entry.has(name))?;
        let inputs = self.gather(entry)?;
        let types: Vec<DataType> = inputs.iter().map(Array::data_type).collect();
        let names = entry.output_names(&types, &self.request)?;
        let admit = |forecast: &Forecast| self.admit(&names, forecast);
        let (context, parameters) = (self.context, &self.request.parameters);
        let arrays = match &entry.kind {
            Kind::Operation(operation) => {
                operation.call_if(context, inputs, parameters, &admit).await?
            }
            Kind::Plan(plan) => plan.call_if(context, inputs, parameters, &admit).await?,
            Kind::Eval | Kind::Upload | Kind::Delete => Vec::new(),
        };
        self.answer(&names, arrays).await
    }

    /// Those of the named things that the request asks for, each with its position in the request's
    /// list. With an empty list, all get the same position.
    fn wanted<'n, T>(
        &self,
        names: &[&'n str],
        all: impl IntoIterator<Item = T>,
    ) -> impl Iterator<Item = (usize, &'n str, T)> {
        names.iter().zip(all).filter_map(|(&name, own)| match &self.request.outputs[..] {
            [] => Some((0, name, own)),
            listed => Some((listed.iter().position(|wanted| wanted == name)?, name, own)),
        })
    }

    /// Reads or keeps those of the arrays with these names that the request asks for, in its order.
    pub async fn answer(&self, names: &[&str], arrays: Vec<Array>) -> Result<Results> {
        let mut wanted = Vec::from_iter(self.wanted(names, arrays));
        wanted.sort_by_key(|(place, ..)| *place);
        let share = self.share.lock().take();
        if let Some(share) = share {
            let mut kept = Vec::new();
            for (_, name, array) in wanted {
                kept.push((name, array.compacted(self.context.actors.device()).await?));
            }
            return Ok((Vec::new(), self.residents.insert_outputs(kept, share)));
        }
        let mut outputs = Vec::with_capacity(wanted.len());
        for (place, name, array) in wanted {
            let may_stream = !self.request.json_outputs.contains(place);
            outputs.push((name.to_owned(), Payload::of_result(array, may_stream).await?));
        }
        Ok((outputs, Parameters::default()))
    }

    /// Checks that the answer can get back to the caller, or takes the quota for outputs that stay.
    /// Then claims the memory of the work, of the outputs on the host, and of their JSON text.
    pub fn admit(&self, names: &[&str], forecast: &Forecast) -> Result<()> {
        let (mut memory, mut has_json) = (forecast.memory, false);
        let (mut bytes, mut values, mut kept) = (2 * HEADER_BYTES, 0u64, 0u64);
        for (place, name, output) in self.wanted(names, &forecast.outputs) {
            let on_host = output.host_copy(output.data_type);
            memory += on_host;
            bytes = bytes.saturating_add(HEADER_BYTES);
            if self.keeps {
                ensure!(
                    !ANSWERS_OWN.contains(&name),
                    "the output {name} cannot be kept, since an answer has a parameter of that name"
                );
                kept = kept.saturating_add(charge_for(output));
                continue;
            }
            bytes = bytes.saturating_add(on_host.host);
            values = values.saturating_add(output.count() as u64);
            if self.request.json_outputs.contains(place) {
                memory += Footprint::on_host(output.count(), JsonOutputs::LONGEST_VALUE);
                has_json = true;
            }
        }
        self.ticket.check_answer(bytes, values)?;
        self.ticket.reserve_work(memory).map_err(|error| match error {
            Error::TooLarge(_) if has_json => error.within("with the answer in JSON"),
            other => other,
        })?;
        if self.keeps {
            *self.share.lock() = Some(self.residents.take_share("keeping the outputs", kept)?);
        }
        Ok(())
    }

    /// Takes the inputs out of the request, in the pipeline's order. Each is a tensor, or resident
    /// data that a parameter of the input's name refers to.
    fn gather(&mut self, entry: &Entry) -> Result<Vec<Array>> {
        let names = || entry.metadata.inputs.iter().map(|input| input.name.as_str());
        for (name, _) in &self.request.inputs {
            ensure!(
                names().any(|known| known == name),
                "{} has no input {}; it has: {}",
                self.request.pipeline,
                quoted(name),
                listed(names())
            );
        }
        let mut take = |TensorMetadata { name, shape, .. }: &TensorMetadata| {
            let inputs = &mut self.request.inputs;
            let place = inputs.iter().position(|(given, _)| given == name);
            let payload = place.map(|place| inputs.swap_remove(place).1);
            let handle =
                self.request.parameters.text(name, "the handle or name of resident data", Some)?;
            let is_twice = inputs.iter().any(|(given, _)| given == name)
                || (payload.is_some() && handle.is_some());
            ensure!(!is_twice, "the input {name} is given twice");
            let array = match (payload, handle.or_else(|| entry.default_for(name))) {
                (Some(mut payload), _) => {
                    // MLServer's codecs send a vector as a column.
                    if let (Kind::Plan(_), [_], [_, 1]) =
                        (&entry.kind, &shape[..], &payload.shape[..])
                    {
                        payload.shape.pop();
                    }
                    payload.into_array()?
                }
                (None, Some(handle)) => self.resident(handle)?,
                (None, None) => return Err(invalid!("the input {name} is missing")),
            };
            self.request.parameters.0.remove(name);
            Ok(array)
        };
        entry.metadata.inputs.iter().map(&mut take).collect()
    }
}
