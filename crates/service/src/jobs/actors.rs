//! The jobs' actors on one device, spawned at their first use.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::sync::Arc;

use cl_actors::Device;
use futures::future::BoxFuture;
use parking_lot::RwLock;
use tokio::sync::OnceCell;

use crate::error::Result;

/// A scan's start value is part of its actors, and callers can name any number of those.
const MOST_ACTORS: usize = 256;

/// What tells actors of one type apart: their options, and the bits of a start value.
pub(super) type Variant = (u8, Option<u64>);

type Key = (TypeId, Variant);
type Spawned = Arc<dyn Any + Send + Sync>;

pub(crate) struct Actors {
    pub device: Device,
    spawned: RwLock<HashMap<Key, Arc<OnceCell<Spawned>>>>,
}

impl Actors {
    pub fn new(device: &Device) -> Self {
        Self { device: device.clone(), spawned: RwLock::default() }
    }

    pub(super) async fn get<'a, A: Any + Send + Sync>(
        &self,
        variant: Variant,
        spawn: impl FnOnce() -> BoxFuture<'a, cl_actors::Result<A>>,
    ) -> Result<Arc<A>> {
        let key = (TypeId::of::<A>(), variant);
        let ready = self.spawned.read().get(&key).and_then(|cell| cell.get().cloned());
        let actors = match ready {
            Some(actors) => actors,
            None => {
                let spawning = spawn();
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
                spawned.retain(|(_, (_, start)), _| start.is_none());
            }
            spawned.entry(key).or_default().clone()
        };
        cell.get_or_try_init(|| spawning).await.cloned()
    }
}
