//! A step that is a grouped job, whose kernels work out the step's pass as they load.

use std::sync::Arc;

use cl_actors::{Error, Pipeline, Result};
use cl_actors_kernels::fused::Feed;
use cl_actors_kernels::groups::GroupedCall;

use super::call::Call;
use super::job::JobStep;
use crate::actor_cache::ActorCache;
use crate::formula::explain::error_of;
use crate::formula::fuse::{Fused, PassStep, Work};
use crate::small_kernels::Bytes;

fn pass_of(fused: &Fused, index: usize) -> &PassStep {
    match &fused.steps[index].work {
        Work::Fed(pass, ..) => pass,
        _ => unreachable!("this step has a feed"),
    }
}

/// With `takes_turns`, its builds wait their turn among those of other formulas.
pub(super) async fn stage(
    fused: Arc<Fused>,
    index: usize,
    job: JobStep,
    actors: &ActorCache,
    takes_turns: bool,
) -> Result<Pipeline<Box<Call>, Box<Call>>> {
    let described = job.operation.as_grouped().expect("only a grouped job is fed");
    let (grouped, formula) = ((described.job)(&job.types, &job.parameters)?, fused.clone());
    let explain = move |fault| error_of(&formula.graph, pass_of(&formula, index), fault);
    // SAFETY: as for the passes that run by themselves.
    let feed = unsafe {
        Feed::new(actors.device(), pass_of(&fused, index).pass.clone(), actors.tuning, explain)
    }?;
    let takes_offsets = grouped.takes_offsets();
    let spawning = async move { grouped.spawn(&feed).await };
    let spawned = if takes_turns { actors.recent.in_turn(spawning).await } else { spawning.await }?;

    let (results, positions) = (fused.steps[index].results.clone(), job.positions.clone());
    let prepare = Pipeline::inline("formula", move |mut call: Box<Call>| -> Result<_, Error> {
        let step = &fused.steps[index];
        call.check_lengths(&fused, step, |call, slot| call.array(slot).len())?;
        let parameters = job.with_numbers(|id| call.sizes.number(&fused.graph, id).map(Some))?;
        let mut fed = call.numbers_for(&fused, pass_of(&fused, index))?;
        fed.arrays = call.take_arrays(step);
        let offsets = fed.arrays.pop_if(|_| takes_offsets);
        Ok((
            GroupedCall {
                fed,
                offsets,
                arguments: (described.arguments)(&job.types, &parameters)?,
            },
            call,
        ))
    });
    let keep = Pipeline::rearrange(move |(arrays, mut call): (Vec<Bytes>, Box<Call>)| {
        call.put(&results, positions.iter().map(|&at| arrays[at].clone()).collect());
        call
    });
    Ok(keep * spawned.carrying() * prepare)
}
