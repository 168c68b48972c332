//! `reduce`

use std::sync::Arc;

use cl_actors::{MemRef, Pipeline, SharedMemRef};
use cl_actors_kernels::{Holds, Op, Reduce, Reducer};

use super::{
    Actors, Array, Context, Estimate, Extent, Job, Outline, accumulated, operator, take,
    with_accumulator,
};
use crate::error::{Result, ensure};
use crate::model::{DataType, Footprint, Parameters, Scalar};
use crate::with_type;

pub(super) const JOB: Job = Job {
    name: "reduce",
    inputs: &[("values", 1)],
    parameters: &["op", "index"],
    outputs: |types, parameters| {
        let (op, index) = (operator(parameters)?, parameters.flag("index")?);
        ensure!(!index || op != Op::Sum, "a sum has no index; set op to min or max");
        Ok(vec![if index {
            Extent::One.of("index", DataType::U64)
        } else {
            Extent::One.of("total", accumulated(types[0], op))
        }])
    },
    estimate,
    run: |context, inputs, parameters| {
        let ([values], op) = (take(inputs), operator(parameters).unwrap_or(Op::Sum));
        if parameters.flag("index") == Ok(true) {
            with_type!(values.data_type, T => Box::pin(index::<T>(context, values, op)))
        } else {
            with_accumulator!(values.data_type, op, T, S => Box::pin(total::<T, S>(context, values, op)))
        }
    },
};

fn estimate(context: Context<'_>, inputs: &[Outline], _: &Parameters) -> Result<Estimate> {
    let (values, number) = (&inputs[0], inputs[0].data_type.as_number());
    // A tile of at least 1,024 values leaves a partial result of at most 32 bytes.
    let mut memory = Footprint::on_device(values.count().div_ceil(1024), 32);
    if !values.is_on_device {
        memory += values.host_copy(number) + context.streamed(values.count(), number.size());
    }
    Ok(memory.into())
}

async fn index<T: Scalar>(context: Context<'_>, values: Array, op: Op) -> Result<Vec<Array>> {
    finder::<T>(context.actors, op).await?.run(values).await
}

async fn total<T: Scalar, S: Scalar + Holds<T>>(
    context: Context<'_>,
    values: Array,
    op: Op,
) -> Result<Vec<Array>> {
    reducer::<T, S>(context.actors, op).await?.run(values).await
}

pub(super) struct Routes<T, S> {
    pub reducer: Reducer<T, S>,
    on_device: Pipeline<SharedMemRef<T>, MemRef<S>>,
}

pub(super) async fn reducer<T: Scalar, S: Scalar + Holds<T>>(
    actors: &Actors,
    op: Op,
) -> Result<Arc<Routes<T, S>>> {
    let spawn = async move { Reduce::<T, S>::new(op).spawn(&actors.device).await.map(Routes::new) };
    actors.get((2 * op as u8, None), || Box::pin(spawn)).await
}

pub(super) async fn finder<T: Scalar>(actors: &Actors, op: Op) -> Result<Arc<Routes<T, u64>>> {
    let spawn = async move { Reduce::<T>::new(op).index(&actors.device).await.map(Routes::new) };
    actors.get((2 * op as u8 + 1, None), || Box::pin(spawn)).await
}

impl<T: Scalar, S: Scalar> Routes<T, S> {
    fn new(reducer: Reducer<T, S>) -> Self {
        Self { on_device: reducer.on_device(), reducer }
    }

    async fn run(&self, values: Array) -> Result<Vec<Array>> {
        Ok(vec![match values.memory() {
            Some(memory) => Array::on_device::<S>(vec![1], self.on_device.send(memory).await?),
            None => Array::on_host(
                vec![1],
                vec![self.reducer.send(values.into_host("values").await?).await?],
            ),
        }])
    }
}
