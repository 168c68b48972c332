//! `matvec`: a matrix times a vector, or times each column of a table.

mod floats;
mod integers;

use std::sync::Arc;

use cl_actors_kernels::{Layout, MatVec};
use futures::future::BoxFuture;

use floats::{Resident, Size, multiply};
use integers::{magnitudes, multiply_integers, multiply_resident_integers};

use crate::array::{Array, Outline, Preparation, several_columns};
use crate::context::CallContext;
use crate::element::DataType;
use crate::error::Result;
use crate::footprint::Footprint;
use crate::message::{ensure, invalid};
use crate::offload::offload;
use crate::operation::{Estimate, Input, Operation, ResultShape, Sample, small_numbers, take};
use crate::parameter::Parameters;

pub(super) const OPERATION: Operation = Operation {
    name: "matvec",
    inputs: &[Input::matrix("matrix"), Input::vector("vector")],
    parameters: &["transpose"],
    is_shaped_by_values: false,
    outputs: |types, parameters| {
        parameters
            .flag("transpose")
            .map(|_| vec![ResultShape::PerColumn(1).of("product", product_of(types))])
    },
    estimate,
    run: |context, inputs, parameters| Box::pin(run(context, take(inputs), parameters)),
    samples,
};

fn product_of(types: &[DataType]) -> DataType {
    if types.iter().any(|own| own.is_float()) { DataType::float_for(types) } else { DataType::I64 }
}

/// The type in which a product of this type is computed.
fn float_of(product: DataType) -> DataType {
    if product.is_float() { product } else { DataType::F64 }
}

