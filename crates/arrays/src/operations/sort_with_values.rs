//! `sort_with_values`: a stable sort of keys, each of which takes its value along.

use super::sort::{directed, footprint, order_of};
use crate::actor_cache::Variant;
use crate::array::Array;
use crate::context::CallContext;
use crate::element::{with_bits, with_element};
use crate::error::Result;
use crate::jobs::binary;
use crate::operation::{Input, Operation, ResultShape, Sample, small_numbers, take};
use crate::parameter::Parameters;

pub(super) const OPERATION: Operation = Operation {
    name: "sort_with_values",
    inputs: &[Input::vector("keys"), Input::vector("values")],
    parameters: &["descending"],
    is_shaped_by_values: false,
    outputs: |types, parameters| {
        parameters.flag("descending")?;
        let keys = ResultShape::Like(0).of("sorted_keys", types[0]);
        Ok(vec![keys, ResultShape::Like(1).of("sorted_values", types[1])])
    },
    estimate: |_, inputs, _| {
        let (keys, values) = (&inputs[0], &inputs[1]);
        keys.must_pair_with("keys", values, "values")?;
        Ok((footprint(keys, values.data_type.bytes()) + values.device_copy(values.data_type))
            .into())
    },
    run: |context, inputs, parameters| Box::pin(run(context, take(inputs), parameters)),
    samples,
};

async fn run(
    context: CallContext<'_>,
    [keys, values]: [Array; 2],
    parameters: &Parameters,
) -> Result<Vec<Array>> {
    let (descending, key_type, value_type) =
        (parameters.flag("descending")?, keys.data_type, values.data_type);
    let spawn = |device| {
        with_element!(key_type, T => with_bits!(value_type, V => {
            binary(directed::<T>(descending).with_values::<V>(device))
        }))
    };
    let options = [descending.into(), value_type.bytes() as u8];
    let job =
        context.actors.get(Variant::new("sort_with_values", key_type).with(options), spawn).await?;
    let device = context.device();
    let sorting = job.run(keys.storage.upload(device).await?, values.storage.upload(device).await?);
    let [sorted_keys, sorted_values] = take(sorting.await?);
    Ok(vec![
        Array::new(key_type, keys.shape, sorted_keys),
        Array::new(value_type, values.shape, sorted_values),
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
