//! `matvec`: a matrix times a vector.
//!
//! Integers are multiplied in `f64`, where no sum is rounded as long as the magnitudes of its terms
//! add up to less than 2^53. Beyond that their product is an error.

use std::sync::Arc;

use cl_actors::SharedMemRef;
use cl_actors_kernels::{Float, Layout, MatVec, Matrix};
use futures::future::BoxFuture;

use crate::actor_cache::{ActorCache, Variant};
use crate::array::{Array, Operand, Outline, Preparation, Storage, cast, in_kind};
use crate::context::CallContext;
use crate::element::{DataType, EXACT_INTEGERS, Scalar};
use crate::error::{Error, Result};
use crate::footprint::Footprint;
use crate::message::{ensure, invalid};
use crate::offload::offload;
use crate::operation::{Estimate, Input, Operation, ResultShape, Sample, small_numbers, take};
use crate::parameter::Parameters;
use crate::small_kernels::{INEXACT_PRODUCT, SmallKernel};

pub(super) const OPERATION: Operation = Operation {
    name: "matvec",
    inputs: &[Input::matrix("matrix"), Input::vector("vector")],
    parameters: &["transpose"],
    is_shaped_by_values: false,
    outputs: |types, parameters| {
        parameters
            .flag("transpose")
            .map(|_| vec![ResultShape::Vector.of("product", product_of(types))])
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

/// What is kept beside a resident matrix that is not of `f32` or `f64`.
#[derive(Clone)]
struct InFloats {
    matrix: Array,
    greatest_magnitude: f64,
}

/// Puts a matrix on the device for many products. It keeps its type, so that every operation treats
/// it as if it had been sent. Integers get a copy in `f64` to multiply, and `f16` gets one in `f32`.
pub fn prepare_matrix(context: CallContext<'_>, matrix: Array) -> BoxFuture<'_, Result<Array>> {
    Box::pin(async move {
        let (data_type, float) = (matrix.data_type, DataType::float_for(&[matrix.data_type]));
        Size::of(&matrix.shape, &Parameters::default())?;
        let original = matrix.uploaded(context, "matrix", data_type).await?;
        if data_type == float {
            return Ok(original);
        }
        let (mut copy, mut greatest_magnitude) = (original.clone(), f64::INFINITY);
        if !data_type.is_float() {
            let floats = copy.into_vec::<f64>("matrix").await?;
            let shape = original.shape.clone();
            (greatest_magnitude, copy) = offload(floats.len(), move || {
                let greatest = floats.iter().fold(0.0, |greatest, entry| entry.abs().max(greatest));
                Ok((greatest, Array::on_host(shape, floats)))
            })
            .await?;
        }
        let matrix = copy.uploaded(context, "matrix", float).await?;
        Ok(original.prepared_with(Preparation::Floats, InFloats { matrix, greatest_magnitude }))
    })
}

/// The rows and columns of the matrix that multiplies, which is the transpose if that is asked for.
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

fn estimate(
    context: CallContext<'_>,
    inputs: &[Outline],
    parameters: &Parameters,
) -> Result<Estimate> {
    let (matrix, vector) = (&inputs[0], &inputs[1]);
    let Size { rows, columns, .. } = Size::of(&matrix.shape, parameters)?;
    vector.must_be_vector("vector")?;
    ensure!(
        vector.count() == columns || vector.is_upper_bound || matrix.is_upper_bound,
        "a {rows}x{columns} matrix takes a vector of {columns} values, not of {}",
        vector.count()
    );
    let product = product_of(&[matrix.data_type, vector.data_type]);
    let float = float_of(product);
    // Few long sums are cut into parts, each with a partial result.
    let mut memory = vector.device_copy(float)
        + Footprint::on_device(rows, float.bytes())
        + Footprint::on_device(matrix.count() / 64, float.bytes());
    let has_floats = matrix.preparation == Some(Preparation::Floats)
        && DataType::float_for(&[matrix.data_type]) == float;
    if !has_floats {
        memory += matrix.device_copy(float);
    }
    if !product.is_float() {
        // The memory for the overflow bounds and the integer results, on the host or on the device.
        memory += Footprint::on_host(rows, 2 * float.bytes())
            + Footprint::on_device(rows, 2 * float.bytes());
        if matrix.is_sent_on_device(context.device(), float) && (vector.is_on_device || !has_floats)
        {
            memory += magnitudes(matrix.count(), columns);
        }
    }
    Ok(Estimate { memory, vector_len: rows })
}

/// The memory for the magnitudes of a matrix's and a vector's values.
fn magnitudes(entries: usize, columns: usize) -> Footprint {
    Footprint::on_device(entries.saturating_add(columns), size_of::<f64>())
}

async fn run(
    context: CallContext<'_>,
    [matrix, vector]: [Array; 2],
    parameters: &Parameters,
) -> Result<Vec<Array>> {
    let size = Size::of(&matrix.shape, parameters)?;
    let product = product_of(&[matrix.data_type, vector.data_type]);
    let floats = matrix.preparation::<InFloats>().cloned();
    let copy = floats.as_ref().map(|floats| floats.matrix.data_type);
    // Refuse to widen a resident matrix of floats for each request, since that would cost as much
    // as sending it.
    ensure!(
        !matrix.is_resident() || copy == Some(DataType::F64) || matrix.data_type.wide() == product,
        "the resident matrix is {}, so the vector must be of a type that f32 holds, not {}",
        matrix.data_type,
        vector.data_type
    );
    // Narrow integers times `f32` have no use for their copy in `f64`.
    let floats = floats.filter(|_| copy == Some(float_of(product)));
    let matrix = floats.as_ref().map_or(matrix, |floats| floats.matrix.clone());
    Ok(vec![match (product, floats) {
        (DataType::F32, _) => multiply::<f32>(context, matrix, vector, size).await?,
        (DataType::F64, _) => multiply::<f64>(context, matrix, vector, size).await?,
        (_, Some(floats)) if !vector.is_on_device() => {
            multiply_resident_integers(context, floats, vector, size).await?
        }
        _ => multiply_integers(context, matrix, vector, size).await?,
    }])
}

async fn matvec<T: Scalar + Float>(actors: &ActorCache) -> Result<Arc<MatVec<T>>> {
    actors.get(Variant::new("matvec", T::TYPE), |device| Box::pin(MatVec::new(device))).await
}

async fn multiply<T: Scalar + Float>(
    context: CallContext<'_>,
    matrix: Array,
    vector: Array,
    Size { rows, columns, layout }: Size,
) -> Result<Array> {
    let matvec = matvec::<T>(context.actors).await?;
    let product: Storage = match matrix.into_operand(context, "matrix", T::TYPE).await?.typed::<T>()
    {
        Operand::Device(memory) => {
            let matrix = Matrix::new(memory, rows, columns, layout)?;
            let x = vector.into_operand(context, "vector", T::TYPE).await?.typed::<T>();
            in_kind!(x, x => matvec.send(matrix, x).await?.into())
        }
        // Only with its vector on the host can a matrix be larger than the device.
        Operand::Host(values) => {
            let matrix = Matrix::new(values, rows, columns, layout)?;
            matvec.send(matrix, vector.into_vec::<T>("vector").await?).await?.into()
        }
    };
    Ok(Array::new(T::TYPE, vec![rows], product))
}

/// The product of integers that are known to need no rounding.
async fn multiply_exactly(
    context: CallContext<'_>,
    matrix: Array,
    x: Vec<f64>,
    size: Size,
) -> Result<Array> {
    let product =
        multiply::<f64>(context, matrix, Array::on_host(vec![size.columns], x), size).await?;
    Ok(Array::on_host(vec![size.rows], product.into_vec::<i64>("product").await?))
}

/// Each row's bound is worked out only if a rough one for the whole matrix leaves a doubt.
async fn multiply_resident_integers(
    context: CallContext<'_>,
    InFloats { matrix, greatest_magnitude }: InFloats,
    vector: Array,
    size: Size,
) -> Result<Array> {
    let x = vector.into_vec::<f64>("vector").await?;
    if greatest_magnitude * x.iter().map(|value| value.abs()).sum::<f64>() < EXACT_INTEGERS {
        return multiply_exactly(context, matrix, x, size).await;
    }
    context.budget.claim(magnitudes(size.rows * size.columns, size.columns))?;
    multiply_integers(context, matrix, Array::on_host(vec![size.columns], x), size).await
}

async fn multiply_integers(
    context: CallContext<'_>,
    matrix: Array,
    vector: Array,
    size: Size,
) -> Result<Array> {
    let (Size { rows, columns, layout }, actors) = (size, context.actors);
    match matrix.into_operand(context, "matrix", DataType::F64).await?.typed::<f64>() {
        Operand::Device(a) => {
            let x = vector.into_memory::<f64>(context, "vector").await?;
            let matvec = matvec::<f64>(actors).await?;
            let times = async |a: SharedMemRef<f64>, x: SharedMemRef<f64>| {
                let product = matvec.send(Matrix::new(a, rows, columns, layout)?, x).await?;
                Ok::<_, Error>(cast(product.share()))
            };
            let magnitudes_of = async |values: SharedMemRef<f64>| {
                SmallKernel::Magnitudes.map(actors, DataType::F64, cast(values)).await.map(cast)
            };
            let bounds =
                times(magnitudes_of(a.clone()).await?, magnitudes_of(x.clone()).await?).await?;
            let product =
                SmallKernel::Whole.zip(actors, DataType::F64, [times(a, x).await?, bounds]);
            Ok(Array::on_device(DataType::I64, vec![rows], product.await?))
        }
        Operand::Host(a) => {
            let x = vector.into_vec::<f64>("vector").await?;
            let (a, x) =
                offload(a.len(), move || check_bounds(&a, &x, size).map(|()| (a, x))).await?;
            multiply_exactly(context, Array::on_host(vec![a.len()], a), x, size).await
        }
    }
}

fn check_bounds(a: &[f64], x: &[f64], Size { rows, columns, layout }: Size) -> Result<()> {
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
