//! Matrix times vector.

mod actors;
mod blocks;
mod matrix;
mod plan;

use cl_actors::{AnyArray, Device, Input, MemRef, Memory, Pipeline, Result, SharedMemRef};

use actors::Terms;
use matrix::MatrixSize;
pub use matrix::{Layout, Matrix};
use plan::ProductPlanner;

use crate::batch::{Batches, ResultLayout};
use crate::element::Float;
use crate::route::{Bytes, JobCall, Needs, Route, at_once, only, recast, stage};
use crate::shape::Shape;
use crate::slices::{both, send_input};

/// The most bytes of a vector and its product in a batch.
const MOST_IN_A_BATCH: usize = 1 << 20;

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
    device: Device,
    route: Route<Terms<T>>,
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
            * Pipeline::rearrange(|(mut arrays, terms): (Vec<Bytes>, _)| {
                let [values, x] = [(); 2].map(|()| recast(arrays.remove(0)));
                (values, x, arrays.pop().map(recast), terms)
            });
        let (small, planner) = (device.clone(), ProductPlanner::new::<T>(shape, device.info()));
        let fits = move |call: &JobCall<Terms<T>>| {
            let matrix = call.arrays[0].on_host().filter(|_| call.streamed_bytes().is_some());
            let Terms { size, vectors, .. } = call.argument;
            matrix.is_none_or(|matrix| {
                let longest = size.rows.max(size.columns).max(planner.partial_results(size));
                let bytes = longest.saturating_mul(vectors).saturating_mul(size_of::<T>());
                !small.is_too_small_for(matrix.len().max(bytes))
            })
        };
        let at_once = at_once(device, &[Needs::LENGTH; 3], &on_device);
        let route = at_once.when(fits, &blocks::in_blocks(device, &product));
        Ok(Self { device: device.clone(), route })
    }

    /// How many partial results the device holds for each vector, while [`new`](Self::new)'s kernels
    /// multiply it by such a matrix. There are some where the rows are too few to fill the device.
    pub fn partial_results(device: &Device, rows: usize, columns: usize, layout: Layout) -> usize {
        let planner = ProductPlanner::new::<T>(Shape::best(device.info()), device.info());
        planner.partial_results(MatrixSize { rows, columns, layout })
    }

    /// `matrix * x`, where `x` was: on the host or on the device. Either may be a slice. A matrix in a
    /// host vector may be larger than the device.
    pub fn send<M, X, Own, In>(
        &self,
        matrix: Matrix<M>,
        x: X,
    ) -> <(M, X) as Input>::Reply<In::Like<T>>
    where
        (M, X): Input<Owned = (Own, In)>,
        Own: Memory<Element = T>,
        In: Memory<Element = T>,
    {
        self.send_several(matrix, x, 1)
    }

    /// The products with `count` vectors, in one pass over the matrix for several of them. The vectors
    /// lie one after another, and so do their products. Each has the bits that it would alone.
    pub fn send_several<M, X, Own, In>(
        &self,
        matrix: Matrix<M>,
        vectors: X,
        count: usize,
    ) -> <(M, X) as Input>::Reply<In::Like<T>>
    where
        (M, X): Input<Owned = (Own, In)>,
        Own: Memory<Element = T>,
        In: Memory<Element = T>,
    {
        let terms = Terms { vectors: count, ..Terms::plain(matrix.size) };
        let call = move |arrays| JobCall::to::<In::Like<T>>(arrays, terms);
        send_input(&self.device, &self.route, (matrix.values, vectors), both, call, only)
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

    /// A stage that keeps a matrix on the device, and answers `x` with `matrix * x`. Host vectors that
    /// have to wait share a pass over the matrix.
    pub fn resident<In, Out>(&self, matrix: Matrix<SharedMemRef<T>>) -> Pipeline<In, Out>
    where
        In: Memory<Element = T>,
        Out: Memory<Element = T>,
    {
        let call = |x| JobCall::to::<Out>(vec![AnyArray::new(x)], ());
        stage(&self.with_matrix(matrix), In::host_bytes, call, only)
    }

    /// From x to its product with this matrix, in batches where x is short and on the host.
    fn with_matrix(&self, Matrix { values, size }: Matrix<SharedMemRef<T>>) -> Route<()> {
        let with_values = Pipeline::rearrange(move |mut call: JobCall<Terms<T>>| {
            call.arrays.insert(0, AnyArray::new(values.clone()));
            call
        });
        let (route, terms) = (&self.route * with_values, Terms::plain(size));
        let (x_bytes, y_bytes) =
            (size.columns * size_of::<T>(), size.rows.saturating_mul(size_of::<T>()));
        let alone = &route * Pipeline::rearrange(move |call: JobCall<()>| call.with(terms));
        if x_bytes.saturating_add(y_bytes) > MOST_IN_A_BATCH {
            return alone;
        }
        let together = route
            * Pipeline::rearrange(move |call: JobCall<usize>| {
                let vectors = call.argument;
                call.with(Terms { vectors, is_checked: false, ..terms })
            });
        let batches = Batches {
            name: "matvec",
            longest: size.columns,
            value_bytes: size_of::<T>(),
            result_bytes: size_of::<T>(),
            layout: ResultLayout::Bare(size.rows),
            together,
            argument: |()| 0,
            failure: None,
        };
        let suits = move |call: &JobCall<()>| call.host_bytes() == x_bytes;
        batches.of_floats::<T>(&self.device, &alone.weighed(move |_| x_bytes + y_bytes), suits)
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
            let mut call = product::<T, Out>(matrix.clone(), x);
            call.argument.factors = [alpha, beta];
            call.arrays.push(AnyArray::new(y));
            call
        };
        stage(&self.route, |(x, y): &(X, Y)| x.host_bytes() + y.host_bytes(), scaled, only)
    }
}

fn product<T: Float, Out: Memory>(
    matrix: Matrix<impl Memory>,
    x: impl Memory,
) -> JobCall<Terms<T>> {
    JobCall::to::<Out>(both((matrix.values, x)), Terms::plain(matrix.size))
}
