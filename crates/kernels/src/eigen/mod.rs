//! Eigenvalues of symmetric tridiagonal matrices.

mod actors;
mod plan;
mod tridiagonal;

use cl_actors::{Device, MemRef, Memory, Pipeline, Reply, Result};

use actors::Checked;
pub use tridiagonal::{MAX_ORDER, Tridiagonal};

use crate::glue::arrange;
use crate::number::Float;
use crate::shape::Shape;

/// Finds eigenvalues, in ascending order, each to a few ulps of itself for a matrix whose entries
/// differ from the given ones by a few ulps. Clones share the actors.
///
/// ```
/// use cl_actors_kernels::{Eigen, Tridiagonal};
///
/// # #[tokio::main] async fn main() -> cl_actors::Result<()> {
/// # let device = cl_actors::ComputeSystem::start()?.best_device()?;
/// let eigen = Eigen::<f32>::new(&device).await?;
/// let matrix = Tridiagonal::new(vec![-2.0, -2.0], vec![1.0]);
/// assert_eq!(eigen.send(matrix.clone()).await?, [-3.0, -1.0]);
/// assert_eq!(eigen.send(matrix.between(-2.0, 0.0)).await?, [-1.0]);
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Eigen<T: Float> {
    device: Device,
    actors: Pipeline<Checked<T>, MemRef<T>>,
    on_host: Pipeline<Tridiagonal<Vec<T>>, Vec<T>>,
}

impl<T: Float> Eigen<T> {
    /// Builds the kernels and starts the actors.
    pub async fn new(device: &Device) -> Result<Self> {
        Self::with_shape(device, Shape::best(device.info())).await
    }

    /// The same, with kernels of the given shape.
    pub async fn with_shape(device: &Device, shape: Shape) -> Result<Self> {
        let actors = actors::spawn(device, shape).await?;
        Ok(Self { device: device.clone(), on_host: with_ends(device, &actors), actors })
    }

    /// The wanted eigenvalues, from host to host.
    pub fn send(&self, matrix: Tridiagonal<Vec<T>>) -> Reply<Vec<T>> {
        self.on_host.send(matrix)
    }

    /// The same as a stage, with either end on the host or on the device.
    pub fn pipeline<In: Memory<Element = T>, Out: Memory<Element = T>>(
        &self,
    ) -> Pipeline<Tridiagonal<In>, Out> {
        with_ends(&self.device, &self.actors)
    }
}

fn with_ends<T: Float, In: Memory<Element = T>, Out: Memory<Element = T>>(
    device: &Device,
    actors: &Pipeline<Checked<T>, MemRef<T>>,
) -> Pipeline<Tridiagonal<In>, Out> {
    let check = Pipeline::inline("eigen", |matrix: Tridiagonal<In>| {
        matrix.check().map(|()| ((matrix.diagonal, matrix.off_diagonal), matrix.question))
    });
    let upload = device.transfer().beside(&device.transfer()).carrying()
        * check.weighed(|matrix| 2 * matrix.diagonal.host_bytes());
    device.transfer()
        * actors
        * arrange("eigen", |((diagonal, off_diagonal), question)| {
            (diagonal, off_diagonal, question)
        })
        * upload
}
