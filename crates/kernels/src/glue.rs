//! What puts a job's actors together.

use std::any::Any;

use cl_actors::{Device, Pipeline};

/// A stage that only rearranges a message.
pub(crate) fn arrange<In: Send + 'static, Out: Send + 'static>(
    job: &str,
    function: impl Fn(In) -> Out + Send + Sync + 'static,
) -> Pipeline<In, Out> {
    Pipeline::inline(job, move |input| Ok(function(input)))
}

/// `route` if its ends are those asked for, else what `otherwise` makes. Jobs keep special routes for
/// host vectors. The answer has limits and a lane of its own.
pub(crate) fn or_route<In: Send + 'static, Out: Send + 'static>(
    route: &dyn Any,
    otherwise: impl FnOnce() -> Pipeline<In, Out>,
) -> Pipeline<In, Out> {
    route
        .downcast_ref::<Pipeline<In, Out>>()
        .map_or_else(otherwise, |route| arrange("answer", |answer| answer) * route)
}

/// Whether a job takes a host array at once. Chunks are the only way for one that is too large, and
/// from two on they overlap the transfers, where there are any.
pub(crate) fn goes_at_once(device: &Device, bytes: usize, chunk_bytes: usize) -> bool {
    !device.is_too_small_for(bytes) && (device.info().shares_host_memory || bytes < 2 * chunk_bytes)
}

/// The bytes of a chunk that is whole tiles.
pub(crate) fn whole_tiles(device: &Device, tile_bytes: usize) -> usize {
    (device.chunk_bytes() / tile_bytes).max(1) * tile_bytes
}
