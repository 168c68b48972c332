//! Products in `f32` and `f64`, and what a resident matrix keeps for them.

use std::any::Any;
use std::sync::{Arc, OnceLock};

use cl_actors::Pipeline;
use cl_actors_kernels::{Float, Layout, MatVec, Matrix};

use crate::actor_cache::{ActorCache, Variant};
use crate::array::{Array, Operand, Storage, in_kind};
use crate::context::CallContext;
use crate::element::Scalar;
use crate::error::Result;

/// The rows and columns of the matrix that multiplies, which is the transpose if that is asked for.
#[derive(Clone, Copy)]
pub(super) struct Size {
    pub rows: usize,
    pub columns: usize,
    pub layout: Layout,
    /// How many vectors lie one after another.
    pub vectors: usize,
}

impl Size {
    pub fn results(self) -> usize {
        self.rows.saturating_mul(self.vectors)
    }
}

/// What is kept beside a resident matrix.
#[derive(Clone)]
pub(super) struct Resident {
    /// The matrix itself if it is of `f32` or `f64`, and else a copy in one of those.
    pub matrix: Array,
    /// Of a matrix of integers.
    pub greatest_magnitude: f64,
    /// For each layout, the stage at which vectors from the host wait and then share a pass.
    pub stages: Arc<[OnceLock<Box<dyn Any + Send + Sync>>; 2]>,
}

pub(super) async fn matvec<T: Scalar + Float>(actors: &ActorCache) -> Result<Arc<MatVec<T>>> {
    actors.get(Variant::new("matvec", T::TYPE), |device| Box::pin(MatVec::new(device))).await
}

/// The products, one after another. If the matrix is a `resident`'s, it is of `T`.
pub(super) async fn multiply<T: Scalar + Float>(
    context: CallContext<'_>,
    matrix: Array,
    resident: Option<&Resident>,
    vector: Array,
    size: Size,
) -> Result<Array> {
    let (matvec, Size { rows, columns, layout, vectors }) =
        (matvec::<T>(context.actors).await?, size);
    let product: Storage = match matrix.into_operand(context, "matrix", T::TYPE).await?.typed::<T>()
    {
        Operand::Device(memory) => {
            let matrix = Matrix::new(memory, rows, columns, layout)?;
            match (vector.into_operand(context, "vector", T::TYPE).await?.typed::<T>(), resident) {
                (Operand::Host(x), Some(resident)) if vectors == 1 => {
                    let stage = resident.stages[usize::from(layout == Layout::RowMajor)]
                        .get_or_init(|| Box::new(matvec.resident::<Vec<T>, Vec<T>>(matrix)));
                    let stage: &Pipeline<Vec<T>, Vec<T>> =
                        stage.downcast_ref().expect("a resident matrix has one type");
                    stage.send(x).await?.into()
                }
                (x, _) => in_kind!(x, x => matvec.send_several(matrix, x, vectors).await?.into()),
            }
        }
        // Only with its vector on the host can a matrix be larger than the device.
        Operand::Host(values) => {
            let matrix = Matrix::new(values, rows, columns, layout)?;
            matvec
                .send_several(matrix, vector.into_vec::<T>("vector").await?, vectors)
                .await?
                .into()
        }
    };
    Ok(Array::new(T::TYPE, vec![size.results()], product))
}
