//! `search`: where each key belongs in a sorted vector, and whether it is there.

use std::sync::Arc;

use cl_actors::{MemRef, Pipeline, SharedMemRef};
use cl_actors_kernels::{Bounds, Search, Sorted};
use futures::future::BoxFuture;

use crate::actor_cache::ActorCache;
use crate::array::{Array, Operand, Outline, Preparation, cast};
use crate::context::Context;
use crate::element::{DataType, Scalar, Values};
use crate::error::Result;
use crate::footprint::Footprint;
use crate::offload::offload;
use crate::operation::{Estimate, Extent, Input, Operation, Sample, small_numbers, take};
use crate::parameter::Parameters;
use crate::small_kernels::SmallKernel;
use crate::with_type;

pub(super) const OPERATION: Operation = Operation {
    name: "search",
    inputs: &[Input::vector("sorted"), Input::vector("keys")],
    parameters: &[],
    is_shaped_by_values: false,
    outputs: |_, _| {
        let outputs =
            [("lower", DataType::U64), ("upper", DataType::U64), ("found", DataType::Bool)];
        Ok(outputs.map(|(name, data_type)| Extent::Like(1).of(name, data_type)).into())
    },
    estimate,
    run: |context, inputs, _| {
        let [sorted, keys] = take(inputs);
        with_type!(sorted.data_type, T => Box::pin(run::<T>(context, sorted, keys)))
    },
    samples: |len| {
        let mut sorted = small_numbers(len);
        sorted.sort_unstable();
        vec![Sample::new([sorted, small_numbers(len)]).expecting("lower", |inputs| {
            let below = |key: &u32| inputs[0].partition_point(|value| value < key) as f64;
            inputs[1].iter().map(below).collect()
        })]
    },
};

fn estimate(context: Context<'_>, inputs: &[Outline], _: &Parameters) -> Result<Estimate> {
    let (sorted, keys, number) = (&inputs[0], &inputs[1], inputs[0].data_type.as_number());
    sorted.must_be_vector("sorted")?;
    let has_index = sorted.preparation == Some(Preparation::Index);
    let index = Footprint::on_device(if has_index { 0 } else { sorted.count() / 6 }, number.size());
    let (len, answer_size) = (keys.count(), 2 * size_of::<u64>() + 1);
    let answers = match keys.is_sent_on_device(context.device()) {
        true => Footprint::on_device(len, answer_size),
        // All three answers come to the host, whichever of them are asked for.
        false => {
            context.streamed(len, number.size() + answer_size)
                + Footprint::on_host(len, answer_size)
        }
    };
    let copies = sorted.device_copy(number) + keys.operand_copy(context.device(), number);
    Ok((copies + index + answers).into())
}

/// From keys on the device to their bounds there.
type DeviceStage<In> = Pipeline<In, Bounds<MemRef<u64>>>;

/// A search, and its stage for an array and keys on the device.
type Stages<T> = (Search<T>, DeviceStage<(SharedMemRef<T>, SharedMemRef<T>)>);

/// What is kept beside a resident array: the array with its index, and its stage for keys on the device.
type Indexed<T> = (Sorted<T>, DeviceStage<SharedMemRef<T>>);

async fn stages<T: Scalar>(actors: &ActorCache) -> Result<Arc<Stages<T>>> {
    let spawn =
        async |device| Search::new(device).await.map(|search| (search.clone(), search.pipeline()));
    actors.get("search", |device| Box::pin(spawn(device))).await
}

async fn run<T: Scalar>(context: Context<'_>, sorted: Array, keys: Array) -> Result<Vec<Array>> {
    let (shape, keys) = (keys.shape.clone(), keys.into_operand::<T>(context, "keys").await?);
    let (search, on_device) = &*stages::<T>(context.actors).await?;
    let indexed = sorted.preparation::<Indexed<T>>();
    match keys {
        Operand::Device(keys) => {
            let Bounds { lower, upper } = match indexed {
                Some((_, on_device)) => on_device.send(keys).await?,
                None => {
                    on_device.send((sorted.into_device(context, "sorted").await?, keys)).await?
                }
            };
            let bounds = [lower, upper].map(|bound| cast(bound.share()));
            let found =
                SmallKernel::IsLess.zip(context.actors, DataType::U64, bounds.clone()).await?;
            let [lower, upper] =
                bounds.map(|bound| Array::of_bytes(DataType::U64, shape.clone(), bound));
            Ok(vec![lower, upper, Array::of_bytes(DataType::Bool, shape, found)])
        }
        Operand::Host(keys) => {
            let bounds = match indexed {
                Some((resident, _)) => resident.send(keys).await?,
                None => match sorted.into_operand::<T>(context, "sorted").await? {
                    Operand::Device(memory) => search.load(memory).await?.send(keys).await?,
                    Operand::Host(vector) => search.send(vector, keys).await?,
                },
            };
            offload(bounds.lower.len(), move || Ok(host_results(bounds, &shape))).await
        }
    }
}

fn host_results(Bounds { lower, upper }: Bounds, shape: &[usize]) -> Vec<Array> {
    let found = lower.iter().zip(&upper).map(|(lower, upper)| u8::from(lower < upper)).collect();
    let results = [lower.into(), upper.into(), Values::Bool(found)];
    results.map(|values| Array::on_host(shape.to_vec(), values)).into()
}

/// Puts a vector on the device for many searches: checks that it is sorted, and builds its index.
pub fn prepare_sorted(context: Context<'_>, sorted: Array) -> BoxFuture<'_, Result<Array>> {
    async fn prepare<T: Scalar>(context: Context<'_>, sorted: Array) -> Result<Array> {
        sorted.outline().must_be_vector("sorted")?;
        let (shape, memory) =
            (sorted.shape.clone(), sorted.into_device::<T>(context, "sorted").await?);
        let sorted = stages::<T>(context.actors).await?.0.load(memory).await?;
        let array = Array::on_device::<T>(shape, sorted.values().clone());
        let indexed: Indexed<T> = (sorted.clone(), sorted.bounds());
        Ok(array.prepared_with(Preparation::Index, indexed))
    }
    with_type!(sorted.data_type, T => Box::pin(prepare::<T>(context, sorted)))
}
