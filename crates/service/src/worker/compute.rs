//! Runs one request for an operation or a plan: gathers its inputs, admits it, and reads its answer.

use cl_actors_arrays::{Array, Budget, CallContext, DataType, Footprint, Forecast, Tensor};

use super::registry::{Entry, Kind};
use super::resident::Residents;
use crate::admission::Ticket;
use crate::error::{Error, Result, ensure, invalid, listed, quoted};
use crate::model::{JsonOutputs, Request};

/// The most that a frame's header takes for one output. Its other fields take at most twice that.
const HEADER_BYTES: u64 = 256;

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

/// The outputs that the request asks for, in its order.
pub(super) async fn compute(
    context: CallContext<'_>,
    ticket: &Ticket,
    residents: &Residents,
    entry: &Entry,
    mut request: Request,
) -> Result<Vec<(String, Tensor)>> {
    let inputs = gather(entry, residents, &mut request)?;
    let types: Vec<DataType> = inputs.iter().map(Array::data_type).collect();
    let names = entry.output_names(&types, &request)?;
    let admit = |forecast: &Forecast| admit(ticket, &request, &names, forecast);
    let arrays = match &entry.kind {
        Kind::Operation(operation) => {
            operation.call_if(context, inputs, &request.parameters, &admit).await?
        }
        Kind::Plan(plan) => plan.call_if(context, inputs, &request.parameters, &admit).await?,
        Kind::Eval | Kind::Upload | Kind::Delete => Vec::new(),
    };
    answer(&request, &names, arrays).await
}

/// Reads those of the arrays with these names that the request asks for, in its order.
pub(super) async fn answer(
    request: &Request,
    names: &[&str],
    arrays: Vec<Array>,
) -> Result<Vec<(String, Tensor)>> {
    let mut outputs = Vec::with_capacity(arrays.len());
    for (&name, array) in names.iter().zip(arrays) {
        if place_in_answer(request, name).is_some() {
            outputs.push((name.to_owned(), array.into_tensor().await?));
        }
    }
    outputs.sort_by_key(|(name, _)| place_in_answer(request, name));
    Ok(outputs)
}

/// The output's position in the request's list, or `None` if it is not listed. With an empty list,
/// all outputs get the same position.
fn place_in_answer(request: &Request, output: &str) -> Option<usize> {
    match &request.outputs[..] {
        [] => Some(0),
        listed => listed.iter().position(|wanted| wanted == output),
    }
}

/// Checks that the answer can get back to the caller. Then claims the memory of the work, of the
/// outputs on the host, and of their JSON text.
pub(super) fn admit(
    ticket: &Ticket,
    request: &Request,
    names: &[&str],
    forecast: &Forecast,
) -> Result<()> {
    let (mut memory, mut has_json) = (forecast.memory, false);
    let (mut bytes, mut values) = (2 * HEADER_BYTES, 0u64);
    for (name, output) in names.iter().zip(&forecast.outputs) {
        let Some(place) = place_in_answer(request, name) else { continue };
        let on_host = output.host_copy(output.data_type);
        memory += on_host;
        bytes = bytes.saturating_add(on_host.host).saturating_add(HEADER_BYTES);
        values = values.saturating_add(output.count() as u64);
        if request.json_outputs.contains(place) {
            memory += Footprint::on_host(output.count(), JsonOutputs::LONGEST_VALUE);
            has_json = true;
        }
    }
    ticket.check_answer(bytes, values)?;
    ticket.reserve_work(memory).map_err(|error| match error {
        Error::TooLarge(_) if has_json => error.within("with the answer in JSON"),
        other => other,
    })
}

/// Takes the inputs out of the request, in the pipeline's order. Each is a tensor, or resident
/// data that a parameter of the input's name refers to.
fn gather(entry: &Entry, residents: &Residents, request: &mut Request) -> Result<Vec<Array>> {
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
        let handle = request.parameters.text(name, "the handle or name of resident data", Some)?;
        let is_twice = request.inputs.iter().any(|(given, _)| given == name)
            || (tensor.is_some() && handle.is_some());
        ensure!(!is_twice, "the input {name} is given twice");
        let array = match (tensor, handle.or_else(|| entry.default_for(name))) {
            (Some(tensor), _) => tensor.into(),
            (None, Some(handle)) => residents.get(handle)?,
            (None, None) => return Err(invalid!("the input {name} is missing")),
        };
        request.parameters.0.remove(name);
        Ok(array)
    };
    names().map(&mut take).collect()
}
