//! Pinned host memory that transfers pass through, kept for reuse.

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::ptr;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Device, count};
use crate::driver::{Context, Pinned, Queue};
use crate::error::Result;

#[derive(Debug)]
pub(super) struct StagingPool {
    mapping_queue: Arc<Queue>,
    spare: Mutex<Vec<Pinned>>,
}

impl StagingPool {
    pub fn new(context: &Context) -> Result<Self> {
        Ok(Self { mapping_queue: Arc::new(Queue::new(context, false)?), spare: Mutex::default() })
    }

    pub fn trim(&self) {
        drop(std::mem::take(&mut *self.spare.lock()));
    }
}

/// Pinned memory on loan. Whoever enqueues a transfer keeps it until that has ended.
#[derive(Debug)]
pub(crate) struct Staging {
    memory: ManuallyDrop<Pinned>,
    pool: Arc<StagingPool>,
}

impl Staging {
    pub fn part(&self, bytes: Range<usize>) -> *mut [u8] {
        assert!(bytes.start <= bytes.end && bytes.end <= self.memory.len());
        ptr::slice_from_raw_parts_mut(self.memory.start().wrapping_add(bytes.start), bytes.len())
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        self.pool.spare.lock().push(unsafe { ManuallyDrop::take(&mut self.memory) });
    }
}

impl Device {
    pub(crate) fn staging(&self, bytes: usize) -> Result<Staging> {
        let core = self.core();
        let capacity = bytes.next_power_of_two().max(4096);
        let spare = {
            let mut spare = core.staging.spare.lock();
            spare
                .iter()
                .rposition(|pinned| pinned.len() == capacity)
                .map(|index| spare.swap_remove(index))
        };
        let memory = match spare {
            Some(memory) => memory,
            None => {
                count(&core.counters.allocations);
                Pinned::new(&core.context, &core.staging.mapping_queue, capacity)?
            }
        };
        Ok(Staging { memory: ManuallyDrop::new(memory), pool: core.staging.clone() })
    }
}
