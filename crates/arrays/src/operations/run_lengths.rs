//! `run_lengths`: the first value of each run of equal values, and the length of each run.

use cl_actors::{MemRef, Pipeline, SharedMemRef};
use cl_actors_kernels::Select;

use crate::array::Array;
use crate::context::Context;
use crate::element::{DataType, Scalar};
use crate::error::Result;
use crate::footprint::Footprint;
use crate::operation::{Estimate, Extent, Input, Operation, Sample, small_numbers, take};
use crate::with_type;

pub(super) const OPERATION: Operation = Operation {
    name: "run_lengths",
    inputs: &[Input::vector("values")],
    parameters: &[],
    is_shaped_by_values: true,
    outputs: |types, _| {
        Ok(vec![
            Extent::Vector.of("unique", types[0].as_number()),
            Extent::Vector.of("lengths", DataType::U64),
        ])
    },
    estimate: |_, inputs, _| {
        let (values, number) = (&inputs[0], inputs[0].data_type.as_number());
        values.must_be_vector("values")?;
        // Each run has a start and a length, and the tiles' counts take less than a byte a value.
        let results =
            Footprint::on_device(values.count(), number.size() + 2 * size_of::<u64>() + 1);
        Ok(Estimate { memory: values.device_copy(number) + results, vector_len: values.count() })
    },
    run: |context, inputs, _| {
        let [values] = take(inputs);
        with_type!(values.data_type, T => Box::pin(run::<T>(context, values)))
    },
    samples: |len| {
        vec![
            Sample::new([small_numbers(len).iter().map(|number| number / 25).collect()])
                .expecting("lengths", |inputs| {
                    inputs[0].chunk_by(u32::eq).map(|run| run.len() as f64).collect()
                }),
        ]
    },
};

type Stage<T> = Pipeline<SharedMemRef<T>, (MemRef<T>, MemRef<u64>)>;

async fn run<T: Scalar>(context: Context<'_>, values: Array) -> Result<Vec<Array>> {
    let spawn = async |device| Ok(Select::<T>::new().run_lengths(device).await?.pipeline());
    let runs =
        context.actors.get::<Stage<T>>("run_lengths", |device| Box::pin(spawn(device))).await?;
    let (firsts, lengths) = runs.send(values.into_device(context, "values").await?).await?;
    Ok(vec![Array::vector_on_device::<T>(firsts), Array::vector_on_device::<u64>(lengths)])
}
