//! Prefix sums, minima and maxima.
//!
//! [`Scan`] says which scan is wanted. [`Scan::phases`] gives it as three actors to compose, and
//! [`Scan::spawn`] as a [`Scanner`], which picks the fastest form for each request.

mod batch;
mod chunks;
mod kernels;
mod scanner;
mod segments;
mod three_phase;

use std::marker::PhantomData;

pub use chunks::ScanChunks;
pub use scanner::{ScanInput, Scanner};
pub use segments::SegmentedScanner;
pub use three_phase::{Phases, Tiles};

use crate::blocks::Op;
use crate::number::{Holds, Number};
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
pub struct Scan<T, S = T> {
    inclusive: bool,
    op: Op,
    start: Option<S>,
    wrapping: bool,
    tuning: Option<Tuning>,
    values: PhantomData<T>,
}

impl<T: Number, S: Holds<T>> Scan<T, S> {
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

    /// How many of `len` values are in any result.
    fn inputs_of(&self, len: usize) -> u64 {
        len.saturating_sub(usize::from(!self.inclusive)) as u64
    }

    fn start_value(&self) -> S {
        // An exclusive sum shows its start, and a float's identity would show as -0.0.
        let shown_zero = !self.inclusive && self.op == Op::Sum;
        self.start.unwrap_or(if shown_zero { S::default() } else { self.op.identity() })
    }
}
