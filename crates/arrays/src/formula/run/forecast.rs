//! The most that a call of a formula will take and give.

use std::collections::HashMap;

use super::job::JobStep;
use super::stream::Streaming;
use crate::array::Outline;
use crate::context::CallContext;
use crate::error::Result;
use crate::footprint::Footprint;
use crate::formula::fuse::{Fused, SlotId, Work};
use crate::formula::graph::{Graph, Id, Kind};
use crate::formula::sizes::{Sizes, is_static};
use crate::operation::Forecast;

/// A pass keeps less than a byte for so many places, for its tiles' totals.
const PLACES_PER_BYTE: usize = 16;

/// So many operations on an element count as one step of work, as a short kernel's work-item does.
const TERMS_PER_STEP: usize = 16;

/// The most that each length can be.
struct Bounds<'a> {
    graph: &'a Graph,
    sizes: Sizes,
    known: HashMap<Id, usize>,
}

impl Bounds<'_> {
    fn of(&mut self, length: Id) -> Result<usize> {
        if let Some(&bound) = self.known.get(&length) {
            return Ok(bound);
        }
        let graph = self.graph;
        let bound = match &graph[length].kind {
            _ if is_static(graph, length) => self.sizes.len(graph, length)?,
            Kind::Filter { mask: of, .. } | Kind::Slice(of, _) => self.of(graph.length(*of))?,
            Kind::Concatenate(parts) => parts.iter().try_fold(0usize, |sum, &part| {
                graph[part]
                    .length
                    .map_or(Ok(1), |own| self.of(own))
                    .map(|len| sum.saturating_add(len))
            })?,
            _ => self.sizes.longest_found_range,
        };
        self.known.insert(length, bound);
        Ok(bound)
    }
}

/// `inputs` has the outline of each input that is no parameter, and `sizes` the numbers of the scalars.
pub(crate) fn forecast(
    context: CallContext<'_>,
    fused: &Fused,
    inputs: &[Option<&Outline>],
    mut sizes: Sizes,
) -> Result<Forecast> {
    let graph = &*fused.graph;
    let given =
        || graph.inputs.iter().zip(inputs).filter_map(|(input, own)| Some((input.node, (*own)?)));
    let arrays = || given().filter(|(_, outline)| !outline.shape.is_empty());
    arrays().for_each(|(node, outline)| sizes.tell_len(node, outline.count()));
    let has_bounds = arrays().any(|(_, outline)| outline.is_upper_bound);
    for &(id, lengths) in &fused.steps[0].preparation.matched {
        if !has_bounds && lengths.iter().all(|&length| is_static(graph, length)) {
            sizes.must_match(graph, id, lengths)?;
        }
    }

    let mut bounds = Bounds { graph, sizes, known: HashMap::new() };
    let outline_of = |bounds: &mut Bounds, slot: SlotId| -> Result<Outline> {
        let own = fused.slots[slot];
        let outline = match (inputs.get(slot).copied().flatten(), own.length) {
            (Some(input), _) => Outline { is_on_device: true, ..input.clone() },
            (None, None) => Outline::on_device(own.data_type, vec![1]),
            (None, Some(length)) => Outline {
                is_upper_bound: has_bounds || !is_static(graph, length),
                ..Outline::on_device(own.data_type, vec![bounds.of(length)?])
            },
        };
        Ok(outline)
    };
    let (mut memory, mut work) = (Footprint::default(), 0u128);
    let mut between = Footprint::default();
    for step in &fused.steps {
        match &step.work {
            Work::Pass(pass) => {
                let len = pass.length.map_or(Ok(1), |length| bounds.of(length))?;
                work += len as u128 * pass.pass.terms.len().div_ceil(TERMS_PER_STEP) as u128;
                memory += Footprint::on_device(len / PLACES_PER_BYTE, 1);
                for &slot in &step.results {
                    let Outline { data_type, shape, .. } = outline_of(&mut bounds, slot)?;
                    between += Footprint::on_device(shape[0], data_type.bytes());
                }
            }
            Work::Fed(pass, job, results) => {
                let (job, mut operands) = (JobStep::new(graph, *job, results)?, Vec::new());
                for &id in &job.inputs {
                    let outline =
                        Outline::on_device(graph[id].data_type, vec![bounds.of(graph.length(id))?]);
                    operands.push(Outline { is_upper_bound: true, ..outline });
                }
                let len = operands[0].count();
                work += len as u128 * pass.pass.terms.len().div_ceil(TERMS_PER_STEP) as u128;
                let known =
                    |id| is_static(graph, id).then(|| bounds.sizes.number(graph, id)).transpose();
                let forecast =
                    job.operation.forecast(context, &operands, &job.with_numbers(known)?)?;
                // A job that moves its values about stores them first.
                let stored = match job.operation.name {
                    "segmented_reduce" | "histogram" | "quantile" => 0,
                    _ => job.types.iter().map(|own| own.bytes()).sum(),
                };
                memory += forecast.memory + Footprint::on_device(len, stored);
                for (&result, &position) in results.iter().zip(&job.positions) {
                    bounds.known.insert(result, forecast.outputs[position].count());
                }
            }
            Work::Job(id, results) => {
                let job = JobStep::new(graph, *id, results)?;
                let operands = step.arrays.iter().map(|&slot| outline_of(&mut bounds, slot));
                let operands = operands.collect::<Result<Vec<_>>>()?;
                let forecast = job.operation.forecast(context, &operands, &job.parameters);
                let forecast = forecast.map_err(|error| graph.point_at(*id, &error))?;
                memory += forecast.memory;
                for (&result, &position) in results.iter().zip(&job.positions) {
                    bounds.known.insert(result, forecast.outputs[position].count());
                }
            }
        }
    }
    context.budget.check_work("the formula's work", work)?;

    let longest = arrays().map(|(_, outline)| outline.count()).max().unwrap_or(0);
    let is_on_host = given().all(|(_, outline)| !outline.is_on_device);
    memory += match Streaming::of(fused) {
        Some(streaming) if is_on_host && streaming.is_used_for(context.device(), longest) => {
            context.streamed(longest, streaming.row_bytes)
                + Footprint { host: between.device, device: 0 }
        }
        _ => between + arrays().map(|(_, own)| own.device_copy(own.data_type)).sum(),
    };
    let outputs = fused.outputs.iter().map(|&slot| outline_of(&mut bounds, slot));
    Ok(Forecast { memory, outputs: outputs.collect::<Result<_>>()? })
}
