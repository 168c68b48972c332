//! `reduce`

use std::sync::Arc;

use cl_actors::{MemRef, Pipeline, SharedMemRef};
use cl_actors_kernels::{Holds, Op, Reduce, Reducer};

use super::parts::Part;
use super::{Actors, Array, Context, Job, accumulated, operator, take, with_accumulator};
use crate::error::{Result, ensure};
use crate::model::{DataType, Scalar};
use crate::with_type;

pub(super) const JOB: Job = Job {
    name: "reduce",
    inputs: &[("values", 1)],
    parameters: &["op", "index", "chunk", "type"],
    outputs: |types, parameters| {
        let (op, index) = (operator(parameters)?, parameters.flag("index")?);
        ensure!(!index || op != Op::Sum, "a sum has no index; set op to min or max");
        if let Some(part) = Part::of(parameters)? {
            return part.reduce_outputs(parameters);
        }
        Ok(vec![if index {
            ("index", DataType::U64)
        } else {
            ("total", accumulated(types[0], op))
        }])
    },
    run: |context, inputs, parameters| {
        let ([values], op) = (take(inputs), operator(parameters).unwrap_or(Op::Sum));
        if let Ok(Some(part)) = Part::of(parameters) {
            part.reduce(context, values, parameters)
        } else if parameters.flag("index") == Ok(true) {
            with_type!(values.data_type, T => Box::pin(index::<T>(context, values, op)))
        } else {
            with_accumulator!(values.data_type, op, T, S => Box::pin(total::<T, S>(context, values, op)))
        }
    },
};

async fn index<T: Scalar>(context: Context<'_>, values: Array, op: Op) -> Result<Vec<Array>> {
    finder::<T>(context.actors, op).await?.run(context, values).await
}

async fn total<T: Scalar, S: Scalar + Holds<T>>(
    context: Context<'_>,
    values: Array,
    op: Op,
) -> Result<Vec<Array>> {
    reducer::<T, S>(context.actors, op).await?.run(context, values).await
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

    async fn run(&self, context: Context<'_>, values: Array) -> Result<Vec<Array>> {
        Ok(vec![match values.memory() {
            Some(memory) => Array::on_device::<S>(vec![1], self.on_device.send(memory).await?),
            None => Array::on_host(
                vec![1],
                vec![self.reducer.send(values.into_host(context, "values").await?).await?],
            ),
        }])
    }
}
