//! The sum, the minimum or the maximum of an array, or where the minimum or maximum stands.

mod reducer;

use std::marker::PhantomData;

use cl_actors::{Device, Error, MemRef, Result};

pub(crate) use reducer::Stages;
pub use reducer::{ReduceChunks, Reducer};

use crate::blocks::{Op, Source, with_file};
use crate::job::Bytes;
use crate::number::{Holds, Number, require};
use crate::shape::Shape;
use crate::tuning::{Tiling, Tuning};

/// A tile's partial result is two 64-bit words, whatever the operator.
const PARTIAL_BYTES: usize = 16;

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
pub struct Reduce<T, S = T> {
    op: Op,
    wrapping: bool,
    tuning: Option<Tuning>,
    types: PhantomData<(T, S)>,
}

impl<T: Number, S: Holds<T>> Reduce<T, S> {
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
        Ok(Reducer::new(device, self.stages::<S>(device, false).await?))
    }

    /// The same for the index of the first minimum or maximum, as `numpy.argmin` and `argmax` give.
    pub async fn index(self, device: &Device) -> Result<Reducer<T, u64>> {
        if self.op == Op::Sum {
            return Err(Error::invalid("a sum has no index; ask for the minimum or the maximum"));
        }
        Ok(Reducer::new(device, self.stages::<u64>(device, true).await?))
    }

    async fn stages<R: Number>(self, device: &Device, is_index: bool) -> Result<Stages> {
        require::<R>(device)?;
        let source = Source::new(device)
            .order::<T>()?
            .define("RESULT", R::NAME)
            .flag("OP_MIN", self.op == Op::Min)
            .flag("WANTS_INDEX", is_index)
            .flag("CHECKED", !self.wrapping);
        let job = Reduction {
            op: self.op,
            is_float: T::FLOAT,
            value_bytes: size_of::<T>(),
            result: (R::RUST_NAME, size_of::<R>()),
            tuning: Tuning::or_best(self.tuning, device.info())?,
        };
        job.spawn(device, source).await
    }
}

/// A [`Reduce`] without its types.
#[derive(Clone, Copy)]
struct Reduction {
    op: Op,
    is_float: bool,
    value_bytes: usize,
    result: (&'static str, usize),
    tuning: Tuning,
}

impl Reduction {
    async fn spawn(self, device: &Device, source: Source) -> Result<Stages> {
        let Self { op, value_bytes, result: (result_name, result_bytes), mut tuning, .. } = self;
        // A GPU keeps no tile in local memory here, so its tiles are longer than a scan's.
        let (vectors, width) = match tuning.shape {
            Shape::Cpu => (tuning.vectors, 8),
            _ => (8 << tuning.vectors.ilog2(), 16 / value_bytes),
        };
        let tile_bytes = tuning.group_size * vectors * 16;
        if tuning.shape == Shape::Nvidia {
            // Fewer tiles under way at once are read faster.
            tuning.group_size = (2 * tuning.group_size).min(512);
        }
        let tiling = Tiling { tuning, tile_len: tile_bytes / value_bytes };
        let source = source
            .groups(tuning.shape, tuning.group_size)?
            .define("VALUE_BYTES", value_bytes)
            .define("TILE_LEN", tiling.tile_len)
            .define("WIDTH", width);
        let source = with_file!(source, "partial.cl");
        let source = match op {
            Op::Min | Op::Max => with_file!(source, "extremes.cl"),
            Op::Sum if !self.is_float => with_file!(source, "integer_sums.cl"),
            Op::Sum if device.info().has_f64 => with_file!(source, "float_sums.cl"),
            Op::Sum => with_file!(source.soft_f64().flag("SOFT_F64", true), "float_sums.cl"),
        };
        let program = with_file!(source.group_scans(), "reduce.cl").build().await?;

        let len = move |values: &Bytes| values.len() / value_bytes;
        let tiles = program
            .kernel::<Bytes>("reduce_tiles")
            .input()
            .whole_output::<Bytes>(move |values| tiling.tiles(len(values)) * PARTIAL_BYTES)
            .scalar_with(move |values| len(values) as u64)
            .range(move |values| tiling.each_tile(len(values)));
        let total = program
            .kernel::<Bytes>("reduce_partials")
            .named("reduce")
            .input()
            .whole_output::<MemRef<u8>>(move |_| result_bytes)
            .scalar_with(|partials| (partials.len() / PARTIAL_BYTES) as u64)
            .status(move |_| Error::Overflow(format!("the sum does not fit {result_name}")))
            .try_range(move |partials| match op {
                Op::Min if partials.is_empty() => Err(nothing("minimum")),
                Op::Max if partials.is_empty() => Err(nothing("maximum")),
                _ => Ok(tiling.one_group(1)),
            });
        // SAFETY: both kernels stay below the lengths that they are given, and write their whole output.
        let (tiles, total) = unsafe { (tiles.direct().spawn(), total.direct().spawn()) };
        Ok(Stages {
            tiles: tiles.await?,
            total: total.await?,
            tile_bytes,
            partial_bytes: PARTIAL_BYTES,
        })
    }
}

fn nothing(what: &str) -> Error {
    Error::invalid(format!("an empty array has no {what}"))
}
