//! Small buffers in host memory, which spare a short request its transfers. The host writes its input
//! there, and reads the kernel's results and status from there.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use parking_lot::Mutex;

use super::lane::Point;
use super::pool::Uses;
use crate::driver::{Context, Pinned, Queue};
use crate::error::Result;

/// The size of each buffer.
pub(crate) const HOST_BUFFER_BYTES: usize = 32 << 10;

/// With this many in use, further requests make transfers.
const MOST_BUFFERS: usize = 128;

#[derive(Debug)]
pub(super) struct HostPool {
    /// Whether the settings allow these buffers on this device.
    is_wanted: bool,
    /// Whether they have also passed the driver's check.
    is_usable: AtomicBool,
    made: AtomicUsize,
    spare: Mutex<Vec<(Pinned, Uses)>>,
}

impl HostPool {
    pub fn new(is_wanted: bool) -> Self {
        Self { is_wanted, is_usable: false.into(), made: 0.into(), spare: Mutex::default() }
    }

    /// Blocks the first time in a process.
    pub fn check(&self, context: &Context) {
        self.is_usable.store(self.is_wanted && context.has_host_buffers(), Ordering::Relaxed);
    }

    pub fn is_usable(&self) -> bool {
        self.is_usable.load(Ordering::Relaxed)
    }

    /// A buffer that the device is done with, so that the host can write it.
    pub fn take(&self, is_finished: impl Fn(Point) -> bool) -> Option<Pinned> {
        let mut spare = self.spare.lock();
        let index = spare.iter().rposition(|(_, uses)| uses.all().all(&is_finished))?;
        Some(spare.swap_remove(index).0)
    }

    pub fn can_grow(&self) -> bool {
        self.made.load(Ordering::Relaxed) < MOST_BUFFERS
    }

    /// A new buffer. The driver may take long over it.
    pub fn grow(&self, context: &Context, queue: &Arc<Queue>) -> Result<Pinned> {
        self.made.fetch_add(1, Ordering::Relaxed);
        Pinned::for_kernels(context, queue, HOST_BUFFER_BYTES)
    }

    pub fn give_back(&self, memory: Pinned, uses: Uses) {
        self.spare.lock().push((memory, uses));
    }
}
