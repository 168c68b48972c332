//! Whole jobs as formulas, with the data on the device and all checks on. The peers are PyTorch,
//! torch.compile, JAX, CuPy and CUB where there is CUDA, and else NumPy.

mod case;
mod drawn;
mod peers;

use anyhow::Result;
use cl_actors_arrays::formula::{Array, Formula, Scalar};
use cl_actors_kernels::{Op, Reduce, Scan};

use case::{Case, Columns, Ours};
pub use drawn::sweep;

use crate::harness::{Bench, back_to_back};

type Reals = Array<f32>;

/// The jobs that CUB can do in one call over iterators have its name for them.
struct Job {
    name: &'static str,
    /// What the peers in Python run.
    theirs: &'static str,
    cub: Option<&'static str>,
    ours: Ours,
}

async fn jobs(bench: &Bench) -> Result<Vec<Job>> {
    macro_rules! jobs {
        ($($name:literal, $theirs:literal, $cub:expr, $body:expr;)*) => {{
            let formulas = [$(Ours::spawn(Formula::new($body), &bench.device)),*];
            let mut spawned = futures::future::try_join_all(formulas).await?.into_iter();
            Ok(vec![$(Job { name: $name, theirs: $theirs, cub: $cub, ours: spawned.next().expect("one each") }),*])
        }};
    }
    jobs! {
        "sum((x*y)[x>.5])", "sum(where(x > 0.5, x * y, 0))", Some("masked-sum"),
        |x: Reals, y: Reals| (x * y).filter(x.gt(0.5)).sum();
        "sum, min, max, squares", "(sum(x), min(x), max(x), sum(x * x))", Some("statistics"),
        |x: Reals, _: Reals| (x.sum(), x.min(), x.max(), (x * x).sum());
        "cumsum(x*y)", "cumsum(x * y)", Some("cumsum"),
        |x: Reals, y: Reals| (x * y).cumsum();
        "drawdown", "(lambda s: max(cummax(s) - s))(cumsum(x - 0.5))", None,
        |x: Reals, _: Reals| -> Scalar<f32> {
            let sums = (x - 0.5).cumsum();
            (sums.cummax() - sums).max()
        };
        "(x*y)[x>.5]", "(x * y)[x > 0.5]", Some("filter"),
        |x: Reals, y: Reals| (x * y).filter(x.gt(0.5));
        "cumsum((x*y)[x>.5])", "cumsum((x * y)[x > 0.5])", None,
        |x: Reals, y: Reals| (x * y).filter(x.gt(0.5)).cumsum();
        "softmax", "softmax(x)", None,
        |x: Reals, _: Reals| {
            let powers = (x - x.max()).exp();
            powers / powers.sum()
        };
    }
}

pub async fn run(bench: &Bench) -> Result<()> {
    let lens = [1_000, 1_000_000, if bench.on_gpu() { 100_000_000 } else { 10_000_000 }];
    drawn::first_send(bench).await?;
    let (jobs, columns) = (jobs(bench).await?, Columns::new(bench, lens[2]).await?);
    let case = |job: &Job, len| Case {
        name: job.name.to_owned(),
        theirs: job.theirs.to_owned(),
        ours: job.ours.clone(),
        len,
    };
    let groups = lens.map(|len| Vec::from_iter(jobs.iter().map(|job| case(job, len))));
    let times = peers::compare(bench, &columns, &groups).await?;

    for (job, cub) in jobs.iter().enumerate().filter_map(|(job, own)| Some((job, own.cub?))) {
        let (case, calls) = (&groups[2][job], bench.calls_for(8 * lens[2]));
        let mut both = Vec::new();
        for program in ["cuda_formulas", "newest_cuda_formulas"].iter().filter(|_| bench.has_cuda())
        {
            both.extend(bench.peer(program, calls, &[&cub, &"f32", &case.len])?);
        }
        if let Some(seconds) = both.into_iter().reduce(f64::min) {
            bench.row("formula", &case.to_string(), times[2][job], "cub", seconds)?;
        }
    }
    beside_the_plain_jobs(bench, &columns, lens).await
}

/// A scan and a sum as formulas, and as the jobs themselves.
async fn beside_the_plain_jobs(bench: &Bench, columns: &Columns, lens: [usize; 3]) -> Result<()> {
    let device = &bench.device;
    let (scanner, reducer) = (
        Scan::<f32>::inclusive().spawn(device).await?,
        Reduce::<f32>::new(Op::Sum).spawn(device).await?,
    );
    let cumsum = Formula::new(|x: Reals| x.cumsum()).spawn(device).await?;
    let sum = Formula::new(|x: Reals| x.sum()).spawn(device).await?;
    for len in lens {
        let ((x, _), calls) = (columns.first(len)?, bench.calls_for(8 * len));
        let scans = [
            back_to_back(calls, || cumsum.send(x.clone())).await?,
            back_to_back(calls, || scanner.send(x.clone())).await?,
        ];
        let sums = [
            back_to_back(calls, || sum.send(x.clone())).await?,
            back_to_back(calls, || reducer.send(x.clone())).await?,
        ];
        for (name, [(ours, found), (plain, expected)]) in [("cumsum(x)", scans), ("sum(x)", sums)] {
            anyhow::ensure!(
                found.read().await? == expected.read().await?,
                "{name} differs from the job"
            );
            bench.row("formula", &format!("{name} {len}"), ours, "the plain job", plain)?;
        }
    }
    Ok(())
}
