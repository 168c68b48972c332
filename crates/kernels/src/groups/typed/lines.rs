//! Statistics, scans and sorts of a matrix's rows or columns.

use std::marker::PhantomData;

use cl_actors::{Device, Result};

use super::job::{JobWith, Spawning, Totalled};
use crate::element::Holds;
use crate::groups::call::{Arguments, Axis, Statistic};
use crate::groups::grouped::Grouped;
use crate::scan::Scan;
use crate::sort::Sort;
use crate::tuning::Tuning;

/// From a matrix, with its numbers of rows and columns, to results.
type OfMatrix<T, Out> = JobWith<Vec<T>, Out, [usize; 2]>;

/// Makes jobs on each row or each column of a matrix of `T`, which lies row by row. A call brings its
/// numbers of rows and columns. The statistics are those of [`BySegment`](crate::BySegment).
///
/// ```
/// use cl_actors_kernels::{Axis, ByLine, Scan};
///
/// # #[tokio::main] async fn main() -> cl_actors::Result<()> {
/// # let device = cl_actors::ComputeSystem::start()?.best_device()?;
/// let (columns, matrix) = (ByLine::<u32>::new(Axis::Columns), vec![1, 2, 3, 4, 5, 6]);
/// assert_eq!(columns.sum(&device).await?.send(matrix.clone(), [2, 3]).await?, [5, 7, 9]);
/// let scanner = columns.scan(Scan::<u32>::inclusive(), &device).await?;
/// assert_eq!(scanner.send(matrix, [2, 3]).await?, [1, 2, 3, 5, 7, 9]);
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct ByLine<T> {
    axis: Axis,
    tuning: Option<Tuning>,
    values: PhantomData<T>,
}

impl<T: Totalled> ByLine<T> {
    /// For these lines, with the best tuning for the device.
    pub fn new(axis: Axis) -> Self {
        Self { axis, tuning: None, values: PhantomData }
    }

    /// Other kernels or sizes than [`Tuning::best`] picks. This can change the last bits of float sums.
    pub fn tuning(self, tuning: Tuning) -> Self {
        Self { tuning: Some(tuning), ..self }
    }

    /// The sum of each line.
    pub async fn sum(self, device: &Device) -> Result<OfMatrix<T, Vec<T::Sum>>> {
        self.spawn(Grouped::ByLine(Statistic::Sum, self.axis), 0, None, device).await
    }

    /// The mean of each.
    pub async fn mean(self, device: &Device) -> Result<OfMatrix<T, Vec<T::Mean>>> {
        self.spawn(Grouped::ByLine(Statistic::Mean, self.axis), 0, None, device).await
    }

    /// The least value of each.
    pub async fn min(self, device: &Device) -> Result<OfMatrix<T, Vec<T::Wide>>> {
        self.spawn(Grouped::ByLine(Statistic::Min, self.axis), 0, None, device).await
    }

    /// The greatest value of each.
    pub async fn max(self, device: &Device) -> Result<OfMatrix<T, Vec<T::Wide>>> {
        self.spawn(Grouped::ByLine(Statistic::Max, self.axis), 0, None, device).await
    }

    /// This scan of each line. The results have the matrix's shape.
    pub async fn scan<S: Holds<T>>(
        self,
        scan: Scan<T, S>,
        device: &Device,
    ) -> Result<OfMatrix<T, Vec<S>>> {
        let (scan, start, tuning) = scan.untyped();
        self.spawn(Grouped::ScanLines(scan, self.axis), start, tuning, device).await
    }

    /// This stable sort of each line.
    pub async fn sort(self, sort: Sort<T>, device: &Device) -> Result<OfMatrix<T, Vec<T>>> {
        self.sorter(sort, false, device).await
    }

    /// The same, and the index that each value had in its line.
    pub async fn sort_with_indices(
        self,
        sort: Sort<T>,
        device: &Device,
    ) -> Result<OfMatrix<T, (Vec<T>, Vec<u64>)>> {
        self.sorter(sort, true, device).await
    }

    async fn sorter<Out>(
        self,
        sort: Sort<T>,
        indices: bool,
        device: &Device,
    ) -> Result<OfMatrix<T, Out>> {
        let (descending, tuning) = sort.untyped();
        self.spawn(Grouped::Sort { axis: Some(self.axis), descending, indices }, 0, tuning, device)
            .await
    }

    async fn spawn<Out>(
        self,
        job: Grouped,
        start: u64,
        tuning: Option<Tuning>,
        device: &Device,
    ) -> Result<OfMatrix<T, Out>> {
        let spawning = Spawning { job, device, types: &[T::TYPE], tuning: self.tuning.or(tuning) };
        spawning.job_with(move |shape| Arguments { shape, start, ..Arguments::default() }).await
    }
}
