//! Pinned host memory that transfers pass through, kept for reuse.

use std::mem::ManuallyDrop;
use std::ops::Range;
use std::ptr;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Device, count, poison};
use crate::driver::{Context, Pinned, Queue};
use crate::error::Result;

/// A larger staging buffer is allocated at its exact size, and freed after use.
const LARGEST_KEPT: usize = 32 << 20;

#[derive(Debug)]
pub(super) struct StagingPool {
    pub mapping_queue: Arc<Queue>,
    spare: Mutex<Vec<Pinned>>,
    /// The addresses of the users' pinned vectors.
    vectors: Mutex<Vec<Range<usize>>>,
}

impl StagingPool {
    pub fn new(context: &Context) -> Result<Self> {
        Ok(Self {
            mapping_queue: Arc::new(Queue::new(context, false)?),
            spare: Mutex::default(),
            vectors: Mutex::default(),
        })
    }

    pub fn trim(&self) {
        let released = std::mem::take(&mut *self.spare.lock());
        drop(released);
    }
}

/// Pinned memory borrowed from the staging pool. The code that enqueues a transfer must hold it until
/// the transfer has ended.
#[derive(Debug)]
pub(crate) struct Staging {
    memory: ManuallyDrop<Pinned>,
    pool: Arc<StagingPool>,
    is_vector: bool,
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
        let memory = unsafe { ManuallyDrop::take(&mut self.memory) };
        if self.is_vector {
            self.pool.vectors.lock().retain(|addresses| addresses.start != memory.start().addr());
        }
        if memory.len() <= LARGEST_KEPT {
            self.pool.spare.lock().push(memory);
        }
    }
}

impl Device {
    /// Pinned memory for a user, whose transfers then need no staging.
    pub(crate) fn pinned_for_user(&self, bytes: usize) -> Result<Staging> {
        let mut staging = self.staging(bytes)?;
        let start = staging.memory.start().addr();
        self.core().staging.vectors.lock().push(start..start + bytes);
        staging.is_vector = true;
        Ok(staging)
    }

    /// Whether these bytes are in pinned memory, so that a transfer needs no staging.
    pub(crate) fn reaches(&self, bytes: *const [u8]) -> bool {
        self.info().shares_host_memory
            || self
                .core()
                .staging
                .vectors
                .lock()
                .iter()
                .any(|addresses| addresses.contains(&bytes.addr()))
    }

    /// Pinned memory of any content, if the pool has some to spare. This calls no driver.
    pub(crate) fn spare_staging(&self, bytes: usize) -> Option<Staging> {
        let mut spare = self.core().staging.spare.lock();
        let index = spare.iter().rposition(|pinned| pinned.len() == capacity_for(bytes))?;
        let memory = spare.swap_remove(index);
        drop(spare);
        Some(self.lend_staging(memory))
    }

    /// Pinned memory of any content. The driver may take long over it.
    pub(crate) fn staging(&self, bytes: usize) -> Result<Staging> {
        self.spare_staging(bytes).map(Ok).unwrap_or_else(|| {
            let core = self.core();
            count(&core.counters.allocations);
            let memory =
                Pinned::new(&core.context, &core.staging.mapping_queue, capacity_for(bytes));
            memory.map(|memory| self.lend_staging(memory))
        })
    }

    fn lend_staging(&self, memory: Pinned) -> Staging {
        let (len, pool) = (memory.len(), self.core().staging.clone());
        let staging = Staging { memory: ManuallyDrop::new(memory), pool, is_vector: false };
        if self.core().poisons {
            // SAFETY: nothing else uses the memory.
            poison(unsafe { &mut *staging.part(0..len) });
        }
        staging
    }
}

fn capacity_for(bytes: usize) -> usize {
    if bytes > LARGEST_KEPT { bytes } else { bytes.next_power_of_two().max(4096) }
}
