//! Where values stand among the others: a top k, quantiles and a histogram.

use std::marker::PhantomData;

use cl_actors::{Device, Result};

use super::job::{JobWith, Spawning, Totalled};
use crate::element::Value;
use crate::groups::call::{Arguments, Bins};
use crate::groups::grouped::Grouped;
use crate::job::Job;
use crate::tuning::Tuning;

/// Which values of type `T` to pick: the first k of a stable [`Sort`](crate::Sort), without sorting the
/// rest. So NaN is the largest, and the earlier of equal values comes first.
///
/// ```
/// use cl_actors_kernels::Top;
///
/// # #[tokio::main] async fn main() -> cl_actors::Result<()> {
/// # let device = cl_actors::ComputeSystem::start()?.best_device()?;
/// let top = Top::<i32>::largest().spawn(&device).await?;
/// assert_eq!(top.send(vec![5, 7, 9, 7], 2).await?, (vec![9, 7], vec![2, 1]));
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Top<T> {
    largest: bool,
    tuning: Option<Tuning>,
    values: PhantomData<T>,
}

impl<T: Value> Top<T> {
    /// The largest values, descending.
    pub fn largest() -> Self {
        Self { largest: true, tuning: None, values: PhantomData }
    }

    /// The smallest values, ascending.
    pub fn smallest() -> Self {
        Self { largest: false, ..Self::largest() }
    }

    /// Other kernels or sizes than [`Tuning::best`] picks.
    pub fn tuning(self, tuning: Tuning) -> Self {
        Self { tuning: Some(tuning), ..self }
    }

    /// A job from values and k to the first k values and their indices, or to all if they are fewer.
    pub async fn spawn(
        self,
        device: &Device,
    ) -> Result<JobWith<Vec<T>, (Vec<T>, Vec<u64>), usize>> {
        let job = Grouped::Top { largest: self.largest };
        let spawning = Spawning { job, device, types: &[T::TYPE], tuning: self.tuning };
        spawning.job_with(|k| Arguments { k, ..Arguments::default() }).await
    }
}

/// Makes jobs that find quantiles of values of type `T`, as `numpy.quantile` defines them: between the two
/// nearest values, in proportion. A NaN among the values makes every quantile NaN. An empty array fails the
/// request, and so does a quantile outside 0 to 1.
///
/// ```
/// use cl_actors_kernels::Quantiles;
///
/// # #[tokio::main] async fn main() -> cl_actors::Result<()> {
/// # let device = cl_actors::ComputeSystem::start()?.best_device()?;
/// let quantiles = Quantiles::<f32>::new().spawn(&device).await?;
/// assert_eq!(quantiles.send(vec![4.0, 1.0, 2.0, 8.0], vec![0.5, 1.0]).await?, [3.0, 8.0]);
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Quantiles<T> {
    tuning: Option<Tuning>,
    values: PhantomData<T>,
}

impl<T: Totalled> Quantiles<T> {
    /// With the best tuning for the device.
    pub fn new() -> Self {
        Self::default()
    }

    /// Other kernels or sizes than [`Tuning::best`] picks.
    pub fn tuning(self, tuning: Tuning) -> Self {
        Self { tuning: Some(tuning), ..self }
    }

    /// A job from values and fractions to the quantile of each fraction.
    pub async fn spawn(self, device: &Device) -> Result<JobWith<Vec<T>, Vec<T::Mean>, Vec<f64>>> {
        self.of(device).job_with(|fractions| Arguments { fractions, ..Arguments::default() }).await
    }

    /// A job from values to their median, as an array of one element.
    pub async fn median(self, device: &Device) -> Result<Job<Vec<T>, Vec<T::Mean>>> {
        let half = |()| Arguments { fractions: vec![0.5], ..Arguments::default() };
        Ok(Job::new(device, self.of(device).route(half).await?))
    }

    fn of(self, device: &Device) -> Spawning<'_> {
        Spawning {
            job: Grouped::Quantiles,
            device,
            types: const { &[T::TYPE] },
            tuning: self.tuning,
        }
    }
}

/// Makes a job that counts values of type `T` in bins of equal width, as `numpy.histogram` does. NaNs and
/// values outside the bins are not counted.
///
/// ```
/// use cl_actors_kernels::{Bins, Histogram};
///
/// # #[tokio::main] async fn main() -> cl_actors::Result<()> {
/// # let device = cl_actors::ComputeSystem::start()?.best_device()?;
/// let histogram = Histogram::<f32>::new().spawn(&device).await?;
/// let bins = Bins { count: 2, low: 0.0, high: 1.0 };
/// assert_eq!(histogram.send(vec![0.1, 0.5, 1.0, 7.0], bins).await?, [1, 2]);
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug, Default)]
pub struct Histogram<T> {
    tuning: Option<Tuning>,
    values: PhantomData<T>,
}

impl<T: Value> Histogram<T> {
    /// With the best tuning for the device.
    pub fn new() -> Self {
        Self::default()
    }

    /// Other kernels or sizes than [`Tuning::best`] picks.
    pub fn tuning(self, tuning: Tuning) -> Self {
        Self { tuning: Some(tuning), ..self }
    }

    /// A job from values and bins to the count of each bin.
    pub async fn spawn(self, device: &Device) -> Result<JobWith<Vec<T>, Vec<u64>, Bins>> {
        let spawning =
            Spawning { job: Grouped::Histogram, device, types: &[T::TYPE], tuning: self.tuning };
        spawning.job_with(|bins| Arguments { bins: Some(bins), ..Arguments::default() }).await
    }
}
