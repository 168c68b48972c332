//! `run_lengths`: the first value of each run of equal values, and the length of each run.

use cl_actors_kernels::Select;

use super::unique::estimate;
use crate::actor_cache::Variant;
use crate::array::Array;
use crate::context::CallContext;
use crate::element::{DataType, with_element};
use crate::error::Result;
use crate::jobs::unary;
use crate::operation::{Input, Operation, ResultShape, Sample, small_numbers, take};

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
    // Each run also has a start and a length.
    estimate: |_, inputs, _| estimate(&inputs[0], 2 * size_of::<u64>()),
    run: |context, inputs, _| Box::pin(run(context, take(inputs))),
    samples,
};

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
