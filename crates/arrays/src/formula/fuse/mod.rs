//! The one fusing pass: it turns a graph into the fewest steps.
//!
//! For each result, a trial finds what it needs of earlier steps: reductions, jobs, and arrays that must
//! be in memory. Those are scheduled first. The result then joins the first pass that comes after them
//! and runs over the same length, or else begins a new one.

mod builder;
mod facts;
mod fed;
mod lower;
mod schedule;
mod steps;

use std::sync::Arc;

use builder::{Findings, PassBuilder};
use fed::FedJob;
use lower::MOST_TERMS;
use schedule::{Draft, Schedule, Want};
pub(crate) use steps::{Argument, Fused, PassStep, SlotId, Start, Step, Work};

use super::graph::{Graph, Id, Kind};
use crate::error::{Error, Result};

/// The most steps of a formula, each of which may need a build.
const MOST_STEPS: usize = 64;

/// The most gathers and checks for one element of a result. They cost a build far more than other terms.
const MOST_READS: usize = 64;
const MOST_CHECKS: usize = 256;

/// A pass takes on more work only within these limits, which keep its values in registers.
const MOST_SCANS: usize = 2;
const MOST_FOLDS: usize = 8;
const MOST_OUTPUTS: usize = 8;
const MOST_SHARED_TERMS: usize = 512;

pub(crate) fn fuse(graph: Arc<Graph>, has_f64: bool) -> Result<Fused> {
    let mut schedule = Schedule::new(&graph, has_f64);
    let want_of = |(position, &id): (usize, &Id)| {
        let is_taken =
            matches!(graph[id].kind, Kind::Input(_)) || graph.results[..position].contains(&id);
        if is_taken { Want::Copy(id, position) } else { Want::Value(id) }
    };
    let results = Vec::from_iter(graph.results.iter().enumerate().map(want_of));
    let mut open = results.clone();
    open.sort_by_key(|want| std::cmp::Reverse(want.node()));
    while let Some(&want) = open.last() {
        match if schedule.has(want) { Vec::new() } else { add(&mut schedule, want)? } {
            missing if missing.is_empty() => drop(open.pop()),
            missing => open.extend(missing.into_iter().rev()),
        }
    }
    let outputs = Vec::from_iter(results.iter().map(|want| schedule.stored[want]));
    let mut steps = (0..schedule.drafts.len())
        .map(|step| finish(&schedule, step))
        .collect::<Result<Vec<_>>>()?;
    for slot in (0..schedule.slots.len()).filter(|slot| !outputs.contains(slot)) {
        let last_use = steps.iter().rposition(|step| step.slots_used().any(|used| used == slot));
        steps[last_use.unwrap_or(0)].ends.push(slot);
    }
    let slots = schedule.slots;
    Ok(Fused { graph, steps, slots, outputs })
}

fn too_large(graph: &Graph, id: Id, problem: String) -> Error {
    Error::TooLarge(
        graph.describe_at(graph[id].origin, format_args!("{problem}; split the formula")),
    )
}

fn too_many_terms(graph: &Graph, id: Id) -> Error {
    too_large(graph, id, format!("an element takes more than {MOST_TERMS} operations"))
}

/// Has a step make this, or else tells what must be made first.
fn add(schedule: &mut Schedule, want: Want) -> Result<Vec<Want>> {
    let (graph, id) = (schedule.graph, want.node());
    if let (Want::Value(_), &Kind::Result { job, .. }) = (want, &graph[id].kind) {
        return add_job(schedule, job);
    }
    if let Some(&owner) = schedule.owners.get(&id).filter(|_| want == schedule.handed_on(id)) {
        schedule.assign(want, owner);
        return Ok(Vec::new());
    }
    let (length, mut trial) = (schedule.length_of_pass(want), PassBuilder::new(schedule, None));
    trial.make(want);
    length.into_iter().for_each(|length| trial.run_over(length));
    let checks = trial.checks();
    let (terms, reads, findings) = (trial.pass.terms.len(), trial.reads(), trial.findings);
    match findings {
        Findings { is_too_large: true, .. } => Err(too_many_terms(graph, id)),
        Findings { missing, .. } if !missing.is_empty() => Ok(missing),
        Findings { missing_lengths, .. } if !missing_lengths.is_empty() => Ok(missing_lengths),
        Findings { scans, .. } if scans.len() > MOST_SCANS => {
            Ok(vec![schedule.handed_on(scans[MOST_SCANS - 1])])
        }
        _ if checks > MOST_CHECKS => {
            let problem =
                format!("an element takes more than {MOST_CHECKS} operations that can fail");
            Err(too_large(graph, id, problem))
        }
        _ if reads > MOST_READS => {
            Err(too_large(graph, id, format!("an element gathers more than {MOST_READS} others")))
        }
        findings => add_to_pass(schedule, want, [terms, reads], &findings).map(|()| Vec::new()),
    }
}

