//! Matrix times vector.

mod actors;
mod blocks;
mod matrix;
mod plan;

use cl_actors::{AnyArray, Device, MemRef, Memory, Pipeline, Reply, Result, SharedMemRef};

use actors::Product;
use matrix::MatrixSize;
pub use matrix::{Layout, Matrix};

use crate::element::Float;
use crate::route::{Bytes, JobCall, Needs, Route, at_once, only, recast, stage};
use crate::shape::Shape;

/// What goes with a matrix's values, x, and y if there is one: its size, and alpha and beta.
type SizeAndFactors<T> = (MatrixSize, [T; 2]);

/// Multiplies matrices by vectors. An infinity or a NaN from finite input is an
/// [`Overflow`](cl_actors::ErrorKind::Overflow) error. Clones share the actors.
///
/// ```
/// use cl_actors_kernels::{Layout, MatVec, Matrix};
///
/// # #[tokio::main] async fn main() -> cl_actors::Result<()> {
/// # let device = cl_actors::ComputeSystem::start()?.best_device()?;
/// let matvec = MatVec::<f32>::new(&device).await?;
/// let matrix = Matrix::new(vec![1.0, 2.0, 3.0, 4.0], 2, 2, Layout::RowMajor)?;
/// assert_eq!(matvec.send(matrix, vec![1.0, 1.0]).await?, [3.0, 7.0]);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct MatVec<T> {
    route: Route<SizeAndFactors<T>>,
}

impl<T: Float> MatVec<T> {
    /// Builds the kernels and starts the actors.
    pub async fn new(device: &Device) -> Result<Self> {
        Self::with_shape(device, Shape::best(device.info())).await
    }

    /// The same, with kernels of the given shape.
    pub async fn with_shape(device: &Device, shape: Shape) -> Result<Self> {
        let product = actors::spawn(device, shape).await?;
        let on_device = Pipeline::rearrange(|y: MemRef<T>| vec![recast(y.share())])
            * &product
            * Pipeline::rearrange(|(mut arrays, (size, factors)): (Vec<Bytes>, _)| {
                let [values, x] = [(); 2].map(|()| recast(arrays.remove(0)));
                Product { matrix: Matrix { values, size }, x, y: arrays.pop().map(recast), factors }
            });
        let small = device.clone();
        let fits = move |call: &JobCall<SizeAndFactors<T>>| {
            let matrix = call.arrays[0].on_host().filter(|_| call.streamed_bytes().is_some());
            let result_bytes = call.argument.0.rows.saturating_mul(size_of::<T>());
            matrix.is_none_or(|matrix| !small.is_too_small_for(matrix.len().max(result_bytes)))
        };
        let at_once = at_once(device, &[Needs::LENGTH; 3], &on_device);
        Ok(Self { route: at_once.when(fits, &blocks::in_blocks(device, &product)) })
    }

    /// `matrix * x`, where `x` was: on the host or on the device. A matrix on the host may be larger
    /// than the device.
    pub fn send<In: Memory<Element = T>>(
        &self,
        matrix: Matrix<impl Memory<Element = T>>,
        x: In,
    ) -> Reply<In::Like<T>> {
        self.route.send(product::<T, In::Like<T>>(matrix, x)).map_answer(only)
    }

    /// A stage from a matrix and `x` to `matrix * x`. Each may be on the host or on the device.
    pub fn pipeline<M, In, Out>(&self) -> Pipeline<(Matrix<M>, In), Out>
    where
        M: Memory<Element = T>,
        In: Memory<Element = T>,
        Out: Memory<Element = T>,
    {
        let host_bytes =
            |(matrix, x): &(Matrix<M>, In)| matrix.values.host_bytes() + x.host_bytes();
        stage(&self.route, host_bytes, |(matrix, x)| product::<T, Out>(matrix, x), only)
    }

    /// A stage that keeps a matrix on the device, and answers `x` with `matrix * x`.
    pub fn resident<In, Out>(&self, matrix: Matrix<SharedMemRef<T>>) -> Pipeline<In, Out>
    where
        In: Memory<Element = T>,
        Out: Memory<Element = T>,
    {
        stage(&self.route, In::host_bytes, move |x| product::<T, Out>(matrix.clone(), x), only)
    }

    /// A stage that keeps a matrix on the device, and answers `(x, y)` with
    /// `alpha * matrix * x + beta * y`. A factor of 0 leaves out its term, even if that holds a NaN.
    /// The answer takes the memory of a `y` that nobody else holds.
    pub fn resident_scaled<X, Y, Out>(
        &self,
        matrix: Matrix<SharedMemRef<T>>,
        alpha: T,
        beta: T,
    ) -> Pipeline<(X, Y), Out>
    where
        X: Memory<Element = T>,
        Y: Memory<Element = T>,
        Out: Memory<Element = T>,
    {
        let scaled = move |(x, y)| {
            let mut call = product::<T, Out>(matrix.clone(), x).with((matrix.size, [alpha, beta]));
            call.arrays.push(AnyArray::new(y));
            call
        };
        stage(&self.route, |(x, y): &(X, Y)| x.host_bytes() + y.host_bytes(), scaled, only)
    }
}

fn product<T: Float, Out: Memory>(
    matrix: Matrix<impl Memory>,
    x: impl Memory,
) -> JobCall<SizeAndFactors<T>> {
    let arrays = vec![AnyArray::new(matrix.values), AnyArray::new(x)];
    JobCall::to::<Out>(arrays, (matrix.size, [1.0, 0.0].map(T::from)))
}
