//! `unique`: the first value of each run of equal values. Of a sorted vector, that is each value once.

use cl_actors_kernels::Select;

use crate::actor_cache::Variant;
use crate::array::{Array, Outline};
use crate::context::CallContext;
use crate::element::with_element;
use crate::error::Result;
use crate::footprint::Footprint;
use crate::jobs::unary;
use crate::operation::{Estimate, Input, Operation, ResultShape, Sample, small_numbers, take};

pub(super) const OPERATION: Operation = Operation {
    name: "unique",
    inputs: &[Input::vector("values")],
    parameters: &[],
    is_shaped_by_values: true,
    outputs: |types, _| Ok(vec![ResultShape::Found.of("unique", types[0])]),
    estimate: |_, inputs, _| estimate(&inputs[0], 0),
    run: |context, inputs, _| Box::pin(run(context, take(inputs))),
    samples,
};

/// What it takes to find the runs, if each has so many bytes beside its first value.
pub(super) fn estimate(values: &Outline, further_bytes: usize) -> Result<Estimate> {
    let data_type = values.data_type;
    values.must_be_vector("values")?;
    // The tiles' counts take less than a byte a value.
    let results = Footprint::on_device(values.count(), data_type.bytes() + further_bytes + 1);
    Ok(Estimate { memory: values.device_copy(data_type) + results, vector_len: values.count() })
}

async fn run(context: CallContext<'_>, [values]: [Array; 1]) -> Result<Vec<Array>> {
    let data_type = values.data_type;
    let spawn = |device| with_element!(data_type, T => unary(Select::<T>::new().unique(device)));
    let job = context.actors.get(Variant::new("unique", data_type), spawn).await?;
    let [firsts] = take(job.run(values.storage).await?);
    Ok(vec![Array::measured(data_type, firsts).await?])
}

fn samples(len: usize) -> Vec<Sample> {
    let runs = Sample::new([small_numbers(len).iter().map(|number| number / 25).collect()]);
    vec![runs.expecting("unique", |inputs| {
        inputs[0].chunk_by(u32::eq).map(|run| run[0].into()).collect()
    })]
}
