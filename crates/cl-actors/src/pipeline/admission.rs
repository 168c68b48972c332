//! Admission: a request waits here once, and nowhere further in.

use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio_util::task::TaskTracker;

use super::answer::Callers;
use super::batch::BatchCounts;
use super::request::fresh_id;
use crate::config::Config;
use crate::trace::Recording;

/// How much a pipeline works on at once. A request counts until the device has done its work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Limits {
    /// The number of requests; at least one is let in.
    pub requests: usize,
    /// The host memory that their inputs hold. A larger request goes in alone.
    pub input_bytes: usize,
}

impl From<&Config> for Limits {
    fn from(config: &Config) -> Self {
        Self {
            requests: config.max_requests as usize,
            input_bytes: (config.max_input_mib as usize).saturating_mul(1 << 20),
        }
    }
}

impl Default for Limits {
    fn default() -> Self {
        Self::from(&Config::default())
    }
}

/// What a pipeline knows of a compute system that it uses.
#[derive(Debug, Default)]
pub(crate) struct SystemState {
    /// The requests under way. Closed by a shutdown.
    pub requests: TaskTracker,
    pub recording: Mutex<Weak<Recording>>,
}

/// What a composition inherits from its parts.
#[derive(Clone, Debug, Default)]
pub(crate) struct Setting {
    pub systems: Vec<Arc<SystemState>>,
    /// Limits that the user set, which come before the devices'.
    pub limits: Option<Limits>,
    pub device_limits: Option<Limits>,
    /// How long a lone caller polls for its answer before it sleeps.
    pub poll: Duration,
    /// The batch counters of the first device in the composition.
    pub batches: Option<Arc<BatchCounts>>,
}

impl Setting {
    pub fn with(&self, other: &Self) -> Self {
        let mut systems = self.systems.clone();
        systems.extend(
            other
                .systems
                .iter()
                .filter(|new| !self.systems.iter().any(|old| Arc::ptr_eq(old, new)))
                .cloned(),
        );
        let lower = |a: Option<Limits>, b| {
            a.into_iter().chain(b).reduce(|a, b| Limits {
                requests: a.requests.min(b.requests),
                input_bytes: a.input_bytes.min(b.input_bytes),
            })
        };
        Self {
            systems,
            limits: lower(self.limits, other.limits),
            device_limits: lower(self.device_limits, other.device_limits),
            poll: self.poll.max(other.poll),
            batches: self.batches.clone().or_else(|| other.batches.clone()),
        }
    }

    pub(super) fn limits(&self) -> Limits {
        self.limits.or(self.device_limits).unwrap_or_default()
    }
}

/// A semaphore hands out at most `u32::MAX` at a time, so bytes are counted in whole units.
/// The number of requests bounds the rest.
const UNIT: usize = 1024;

#[derive(Debug)]
pub(super) struct Admission {
    pub id: u64,
    pub callers: Arc<Callers>,
    requests: Arc<Semaphore>,
    units: Arc<Semaphore>,
    all_units: usize,
}

#[derive(Debug)]
pub(super) struct Permit {
    _request: OwnedSemaphorePermit,
    _units: Option<OwnedSemaphorePermit>,
}

impl Admission {
    pub fn new(limits: Limits) -> Self {
        let most = Semaphore::MAX_PERMITS.min(u32::MAX as usize);
        let all_units = limits.input_bytes.div_ceil(UNIT).clamp(1, most);
        Self {
            id: fresh_id(),
            callers: Arc::default(),
            requests: Arc::new(Semaphore::new(limits.requests.clamp(1, most))),
            units: Arc::new(Semaphore::new(all_units)),
            all_units,
        }
    }

    fn units_for(&self, bytes: usize) -> u32 {
        match bytes / UNIT {
            // Less than a unit takes none while there is room, which keeps short requests out of each other's way.
            0 => u32::from(bytes > 0 && self.units.available_permits() == 0),
            units => units.min(self.all_units) as u32,
        }
    }

    pub async fn enter(&self, bytes: usize) -> Option<Permit> {
        Some(Permit {
            _request: self.requests.clone().acquire_owned().await.ok()?,
            _units: match self.units_for(bytes) {
                0 => None,
                units => Some(self.units.clone().acquire_many_owned(units).await.ok()?),
            },
        })
    }

    pub fn try_enter(&self, bytes: usize) -> Option<Permit> {
        Some(Permit {
            _request: self.requests.clone().try_acquire_owned().ok()?,
            _units: match self.units_for(bytes) {
                0 => None,
                units => Some(self.units.clone().try_acquire_many_owned(units).ok()?),
            },
        })
    }
}
