//! `sort`: a stable sort of a vector or along an axis of a table, with the places that its values came from if asked.

use cl_actors_kernels::groups::Grouped;
use cl_actors_kernels::{Sort, Value};

use super::grouped;
use super::table::Table;
use crate::actor_cache::Variant;
use crate::array::{Array, Outline};
use crate::context::CallContext;
use crate::element::{DataType, with_element};
use crate::error::Result;
use crate::footprint::Footprint;
use crate::jobs::unary;
use crate::operation::{
    Estimate, Input, Operation, Output, ResultShape, Sample, small_numbers, take,
};
use crate::parameter::Parameters;

pub(super) const OPERATION: Operation = Operation {
    name: "sort",
    inputs: &[Input::vector("values")],
    parameters: &["descending", "indices", "axis"],
    is_shaped_by_values: false,
    outputs,
    estimate,
    run: |context, inputs, parameters| Box::pin(run(context, take(inputs), parameters)),
    samples,
};

pub(super) fn outputs(types: &[DataType], parameters: &Parameters) -> Result<Vec<Output>> {
    parameters.flag("descending")?;
    parameters.number::<i32>("axis")?;
    let indices =
        parameters.flag("indices")?.then_some(ResultShape::Like(0).of("indices", DataType::U64));
    Ok([ResultShape::Like(0).of("sorted", types[0])].into_iter().chain(indices).collect())
}

fn estimate(_: CallContext<'_>, inputs: &[Outline], parameters: &Parameters) -> Result<Estimate> {
    let (values, indices) = (&inputs[0], parameters.flag("indices")?);
    if let Some(table) = Table::of(&values.shape, parameters)? {
        // Columns are turned into rows, and back.
        let each =
            grouped::sorted_bytes(values.data_type, indices) * (1 + usize::from(table.by_columns));
        return Ok(
            (grouped::footprint(inputs, each) + Footprint::on_device(table.lines(), 8)).into()
        );
    }
    values.must_be_vector("values")?;
    Ok(footprint(values, if indices { size_of::<u64>() } else { 0 }).into())
}

/// The memory that a sort takes if so many bytes move with each key. Each pass moves both from one
/// pair of arrays to another, by counts of digits that take less than a byte a key. The second pass
/// reuses the array that the keys were uploaded to.
pub(super) fn footprint(keys: &Outline, value_size: usize) -> Footprint {
    Footprint::on_device(keys.count(), 2 * (keys.data_type.bytes() + value_size) + 1)
}

pub(super) fn directed<T: Value>(descending: bool) -> Sort<T> {
    if descending { Sort::descending() } else { Sort::ascending() }
}

async fn run(
    context: CallContext<'_>,
    [values]: [Array; 1],
    parameters: &Parameters,
) -> Result<Vec<Array>> {
    let (descending, indices) = (parameters.flag("descending")?, parameters.flag("indices")?);
    if let Some(table) = Table::of(&values.shape, parameters)? {
        let (job, shape) =
            (Grouped::Sort { axis: Some(table.axis()), descending, indices }, values.shape.clone());
        let types = [values.data_type, DataType::U64];
        let results = grouped::run(context, job, vec![values], table.arguments(), &types).await?;
        return Ok(results
            .into_iter()
            .map(|own| Array::new(own.data_type, shape.clone(), own.storage))
            .collect());
    }
    let Array { shape, data_type, storage, .. } = values;
    let spawn = |device| {
        with_element!(data_type, T => match indices {
            true => unary(directed::<T>(descending).with_indices::<u64>(device)),
            false => unary(directed::<T>(descending).spawn(device)),
        })
    };
    let variant = Variant::new("sort", data_type).with([descending.into(), indices.into()]);
    let results = context.actors.get(variant, spawn).await?.run(storage).await?;
    let typed = [data_type, DataType::U64].into_iter().zip(results);
    Ok(typed.map(|(data_type, result)| Array::new(data_type, shape.clone(), result)).collect())
}

/// The places of the keys in their stable ascending order.
pub(super) fn order_of(keys: &[u32]) -> Vec<usize> {
    let mut order = Vec::from_iter(0..keys.len());
    order.sort_by_key(|&place| keys[place]);
    order
}

fn samples(len: usize) -> Vec<Sample> {
    let ascending = Sample::new([small_numbers(len)]);
    let descending = ascending.clone().with("descending", true);
    let ranking = ascending.clone().with("indices", true).expecting("indices", |inputs| {
        order_of(&inputs[0]).into_iter().map(|place| place as f64).collect()
    });
    let columns = ascending.clone().in_rows(4).with("axis", 0);
    vec![ascending, ranking, columns, descending.clone().with("indices", true), descending]
}