/// Puts a matrix on the device for many products. It keeps its type, so that every operation treats
/// it as if it had been sent. Integers get a copy in `f64` to multiply, and `f16` gets one in `f32`.
pub fn prepare_matrix(context: CallContext<'_>, matrix: Array) -> BoxFuture<'_, Result<Array>> {
    Box::pin(async move {
        let (data_type, float) = (matrix.data_type, DataType::float_for(&[matrix.data_type]));
        size_of_product(&matrix.shape, &Parameters::default())?;
        let original = matrix.uploaded(context, "matrix", data_type).await?;
        let (mut copy, mut greatest_magnitude) = (original.clone(), f64::INFINITY);
        if !data_type.is_float() {
            let floats = copy.into_vec::<f64>("matrix").await?;
            let shape = original.shape.clone();
            (greatest_magnitude, copy) = offload(floats.len(), move || {
                Ok((integers::greatest_magnitude(&floats), Array::on_host(shape, floats)))
            })
            .await?;
        }
        let matrix = copy.uploaded(context, "matrix", float).await?;
        let resident = Resident { matrix, greatest_magnitude, stages: Arc::default() };
        Ok(original.prepared_with(Preparation::Floats, resident))
    })
}

/// The size of a product with one vector.
fn size_of_product(shape: &[usize], parameters: &Parameters) -> Result<Size> {
    let (rows, columns, layout) = match (shape, parameters.flag("transpose")?) {
        (&[rows, columns], false) => (rows, columns, Layout::RowMajor),
        (&[columns, rows], true) => (rows, columns, Layout::ColumnMajor),
        _ => return Err(invalid!("matrix must have two dimensions, but has the shape {shape:?}")),
    };
    Ok(Size { rows, columns, layout, vectors: 1 })
}

fn estimate(
    context: CallContext<'_>,
    inputs: &[Outline],
    parameters: &Parameters,
) -> Result<Estimate> {
    let (matrix, vector) = (&inputs[0], &inputs[1]);
    let one @ Size { rows, columns, layout, .. } = size_of_product(&matrix.shape, parameters)?;
    let several = several_columns(&vector.shape, columns == 1);
    let (size, len) = match several {
        Some(vectors) => (Size { vectors, ..one }, vector.shape[0]),
        None => vector
            .must_be_vector("vector, unless it is a table,")
            .map(|()| (one, vector.count()))?,
    };
    ensure!(
        len == columns || vector.is_upper_bound || matrix.is_upper_bound,
        "a {rows}x{columns} matrix takes a vector of {columns} values, not of {len}{}",
        if several.is_some() { "; each column of a table is a vector" } else { "" }
    );
    let product = product_of(&[matrix.data_type, vector.data_type]);
    let float = float_of(product);
    let parts = match float {
        DataType::F32 => MatVec::<f32>::partial_results(context.device(), rows, columns, layout),
        _ => MatVec::<f64>::partial_results(context.device(), rows, columns, layout),
    };
    let mut memory = vector.device_copy(float)
        + Footprint::on_device(size.results(), float.bytes())
        + Footprint::on_device(parts.saturating_mul(size.vectors), float.bytes());
    if several.is_some() {
        // The vectors and their products are transposed, where they lie.
        let copies = vector.count().saturating_add(size.results());
        memory += if vector.is_on_device {
            Footprint::on_device(copies, 8)
        } else {
            Footprint::on_host(copies, 8) + Footprint::on_device(size.results(), 8)
        };
    }
    let has_floats = matrix.preparation == Some(Preparation::Floats)
        && DataType::float_for(&[matrix.data_type]) == float;
    if !has_floats {
        memory += matrix.device_copy(float);
    }
    if !product.is_float() {
        // The memory for the overflow bounds and the integer results, on the host or on the device.
        memory += Footprint::on_host(size.results(), 2 * float.bytes())
            + Footprint::on_device(size.results(), 2 * float.bytes());
        if matrix.is_sent_on_device(context.device(), float) && (vector.is_on_device || !has_floats)
        {
            memory += magnitudes(matrix.count(), size);
        }
    }
    Ok(Estimate { memory, vector_len: rows })
}

async fn run(
    context: CallContext<'_>,
    [matrix, vector]: [Array; 2],
    parameters: &Parameters,
) -> Result<Vec<Array>> {
    let one @ Size { rows, columns, .. } = size_of_product(&matrix.shape, parameters)?;
    let Some(vectors) = several_columns(&vector.shape, columns == 1) else {
        return Ok(vec![products(context, matrix, vector, one).await?]);
    };
    let lines = vector.transposed(context, [columns, vectors]).await?;
    let products = products(context, matrix, lines, Size { vectors, ..one }).await?;
    Ok(vec![products.transposed(context, [vectors, rows]).await?])
}

/// The products with vectors that lie one after another.
async fn products(
    context: CallContext<'_>,
    matrix: Array,
    vector: Array,
    size: Size,
) -> Result<Array> {
    let product = product_of(&[matrix.data_type, vector.data_type]);
    let floats = matrix.preparation::<Resident>().cloned();
    let copy = floats.as_ref().map(|floats| floats.matrix.data_type);
    // Refuse to widen a resident matrix of floats for each request, since that would cost as much
    // as sending it.
    ensure!(
        copy.is_none_or(|copy| copy == DataType::F64) || matrix.data_type.wide() == product,
        "the resident matrix is {}, so the vector must be of a type that f32 holds, not {}",
        matrix.data_type,
        vector.data_type
    );
    // Narrow integers times `f32` have no use for their copy in `f64`.
    let floats = floats.filter(|_| copy == Some(float_of(product)));
    let matrix = floats.as_ref().map_or(matrix, |floats| floats.matrix.clone());
    match (product, floats.as_ref()) {
        (DataType::F32, resident) => multiply::<f32>(context, matrix, resident, vector, size).await,
        (DataType::F64, resident) => multiply::<f64>(context, matrix, resident, vector, size).await,
        (_, Some(resident)) if !vector.is_on_device() => {
            multiply_resident_integers(context, resident, vector, size).await
        }
        _ => multiply_integers(context, matrix, vector, size).await,
    }
}

fn samples(len: usize) -> Vec<Sample> {
    let sample = |rows: usize, columns: usize| {
        Sample::new([small_numbers(rows * columns), small_numbers(columns)])
            .in_rows(rows)
            .floats_only()
    };
    // Narrow and wide matrices have kernels of their own, in each layout.
    let side = len.clamp(1, 256);
    let transposed = sample(side, side).with("transpose", true).optional(false);
    let uneven = sample(len.div_ceil(1001), 1001).optional(true).expecting("product", |inputs| {
        let dot = |row: &[u32]| row.iter().zip(&inputs[1]).map(|(a, x)| f64::from(a * x)).sum();
        inputs[0].chunks(inputs[1].len()).map(dot).collect()
    });
    vec![sample(side, side), transposed, uneven]
}
