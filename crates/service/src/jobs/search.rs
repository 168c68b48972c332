//! `search`

use std::sync::Arc;

use cl_actors_kernels::{Bounds, Search, Sorted};

use super::{Actors, Array, Context, Job, take};
use crate::aside::aside;
use crate::error::Result;
use crate::model::{DataType, Scalar, Values};
use crate::with_type;

pub(super) const JOB: Job = Job {
    name: "search",
    inputs: &[("sorted", 1), ("keys", 1)],
    parameters: &[],
    outputs: |_, _| {
        Ok(vec![("lower", DataType::U64), ("upper", DataType::U64), ("found", DataType::Bool)])
    },
    run: |context, inputs, _| {
        let [sorted, keys] = take(inputs);
        with_type!(sorted.data_type, T => Box::pin(run::<T>(context, sorted, keys)))
    },
};

async fn search<T: Scalar>(actors: &Actors) -> Result<Arc<Search<T>>> {
    actors.get((0, None), || Box::pin(Search::new(&actors.device))).await
}

async fn run<T: Scalar>(context: Context<'_>, sorted: Array, keys: Array) -> Result<Vec<Array>> {
    sorted.must_be_vector("sorted")?;
    context.ticket.reserve_each(keys.len(), 2 * size_of::<u64>() + 1)?;
    let (shape, keys) = (keys.shape.clone(), keys.into_host::<T>(context, "keys").await?);
    let search = search::<T>(context.actors).await?;
    let index = sorted.index.as_ref().and_then(|index| index.downcast_ref::<Sorted<T>>());
    let Bounds { lower, upper } = match (index, sorted.memory::<T>()) {
        (Some(resident), _) => resident.send(keys).await?,
        (None, Some(memory)) => search.load(memory).await?.send(keys).await?,
        (None, None) => search.send(sorted.into_host(context, "sorted").await?, keys).await?,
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
    sorted.must_be_vector("sorted")?;
    with_type!(sorted.data_type, T => Box::pin(keep::<T>(context, sorted)).await)
}
