//! A length that a kernel has found. It stays on the device until someone needs it on the host.

use std::sync::{Arc, OnceLock};

use crate::device::{Attempt, Block, LaneGuard};

/// A number that a kernel writes. Arrays of one length share it.
#[derive(Debug)]
struct Count {
    block: Arc<Block>,
    known: OnceLock<u64>,
}

/// An array's length: a count of units of so many bytes.
#[derive(Clone, Debug)]
pub(crate) struct Length {
    count: Arc<Count>,
    pub unit: usize,
}

impl Length {
    pub fn new(block: Arc<Block>, unit: usize) -> Self {
        Self { count: Arc::new(Count { block, known: OnceLock::new() }), unit }
    }

    /// A length that shares this count, but has another unit size.
    pub fn with_unit(&self, unit: usize) -> Self {
        Self { count: self.count.clone(), unit }
    }

    pub fn block(&self) -> &Block {
        &self.count.block
    }

    /// The bytes, if the host has learnt the count.
    pub fn known_bytes(&self) -> Option<usize> {
        let count = usize::try_from(*self.count.known.get()?).unwrap_or(usize::MAX);
        Some(count.saturating_mul(self.unit))
    }

    /// Blocks until the host knows the count. On a device that has failed it is 0, and the failure
    /// shows when the array is used.
    pub fn wait(&self) {
        let Count { block, known } = &*self.count;
        known.get_or_init(|| block.read_now().map_or(0, u64::from_ne_bytes));
    }

    /// Has the host learn the count once the lane's commands so far have ended. The lane waits for its writer.
    pub fn fetch(&self, guard: &mut LaneGuard) -> Attempt<()> {
        let (count, block) = (self.count.clone(), &self.count.block);
        guard.fetch_bytes(block.buffer(), Some(block), move |bytes| {
            let _ = count.known.set(u64::from_ne_bytes(bytes));
        })
    }
}
