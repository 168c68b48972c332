//! What a call of an operation or a plan runs with.

use cl_actors::Device;
use futures::future::BoxFuture;

use crate::actor_cache::ActorCache;
use crate::error::Result;
use crate::footprint::Footprint;

/// The limits on one call. A service puts its admission behind this.
///
/// Most of a call's memory is claimed before it starts, from its [`Forecast`](crate::Forecast).
pub trait Budget: Sync {
    /// An error if so many steps are too much for one call. `what` says what is counted.
    fn check_work(&self, what: &str, steps: u128) -> Result<()>;

    /// Claims memory that the forecast could not know of. Work has been done by then, so a budget
    /// should wait for room rather than refuse.
    fn extend(&self, memory: Footprint) -> BoxFuture<'_, Result<()>>;
}

struct Unlimited;

impl Budget for Unlimited {
    fn check_work(&self, _: &str, _: u128) -> Result<()> {
        Ok(())
    }

    fn extend(&self, _: Footprint) -> BoxFuture<'_, Result<()>> {
        Box::pin(async { Ok(()) })
    }
}

/// What a call runs with.
#[derive(Clone, Copy)]
pub struct Context<'a> {
    /// The device and its actors.
    pub actors: &'a ActorCache,
    /// The limits on this call.
    pub budget: &'a dyn Budget,
}

impl<'a> Context<'a> {
    /// A context without limits.
    pub fn unlimited(actors: &'a ActorCache) -> Self {
        Self { actors, budget: &Unlimited }
    }

    pub(crate) fn device(&self) -> &'a Device {
        self.actors.device()
    }

    /// The device memory that `len` values of `size` bytes take as they pass through a job that
    /// takes large host arrays in chunks.
    pub(crate) fn streamed(&self, len: usize, size: usize) -> Footprint {
        const CHUNKS_AT_ONCE: usize = 6;
        let (device, bytes) = (self.device(), len.saturating_mul(size));
        if device.info().shares_host_memory && !device.is_too_small_for(bytes) {
            return Footprint::on_device(bytes, 1);
        }
        Footprint::on_device(bytes.min(CHUNKS_AT_ONCE * device.chunk_bytes()), 1)
    }
}
