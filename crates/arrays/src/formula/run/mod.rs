//! The one way to run a formula: its steps as actors, composed into a pipeline.

mod call;
mod fed;
mod forecast;
mod job;
mod stream;

use std::sync::Arc;

use cl_actors::{AnyArray, Pipeline, Result};
use cl_actors_kernels::fused::{JobCall, PassActors, PassSource, with_transfers};
use futures::future::{BoxFuture, try_join_all};

pub(crate) use call::{Call, Detail};
pub(crate) use forecast::forecast;
use job::JobStep;
use stream::{Streaming, array_inputs, in_chunks};

use super::explain::{error_of, name_of};
use super::fuse::{Fused, Work};
use crate::actor_cache::ActorCache;
use crate::small_kernels::Bytes;

/// From a call, whose arrays are its inputs that are no scalars, to its results.
pub(crate) type Route = Pipeline<JobCall<Box<Call>>, Vec<AnyArray>>;

type Stage = Pipeline<Box<Call>, Box<Call>>;

/// How a formula's programs are built.
#[derive(Clone, Copy)]
pub(crate) enum Builds {
    /// All at once.
    Unbounded,
    /// Through the cache, with its bounds. This needs a tokio runtime.
    Cached,
}

pub(crate) fn spawn(
    fused: Arc<Fused>,
    actors: &ActorCache,
    builds: Builds,
) -> BoxFuture<'_, Result<Route>> {
    Box::pin(async move {
        let (device, inputs) = (actors.device(), array_inputs(&fused));
        let steps = (0..fused.steps.len()).map(|step| spawn_step(&fused, step, actors, builds));
        let (stages, passes): (Vec<Stage>, Vec<_>) = try_join_all(steps).await?.into_iter().unzip();
        let (filled, outputs) = (inputs.clone(), fused.outputs.clone());
        let begin = Pipeline::rearrange(move |(arrays, mut call): (Vec<Bytes>, Box<Call>)| {
            call.put(&filled, arrays);
            call
        });
        let end = Pipeline::rearrange(move |mut call: Box<Call>| {
            Vec::from_iter(outputs.iter().filter_map(|&slot| call.slots[slot].take()))
        });
        let on_device = end * stages.iter().fold(begin, |before, stage| stage * before);
        let passes = Option::<Vec<PassActors>>::from_iter(passes);
        // SAFETY: the caller's vectors are lent only if all steps are passes.
        let at_once = unsafe { with_transfers(device, inputs.len(), passes.is_some(), &on_device) };
        let (Some(passes), Some(streaming)) = (passes, Streaming::of(&fused)) else {
            return Ok(at_once);
        };
        let widths = Vec::from_iter(inputs.iter().map(|&slot| fused.slots[slot].data_type.bytes()));
        let on = device.clone();
        let goes_at_once = move |call: &JobCall<Box<Call>>| {
            let lens =
                call.arrays.iter().zip(&widths).map(|(array, width)| array.max_bytes() / width);
            !(call.answers.iter().all(|kind| kind.is_on_host())
                && call.arrays.iter().all(|array| array.on_host().is_some())
                && streaming.is_used_for(&on, lens.max().unwrap_or(0)))
        };
        Ok(at_once.when(goes_at_once, &in_chunks(device, fused, passes)))
    })
}

/// A step's stage, and its actors if it is a pass.
async fn spawn_step(
    fused: &Arc<Fused>,
    index: usize,
    actors: &ActorCache,
    builds: Builds,
) -> Result<(Stage, Option<PassActors>)> {
    let (stage, pass) = match &fused.steps[index].work {
        Work::Job(job, results) => {
            let job = JobStep::new(&fused.graph, *job, results)?;
            (job_stage(fused.clone(), index, job, actors.for_operations()), None)
        }
        Work::Fed(_, job, results) => {
            let (job, takes_turns) =
                (JobStep::new(&fused.graph, *job, results)?, matches!(builds, Builds::Cached));
            (Box::pin(fed::stage(fused.clone(), index, job, actors, takes_turns)).await?, None)
        }
        Work::Pass(step) => {
            let source = PassSource::new(&step.pass, actors.device(), actors.tuning)?;
            let program = match builds {
                Builds::Unbounded => source.build().await?,
                Builds::Cached => actors.recent.program(&source).await?,
            };
            let formula = fused.clone();
            let explain = move |fault| match &formula.steps[index].work {
                Work::Pass(step) => error_of(&formula.graph, step, fault),
                _ => unreachable!("this step is a pass"),
            };
            // SAFETY: every array that a pass streams is as long as the pass, by the way that the
            // checker makes lengths, or because the call is checked for it before the step.
            let pass = unsafe { program.spawn(explain) }.await?;
            (pass_stage(fused.clone(), index, &pass), Some(pass))
        }
    };
    Ok((after_waiting(fused.clone(), index, stage), pass))
}

/// The stage, after a wait for the device if the host needs a length or a size that is still there.
fn after_waiting(fused: Arc<Fused>, index: usize, stage: Stage) -> Stage {
    let step = &fused.steps[index];
    if step.preparation.measured.is_empty()
        && step.preparation.fetched.is_empty()
        && step.arrays.len() < 2
    {
        return stage;
    }
    let formula = fused.clone();
    let wait = Pipeline::from_async("length", move |mut call: Box<Call>| {
        let fused = formula.clone();
        async move { call.wait_for(&fused, &fused.steps[index]).await.map(|()| call) }
    });
    stage.when(move |call| call.is_ready_for(&fused, &fused.steps[index]), &(&stage * wait))
}

fn pass_stage(fused: Arc<Fused>, index: usize, actors: &PassActors) -> Stage {
    let results = fused.steps[index].results.clone();
    let prepare = Pipeline::inline("formula", move |mut call: Box<Call>| {
        let step = &fused.steps[index];
        let Work::Pass(pass) = &step.work else { unreachable!("this step is a pass") };
        call.check_lengths(&fused, step, |call, slot| call.array(slot).len())?;
        let mut message = call.numbers_for(&fused, pass)?;
        message.arrays = call.take_arrays(step);
        Ok((message, call))
    });
    let keep = Pipeline::rearrange(move |(arrays, mut call): (Vec<Bytes>, Box<Call>)| {
        call.put(&results, arrays);
        call
    });
    keep * actors.pipeline().carrying() * prepare
}

fn job_stage(fused: Arc<Fused>, index: usize, job: JobStep, actors: ActorCache) -> Stage {
    let name = name_of(&fused.graph, &fused.steps[index].work);
    let shared = Arc::new((fused, job, actors));
    Pipeline::from_async(&name, move |mut call: Box<Call>| {
        let shared = shared.clone();
        async move {
            let (fused, job, actors) = &*shared;
            let step = &fused.steps[index];
            call.check_lengths(fused, step, |call, slot| call.array(slot).len())?;
            job.run(actors, fused, step, &mut call).await?;
            Ok(call)
        }
    })
}
