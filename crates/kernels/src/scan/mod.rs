//! Prefix sums, minima and maxima.
//!
//! [`Scan`] says which scan is wanted. [`Scan::phases`] gives it as three actors to compose, and
//! [`Scan::spawn`] as a [`Scanner`], which picks the fastest form for each request.

mod actors;
mod program;
mod routes;
mod scanner;
mod segment_actors;
mod segments;
mod three_phase;
mod untyped;

use std::marker::PhantomData;

use cl_actors::{Device, Memory, Pipeline, Program, Result};

pub(crate) use program::{
    ScanKernels, ScanOptions, ScanSizes, ScanSource, Start, numbers, tile_functions,
};
use routes::ScanRoutes;
pub use scanner::{ScanChunks, Scanner};
pub(crate) use segment_actors::of_even_segments;
pub use segments::SegmentedScanner;
pub(crate) use segments::segments_route;
pub use three_phase::{Phases, Tiles};
pub use untyped::AnyScan;

use crate::blocks::Op;
use crate::element::{DataType, Holds, Value, bits_of};
use crate::fitting::tuned;
use crate::route::Bytes;
use crate::tuning::Tuning;

/// Which scan to make, of values of type `T` into results of type `S`.
///
/// ```
/// use cl_actors_kernels::{Op, Scan};
///
/// # #[tokio::main] async fn main() -> cl_actors::Result<()> {
/// # let device = cl_actors::ComputeSystem::start()?.best_device()?;
/// let offsets = Scan::<u32, u64>::exclusive().start(10).spawn(&device).await?;
/// assert_eq!(offsets.send(vec![u32::MAX, 1, 1]).await?, [10, 4294967305, 4294967306]);
///
/// let records = Scan::<f32>::inclusive().op(Op::Max).spawn(&device).await?;
/// assert_eq!(records.send(vec![1.0, 3.0, 2.0]).await?, [1.0, 3.0, 3.0]);
/// # Ok(()) }
/// ```
///
/// An integer sum that does not fit `S` is an [`Overflow`](cl_actors::ErrorKind::Overflow) error,
/// and so is an infinity from finite floats. Float sums have the same bits on every run on a device,
/// never fall on non-negative input, and do not change when a zero is added.
#[derive(Clone, Copy, Debug)]
pub struct Scan<T: Value, S = <T as Value>::Wide> {
    inclusive: bool,
    op: Op,
    start: Option<S>,
    wrapping: bool,
    tuning: Option<Tuning>,
    values: PhantomData<T>,
}

impl<T: Value, S: Holds<T>> Scan<T, S> {
    /// Each result is the sum of the values before its own: `[3, 1, 4]` gives `[0, 3, 4]`.
    pub fn exclusive() -> Self {
        Self {
            inclusive: false,
            op: Op::Sum,
            start: None,
            wrapping: false,
            tuning: None,
            values: PhantomData,
        }
    }

    /// Each result includes its own value, as in `numpy.cumsum`: `[3, 1, 4]` gives `[3, 4, 8]`.
    pub fn inclusive() -> Self {
        Self { inclusive: true, ..Self::exclusive() }
    }

    /// Another operator than the sum.
    pub fn op(self, op: Op) -> Self {
        Self { op, ..self }
    }

    /// A value to start from, as if it stood before the first. Without one, an exclusive scan starts
    /// with 0 for a sum, the greatest value for a minimum and the least for a maximum.
    pub fn start(self, start: S) -> Self {
        Self { start: Some(start), ..self }
    }

    /// Lets integer sums wrap, and float sums reach infinity, without an error.
    pub fn wrapping(self) -> Self {
        Self { wrapping: true, ..self }
    }

    /// Other kernels or sizes than [`Tuning::best`] picks. This can change the last bits of float sums.
    pub fn tuning(self, tuning: Tuning) -> Self {
        Self { tuning: Some(tuning), ..self }
    }

    /// Builds the kernels and starts the actors.
    pub async fn spawn(self, device: &Device) -> Result<Scanner<T, S>> {
        Ok(Scanner::new(ScanRoutes::spawn(self.build(device).await?).await?, self.start_value()))
    }

