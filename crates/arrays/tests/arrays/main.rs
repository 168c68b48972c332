//! Operations and plans on a real device, with no service around them.

mod elements;
mod operations;
mod plans;

use std::sync::LazyLock;

use cl_actors::{ComputeSystem, Config, Device};
use cl_actors_arrays::{ActorCache, Array, CallContext, Operation, Parameters, Result, Tensor};

/// A device with counters and a pool of its own. Recycled memory is poisoned.
fn own_device() -> Device {
    let system = ComputeSystem::with_config(Config::from_toml("poison_memory = true").unwrap());
    let name = std::env::var("CL_ACTORS_DEVICE").unwrap_or_default();
    Box::leak(Box::new(system.unwrap())).device(&name).unwrap()
}

fn context() -> CallContext<'static> {
    static ACTORS: LazyLock<ActorCache> = LazyLock::new(|| ActorCache::new(&own_device()));
    CallContext::unlimited(&ACTORS)
}

async fn read(arrays: Vec<Array>) -> Result<Vec<Tensor>> {
    futures::future::try_join_all(arrays.into_iter().map(Array::into_tensor)).await
}

/// The array on the device, in its own type.
async fn on_device(context: CallContext<'_>, tensor: impl Into<Tensor>) -> Array {
    let array = Array::from(tensor.into());
    let data_type = array.data_type();
    array.uploaded(context, "input", data_type).await.unwrap()
}

async fn call<A: Into<Array>>(
    name: &str,
    inputs: impl IntoIterator<Item = A>,
    parameters: &Parameters,
) -> Result<Vec<Tensor>> {
    let inputs = inputs.into_iter().map(Into::into).collect();
    read(Operation::named(name)?.call(context(), inputs, parameters).await?).await
}

#[track_caller]
fn fails<T: std::fmt::Debug>(outcome: Result<T>, kind: &str, cause: &str) {
    let error = outcome.unwrap_err();
    assert!(
        error.kind() == kind && error.to_string().contains(cause),
        "not {kind} and {cause:?}: {error:?}"
    );
}
