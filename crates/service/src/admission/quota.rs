//! An amount with a ceiling, which many threads take from and give back to.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

#[derive(Debug)]
pub(crate) struct Quota {
    used: AtomicU64,
    pub limit: u64,
}

impl Quota {
    pub fn new(limit: u64) -> Self {
        Self { used: AtomicU64::new(0), limit }
    }

    pub fn used(&self) -> u64 {
        self.used.load(Relaxed)
    }

    pub fn free(&self) -> u64 {
        self.limit.saturating_sub(self.used())
    }

    /// Takes the amount if it fits, and says whether it did. An amount of 0 always fits.
    pub fn take(&self, amount: u64) -> bool {
        self.take_within(amount, self.limit)
    }

    /// As [`take`](Self::take), under another ceiling.
    pub fn take_within(&self, amount: u64, limit: u64) -> bool {
        let fits = |used: u64| used.checked_add(amount).filter(|&total| total <= limit);
        amount == 0 || self.used.fetch_update(Relaxed, Relaxed, fits).is_ok()
    }

    /// Takes the amount even if that passes the ceiling.
    pub fn overdraw(&self, amount: u64) {
        self.used.fetch_add(amount, Relaxed);
    }

    pub fn give_back(&self, amount: u64) {
        if amount > 0 {
            self.used.fetch_sub(amount, Relaxed);
        }
    }
}

pub(crate) fn mib(count: u32) -> u64 {
    u64::from(count) << 20
}