    /// This scan as three actors, which run on every device. `In` and `Out` may each be on the host
    /// or on the device.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> cl_actors::Result<()> {
    /// # let device = cl_actors::ComputeSystem::start()?.best_device()?;
    /// let (phase1, phase2, phase3) = cl_actors_kernels::Scan::<u32>::exclusive().phases(&device).await?;
    /// let scanner = phase3 * phase2 * phase1;
    /// let sums: Vec<u32> = scanner.send(vec![3, 1, 4, 1, 5]).await?;
    /// assert_eq!(sums, [0, 3, 4, 8, 9]);
    /// # Ok(()) }
    /// ```
    pub async fn phases<In, Out>(self, device: &Device) -> Result<Phases<In, Out, T>>
    where
        In: Memory<Element = T>,
        Out: Memory<Element = S>,
    {
        self.build(device).await?.phases(bits_of(self.start_value())).await
    }

    /// This scan for each segment of an array, of any lengths, 0 included.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> cl_actors::Result<()> {
    /// # let device = cl_actors::ComputeSystem::start()?.best_device()?;
    /// let scanner = cl_actors_kernels::Scan::<u32>::inclusive().segmented(&device).await?;
    /// assert_eq!(scanner.send(vec![3, 1, 4, 1, 5], vec![0, 2, 2, 5]).await?, [3, 4, 4, 5, 10]);
    /// # Ok(()) }
    /// ```
    pub async fn segmented(self, device: &Device) -> Result<SegmentedScanner<T, S>> {
        let spawn = |tuning| async move {
            SegmentedScanner::spawn(
                self.source(device, tuning)?,
                self.outputs(),
                self.start_value(),
            )
            .await
        };
        tuned(device, self.tuning, spawn).await
    }

    /// The kernels themselves, so that the benchmark can call them by hand. Not a stable interface.
    #[doc(hidden)]
    pub async fn program(self, device: &Device) -> Result<Program> {
        Ok(self.build(device).await?.program)
    }

    /// The same scan without its types, the bits of its start, and its tuning.
    pub(crate) fn untyped(&self) -> (AnyScan, u64, Option<Tuning>) {
        let Self { op, inclusive, wrapping, tuning, .. } = *self;
        (AnyScan { op, result: S::TYPE, inclusive, wrapping }, bits_of(self.start_value()), tuning)
    }

    async fn build(&self, device: &Device) -> Result<ScanKernels> {
        let build =
            |tuning| async move { self.source(device, tuning)?.build(self.outputs()).await };
        tuned(device, self.tuning, build).await
    }

    fn source(&self, device: &Device, tuning: Tuning) -> Result<ScanSource> {
        ScanSource::of_numbers(device, self.op, [T::TYPE, S::TYPE], tuning)
    }

    fn outputs(&self) -> ScanOptions {
        self.untyped().0.options()
    }

    fn start_value(&self) -> S {
        // An exclusive sum outputs its start value, and the identity of a float sum is -0.0, so start
        // from +0.0.
        let shown_zero = !self.inclusive && self.op == Op::Sum;
        self.start.unwrap_or(if shown_zero { S::default() } else { self.op.identity() })
    }
}

impl<T: Value, S: Holds<T>> Scanner<T, S> {
    /// A scanner for [`Scan::exclusive`] sums.
    pub async fn exclusive(device: &Device) -> Result<Self> {
        Scan::exclusive().spawn(device).await
    }

    /// A scanner for [`Scan::inclusive`] sums.
    pub async fn inclusive(device: &Device) -> Result<Self> {
        Scan::inclusive().spawn(device).await
    }
}

/// The exclusive sums of another job's counts, which tell where its tiles write.
pub(crate) async fn of_counts(
    device: &Device,
    count: DataType,
    tuning: Tuning,
) -> Result<Pipeline<Bytes, Bytes>> {
    let sums = AnyScan { op: Op::Sum, result: count, inclusive: false, wrapping: true };
    sums.starting_at_zero(device, tuning).await
}
