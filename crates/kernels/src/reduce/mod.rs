//! The sum, the minimum or the maximum of an array, or where the minimum or maximum stands.

mod actors;
mod program;
mod reducer;
mod routes;

use std::marker::PhantomData;

use cl_actors::{Device, Error, Result};

use actors::Reduction;
pub(crate) use program::{Wanted, fold, tile_len};
pub use reducer::{ReduceChunks, ReduceInput, Reducer};
pub(crate) use routes::ReduceActors;

use crate::blocks::Op;
use crate::element::{DataType, Holds, Value};
use crate::tuning::Tuning;

/// Which reduction to make, of values of type `T` into a result of type `S`.
///
/// ```
/// use cl_actors_kernels::{Op, Reduce};
///
/// # #[tokio::main] async fn main() -> cl_actors::Result<()> {
/// # let device = cl_actors::ComputeSystem::start()?.best_device()?;
/// let sum = Reduce::<u32, u64>::new(Op::Sum).spawn(&device).await?;
/// assert_eq!(sum.send(vec![u32::MAX, 1]).await?, 1 << 32);
///
/// let argmax = Reduce::<f32>::new(Op::Max).index(&device).await?;
/// assert_eq!(argmax.send(vec![1.0, 3.0, 3.0]).await?, 1);
/// # Ok(()) }
/// ```
///
/// A sum that does not fit `S` is an [`Overflow`](cl_actors::ErrorKind::Overflow) error. Float sums
/// have the same bits on every run on a device. An empty array has the sum 0, and no minimum or maximum.
#[derive(Clone, Copy, Debug)]
pub struct Reduce<T: Value, S = <T as Value>::Wide> {
    op: Op,
    wrapping: bool,
    tuning: Option<Tuning>,
    types: PhantomData<(T, S)>,
}

impl<T: Value, S: Holds<T>> Reduce<T, S> {
    /// A reduction by this operator.
    pub fn new(op: Op) -> Self {
        Self { op, wrapping: false, tuning: None, types: PhantomData }
    }

    /// Lets an integer sum wrap, and a float sum reach infinity, without an error.
    pub fn wrapping(self) -> Self {
        Self { wrapping: true, ..self }
    }

    /// Other kernels or sizes than [`Tuning::best`] picks. This can change the last bits of float sums.
    pub fn tuning(self, tuning: Tuning) -> Self {
        Self { tuning: Some(tuning), ..self }
    }

    /// Builds the kernels and starts the actors.
    pub async fn spawn(self, device: &Device) -> Result<Reducer<T, S>> {
        Ok(Reducer::new(device, self.untyped(S::TYPE, false).spawn(device).await?))
    }

    /// The same for the index of the first minimum or maximum, as `numpy.argmin` and `argmax` give.
    pub async fn index(self, device: &Device) -> Result<Reducer<T, u64>> {
        if self.op == Op::Sum {
            return Err(Error::invalid("a sum has no index; ask for the minimum or the maximum"));
        }
        Ok(Reducer::new(device, self.untyped(u64::TYPE, true).spawn(device).await?))
    }

    fn untyped(self, result: DataType, is_index: bool) -> Reduction {
        let Self { op, wrapping, tuning, .. } = self;
        Reduction { op, value: T::TYPE, result, is_index, wrapping, tuning }
    }
}
