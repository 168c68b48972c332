//! Fuses the values of a grouped job into its loads.

use cl_actors_kernels::fused::{Feed, Output};

use super::builder::{Findings, PassBuilder, Place};
use super::schedule::{Schedule, Want};
use super::steps::SlotId;
use crate::formula::graph::{Graph, Id, Kind};
use crate::operation::Operation;

/// A grouped job and its operands.
#[derive(Clone, Copy)]
pub(super) struct FedJob<'a> {
    job: Id,
    /// The arrays that its kernels work out as they load.
    fed: &'a [Id],
    offsets: Option<Id>,
    /// The scalars that the host must know.
    numbers: &'a [Id],
}

impl<'a> FedJob<'a> {
    pub fn of(graph: &'a Graph, job: Id) -> Option<Self> {
        let Kind::Job { operation, operands, .. } = &graph[job].kind else { return None };
        let operation =
            Operation::named(operation).ok().filter(|own| own.as_grouped().is_some())?;
        let (inputs, numbers) = operands.split_at(operation.inputs.len());
        let has_offsets = operation.inputs.iter().any(|input| input.name == "offsets");
        let (fed, offsets) = inputs.split_at(inputs.len() - usize::from(has_offsets));
        Some(Self { job, fed, offsets: offsets.first().copied(), numbers })
    }

    pub fn length(self, graph: &Graph) -> Id {
        graph.length(self.fed[0])
    }

    /// Adds the terms of the feed to a pass, and gives the offsets' slot.
    pub fn add_to(self, builder: &mut PassBuilder) -> Option<SlotId> {
        builder.match_lengths(self.job, false);
        for &id in self.fed {
            // A value that is stored for the job's sake is not worked out again.
            let term = match builder.is_stored(Want::Value(id)) {
                true => {
                    builder.load(Want::Value(id), &Place::OWN, builder.schedule.graph[id].data_type)
                }
                false => builder.value(id, &Place::OWN, false),
            };
            builder.pass.outputs.push(Output::Each(term));
        }
        builder.run_over(self.length(builder.schedule.graph));
        self.numbers.iter().for_each(|&number| builder.need_size(number));
        builder.slot(Want::Value(self.offsets?))
    }

    /// What earlier steps must make first. That is the values themselves, if they hold a scan or take long.
    pub fn missing(self, schedule: &Schedule) -> Vec<Want> {
        let mut trial = PassBuilder::new(schedule, None);
        self.add_to(&mut trial);
        let Findings { missing, missing_lengths, shared, is_too_large, .. } = trial.findings;
        if is_too_large || !shared.is_empty() || !Feed::suits(&trial.pass) {
            return self
                .fed
                .iter()
                .map(|&id| Want::Value(id))
                .filter(|&want| !schedule.has(want))
                .collect();
        }
        if missing.is_empty() { missing_lengths } else { missing }
    }
}
