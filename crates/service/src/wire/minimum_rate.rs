//! The rule for slow senders and readers.

use std::time::Duration;

use crate::settings::Limits;

/// Time in hand. Waiting spends it, and bytes earn it back, up to what there was at first.
#[derive(Clone, Copy, Debug)]
pub struct MinimumRate {
    pub left: Duration,
    pub most: Duration,
    pub kib_per_s: u32,
}

impl MinimumRate {
    pub fn new(limits: &Limits) -> Self {
        Self { left: limits.slow_s, most: limits.slow_s, kib_per_s: limits.slow_kib_per_s }
    }

    pub fn note(&mut self, waited: Duration, bytes: usize) {
        if waited > Duration::ZERO || self.left < self.most {
            let earned = Duration::from_secs_f64(bytes as f64 / 1024.0 / f64::from(self.kib_per_s));
            self.left = (self.left.saturating_sub(waited) + earned).min(self.most);
        }
    }
}
