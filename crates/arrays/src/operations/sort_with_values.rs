//! `sort_with_values`: a stable sort of keys, each of which takes its value along.

use cl_actors::{MemRef, Pipeline, SharedMemRef};
use cl_actors_kernels::Number;

use super::sort::{chosen_sort, footprint, order_of};
use crate::array::{Array, cast};
use crate::context::Context;
use crate::element::Scalar;
use crate::error::Result;
use crate::operation::{Extent, Input, Operation, Sample, small_numbers, take};
use crate::parameter::Parameters;
use crate::with_type;

pub(super) const OPERATION: Operation = Operation {
    name: "sort_with_values",
    inputs: &[Input::vector("keys"), Input::vector("values")],
    parameters: &["descending"],
    is_shaped_by_values: false,
    outputs: |types, parameters| {
        parameters.flag("descending")?;
        Ok(vec![
            Extent::Like(0).of("sorted_keys", types[0].as_number()),
            Extent::Like(1).of("sorted_values", types[1].as_number()),
        ])
    },
    estimate: |_, inputs, _| {
        let (keys, values, number) = (&inputs[0], &inputs[1], inputs[1].data_type.as_number());
        keys.must_pair_with("keys", values, "values")?;
        Ok((footprint(keys, number.size()) + values.device_copy(number)).into())
    },
    run: |context, inputs, parameters| {
        let [keys, values] = take(inputs);
        // Values are only moved, so those of one size share their kernels.
        with_type!(keys.data_type, T => with_type!(values.data_type, V => {
            Box::pin(run::<T, <V as Number>::Bits>(context, keys, values, parameters))
        }))
    },
    samples,
};

type Stage<T, Bits> = Pipeline<(SharedMemRef<T>, SharedMemRef<Bits>), (MemRef<T>, MemRef<Bits>)>;

async fn run<T: Scalar, Bits: Number>(
    context: Context<'_>,
    keys: Array,
    values: Array,
    parameters: &Parameters,
) -> Result<Vec<Array>> {
    let (sort, variant) = chosen_sort::<T>(parameters)?;
    let spawn = async move |device| Ok(sort.with_values::<Bits>(device).await?.pipeline());
    let sorter =
        context.actors.get::<Stage<T, Bits>>(variant, |device| Box::pin(spawn(device))).await?;
    let (key_shape, value_shape) = (keys.shape.clone(), values.shape.clone());
    let number = values.data_type.as_number();
    let keys = keys.into_device(context, "keys").await?;
    let values = cast(values.into_bytes(context, "values", number).await?);
    let (keys, values) = sorter.send((keys, values)).await?;
    Ok(vec![
        Array::on_device::<T>(key_shape, keys),
        Array::of_bytes(number, value_shape, cast(values.share())),
    ])
}

fn samples(len: usize) -> Vec<Sample> {
    let ascending =
        Sample::new([small_numbers(len), small_numbers(len).into_iter().rev().collect()]);
    let descending = ascending.clone().with("descending", true);
    let ascending = ascending.expecting("sorted_values", |inputs| {
        order_of(&inputs[0]).into_iter().map(|place| inputs[1][place].into()).collect()
    });
    vec![ascending, descending]
}
