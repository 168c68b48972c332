//! `select`: the values whose flags are not 0, in their order.

use cl_actors::{MemRef, Pipeline, SharedMemRef};
use cl_actors_kernels::{Number, Select};

use crate::array::{Array, Outline, cast};
use crate::context::Context;
use crate::element::DataType;
use crate::error::Result;
use crate::footprint::Footprint;
use crate::operation::{Estimate, Extent, Input, Operation, Sample, small_numbers, take};
use crate::parameter::Parameters;
use crate::with_type;

pub(super) const OPERATION: Operation = Operation {
    name: "select",
    inputs: &[Input::vector("values"), Input::vector("flags").read_as(DataType::Bool)],
    parameters: &[],
    is_shaped_by_values: true,
    outputs: |types, _| Ok(vec![Extent::Vector.of("selected", types[0].as_number())]),
    estimate,
    run: |context, inputs, _| {
        let [values, flags] = take(inputs);
        // Values are only moved, so those of one size share their kernels.
        with_type!(values.data_type, T => Box::pin(run::<<T as Number>::Bits>(context, values, flags)))
    },
    samples: |len| {
        let flags = small_numbers(len).into_iter().rev().map(|number| number % 3).collect();
        vec![Sample::new([small_numbers(len), flags]).expecting("selected", |inputs| {
            let pairs = inputs[0].iter().zip(&inputs[1]);
            pairs.filter(|(_, flag)| **flag != 0).map(|(&value, _)| value.into()).collect()
        })]
    },
};

fn estimate(_: Context<'_>, inputs: &[Outline], _: &Parameters) -> Result<Estimate> {
    let (values, flags, number) = (&inputs[0], &inputs[1], inputs[0].data_type.as_number());
    values.must_pair_with("values", flags, "flags")?;
    let uploaded_flags = if flags.is_on_device { 0 } else { flags.data_type.size() };
    // Beside each result there is a flag's byte, and less than a byte for the tiles' counts.
    let work = Footprint::on_device(values.count(), uploaded_flags + number.size() + 2);
    Ok(Estimate { memory: values.device_copy(number) + work, vector_len: values.count() })
}

type Stage<Bits> = Pipeline<(SharedMemRef<Bits>, SharedMemRef<u8>), MemRef<Bits>>;

async fn run<Bits: Number>(
    context: Context<'_>,
    values: Array,
    flags: Array,
) -> Result<Vec<Array>> {
    let spawn = async |device| Ok(Select::<Bits>::new().flagged(device).await?.pipeline());
    let select =
        context.actors.get::<Stage<Bits>>("select", |device| Box::pin(spawn(device))).await?;
    let number = values.data_type.as_number();
    let values = cast(values.into_bytes(context, "values", number).await?);
    let selected = select.send((values, flags.into_flags(context).await?)).await?.share();
    Ok(vec![Array::of_bytes(number, vec![selected.len()], cast(selected))])
}
