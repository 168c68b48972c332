//! `matvec`

use std::sync::Arc;

use cl_actors::{MemRef, Pipeline, SharedMemRef};
use cl_actors_kernels::{Float, Layout, MatVec, Matrix};

use super::{Array, Context, Estimate, Extent, Job, Outline, take};
use crate::aside::aside;
use crate::error::{Error, Result, ensure, invalid};
use crate::model::{DataType, EXACT_INTEGERS, Footprint, Parameters, Scalar};

pub(super) const JOB: Job = Job {
    name: "matvec",
    inputs: &[("matrix", 2), ("vector", 1)],
    parameters: &["transpose"],
    outputs: |types, parameters| {
        parameters.flag("transpose").map(|_| vec![Extent::Vector.of("product", product_of(types))])
    },
    estimate,
    run: |context, inputs, parameters| Box::pin(run(context, take(inputs), parameters)),
};

fn product_of(types: &[DataType]) -> DataType {
    if types.iter().any(|own| own.is_float()) { DataType::float_for(types) } else { DataType::I64 }
}

/// A matrix of integers on the device as `f64`, and the greatest magnitude in it.
pub(crate) struct Widened(Array, f64);

/// Keeps a matrix on the device. Integers stay integers, so that every job treats them as if they
/// had been sent, and get a copy to multiply.
pub(crate) async fn keep_matrix(context: Context<'_>, matrix: Array) -> Result<Array> {
    let shape = matrix.shape.clone();
    ensure!(shape.len() == 2, "matrix must have two dimensions, but has the shape {shape:?}");
    let data_type = matrix.data_type.as_number();
    let mut kept = matrix.uploaded(context, "matrix", data_type).await?;
    if !data_type.is_float() {
        let wide = kept.clone().into_host::<f64>("matrix").await?;
        let (greatest, wide) = aside(wide.len(), move || {
            Ok((wide.iter().fold(0.0, |greatest, entry| entry.abs().max(greatest)), wide))
        })
        .await?;
        let wide = Array::on_host(shape, wide).uploaded(context, "matrix", DataType::F64).await?;
        kept.widened = Some(Arc::new(Widened(wide, greatest)));
    }
    Ok(kept)
}

/// The matrix as it multiplies.
#[derive(Clone, Copy)]
struct Size {
    rows: usize,
    columns: usize,
    layout: Layout,
}

impl Size {
    fn of(shape: &[usize], parameters: &Parameters) -> Result<Self> {
        match (shape, parameters.flag("transpose")?) {
            (&[rows, columns], false) => Ok(Self { rows, columns, layout: Layout::RowMajor }),
            (&[columns, rows], true) => Ok(Self { rows, columns, layout: Layout::ColumnMajor }),
            _ => Err(invalid!("matrix must have two dimensions, but has the shape {shape:?}")),
        }
    }
}

fn estimate(_: Context<'_>, inputs: &[Outline], parameters: &Parameters) -> Result<Estimate> {
    let (matrix, vector) = (&inputs[0], &inputs[1]);
    let Size { rows, columns, .. } = Size::of(&matrix.shape, parameters)?;
    vector.must_be_vector("vector")?;
    ensure!(
        vector.count() == columns,
        "a {rows}x{columns} matrix takes a vector of {columns} values, not of {}",
        vector.count()
    );
    let product = product_of(&[matrix.data_type, vector.data_type]);
    let float = if product.is_float() { product } else { DataType::F64 };
    // Few long sums are cut into parts, each with a partial result.
    let mut memory = vector.device_copy(float)
        + Footprint::on_device(rows, float.size())
        + Footprint::on_device(matrix.count() / 64, float.size());
    if !matrix.is_prepared {
        memory += matrix.device_copy(float);
    }
    if !product.is_float() {
        memory += Footprint::on_host(rows, 2 * float.size());
    }
    Ok(Estimate { memory, vector_len: rows })
}

