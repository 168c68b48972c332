//! Times every job on cases that are drawn from a seed, so that no size or type can be tuned to.

mod case;
mod check;
mod data;
mod groups;
mod jobs;
mod peers;
mod summary;
mod timing;

use std::time::Instant;

use anyhow::{Result, ensure};
use cl_actors_kernels::{Op, Reduce};
use futures::{StreamExt, TryStreamExt, stream};
use rand::SeedableRng;
use rand::rngs::StdRng;

use case::Case;
use data::Column;
use peers::SweepPeers;
use summary::Row;
use timing::Prepared;

use crate::harness::{Bench, back_to_back};

const ROUNDS: usize = 5;

/// A round has as many calls as take this long, and at most so many.
const ROUND_SECONDS: f64 = 4e-3;
const MOST_CALLS: f64 = 400.0;

#[derive(clap::Args)]
pub struct SweepOptions {
    /// The seed that the sweep draws its cases from [default: a fresh one]
    #[arg(long, value_name = "S")]
    seed: Option<u64>,
    /// Keep only the sweep's rows that have all of these words, such as "sort device"
    #[arg(long, value_name = "WORDS", default_value = "", hide_default_value = true)]
    only: String,
    /// Time the sweep's fixed cases instead of drawn ones
    #[arg(long)]
    fixed: bool,
    /// Only build the kernels of this share of the cases, which leaves them in the driver's cache
    #[arg(long, hide = true)]
    build_share: Option<usize>,
}

impl SweepOptions {
    fn keeps(&self, case: &Case) -> bool {
        let name = format!("{} {case}", case.job);
        self.only.split_whitespace().all(|word| name.contains(word))
    }
}

fn longest(bench: &Bench) -> f64 {
    if bench.on_gpu() { 1e8 } else { 1e7 }
}

fn inputs(case: &Case) -> Vec<Column> {
    if case.job == "groups" { groups::data::inputs(case) } else { data::inputs(case) }
}

/// `scripts/bench groups`: fixed cases, beside every peer. Sums of segments are also set beside a plain
/// sum of as many bytes as their values and offsets have, and awkward inputs beside usual ones.
pub async fn run_groups(bench: &Bench, options: &SweepOptions) -> Result<()> {
    let mut peers = SweepPeers::for_groups(bench)?;
    let read = Reduce::<f32>::new(Op::Sum).spawn(&bench.device).await?;
    for case in groups::standard(longest(bench) as usize) {
        if !options.keeps(&case) || !peers.can_take(&case) {
            continue;
        }
        let inputs = inputs(&case);
        let row = time(bench, &mut peers, case, &inputs).await?;
        if let Some(row) = row.filter(|_| case.option == "segment_sum") {
            let bytes: usize = inputs.iter().map(|input| input.bytes.len()).sum();
            let zeros = bench.device.zeros::<f32>(bytes / 4).await?.share();
            let (seconds, _) =
                back_to_back(bench.calls_for(bytes), || read.send(zeros.clone())).await?;
            bench.row(case.job, &case.to_string(), row.seconds, "a read", seconds)?;
        }
    }
    for [awkward, usual] in groups::awkward(longest(bench) as usize) {
        if options.keeps(&awkward) {
            let (seconds, _) = time_ours(bench, awkward, &inputs(&awkward)).await?;
            let (usual_seconds, _) = time_ours(bench, usual, &inputs(&usual)).await?;
            bench.row(awkward.job, &awkward.to_string(), seconds, "usual input", usual_seconds)?;
        }
    }
    Ok(())
}

