//! `search`: where each key belongs in a sorted vector, and whether it is there.

use std::sync::Arc;

use cl_actors_kernels::{Bounds, Search, Sorted};
use futures::future::BoxFuture;

use crate::actor_cache::{ActorCache, Variant};
use crate::array::{Array, Outline, Preparation, Storage, in_kind};
use crate::context::CallContext;
use crate::element::{DataType, Scalar, Values, with_type};
use crate::error::Result;
use crate::footprint::Footprint;
use crate::offload::offload;
use crate::operation::{Estimate, Input, Operation, ResultShape, Sample, small_numbers, take};
use crate::parameter::Parameters;
use crate::small_kernels::SmallKernel;

pub(super) const OPERATION: Operation = Operation {
    name: "search",
    inputs: &[Input::vector("sorted"), Input::vector("keys")],
    parameters: &[],
    is_shaped_by_values: false,
    outputs: |_, _| {
        let outputs =
            [("lower", DataType::U64), ("upper", DataType::U64), ("found", DataType::Bool)];
        Ok(outputs.map(|(name, data_type)| ResultShape::Like(1).of(name, data_type)).into())
    },
    estimate,
    run: |context, inputs, _| Box::pin(run(context, take(inputs))),
    samples: |len| {
        let mut sorted = small_numbers(len);
        sorted.sort_unstable();
        vec![Sample::new([sorted, small_numbers(len)]).expecting("lower", |inputs| {
            let below = |key: &u32| inputs[0].partition_point(|value| value < key) as f64;
            inputs[1].iter().map(below).collect()
        })]
    },
};

fn estimate(context: CallContext<'_>, inputs: &[Outline], _: &Parameters) -> Result<Estimate> {
    let (sorted, keys, number) = (&inputs[0], &inputs[1], inputs[0].data_type.wide());
    sorted.must_be_vector("sorted")?;
    let has_index = sorted.preparation == Some(Preparation::Index);
    let index =
        Footprint::on_device(if has_index { 0 } else { sorted.count() / 6 }, number.bytes());
    let (len, answer_size) = (keys.count(), 2 * size_of::<u64>() + 1);
    let answers = match keys.is_sent_on_device(context.device(), number) {
        true => Footprint::on_device(len, answer_size),
        // All three answers come to the host, whichever of them are asked for.
        false => {
            context.streamed(len, number.bytes() + answer_size)
                + Footprint::on_host(len, answer_size)
        }
    };
    let sorted = if has_index { Footprint::default() } else { sorted.device_copy(number) };
    let copies = sorted + keys.operand_copy(context.device(), number);
    Ok((copies + index + answers).into())
}

async fn search<T: Scalar>(actors: &ActorCache) -> Result<Arc<Search<T>>> {
    actors.get(Variant::new("search", T::TYPE), |device| Box::pin(Search::new(device))).await
}

/// Narrow values are searched as their wide type, so that a key beyond their range has a place too.
async fn run(context: CallContext<'_>, [sorted, keys]: [Array; 2]) -> Result<Vec<Array>> {
    let (shape, number) = (keys.shape.clone(), sorted.data_type.wide());
    let keys = keys.into_operand(context, "keys", number).await?;
    let searching: BoxFuture<_> =
        with_type!(number, T => Box::pin(bounds::<T>(context, sorted, keys)));
    let Bounds { lower, upper } = searching.await?;
    let (lower, upper, found) = match (lower, upper) {
        (Storage::Host(Values::U64(lower)), Storage::Host(Values::U64(upper))) => {
            offload(lower.len(), move || {
                let found = lower.iter().zip(&upper).map(|(lower, upper)| u8::from(lower < upper));
                let found = Storage::Host(Values::Bool(found.collect()));
                Ok((lower.into(), upper.into(), found))
            })
            .await?
        }
        (Storage::Device(lower), Storage::Device(upper)) => {
            let both = [lower.clone(), upper.clone()];
            let found = SmallKernel::IsLess.zip(context.actors, DataType::U64, both).await?;
            (Storage::Device(lower), Storage::Device(upper), Storage::Device(found))
        }
        _ => unreachable!("both bounds are u64, and lie where the keys did"),
    };
    let [lower, upper] =
        [lower, upper].map(|bound| Array::new(DataType::U64, shape.clone(), bound));
    Ok(vec![lower, upper, Array::new(DataType::Bool, shape, found)])
}

async fn bounds<T: Scalar>(
    context: CallContext<'_>,
    sorted: Array,
    keys: Storage,
) -> Result<Bounds<Storage>> {
    fn untyped<M: Into<Storage>>(Bounds { lower, upper }: Bounds<M>) -> Bounds<Storage> {
        Bounds { lower: lower.into(), upper: upper.into() }
    }
    let keys = keys.typed::<T>();
    let reply = if let Some(indexed) = sorted.preparation::<Sorted<T>>() {
        in_kind!(keys, keys => indexed.send(keys).map_answer(untyped))
    } else {
        let search = search::<T>(context.actors).await?;
        let sorted = sorted.into_operand(context, "sorted", T::TYPE).await?.typed::<T>();
        in_kind!(sorted, sorted => in_kind!(keys, keys => search.send(sorted, keys).map_answer(untyped)))
    };
    Ok(reply.await?)
}

/// Puts a vector on the device for many searches: checks that it is sorted, and builds its index. A
/// narrow vector keeps its type, and its index gets a wide copy.
pub fn prepare_sorted(context: CallContext<'_>, sorted: Array) -> BoxFuture<'_, Result<Array>> {
    async fn prepare<T: Scalar>(context: CallContext<'_>, sorted: Array) -> Result<Array> {
        sorted.outline().must_be_vector("sorted")?;
        let data_type = sorted.data_type;
        let sorted = sorted.uploaded(context, "sorted", data_type).await?;
        let wide = sorted.clone().into_memory::<T>(context, "sorted").await?;
        let indexed = search::<T>(context.actors).await?.load(wide).await?;
        Ok(sorted.prepared_with(Preparation::Index, indexed))
    }
    with_type!(sorted.data_type, T => Box::pin(prepare::<T>(context, sorted)))
}
