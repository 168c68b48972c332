//! Statistics and sorts of segments.

use std::marker::PhantomData;

use cl_actors::{Device, Result};

use super::job::{Spawning, Totalled};
use crate::element::DataType;
use crate::groups::call::Statistic;
use crate::groups::grouped::Grouped;
use crate::job::Job;
use crate::sort::Sort;
use crate::tuning::Tuning;

/// From values and offsets to results.
type Segmented<T, Out> = Job<(Vec<T>, Vec<u64>), Out>;

/// Makes jobs on each segment of an array of `T`. Segment `i` is `values[offsets[i]..offsets[i + 1]]`. The
/// offsets start with 0, never fall, and end with the number of values. The work is shared evenly whatever
/// the segments' lengths are.
///
/// ```
/// use cl_actors_kernels::{BySegment, Sort};
///
/// # #[tokio::main] async fn main() -> cl_actors::Result<()> {
/// # let device = cl_actors::ComputeSystem::start()?.best_device()?;
/// let segments = BySegment::<i32>::new();
/// let offsets = segments.offsets(&device).await?.send(vec![2, 0, 3]).await?;
/// assert_eq!(offsets, [0, 2, 2, 5]);
///
/// let input = (vec![3, 1, 4, 1, 5], offsets);
/// assert_eq!(segments.sum(&device).await?.send(input.clone()).await?, [4, 0, 10]);
/// let sorter = segments.sort(Sort::ascending(), &device).await?;
/// assert_eq!(sorter.send(input).await?, [1, 3, 1, 4, 5]);
/// # Ok(()) }
/// ```
///
/// For scans, see [`Scan::segmented`](crate::Scan::segmented).
#[derive(Clone, Copy, Debug, Default)]
pub struct BySegment<T> {
    tuning: Option<Tuning>,
    values: PhantomData<T>,
}

impl<T: Totalled> BySegment<T> {
    /// With the best tuning for the device.
    pub fn new() -> Self {
        Self::default()
    }

    /// Other kernels or sizes than [`Tuning::best`] picks. This can change the last bits of float sums.
    pub fn tuning(self, tuning: Tuning) -> Self {
        Self { tuning: Some(tuning), ..self }
    }

    /// The sum of each segment, with the accuracy and the checks of a [`Reduce`](crate::Reduce).
    pub async fn sum(self, device: &Device) -> Result<Segmented<T, Vec<T::Sum>>> {
        self.of(Grouped::BySegment(Statistic::Sum), device).job().await
    }

    /// The mean of each, which is NaN for an empty one.
    pub async fn mean(self, device: &Device) -> Result<Segmented<T, Vec<T::Mean>>> {
        self.of(Grouped::BySegment(Statistic::Mean), device).job().await
    }

    /// The least value of each. A NaN wins, and an empty segment fails the request.
    pub async fn min(self, device: &Device) -> Result<Segmented<T, Vec<T::Wide>>> {
        self.of(Grouped::BySegment(Statistic::Min), device).job().await
    }

    /// The greatest value of each, with the same rules.
    pub async fn max(self, device: &Device) -> Result<Segmented<T, Vec<T::Wide>>> {
        self.of(Grouped::BySegment(Statistic::Max), device).job().await
    }

    /// This stable sort of each segment.
    pub async fn sort(self, sort: Sort<T>, device: &Device) -> Result<Segmented<T, Vec<T>>> {
        self.sorting(sort, false, device).job().await
    }

    /// The same, and the index that each value had in its segment.
    pub async fn sort_with_indices(
        self,
        sort: Sort<T>,
        device: &Device,
    ) -> Result<Segmented<T, (Vec<T>, Vec<u64>)>> {
        self.sorting(sort, true, device).job().await
    }

    /// Turns the lengths of n segments, such as [`Select::run_lengths`](crate::Select::run_lengths) gives,
    /// into their n + 1 offsets. It does not wait for a length that is still on the device.
    pub async fn offsets(self, device: &Device) -> Result<Job<Vec<u64>, Vec<u64>>> {
        Spawning { types: &[DataType::U64], ..self.of(Grouped::Offsets, device) }.job().await
    }

    fn sorting(self, sort: Sort<T>, indices: bool, device: &Device) -> Spawning<'_> {
        let (descending, tuning) = sort.untyped();
        let job = Grouped::Sort { axis: None, descending, indices };
        Spawning { tuning: self.tuning.or(tuning), ..self.of(job, device) }
    }

    fn of(self, job: Grouped, device: &Device) -> Spawning<'_> {
        Spawning { job, device, types: const { &[T::TYPE] }, tuning: self.tuning }
    }
}