pub async fn run(bench: &Bench, options: &SweepOptions) -> Result<()> {
    let (seed, start) =
        (options.seed.unwrap_or_else(|| rand::random::<u32>().into()), Instant::now());
    let (longest, random) = (longest(bench), &mut StdRng::seed_from_u64(seed));
    let mut cases =
        if options.fixed { case::fixed(seed, longest) } else { case::draw(seed, longest) };
    cases
        .iter_mut()
        .filter(|case| case.job == "groups")
        .for_each(|case| *case = groups::suited(*case, random));
    cases.retain(|case| options.keeps(case));
    if let Some(share) = options.build_share {
        let own = cases.into_iter().skip(share).step_by(rayon::current_num_threads());
        return build_kernels(bench, own.collect()).await;
    }
    let mut peers = SweepPeers::start(bench)?;
    cases.retain(|case| peers.can_take(case));
    if bench.has_cuda() && !options.fixed {
        fill_drivers_cache(bench, seed, &options.only)?;
    }
    build_kernels(bench, cases.clone()).await?;
    eprintln!("The seed {seed} has {} cases, built after {:.0?}.", cases.len(), start.elapsed());

    let (mut rows, mut failures) = (Vec::new(), 0);
    for case in cases {
        match time(bench, &mut peers, case, &inputs(&case)).await {
            Ok(row) => rows.extend(row),
            Err(error) => {
                eprintln!("{} {case} failed: {error}", case.job);
                failures += 1;
            }
        }
    }
    summary::write(&rows, &mut std::io::stderr())?;
    if !options.fixed && options.only.split_whitespace().all(|word| "formula".contains(word)) {
        crate::formulas::sweep(bench, seed, longest).await?;
    }
    eprintln!("\nThe sweep took {:.0?}.", start.elapsed());
    ensure!(failures == 0, "{failures} cases failed");
    Ok(())
}

/// NVIDIA's driver builds one program at a time in a process, so several processes share them out.
fn fill_drivers_cache(bench: &Bench, seed: u64, only: &str) -> Result<()> {
    let start = |share: usize| {
        let mut command = bench.own_program()?;
        command.args(["sweep", "--json", "--only", only, "--seed", &seed.to_string()]);
        Ok(command.args(["--build-share", &share.to_string()]).spawn()?)
    };
    let builders = (0..rayon::current_num_threads()).map(start).collect::<Result<Vec<_>>>()?;
    // A case that does not build fails again in this process.
    builders.into_iter().try_for_each(|mut builder| Ok(builder.wait().map(drop)?))
}

/// Builds take longer than the timing, so they go side by side, before it.
async fn build_kernels(bench: &Bench, cases: Vec<Case>) -> Result<()> {
    let device = bench.device.clone();
    let build = move |case: Case| {
        let (case, device) = (case.shrunk(), device.clone());
        tokio::spawn(async move { Prepared::new(&device, case, &inputs(&case)).await.map(drop) })
    };
    let builds = stream::iter(cases).map(build).buffer_unordered(rayon::current_num_threads());
    builds.map(|built| built?).try_collect().await
}

/// Checks a case, and gives the seconds of a call and the calls of a round.
async fn time_ours(bench: &Bench, case: Case, inputs: &[Column]) -> Result<(f64, usize)> {
    let prepared = Prepared::new(&bench.device, case, inputs).await?;
    let is_right = if case.job == "groups" { groups::check::is_right } else { check::is_right };
    ensure!(is_right(&case, inputs, &prepared.results().await?), "the result is wrong");
    let calls = (ROUND_SECONDS / prepared.seconds(1, 2).await?).clamp(1.0, MOST_CALLS) as usize;
    Ok((prepared.seconds(ROUNDS, calls).await?, calls))
}

async fn time(
    bench: &Bench,
    peers: &mut SweepPeers,
    case: Case,
    inputs: &[Column],
) -> Result<Option<Row>> {
    let (seconds, calls) = time_ours(bench, case, inputs).await?;
    let Some((peer, peer_seconds)) = peers.fastest(&case, inputs, ROUNDS, calls)? else {
        return Ok(None);
    };
    bench.row(case.job, &case.to_string(), seconds, &peer, peer_seconds)?;
    Ok(Some(Row { case, seconds, peer_seconds }))
}
