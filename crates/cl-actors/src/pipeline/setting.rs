//! What a pipeline inherits from its stages and their devices.

use std::sync::atomic::AtomicU64;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio_util::task::TaskTracker;

use super::admission::Limits;
use super::holding::Holding;
use super::transaction::Resources;
use crate::trace::Recording;

/// What a pipeline knows of a compute system that it uses.
#[derive(Debug, Default)]
pub(crate) struct SystemState {
    /// The requests under way. Closed by a shutdown.
    pub requests: TaskTracker,
    pub recording: Mutex<Weak<Recording>>,
    pub holding: Holding,
}

/// Batches are counted by the power of two at or above their size, up to 1,024.
pub(crate) const SIZE_CLASSES: usize = 11;

/// The batches that have gone to a device, and the requests in them.
#[derive(Debug, Default)]
pub(crate) struct BatchCounts {
    pub by_size: [AtomicU64; SIZE_CLASSES],
    pub requests: AtomicU64,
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
    pub resources: Resources,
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
            resources: self.resources.with(&other.resources),
        }
    }

    pub(super) fn limits(&self) -> Limits {
        self.limits.or(self.device_limits).unwrap_or_default()
    }
}