async fn run(
    context: Context<'_>,
    [matrix, vector]: [Array; 2],
    parameters: &Parameters,
) -> Result<Vec<Array>> {
    let size = Size::of(&matrix.shape, parameters)?;
    let product = product_of(&[matrix.data_type, vector.data_type]);
    Ok(vec![match product {
        DataType::F32 => multiply::<f32>(context, matrix, vector, size).await?,
        DataType::F64 => {
            let wide = matrix.widened.as_ref().map(|widened| widened.0.clone());
            multiply::<f64>(context, wide.unwrap_or(matrix), vector, size).await?
        }
        _ => multiply_integers(context, matrix, vector, size).await?,
    }])
}

type Routes<T> = (MatVec<T>, Pipeline<(Matrix<SharedMemRef<T>>, SharedMemRef<T>), MemRef<T>>);

async fn multiply<T: Scalar + Float>(
    context: Context<'_>,
    matrix: Array,
    vector: Array,
    size: Size,
) -> Result<Array> {
    let (Size { rows, columns, layout }, actors) = (size, context.actors);
    let spawn = async {
        MatVec::new(&actors.device).await.map(|matvec| (matvec.clone(), matvec.pipeline()))
    };
    let (on_host, on_device) = &*actors.get::<Routes<T>>((0, None), || Box::pin(spawn)).await?;
    if let Some(memory) = matrix.memory() {
        let both = (
            Matrix::new(memory, rows, columns, layout)?,
            vector.into_device(context, "vector").await?,
        );
        return Ok(Array::on_device::<T>(vec![rows], on_device.send(both).await?));
    }
    // Fetching a resident matrix to widen it would undo what it is resident for.
    ensure!(
        matrix.share.is_none(),
        "the resident matrix is {}, so the vector must be too, not {}",
        matrix.data_type,
        vector.data_type
    );
    let matrix = Matrix::new(matrix.into_host("matrix").await?, rows, columns, layout)?;
    Ok(Array::on_host(vec![rows], on_host.send(matrix, vector.into_host("vector").await?).await?))
}

/// In `f64`, where no sum is rounded as long as the magnitudes add up to less than 2^53.
async fn multiply_integers(
    context: Context<'_>,
    matrix: Array,
    vector: Array,
    size: Size,
) -> Result<Array> {
    let Size { rows, columns, layout } = size;
    let x = vector.into_host::<f64>("vector").await?;
    let whole_product = async |a, x| {
        let product = multiply::<f64>(context, a, x, size).await?;
        Ok(Array::on_host(vec![rows], product.into_host::<i64>("product").await?))
    };
    // A resident matrix is fetched for the check below only if this rough bound leaves a doubt.
    if let Some(Widened(wide, greatest)) = matrix.widened.as_deref()
        && greatest * x.iter().map(|value| value.abs()).sum::<f64>() < EXACT_INTEGERS
    {
        return whole_product(wide.clone(), Array::on_host(vec![columns], x)).await;
    }
    let outline = matrix.outline();
    if outline.is_prepared {
        context.ticket.extend(outline.device_copy(DataType::F64)).await?;
    }
    let a = matrix.into_host::<f64>("matrix").await?;
    let [a, x] = aside(a.len(), move || {
        let mut bounds = vec![0.0; if a.is_empty() { 0 } else { rows }];
        for (index, entry) in a.iter().enumerate() {
            let (row, column) = match layout {
                Layout::RowMajor => (index / columns, index % columns),
                Layout::ColumnMajor => (index % rows, index / rows),
            };
            bounds[row] += (entry * x[column]).abs();
        }
        if bounds.iter().any(|&bound| bound >= EXACT_INTEGERS) {
            return Err(Error::Overflow("these integers' sums could pass 2^53, where they would be rounded; only floats may be".into()));
        }
        Ok([a, x].map(|values| Array::on_host(vec![values.len()], values)))
    })
    .await?;
    whole_product(a, x).await
}
