//! `select`: the values whose flags are not 0, in their order.

use cl_actors_kernels::Select;

use crate::actor_cache::Variant;
use crate::array::{Array, Outline};
use crate::context::CallContext;
use crate::element::{DataType, bits_type, with_bits};
use crate::error::Result;
use crate::footprint::Footprint;
use crate::jobs::binary;
use crate::operation::{Estimate, Input, Operation, ResultShape, Sample, small_numbers, take};
use crate::parameter::Parameters;
use crate::small_kernels::SmallKernel;

pub(super) const OPERATION: Operation = Operation {
    name: "select",
    inputs: &[Input::vector("values"), Input::vector("flags").read_as(DataType::Bool)],
    parameters: &[],
    is_shaped_by_values: true,
    outputs: |types, _| Ok(vec![ResultShape::Found.of("selected", types[0])]),
    estimate,
    run: |context, inputs, _| Box::pin(run(context, take(inputs))),
    samples,
};

fn estimate(_: CallContext<'_>, inputs: &[Outline], _: &Parameters) -> Result<Estimate> {
    let (values, flags) = (&inputs[0], &inputs[1]);
    values.must_pair_with("values", flags, "flags")?;
    let uploads = values.device_copy(values.data_type) + flags.device_copy(flags.data_type);
    // Beside each result there is a flag's byte, and less than a byte for the tiles' counts.
    let work = Footprint::on_device(values.count(), values.data_type.bytes() + 2);
    Ok(Estimate { memory: uploads + work, vector_len: values.count() })
}

async fn run(context: CallContext<'_>, [values, flags]: [Array; 2]) -> Result<Vec<Array>> {
    let (data_type, actors, device) = (values.data_type, context.actors, context.device());
    let spawn = |device| with_bits!(data_type, T => binary(Select::<T>::new().flagged(device)));
    let job = actors.get(Variant::new("select", bits_type(data_type)), spawn).await?;
    let mut flag_bytes = flags.storage.upload(device).await?;
    if flags.data_type.bytes() > 1 {
        flag_bytes = SmallKernel::Flags.map(actors, flags.data_type, flag_bytes).await?;
    }
    let [selected] = take(job.run(values.storage.upload(device).await?, flag_bytes).await?);
    Ok(vec![Array::measured(data_type, selected).await?])
}

fn samples(len: usize) -> Vec<Sample> {
    let flags = small_numbers(len).into_iter().rev().map(|number| number % 3).collect();
    vec![Sample::new([small_numbers(len), flags]).expecting("selected", |inputs| {
        let pairs = inputs[0].iter().zip(&inputs[1]);
        pairs.filter(|(_, flag)| **flag != 0).map(|(&value, _)| value.into()).collect()
    })]
}
