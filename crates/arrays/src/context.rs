//! What a call of an operation or a plan runs with.

use cl_actors::Device;

use crate::actor_cache::ActorCache;
use crate::error::Result;
use crate::footprint::Footprint;

/// The limits on one call. A service puts its admission behind this.
///
/// A call's memory is claimed before it starts, from its [`Forecast`](crate::Forecast).
pub trait Budget: Sync {
    /// An error if so many steps are too much for one call. `what` says what is counted.
    fn check_work(&self, what: &str, steps: u128) -> Result<()>;

    /// Claims memory beyond the forecast, or refuses the call. An operation asks only before its first
    /// launch, if a look at its values shows that it must take a costlier way.
    fn claim(&self, memory: Footprint) -> Result<()>;
}

struct Unlimited;

impl Budget for Unlimited {
    fn check_work(&self, _: &str, _: u128) -> Result<()> {
        Ok(())
    }

    fn claim(&self, _: Footprint) -> Result<()> {
        Ok(())
    }
}

/// What a call runs with.
#[derive(Clone, Copy)]
pub struct CallContext<'a> {
    /// The device and its actors.
    pub actors: &'a ActorCache,
    /// The limits on this call.
    pub budget: &'a dyn Budget,
}

impl<'a> CallContext<'a> {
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
