//! Matrix times vector.

mod actors;
mod blocks;
mod matrix;
mod plan;

use cl_actors::{Device, MemRef, Memory, Pipeline, Reply, Result, SharedMemRef};

use actors::Product;
pub use matrix::{Layout, Matrix};

use crate::glue::{arrange, or_route};
use crate::number::Float;
use crate::shape::Shape;

type OnHost<T> = Pipeline<(Matrix<Vec<T>>, Vec<T>), Vec<T>>;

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
    product: Pipeline<Product<T>, MemRef<T>>,
    on_host: OnHost<T>,
}

impl<T: Float> MatVec<T> {
    /// Builds the kernels and starts the actors.
    pub async fn new(device: &Device) -> Result<Self> {
        Self::with_shape(device, Shape::best(device.info())).await
    }

    /// The same, with kernels of the given shape.
    pub async fn with_shape(device: &Device, shape: Shape) -> Result<Self> {
        let product = actors::spawn(device, shape).await?;
        let (at_once, small) = (with_ends(device, &product), device.clone());
        let fits = move |(matrix, _): &(Matrix<Vec<T>>, Vec<T>)| {
            !small.is_too_small_for(size_of::<T>() * matrix.values.len().max(matrix.rows()))
        };
        Ok(Self {
            device: device.clone(),
            on_host: at_once.when(fits, &blocks::in_blocks(device, &product)),
            product,
        })
    }

    /// `matrix * x`, from host to host. The matrix may be larger than the device.
    pub fn send(&self, matrix: Matrix<Vec<T>>, x: Vec<T>) -> Reply<Vec<T>> {
        self.on_host.send((matrix, x))
    }

    /// A stage from a matrix and `x` to `matrix * x`. Each may be on the host or on the device.
    pub fn pipeline<M, In, Out>(&self) -> Pipeline<(Matrix<M>, In), Out>
    where
        M: Memory<Element = T>,
        In: Memory<Element = T>,
        Out: Memory<Element = T>,
    {
        or_route(&self.on_host, || with_ends(&self.device, &self.product))
    }

    /// A stage that keeps a matrix on the device, and answers `x` with `matrix * x`.
    pub fn resident<In, Out>(&self, matrix: Matrix<SharedMemRef<T>>) -> Pipeline<In, Out>
    where
        In: Memory<Element = T>,
        Out: Memory<Element = T>,
    {
        let product = arrange("matvec", move |x| Product::plain(matrix.clone(), x));
        self.device.transfer() * &self.product * product * self.device.transfer()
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
        let product = arrange("matvec", move |(x, y)| Product {
            matrix: matrix.clone(),
            x,
            y: Some(y),
            factors: [alpha, beta],
        });
        self.device.transfer()
            * &self.product
            * product
            * self.device.transfer().beside(&self.device.transfer())
    }
}

impl<T: Float> Product<T> {
    fn plain(matrix: Matrix<SharedMemRef<T>>, x: SharedMemRef<T>) -> Self {
        Self { matrix, x, y: None, factors: [1.0, 0.0].map(T::from) }
    }
}

fn with_ends<T: Float, M, In, Out>(
    device: &Device,
    product: &Pipeline<Product<T>, MemRef<T>>,
) -> Pipeline<(Matrix<M>, In), Out>
where
    M: Memory<Element = T>,
    In: Memory<Element = T>,
    Out: Memory<Element = T>,
{
    let check = Pipeline::inline("matvec", |(Matrix { values, size }, x): (Matrix<M>, In)| {
        size.check(x.len(), None).map(|()| ((values, x), size))
    });
    // SAFETY: no kernel here assumes more than 16 bytes' alignment.
    let upload = unsafe { device.lend() }.beside(&device.transfer()).carrying()
        * check.weighed(|(matrix, x)| matrix.values.host_bytes() + x.host_bytes());
    device.transfer()
        * product
        * arrange("matvec", |((values, x), size)| Product::plain(Matrix { values, size }, x))
        * upload
}
