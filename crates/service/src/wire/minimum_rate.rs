//! The rule for slow senders and readers.

use std::time::Duration;

use crate::settings::Limits;

/// How long the other end may still make us wait. Waiting lowers `left`, and each byte raises it by
/// the time that it takes at the minimum rate, up to `most`.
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
