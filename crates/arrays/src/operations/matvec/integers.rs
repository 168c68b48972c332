//! Products of integers. They are worked out in `f64`, where no sum is rounded as long as the magnitudes
//! of its terms add up to less than 2^53. Beyond that their product is an error.

use cl_actors::SharedMemRef;
use cl_actors_kernels::{Layout, Matrix};

use super::floats::{Resident, Size, matvec, multiply};
use crate::array::{Array, Operand, cast};
use crate::context::CallContext;
use crate::element::{DataType, EXACT_INTEGERS};
use crate::error::{Error, Result};
use crate::footprint::Footprint;
use crate::offload::offload;
use crate::small_kernels::{INEXACT_PRODUCT, SmallKernel};

/// The memory for the magnitudes of a matrix's entries and of its vectors' values.
pub(super) fn magnitudes(entries: usize, size: Size) -> Footprint {
    Footprint::on_device(entries.saturating_add(size.columns * size.vectors), size_of::<f64>())
}

/// The product of integers that are known to need no rounding.
async fn multiply_exactly(
    context: CallContext<'_>,
    matrix: Array,
    resident: Option<&Resident>,
    x: Vec<f64>,
    size: Size,
) -> Result<Array> {
    let product =
        multiply::<f64>(context, matrix, resident, Array::on_host(vec![x.len()], x), size).await?;
    Ok(Array::on_host(vec![size.results()], product.into_vec::<i64>("product").await?))
}

/// Each row's bound is worked out only if a rough one for the whole matrix leaves a doubt.
pub(super) async fn multiply_resident_integers(
    context: CallContext<'_>,
    resident: &Resident,
    vector: Array,
    size: Size,
) -> Result<Array> {
    let x = vector.into_vec::<f64>("vector").await?;
    let (matrix, mut vectors) = (resident.matrix.clone(), x.chunks(size.columns.max(1)));
    let bound =
        |x: &[f64]| resident.greatest_magnitude * x.iter().map(|value| value.abs()).sum::<f64>();
    if vectors.all(|x| bound(x) < EXACT_INTEGERS) {
        return multiply_exactly(context, matrix, Some(resident), x, size).await;
    }
    context.budget.claim(magnitudes(size.rows * size.columns, size))?;
    multiply_integers(context, matrix, Array::on_host(vec![x.len()], x), size).await
}

pub(super) async fn multiply_integers(
    context: CallContext<'_>,
    matrix: Array,
    vector: Array,
    size: Size,
) -> Result<Array> {
    let (Size { rows, columns, layout, vectors }, actors) = (size, context.actors);
    match matrix.into_operand(context, "matrix", DataType::F64).await?.typed::<f64>() {
        Operand::Device(a) => {
            let x = vector.into_memory::<f64>(context, "vector").await?;
            let matvec = matvec::<f64>(actors).await?;
            let times = async |a: SharedMemRef<f64>, x: SharedMemRef<f64>| {
                let product =
                    matvec.send_several(Matrix::new(a, rows, columns, layout)?, x, vectors).await?;
                Ok::<_, Error>(cast(product.share()))
            };
            let magnitudes_of = async |values: SharedMemRef<f64>| {
                SmallKernel::Magnitudes.map(actors, DataType::F64, cast(values)).await.map(cast)
            };
            let bounds =
                times(magnitudes_of(a.clone()).await?, magnitudes_of(x.clone()).await?).await?;
            let product =
                SmallKernel::Whole.zip(actors, DataType::F64, [times(a, x).await?, bounds]);
            Ok(Array::on_device(DataType::I64, vec![size.results()], product.await?))
        }
        Operand::Host(a) => {
            let x = vector.into_vec::<f64>("vector").await?;
            let check = move || {
                x.chunks(columns.max(1))
                    .try_for_each(|x| check_bounds(&a, x, size))
                    .map(|()| (a, x))
            };
            let (a, x) = offload((rows * columns).saturating_mul(vectors), check).await?;
            multiply_exactly(context, Array::on_host(vec![a.len()], a), None, x, size).await
        }
    }
}

fn check_bounds(a: &[f64], x: &[f64], Size { rows, columns, layout, .. }: Size) -> Result<()> {
    let mut bounds = vec![0.0; if a.is_empty() { 0 } else { rows }];
    for (index, entry) in a.iter().enumerate() {
        let (row, column) = match layout {
            Layout::RowMajor => (index / columns, index % columns),
            Layout::ColumnMajor => (index % rows, index / rows),
        };
        bounds[row] += (entry * x[column]).abs();
    }
    if bounds.iter().any(|&bound| bound >= EXACT_INTEGERS) {
        return Err(Error::Overflow(format!("matvec: overflow: {INEXACT_PRODUCT}")));
    }
    Ok(())
}
