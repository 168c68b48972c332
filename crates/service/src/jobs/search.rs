//! `search`

use std::sync::Arc;

use cl_actors_kernels::{Bounds, Search, Sorted};

use super::{Actors, Array, Context, Estimate, Extent, Job, Outline, take};
use crate::aside::aside;
use crate::error::Result;
use crate::model::{DataType, Footprint, Parameters, Scalar, Values};
use crate::with_type;

pub(super) const JOB: Job = Job {
    name: "search",
    inputs: &[("sorted", 1), ("keys", 1)],
    parameters: &[],
    outputs: |_, _| {
        let like_keys = |name, data_type| Extent::Like(1).of(name, data_type);
        Ok(vec![
            like_keys("lower", DataType::U64),
            like_keys("upper", DataType::U64),
            like_keys("found", DataType::Bool),
        ])
    },
    estimate,
    run: |context, inputs, _| {
        let [sorted, keys] = take(inputs);
        with_type!(sorted.data_type, T => Box::pin(run::<T>(context, sorted, keys)))
    },
};

fn estimate(context: Context<'_>, inputs: &[Outline], _: &Parameters) -> Result<Estimate> {
    let (sorted, keys, number) = (&inputs[0], &inputs[1], inputs[0].data_type.as_number());
    sorted.must_be_vector("sorted")?;
    let index_len = if sorted.is_prepared { 0 } else { sorted.count() / 6 };
    let answer_size = 2 * size_of::<u64>() + 1;
    // All three answers come to the host, whichever of them are asked for.
    let memory = sorted.device_copy(number)
        + Footprint::on_device(index_len, number.size())
        + keys.host_copy(number)
        + context.streamed(keys.count(), number.size() + answer_size)
        + Footprint::on_host(keys.count(), answer_size);
    Ok(memory.into())
}

async fn search<T: Scalar>(actors: &Actors) -> Result<Arc<Search<T>>> {
    actors.get((0, None), || Box::pin(Search::new(&actors.device))).await
}

async fn run<T: Scalar>(context: Context<'_>, sorted: Array, keys: Array) -> Result<Vec<Array>> {
    let (shape, keys) = (keys.shape.clone(), keys.into_host::<T>("keys").await?);
    let search = search::<T>(context.actors).await?;
    let index = sorted.index.as_ref().and_then(|index| index.downcast_ref::<Sorted<T>>());
    let Bounds { lower, upper } = match (index, sorted.memory::<T>()) {
        (Some(resident), _) => resident.send(keys).await?,
        (None, Some(memory)) => search.load(memory).await?.send(keys).await?,
        (None, None) => search.send(sorted.into_host("sorted").await?, keys).await?,
    };
    aside(lower.len(), move || {
        let found = Values::Bool(
            lower.iter().zip(&upper).map(|(lower, upper)| u8::from(lower < upper)).collect(),
        );
        Ok([lower.into(), upper.into(), found]
            .map(|values| Array::on_host(shape.clone(), values))
            .into())
    })
    .await
}

/// The array on the device, checked, with its index.
pub(crate) async fn keep_sorted(context: Context<'_>, sorted: Array) -> Result<Array> {
    async fn keep<T: Scalar>(context: Context<'_>, sorted: Array) -> Result<Array> {
        let (shape, memory) =
            (sorted.shape.clone(), sorted.into_device::<T>(context, "sorted").await?);
        let sorted = search::<T>(context.actors).await?.load(memory).await?;
        let mut array = Array::on_device::<T>(shape, sorted.values().clone());
        array.index = Some(Arc::new(sorted));
        Ok(array)
    }
    sorted.outline().must_be_vector("sorted")?;
    with_type!(sorted.data_type, T => Box::pin(keep::<T>(context, sorted)).await)
}
