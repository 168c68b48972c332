//! The actors that operations use on one device, each spawned at its first use.

use std::any::{Any, TypeId};
use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use cl_actors::{AnyArray, ArrayKind, Device, MemRef, SharedMemRef};
use cl_actors_kernels::Tuning;
use cl_actors_kernels::fused::JobCall;
use cl_actors_kernels::groups::{Arguments, Grouped};
use futures::future::BoxFuture;
use parking_lot::RwLock;
use tokio::sync::OnceCell;

use crate::element::DataType;
use crate::error::Result;
use crate::recent::Recent;

/// What tells one set of actors from the others in a cache.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Variant {
    Job {
        name: &'static str,
        data_type: DataType,
        options: [u8; 2],
    },
    /// A grouped job, for a feed of these types.
    Grouped(Grouped, Vec<DataType>),
    /// The kernel step at this place in the plan with this id.
    PlanStep {
        plan: u64,
        place: usize,
    },
}

impl Variant {
    /// The actors of the operation or kernel `name`, for values of this type.
    pub fn new(name: &'static str, data_type: DataType) -> Self {
        Self::Job { name, data_type, options: [0; 2] }
    }

    /// `choices` has different numbers for each choice that is built into a job's kernels.
    pub fn with(mut self, choices: [u8; 2]) -> Self {
        if let Self::Job { options, .. } = &mut self {
            *options = choices;
        }
        self
    }
}

type Key = (TypeId, Variant);
type Spawned = Arc<dyn Any + Send + Sync>;

/// The actors that operations and plans have spawned on one device. Keep one for as long as you use the device,
/// so that each kernel is built once.
pub struct ActorCache {
    device: Device,
    spawned: Arc<RwLock<HashMap<Key, Arc<OnceCell<Spawned>>>>>,
    /// The tuning of formulas, unless it is the best.
    pub(crate) tuning: Option<Tuning>,
    /// What formulas need, which callers can ask for without end.
    pub(crate) recent: Arc<Recent>,
}

impl ActorCache {
    /// An empty cache for this device.
    pub fn new(device: &Device) -> Self {
        Self {
            device: device.clone(),
            spawned: Arc::default(),
            tuning: None,
            recent: Arc::default(),
        }
    }

    /// An empty cache whose formulas have other kernels or sizes than [`Tuning::best`] picks.
    pub fn with_tuning(device: &Device, tuning: Tuning) -> Self {
        Self { tuning: Some(tuning), ..Self::new(device) }
    }

    /// A cache that shares this one's operations. A formula keeps it for its steps, which does not
    /// keep the formula itself alive.
    pub(crate) fn for_operations(&self) -> Self {
        Self { spawned: self.spawned.clone(), ..Self::new(&self.device) }
    }

    /// The device that the actors run on.
    pub fn device(&self) -> &Device {
        &self.device
    }

    /// The OpenCL C of the programs that it keeps for formulas' texts, the latest first.
    pub fn formula_sources(&self) -> Vec<String> {
        self.recent.sources()
    }

    /// The actors of this variant. Only the first caller's `spawn` runs; others wait for it.
    pub(crate) async fn get<'a, A: Any + Send + Sync>(
        &'a self,
        variant: Variant,
        spawn: impl FnOnce(&'a Device) -> BoxFuture<'a, cl_actors::Result<A>>,
    ) -> Result<Arc<A>> {
        let key = (TypeId::of::<A>(), variant);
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

    /// Runs a grouped job on the device. `types` are those of its feed.
    pub(crate) async fn grouped(
        &self,
        job: &Grouped,
        types: &[DataType],
        arrays: Vec<SharedMemRef<u8>>,
        argument: Arguments,
    ) -> Result<Vec<SharedMemRef<u8>>> {
        let variant = Variant::Grouped(job.clone(), types.to_vec());
        let actors =
            self.get(variant, |device| Box::pin(job.spawn_for(device, types, None))).await?;
        let answers = vec![ArrayKind::of::<MemRef<u8>>(); job.results(types)?.len()];
        let call =
            JobCall { arrays: arrays.into_iter().map(AnyArray::new).collect(), answers, argument };
        Ok(actors.send(call).await?.into_iter().filter_map(|own| own.into_typed().ok()).collect())
    }

    /// The transpose of a table on the device, which has so many rows and columns.
    pub(crate) async fn transposed(
        &self,
        data_type: DataType,
        table: SharedMemRef<u8>,
        shape: [usize; 2],
    ) -> Result<SharedMemRef<u8>> {
        let arguments = Arguments { shape, ..Arguments::default() };
        Ok(self.grouped(&Grouped::Transpose, &[data_type], vec![table], arguments).await?.remove(0))
    }

    async fn spawn_once(
        &self,
        key: Key,
        spawning: BoxFuture<'_, Result<Spawned>>,
    ) -> Result<Spawned> {
        let cell = self.spawned.write().entry(key).or_default().clone();
        cell.get_or_try_init(|| spawning).await.cloned()
    }
}

impl fmt::Debug for ActorCache {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ActorCache").field("device", &self.device).finish_non_exhaustive()
    }
}
