//! Counts of a device's work.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use super::pool::Pool;
use crate::pipeline::{BatchCounts, SIZE_CLASSES};

/// What a device has done since it was opened, and the memory that it holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Kernel launches.
    pub launches: u64,
    /// Arrays sent to the device.
    pub uploads: u64,
    /// Arrays fetched from the device.
    pub downloads: u64,
    /// Times that a request waited for the device.
    pub waits: u64,
    /// Buffers that the driver was asked for, because the pools had none to spare.
    pub allocations: u64,
    /// How long the device had kernels or short transfers to do, by the host's clock. Work still in
    /// progress is included.
    pub busy: Duration,
    /// The [batches](crate::Pipeline::batched) of 1 request, of 2, of up to 4, and so on to 1,024.
    pub batches: [u64; SIZE_CLASSES],
    /// The requests in all of those batches.
    pub batched_requests: u64,
    /// The memory of live buffers.
    pub bytes_in_use: u64,
    /// That memory, and what the pool keeps for reuse.
    pub bytes_reserved: u64,
}

#[derive(Debug, Default)]
pub(crate) struct Counters {
    pub launches: AtomicU64,
    pub uploads: AtomicU64,
    pub downloads: AtomicU64,
    pub waits: AtomicU64,
    pub allocations: AtomicU64,
    pub busy_ns: AtomicU64,
    pub batches: Arc<BatchCounts>,
}

pub(crate) fn count(counter: &AtomicU64) {
    counter.fetch_add(1, Ordering::Relaxed);
}

impl Counters {
    pub(super) fn read<B>(&self, pool: &Pool<B>) -> Stats {
        let read = |counter: &AtomicU64| counter.load(Ordering::Relaxed);
        Stats {
            launches: read(&self.launches),
            uploads: read(&self.uploads),
            downloads: read(&self.downloads),
            waits: read(&self.waits),
            allocations: read(&self.allocations),
            busy: Duration::from_nanos(read(&self.busy_ns)),
            batches: self.batches.by_size.each_ref().map(read),
            batched_requests: read(&self.batches.requests),
            bytes_in_use: pool.in_use,
            bytes_reserved: pool.reserved,
        }
    }
}
