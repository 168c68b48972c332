//! Stable compaction: the values that a flag or a predicate picks, or the first of each run.

mod actors;
mod program;

use std::marker::PhantomData;

use cl_actors::{Device, Result};

use program::{Selection, Test};

use crate::blocks::{Expression, Source, UsersType};
use crate::element::{DataType, Value};
use crate::fitting::tuned;
use crate::fused;
use crate::job::Job;
use crate::route::Route;
use crate::tuning::Tuning;

/// Makes jobs that keep some of an array's values, in their order.
///
/// ```
/// use cl_actors_kernels::{Expression, Select};
///
/// # #[tokio::main] async fn main() -> cl_actors::Result<()> {
/// # let device = cl_actors::ComputeSystem::start()?.best_device()?;
/// // SAFETY: the expression only reads its variable.
/// let positive = Select::<i32>::new().keep_if(&unsafe { Expression::new("x > 0") }, &device).await?;
/// assert_eq!(positive.send(vec![3, -1, 4]).await?, [3, 4]);
///
/// let runs = Select::<i32>::new().run_lengths(&device).await?;
/// assert_eq!(runs.send(vec![7, 7, 2, 7]).await?, (vec![7, 2, 7], vec![2, 1, 1]));
/// # Ok(()) }
/// ```
///
/// A result on the device keeps its length there, so the next job starts with no wait; see
/// [`MemRef::len`](cl_actors::MemRef::len).
#[derive(Clone, Copy, Debug, Default)]
pub struct Select<T> {
    tuning: Option<Tuning>,
    values: PhantomData<T>,
}

impl<T: Value> Select<T> {
    /// With the best tuning for the device.
    pub fn new() -> Self {
        Self::default()
    }

    /// Other kernels or sizes than [`Tuning::best`] picks.
    pub fn tuning(self, tuning: Tuning) -> Self {
        Self { tuning: Some(tuning), ..self }
    }

    /// Keeps the values for which `predicate` holds. It can use the value `x` and its index `i`, a `long`.
    pub async fn keep_if(
        self,
        predicate: &Expression,
        device: &Device,
    ) -> Result<Job<Vec<T>, Vec<T>>> {
        let head = "bool cl_actors_expression(cl_actors_in x, long i)";
        let values = UsersType::of::<T>();
        let source = Source::new(device).expression(predicate, values, None, head)?;
        Ok(Job::new(device, fused::keep_if(source, values.bytes, self.tuning).await?))
    }

    /// Keeps the values whose flag is not 0. There is a flag for each.
    pub async fn flagged(self, device: &Device) -> Result<Job<(Vec<T>, Vec<u8>), Vec<T>>> {
        self.job(device, Test::Flag, Selection::values).await
    }

    /// Keeps the first of each run of equal values. NaNs equal each other, and -0 equals +0.
    pub async fn unique(self, device: &Device) -> Result<Job<Vec<T>, Vec<T>>> {
        self.job(device, Test::NewRun, Selection::values).await
    }

    /// The same values as [`unique`](Self::unique), and the length of each one's run.
    pub async fn run_lengths(self, device: &Device) -> Result<Job<Vec<T>, (Vec<T>, Vec<u64>)>> {
        self.job(device, Test::NewRun, Selection::runs).await
    }

    async fn job<In, Out, F: Future<Output = Result<Route<()>>>>(
        self,
        device: &Device,
        test: Test,
        spawn: fn(Selection) -> F,
    ) -> Result<Job<In, Out>> {
        let spawn =
            |tuning| spawn(Selection { device: device.clone(), test, element: T::TYPE, tuning });
        Ok(Job::new(device, tuned(device, self.tuning, spawn).await?))
    }
}

/// [`Select::run_lengths`] as a part of another job.
pub(crate) async fn runs(device: &Device, element: DataType, tuning: Tuning) -> Result<Route<()>> {
    Selection { device: device.clone(), test: Test::NewRun, element, tuning }.runs().await
}
