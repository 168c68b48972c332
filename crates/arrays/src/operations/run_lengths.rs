//! `run_lengths`: the first value of each run of equal values, and the length of each run.

use cl_actors_kernels::Select;

use crate::actor_cache::Variant;
use crate::array::{Array, Outline};
use crate::context::CallContext;
use crate::element::{DataType, with_element};
use crate::error::Result;
use crate::footprint::Footprint;
use crate::jobs::unary;
use crate::operation::{Estimate, Input, Operation, ResultShape, Sample, small_numbers, take};
use crate::parameter::Parameters;

pub(super) const OPERATION: Operation = Operation {
    name: "run_lengths",
    inputs: &[Input::vector("values")],
    parameters: &[],
    is_shaped_by_values: true,
    outputs: |types, _| {
        Ok(vec![
            ResultShape::Found.of("unique", types[0]),
            ResultShape::Found.of("lengths", DataType::U64),
        ])
    },
    estimate,
    run: |context, inputs, _| Box::pin(run(context, take(inputs))),
    samples,
};

fn estimate(_: CallContext<'_>, inputs: &[Outline], _: &Parameters) -> Result<Estimate> {
    let (values, data_type) = (&inputs[0], inputs[0].data_type);
    values.must_be_vector("values")?;
    // Each run has a start and a length, and the tiles' counts take less than a byte a value.
    let results =
        Footprint::on_device(values.count(), data_type.bytes() + 2 * size_of::<u64>() + 1);
    Ok(Estimate { memory: values.device_copy(data_type) + results, vector_len: values.count() })
}

async fn run(context: CallContext<'_>, [values]: [Array; 1]) -> Result<Vec<Array>> {
    let data_type = values.data_type;
    let spawn =
        |device| with_element!(data_type, T => unary(Select::<T>::new().run_lengths(device)));
    let job = context.actors.get(Variant::new("run_lengths", data_type), spawn).await?;
    let [firsts, lengths] = take(job.run(values.storage).await?);
    let firsts = Array::measured(data_type, firsts).await?;
    Ok(vec![firsts, Array::measured(DataType::U64, lengths).await?])
}

fn samples(len: usize) -> Vec<Sample> {
    let runs = Sample::new([small_numbers(len).iter().map(|number| number / 25).collect()]);
    vec![runs.expecting("lengths", |inputs| {
        inputs[0].chunk_by(u32::eq).map(|run| run.len() as f64).collect()
    })]
}
