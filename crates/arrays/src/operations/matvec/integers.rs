//! Products of integers. They are worked out in `f64`, where no sum is rounded as long as the magnitudes
//! of its terms add up to less than 2^53. Beyond that their product is an error.

use cl_actors::SharedMemRef;
use cl_actors_kernels::Matrix;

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
    let matrix = resident.matrix.clone();
    if is_surely_exact(resident.greatest_magnitude, &x, size) {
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
            let (is_exact, a, x) = offload(a.len() + x.len(), move || {
                Ok((is_surely_exact(greatest_magnitude(&a), &x, size), a, x))
            })
            .await?;
            if !is_exact {
                check_bounds(context, &a, &x, size).await?;
            }
            multiply_exactly(context, Array::on_host(vec![a.len()], a), None, x, size).await
        }
    }
}

pub(super) fn greatest_magnitude(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |greatest, value| value.abs().max(greatest))
}

/// Whether a rough bound, from the greatest magnitude in the matrix, rules rounding out.
fn is_surely_exact(greatest: f64, x: &[f64], size: Size) -> bool {
    let bound = |x: &[f64]| greatest * x.iter().map(|value| value.abs()).sum::<f64>();
    x.chunks(size.columns.max(1)).all(|x| bound(x) < EXACT_INTEGERS)
}

/// Multiplies the magnitudes, which bounds each result's sums.
async fn check_bounds(context: CallContext<'_>, a: &[f64], x: &[f64], size: Size) -> Result<()> {
    context.budget.claim(Footprint::on_host(a.len() + x.len(), size_of::<f64>()))?;
    let [a, x] = [a, x].map(|values| {
        Array::on_host(vec![values.len()], Vec::from_iter(values.iter().map(|own| own.abs())))
    });
    let bounds =
        multiply::<f64>(context, a, None, x, size).await?.into_vec::<f64>("bounds").await?;
    if greatest_magnitude(&bounds) >= EXACT_INTEGERS {
        return Err(Error::Overflow(format!("matvec: overflow: {INEXACT_PRODUCT}")));
    }
    Ok(())
}
