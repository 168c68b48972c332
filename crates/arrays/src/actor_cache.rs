//! The actors that operations use on one device, each spawned at its first use.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use cl_actors::Device;
use futures::future::BoxFuture;
use parking_lot::RwLock;
use tokio::sync::OnceCell;

use crate::error::Result;

/// A scan's start value is part of its actors, and callers can name any number of start values.
const MOST_ACTORS: usize = 256;

/// What tells apart the actors that have one Rust type.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    /// The operation or kernel that they are for.
    pub name: &'static str,
    /// A different number for each choice of options that is built into them.
    pub options: u32,
    /// The bits of a scan's start value.
    pub start: Option<u64>,
}

impl Variant {
    pub fn new(name: &'static str, options: impl Into<u32>) -> Self {
        Self { name, options: options.into(), start: None }
    }
}

impl From<&'static str> for Variant {
    fn from(name: &'static str) -> Self {
        Self::new(name, 0u32)
    }
}

type Key = (TypeId, Variant);
type Spawned = Arc<dyn Any + Send + Sync>;

/// The actors that operations have spawned on one device. Keep one for as long as you use the device,
/// so that each kernel is built once.
pub struct ActorCache {
    device: Device,
    spawned: RwLock<HashMap<Key, Arc<OnceCell<Spawned>>>>,
}

impl ActorCache {
    /// An empty cache for this device.
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), spawned: RwLock::default() }
    }

    /// The device that the actors run on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The actors of this type and variant. Only the first caller's `spawn` runs; others wait for it.
    pub(crate) async fn get<'a, A: Any + Send + Sync>(
        &'a self,
        variant: impl Into<Variant>,
        spawn: impl FnOnce(&'a Device) -> BoxFuture<'a, cl_actors::Result<A>>,
    ) -> Result<Arc<A>> {
        let key = (TypeId::of::<A>(), variant.into());
        let ready = self.spawned.read().get(&key).and_then(|cell| cell.get().cloned());
        let actors = match ready {
            Some(actors) => actors,
            None => {
                let spawning = spawn(&self.device);
                self.spawn_once(key, Box::pin(async { Ok(Arc::new(spawning.await?) as Spawned) }))
                    .await?
            }
        };
        Ok(actors.downcast().unwrap_or_else(|_| unreachable!("the key holds the type")))
    }

    async fn spawn_once(
        &self,
        key: Key,
        spawning: BoxFuture<'_, Result<Spawned>>,
    ) -> Result<Spawned> {
        let cell = {
            let mut spawned = self.spawned.write();
            if spawned.len() >= MOST_ACTORS {
                spawned.retain(|(_, variant), _| variant.start.is_none());
            }
            spawned.entry(key).or_default().clone()
        };
        cell.get_or_try_init(|| spawning).await.cloned()
    }
}

impl fmt::Debug for ActorCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ActorCache").field("device", &self.device).finish_non_exhaustive()
    }
}
