//! `sort`: a stable sort of a vector, with the places that its values came from if asked.

use cl_actors_kernels::{Sort, Value};

use crate::actor_cache::Variant;
use crate::array::{Array, Outline};
use crate::context::CallContext;
use crate::element::{DataType, with_element};
use crate::error::Result;
use crate::footprint::Footprint;
use crate::jobs::unary;
use crate::operation::{Input, Operation, ResultShape, Sample, small_numbers, take};
use crate::parameter::Parameters;

pub(super) const OPERATION: Operation = Operation {
    name: "sort",
    inputs: &[Input::vector("values")],
    parameters: &["descending", "indices"],
    is_shaped_by_values: false,
    outputs: |types, parameters| {
        parameters.flag("descending")?;
        let indices = parameters
            .flag("indices")?
            .then_some(ResultShape::Like(0).of("indices", DataType::U64));
        Ok([ResultShape::Like(0).of("sorted", types[0])].into_iter().chain(indices).collect())
    },
    estimate: |_, inputs, parameters| {
        inputs[0].must_be_vector("values")?;
        let index_size = if parameters.flag("indices")? { size_of::<u64>() } else { 0 };
        Ok(footprint(&inputs[0], index_size).into())
    },
    run: |context, inputs, parameters| Box::pin(run(context, take(inputs), parameters)),
    samples,
};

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
    vec![ascending, ranking, descending.clone().with("indices", true), descending]
}
