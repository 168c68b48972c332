//! An expression for each element.

use std::marker::PhantomData;

use cl_actors::{Device, Element, Result};

use crate::blocks::{Expression, Source, UsersType, with_file};
use crate::job::Job;
use crate::route::{Bytes, Needs, Route, at_once, single};
use crate::shape::Shape;
use crate::tuning::{Tiling, Tuning};

/// Turns each value of type `T` into a result of type `U`, by an expression in the value `x` and
/// its index `i`, a `long`.
///
/// ```
/// use cl_actors_kernels::{Expression, Map};
///
/// # #[tokio::main] async fn main() -> cl_actors::Result<()> {
/// # let device = cl_actors::ComputeSystem::start()?.best_device()?;
/// // SAFETY: the expression only reads its variables.
/// let weigh = Map::<i32, f32>::new(unsafe { Expression::new("0.5f * x + i") }).spawn(&device).await?;
/// assert_eq!(weigh.send(vec![3, 1, 4]).await?, [1.5, 1.5, 4.0]);
/// # Ok(()) }
/// ```
///
/// The results take the place of the values if they are as wide, and nobody else holds those.
#[derive(Clone, Debug)]
pub struct Map<T, U = T> {
    expression: Expression,
    tuning: Option<Tuning>,
    types: PhantomData<(T, U)>,
}

impl<T: Element, U: Element> Map<T, U> {
    /// A map by this expression, whose value C converts to `U`.
    pub fn new(expression: Expression) -> Self {
        Self { expression, tuning: None, types: PhantomData }
    }

    /// Other kernels or sizes than [`Tuning::best`] picks.
    pub fn tuning(self, tuning: Tuning) -> Self {
        Self { tuning: Some(tuning), ..self }
    }

    /// Builds the kernel and starts the actor.
    pub async fn spawn(&self, device: &Device) -> Result<Job<Vec<T>, Vec<U>>> {
        let head = "cl_actors_out cl_actors_expression(cl_actors_in x, long i)";
        let (input, output) = (UsersType::of::<T>(), UsersType::of::<U>());
        let source = Source::new(device).expression(&self.expression, input, Some(output), head)?;
        let tuning = Tuning::or_best(self.tuning, device.info())?;
        Ok(Job::new(spawn(source, tuning, input.bytes, output.bytes).await?))
    }
}

async fn spawn(
    source: Source,
    tuning: Tuning,
    value_bytes: usize,
    result_bytes: usize,
) -> Result<Route<()>> {
    let batch = (32 / value_bytes).clamp(1, 8);
    let batches = if tuning.shape == Shape::Cpu { tuning.vectors / 2 } else { 2 };
    let tiling = Tiling { tuning, tile_len: tuning.group_size * batch * batches, value_bytes };
    let source = source
        .groups(tuning.shape, tuning.group_size)?
        .define("BATCH", batch)
        .define("TILE_LEN", tiling.tile_len);
    let program = with_file!(source, "map.cl").build().await?;
    let map = (program.kernel::<(Bytes, ())>("map_tiles").named("map"))
        .input()
        .with_extent()
        .skip()
        .output_over::<Bytes>(0, move |(values, ())| {
            tiling.len(values).saturating_mul(result_bytes)
        })
        .as_long_as(0)
        .range(move |(values, ())| tiling.each_tile(values));
    // SAFETY: the kernel stays below the length, and reads a value before it writes its result.
    // Whoever made the expression promised that it touches nothing else.
    let map = single(unsafe { map.direct().spawn() }.await?);
    // The results may take the values' place.
    let alignment =
        [value_bytes, result_bytes].iter().any(|&bytes| Needs::of_elements(bytes).alignment);
    Ok(at_once(program.device(), &[Needs { length: false, alignment }], &map))
}
