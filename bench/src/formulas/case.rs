//! A formula of two columns at one length, and its time.

use std::fmt;
use std::sync::Arc;

use anyhow::Result;
use cl_actors::{Device, MemRef, Reply, SharedMemRef};
use cl_actors_arrays::formula::{Arguments, Array, Formula, Results};
use futures::future::BoxFuture;
use rand::RngExt;
use tempfile::TempDir;

use crate::harness::{Bench, back_to_back, random};

type Pair = (SharedMemRef<f32>, SharedMemRef<f32>);
type Inputs = (Array<f32>, Array<f32>);

/// The columns `x` and `y`, of floats from 0 to 1: on the device, and in files for the peers.
pub struct Columns {
    on_device: Pair,
    pub folder: TempDir,
}

impl Columns {
    pub async fn new(bench: &Bench, len: usize) -> Result<Self> {
        let folder = tempfile::tempdir_in("/dev/shm")?;
        let column = async |name| -> Result<_> {
            let values = random(len, |generator| generator.random::<f32>());
            std::fs::write(folder.path().join(name), cl_actors::bytemuck::cast_slice(&values))?;
            Ok(bench.device.upload(values).await?.share())
        };
        Ok(Self { on_device: (column("x").await?, column("y").await?), folder })
    }

    pub fn first(&self, len: usize) -> Result<Pair> {
        Ok((self.on_device.0.slice(..len)?, self.on_device.1.slice(..len)?))
    }
}

/// A formula's results, of which the last is timed and checked. All come from one request.
pub trait LastResult {
    fn last(self) -> MemRef<f32>;
}

impl LastResult for MemRef<f32> {
    fn last(self) -> Self {
        self
    }
}

impl<A, B, C> LastResult for (A, B, C, MemRef<f32>) {
    fn last(self) -> MemRef<f32> {
        self.3
    }
}

/// A ready formula, whatever its results are.
#[derive(Clone)]
pub struct Ours(pub Arc<dyn Fn(Pair) -> Reply<MemRef<f32>> + Send + Sync>);

impl Ours {
    pub fn spawn<Out>(formula: Formula<Inputs, Out>, device: &Device) -> BoxFuture<'_, Result<Self>>
    where
        Out: Results<On<<Pair as Arguments<Inputs>>::Side>: LastResult>,
    {
        Box::pin(async move {
            let job = formula.spawn(device).await?;
            Ok(Self(Arc::new(move |pair| job.send(pair).map_answer(LastResult::last))))
        })
    }
}

pub struct Case {
    pub name: String,
    /// The same in the words of `peers/formulas.py`.
    pub theirs: String,
    pub ours: Ours,
    pub len: usize,
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.name, self.len)
    }
}

impl Case {
    pub fn calls(&self, bench: &Bench) -> usize {
        bench.calls_for(8 * self.len)
    }

    /// The seconds of a call, and the sum of its last result's magnitudes.
    pub async fn time(&self, bench: &Bench, columns: &Columns) -> Result<(f64, f64)> {
        let pair = columns.first(self.len)?;
        let (seconds, last) = back_to_back(self.calls(bench), || self.ours.0(pair.clone())).await?;
        Ok((seconds, last.read().await?.into_iter().map(|value| f64::from(value.abs())).sum()))
    }
}
