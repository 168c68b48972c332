//! `reduce`: the sum, minimum or maximum of an array of any shape, or the index of an extreme.

use std::sync::Arc;

use cl_actors::{MemRef, Pipeline, SharedMemRef};
use cl_actors_kernels::{Holds, Op, Reduce, Reducer};

use super::accumulate::{accumulated, operator, with_accumulator};
use crate::actor_cache::{ActorCache, Variant};
use crate::array::{Array, Operand, Outline};
use crate::context::Context;
use crate::element::{DataType, Scalar};
use crate::error::Result;
use crate::footprint::Footprint;
use crate::message::ensure;
use crate::operation::{Estimate, Extent, Input, Operation, Sample, small_numbers, take};
use crate::parameter::Parameters;
use crate::with_type;

pub(super) const OPERATION: Operation = Operation {
    name: "reduce",
    inputs: &[Input::vector("values")],
    parameters: &["op", "index"],
    is_shaped_by_values: false,
    outputs: |types, parameters| {
        if !parameters.flag("index")? {
            return Ok(vec![Extent::One.of("total", accumulated(types[0], parameters)?)]);
        }
        ensure!(operator(parameters)? != Op::Sum, "a sum has no index; set op to min or max");
        Ok(vec![Extent::One.of("index", DataType::U64)])
    },
    estimate,
    run: |context, inputs, parameters| {
        let ([values], op) = (take(inputs), operator(parameters).unwrap_or(Op::Sum));
        if parameters.flag("index") == Ok(true) {
            with_type!(values.data_type, T => Box::pin(index::<T>(context, values, op)))
        } else {
            with_accumulator!(values.data_type, parameters, T, S => Box::pin(total::<T, S>(context, values, op)))
        }
    },
    samples,
};

fn estimate(context: Context<'_>, inputs: &[Outline], _: &Parameters) -> Result<Estimate> {
    let (values, number, device) = (&inputs[0], inputs[0].data_type.as_number(), context.device());
    // A tile of at least 1,024 values leaves a partial result of at most 32 bytes.
    let partials = Footprint::on_device(values.count().div_ceil(1024), 32);
    let mut memory = values.operand_copy(device, number) + partials;
    if !values.is_sent_on_device(device) {
        memory += context.streamed(values.count(), number.size());
    }
    Ok(memory.into())
}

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

/// A reducer, and its stage for values on the device.
pub(super) struct Stages<T, S> {
    pub reducer: Reducer<T, S>,
    on_device: Pipeline<SharedMemRef<T>, MemRef<S>>,
}

pub(super) async fn reducer<T: Scalar, S: Scalar + Holds<T>>(
    actors: &ActorCache,
    op: Op,
) -> Result<Arc<Stages<T, S>>> {
    let spawn = async move |device| Reduce::<T, S>::new(op).spawn(device).await.map(Stages::new);
    actors.get(Variant::new("reduce", op as u8), |device| Box::pin(spawn(device))).await
}

/// The reducer that gives the index of the least or the greatest value.
pub(super) async fn finder<T: Scalar>(actors: &ActorCache, op: Op) -> Result<Arc<Stages<T, u64>>> {
    let spawn = async move |device| Reduce::<T>::new(op).index(device).await.map(Stages::new);
    actors.get(Variant::new("index", op as u8), |device| Box::pin(spawn(device))).await
}

impl<T: Scalar, S: Scalar> Stages<T, S> {
    fn new(reducer: Reducer<T, S>) -> Self {
        Self { on_device: reducer.on_device(), reducer }
    }

    async fn run(&self, context: Context<'_>, values: Array) -> Result<Vec<Array>> {
        Ok(vec![match values.into_operand(context, "values").await? {
            Operand::Device(memory) => {
                Array::on_device::<S>(vec![1], self.on_device.send(memory).await?)
            }
            Operand::Host(vector) => {
                Array::on_host(vec![1], vec![self.reducer.send(vector).await?])
            }
        }])
    }
}

fn samples(len: usize) -> Vec<Sample> {
    let sum = Sample::new([small_numbers(len)]);
    let extremes = ["min", "max"].map(|op| sum.clone().with("op", op));
    let indices = extremes.clone().map(|extreme| extreme.with("index", true));
    let sum = sum.expecting("total", |inputs| vec![inputs[0].iter().sum::<u32>().into()]);
    [sum].into_iter().chain(extremes).chain(indices).collect()
}