fn add_to_pass(
    schedule: &mut Schedule,
    want: Want,
    [terms, reads]: [usize; 2],
    findings: &Findings,
) -> Result<()> {
    let Findings { earliest, scans, shared, .. } = findings;
    let (length, keeps) = (schedule.length_of_pass(want), schedule.keeps(want));
    let class_of = |length: Option<Id>| length.map(|own| schedule.facts.class_of(own));
    let suits = |draft: &Draft| {
        let has_room = match want {
            Want::Fold(_) => draft.folds() < MOST_FOLDS,
            _ => draft.wants.len() - draft.folds() < MOST_OUTPUTS,
        };
        draft.job.is_none()
            && (class_of(draft.length) == class_of(length) || length.is_none() && draft.folds() > 0)
            && (keeps.is_none() || draft.keeps.is_none() || draft.keeps == keeps)
            && has_room
            && draft.scans + scans.len() <= MOST_SCANS
            && draft.terms + terms <= MOST_SHARED_TERMS
            && draft.reads + reads <= MOST_READS
    };
    let first = shared.iter().map(|id| schedule.owners[id]).fold(*earliest, usize::max);
    let step = match (first..schedule.drafts.len()).find(|&step| suits(&schedule.drafts[step])) {
        Some(step) => step,
        None => begin_step(schedule, want.node(), Draft { length, ..Draft::default() })?,
    };
    for &id in shared {
        let (owner, handed_on) = (schedule.owners[&id], schedule.handed_on(id));
        if owner != step && !schedule.has(handed_on) {
            schedule.assign(handed_on, owner);
        }
    }
    schedule.owners.extend(scans.iter().map(|&scan| (scan, step)));
    let draft = &mut schedule.drafts[step];
    (draft.keeps, draft.scans) = (draft.keeps.or(keeps), draft.scans + scans.len());
    (draft.terms, draft.reads) = (draft.terms + terms, draft.reads + reads);
    schedule.assign(want, step);
    Ok(())
}

fn add_job(schedule: &mut Schedule, job: Id) -> Result<Vec<Want>> {
    let graph = schedule.graph;
    let operands = graph[job].kind.operands().into_iter().map(Want::Value);
    let missing = match FedJob::of(graph, job) {
        Some(fed) => fed.missing(schedule),
        None => Vec::from_iter(operands.filter(|&operand| !schedule.has(operand))),
    };
    if missing.is_empty() {
        let step = begin_step(schedule, job, Draft { job: Some(job), ..Draft::default() })?;
        for id in job..graph.nodes.len() {
            if matches!(graph[id].kind, Kind::Result { job: own, .. } if own == job) {
                schedule.assign(Want::Value(id), step);
            }
        }
    }
    Ok(missing)
}

fn begin_step(schedule: &mut Schedule, id: Id, draft: Draft) -> Result<usize> {
    if schedule.drafts.len() == MOST_STEPS {
        return Err(too_large(
            schedule.graph,
            id,
            format!("it takes more than {MOST_STEPS} actors"),
        ));
    }
    schedule.drafts.push(draft);
    Ok(schedule.drafts.len() - 1)
}

/// The step with its terms. The first also checks all the lengths that the call alone decides.
fn finish(schedule: &Schedule, step: usize) -> Result<Step> {
    let (graph, draft) = (schedule.graph, &schedule.drafts[step]);
    let mut builder = PassBuilder::new(schedule, Some(step));
    builder.pass.is_backwards = step % 2 == 1;
    if step == 0 {
        (0..graph.nodes.len()).for_each(|id| builder.match_lengths(id, true));
    }
    if draft.job.is_none() {
        draft.wants.iter().for_each(|&want| builder.make(want));
        draft.length.into_iter().for_each(|length| builder.run_over(length));
    }
    let fed = draft.job.and_then(|job| FedJob::of(graph, job));
    let offsets = fed.and_then(|fed| fed.add_to(&mut builder));
    let PassBuilder { pass, arrays, arguments, origins, preparation, findings, .. } = builder;
    if findings.is_too_large {
        return Err(too_many_terms(graph, draft.wants[0].node()));
    }
    let made = draft.wants.iter().filter(|want| !matches!(want, Want::Fold(_)));
    let makes = Vec::from_iter(made.clone().map(|want| want.node()));
    let results = made.map(|want| schedule.stored[want]).collect();
    let (work, arrays) = match draft.job {
        None => (Work::Pass(PassStep { pass, length: draft.length, arguments, origins }), arrays),
        Some(job) if let Some(fed) = fed => {
            let pass = PassStep { pass, length: Some(fed.length(graph)), arguments, origins };
            (Work::Fed(pass, job, makes.clone()), arrays.into_iter().chain(offsets).collect())
        }
        Some(job) => {
            let operands = graph[job].kind.operands().into_iter();
            (
                Work::Job(job, makes.clone()),
                operands.map(|id| schedule.stored[&Want::Value(id)]).collect(),
            )
        }
    };
    Ok(Step { preparation, work, arrays, results, ends: Vec::new(), makes })
}
