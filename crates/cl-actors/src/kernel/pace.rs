//! Whether a kernel is quick enough to write to host memory.
//!
//! One that goes over its output in a loop crosses the bus on every turn, and only its time shows that.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::device::LaneGuard;

/// Beside a launch that takes longer, a download hardly counts.
const SLOW: Duration = Duration::from_micros(100);

/// So many slow launches in a row are no chance.
const STRIKES: u32 = 3;

/// The first and the longest run of launches that then write to the device's memory.
const PAUSES: [u32; 2] = [16, 4096];

#[derive(Default)]
pub(super) struct Pace {
    slow_in_a_row: Arc<AtomicU32>,
    since_last_try: u32,
}

impl Pace {
    /// Whether the next launch may write to host memory. After slow ones it is tried ever more rarely.
    pub fn allows_host(&mut self) -> bool {
        let Some(doublings) = self.slow_in_a_row.load(Relaxed).checked_sub(STRIKES) else {
            return true;
        };
        let pause = PAUSES[0].saturating_mul(2u32.saturating_pow(doublings)).min(PAUSES[1]);
        self.since_last_try = (self.since_last_try + 1) % (pause + 1);
        self.since_last_try == 0
    }

    /// Times the launch that was just enqueued.
    pub fn watch(&self, guard: &mut LaneGuard) {
        let (start, count) = (Instant::now(), self.slow_in_a_row.clone());
        guard.on_end(move |_| {
            let is_slow = start.elapsed() > SLOW;
            count.store(if is_slow { count.load(Relaxed).saturating_add(1) } else { 0 }, Relaxed);
        });
    }
}
