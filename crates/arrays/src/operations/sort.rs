//! `sort`: a stable sort of a vector, with the places that its values came from if asked.

use cl_actors::{MemRef, Pipeline, SharedMemRef};
use cl_actors_kernels::{Sort, Sorter};

use crate::actor_cache::Variant;
use crate::array::{Array, Operand, Outline};
use crate::context::Context;
use crate::element::{DataType, Scalar};
use crate::error::Result;
use crate::footprint::Footprint;
use crate::operation::{Extent, Input, Operation, Sample, small_numbers, take};
use crate::parameter::Parameters;
use crate::with_type;

pub(super) const OPERATION: Operation = Operation {
    name: "sort",
    inputs: &[Input::vector("values")],
    parameters: &["descending", "indices"],
    is_shaped_by_values: false,
    outputs: |types, parameters| {
        parameters.flag("descending")?;
        let indices =
            parameters.flag("indices")?.then_some(Extent::Like(0).of("indices", DataType::U64));
        Ok([Extent::Like(0).of("sorted", types[0].as_number())]
            .into_iter()
            .chain(indices)
            .collect())
    },
    estimate: |_, inputs, parameters| {
        inputs[0].must_be_vector("values")?;
        let index_size = if parameters.flag("indices")? { size_of::<u64>() } else { 0 };
        Ok(footprint(&inputs[0], index_size).into())
    },
    run: |context, inputs, parameters| {
        let [values] = take(inputs);
        with_type!(values.data_type, T => Box::pin(run::<T>(context, values, parameters)))
    },
    samples,
};

/// The memory that a sort takes if so many bytes move with each key. Each pass moves both from one
/// pair of arrays to another, by counts of digits that take less than a byte a key.
pub(super) fn footprint(keys: &Outline, value_size: usize) -> Footprint {
    let number = keys.data_type.as_number();
    // The second pass reuses the array that the keys were uploaded to.
    let upload = keys.device_copy(number).beyond(Footprint::on_device(keys.count(), number.size()));
    upload + Footprint::on_device(keys.count(), 2 * (number.size() + value_size) + 1)
}

/// The sort that the parameter `descending` describes, and what tells its actors from the other's.
pub(super) fn chosen_sort<T: Scalar>(parameters: &Parameters) -> Result<(Sort<T>, Variant)> {
    let descending = parameters.flag("descending")?;
    let sort = if descending { Sort::descending() } else { Sort::ascending() };
    Ok((sort, Variant::new("sort", descending)))
}

type KeysAlone<T> = (Sorter<T>, Pipeline<SharedMemRef<T>, MemRef<T>>);
type WithIndices<T> = Pipeline<SharedMemRef<T>, (MemRef<T>, MemRef<u64>)>;

async fn run<T: Scalar>(
    context: Context<'_>,
    values: Array,
    parameters: &Parameters,
) -> Result<Vec<Array>> {
    let ((sort, variant), shape) = (chosen_sort::<T>(parameters)?, values.shape.clone());
    let actors = context.actors;
    if parameters.flag("indices")? {
        let spawn = async move |device| Ok(sort.with_indices::<u64>(device).await?.pipeline());
        let sorter =
            actors.get::<WithIndices<T>>(variant, |device| Box::pin(spawn(device))).await?;
        let (sorted, indices) = sorter.send(values.into_device(context, "values").await?).await?;
        return Ok(vec![
            Array::on_device::<T>(shape.clone(), sorted),
            Array::on_device::<u64>(shape, indices),
        ]);
    }
    let spawn = async move |device| {
        sort.spawn(device).await.map(|sorter| (sorter.clone(), sorter.pipeline()))
    };
    let (on_host, on_device) =
        &*actors.get::<KeysAlone<T>>(variant, |device| Box::pin(spawn(device))).await?;
    Ok(vec![match values.into_operand(context, "values").await? {
        Operand::Device(memory) => Array::on_device::<T>(shape, on_device.send(memory).await?),
        Operand::Host(vector) => Array::on_host(shape, on_host.send(vector).await?),
    }])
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
