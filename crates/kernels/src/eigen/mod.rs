//! Eigenvalues of symmetric tridiagonal matrices.

mod actors;
mod plan;
mod tridiagonal;

use cl_actors::{Device, Input, MemRef, Memory, Pipeline, Result, SharedMemRef};

use actors::{EigenActors, LONGEST_IN_A_BATCH};
use tridiagonal::{EigenOptions, Subset};
pub use tridiagonal::{MAX_ORDER, Tridiagonal};

use crate::batch::{Batches, ResultLayout};
use crate::element::Float;
use crate::route::{Bytes, JobCall, Needs, Route, at_once, only, recast, single, stage};
use crate::shape::Shape;
use crate::slices::{both, send_input};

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
    route: Route<EigenOptions<T>>,
}

impl<T: Float> Eigen<T> {
    /// Builds the kernels and starts the actors.
    pub async fn new(device: &Device) -> Result<Self> {
        Self::with_shape(device, Shape::best(device.info())).await
    }

    /// The same, with kernels of the given shape.
    pub async fn with_shape(device: &Device, shape: Shape) -> Result<Self> {
        let check =
            Pipeline::inline("eigen", |(mut arrays, options): (Vec<Bytes>, EigenOptions<T>)| {
                let [diagonal, off_diagonal]: [SharedMemRef<T>; 2] =
                    [(); 2].map(|()| recast(arrays.remove(0)));
                let options = options.checked(diagonal.len(), off_diagonal.len())?;
                Ok((diagonal, off_diagonal, options))
            });
        let EigenActors { alone, together } = actors::spawn(device, shape).await?;
        let alone =
            Pipeline::rearrange(|found: MemRef<T>| vec![recast(found.share())]) * alone * check;
        let batches = Batches {
            name: "eigen",
            longest: LONGEST_IN_A_BATCH,
            value_bytes: size_of::<T>(),
            result_bytes: size_of::<T>(),
            layout: ResultLayout::LikeValues,
            together: at_once(device, &[Needs::LENGTH], &single(together)),
            argument: |_| 0,
            failure: None,
        };
        let wants_all = |JobCall { arrays, argument, .. }: &JobCall<EigenOptions<T>>| {
            matches!(argument.wanted, Subset::All)
                && argument.tolerance == T::default()
                && arrays[0].max_bytes() == arrays[1].max_bytes() + size_of::<T>()
        };
        let alone = at_once(device, &[Needs::LENGTH; 2], &alone);
        Ok(Self {
            device: device.clone(),
            route: batches.of_floats::<T>(device, &alone, wants_all),
        })
    }

    /// The wanted eigenvalues, where the matrix was: on the host or on the device. Its diagonals may be slices.
    pub fn send<M, In>(&self, matrix: Tridiagonal<M, T>) -> <(M, M) as Input>::Reply<In::Like<T>>
    where
        M: Input<Owned = In>,
        (M, M): Input<Owned = (In, In)>,
        In: Memory<Element = T>,
    {
        let Tridiagonal { diagonal, off_diagonal, options } = matrix;
        let call = move |arrays| JobCall::to::<In::Like<T>>(arrays, options);
        send_input(&self.device, &self.route, (diagonal, off_diagonal), both, call, only)
    }

    /// The same as a stage, with either end on the host or on the device.
    pub fn pipeline<In: Memory<Element = T>, Out: Memory<Element = T>>(
        &self,
    ) -> Pipeline<Tridiagonal<In>, Out> {
        stage(&self.route, |matrix| 2 * matrix.diagonal.host_bytes(), call::<In, Out>, only)
    }
}

fn call<In: Memory, Out: Memory>(matrix: Tridiagonal<In>) -> JobCall<EigenOptions<In::Element>> {
    let Tridiagonal { diagonal, off_diagonal, options } = matrix;
    JobCall::to::<Out>(both((diagonal, off_diagonal)), options)
}
