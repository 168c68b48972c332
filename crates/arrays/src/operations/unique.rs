//! `unique`: the first value of each run of equal values. Of a sorted vector, that is each value once.

use cl_actors::{MemRef, Pipeline, SharedMemRef};
use cl_actors_kernels::Select;

use crate::array::Array;
use crate::context::Context;
use crate::element::Scalar;
use crate::error::Result;
use crate::footprint::Footprint;
use crate::operation::{Estimate, Extent, Input, Operation, Sample, small_numbers, take};
use crate::with_type;

pub(super) const OPERATION: Operation = Operation {
    name: "unique",
    inputs: &[Input::vector("values")],
    parameters: &[],
    is_shaped_by_values: true,
    outputs: |types, _| Ok(vec![Extent::Vector.of("unique", types[0].as_number())]),
    estimate: |_, inputs, _| {
        let (values, number) = (&inputs[0], inputs[0].data_type.as_number());
        values.must_be_vector("values")?;
        // The tiles' counts take less than a byte a value.
        let results = Footprint::on_device(values.count(), number.size() + 1);
        Ok(Estimate { memory: values.device_copy(number) + results, vector_len: values.count() })
    },
    run: |context, inputs, _| {
        let [values] = take(inputs);
        with_type!(values.data_type, T => Box::pin(run::<T>(context, values)))
    },
    samples: |len| {
        vec![
            Sample::new([small_numbers(len).iter().map(|number| number / 25).collect()])
                .expecting("unique", |inputs| {
                    inputs[0].chunk_by(u32::eq).map(|run| run[0].into()).collect()
                }),
        ]
    },
};

type Stage<T> = Pipeline<SharedMemRef<T>, MemRef<T>>;

async fn run<T: Scalar>(context: Context<'_>, values: Array) -> Result<Vec<Array>> {
    let spawn = async |device| Ok(Select::<T>::new().unique(device).await?.pipeline());
    let unique = context.actors.get::<Stage<T>>("unique", |device| Box::pin(spawn(device))).await?;
    let firsts = unique.send(values.into_device(context, "values").await?).await?;
    Ok(vec![Array::vector_on_device::<T>(firsts)])
}
