//! Admission: a request waits for a permit once, at the start of a pipeline.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use super::threads::{INSIDE_STAGE, timers};
use crate::config::Config;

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

/// A semaphore hands out at most `u32::MAX` at a time, so bytes are counted in whole units.
/// The number of requests bounds the rest.
const UNIT: usize = 1024;

#[derive(Debug)]
pub(crate) struct Admission {
    requests: Arc<Semaphore>,
    units: Arc<Semaphore>,
    all_units: usize,
}

#[derive(Debug)]
pub(crate) struct Permit {
    _request: OwnedSemaphorePermit,
    _units: Option<OwnedSemaphorePermit>,
}

impl Admission {
    pub fn new(limits: Limits) -> Self {
        let most = Semaphore::MAX_PERMITS.min(u32::MAX as usize);
        let all_units = limits.input_bytes.div_ceil(UNIT).clamp(1, most);
        Self {
            requests: Arc::new(Semaphore::new(limits.requests.clamp(1, most))),
            units: Arc::new(Semaphore::new(all_units)),
            all_units,
        }
    }

    fn units_for(&self, bytes: usize) -> u32 {
        match bytes / UNIT {
            // An input smaller than one unit takes no byte permits while some are free, so short
            // requests do not contend for the semaphore.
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

    /// Lets in a caller who holds the permit itself, unless it calls from a stage. Such a holder may
    /// have been left alone or leaked, so the wait also ends if `progress` gives the same number twice,
    /// a second apart.
    pub async fn enter_unless_stalled(
        &self,
        bytes: usize,
        progress: impl Fn() -> Option<u64>,
    ) -> Option<Permit> {
        if INSIDE_STAGE.try_with(|_| ()).is_ok() {
            return None;
        }
        let (mut entering, mut before) = (std::pin::pin!(self.enter(bytes)), progress());
        loop {
            let a_while = {
                let _timers = timers().enter();
                tokio::time::timeout(Duration::from_secs(1), &mut entering)
            };
            match (a_while.await, progress()) {
                (Ok(permit), _) => return permit,
                (Err(_), now) if now.is_some() && now == before => return None,
                (Err(_), now) => before = now,
            }
        }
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
