//! The memory that a stage gets, fills and reads while it has a lane locked.

use std::sync::Arc;

use super::slab::Slab;
use super::{Attempt, Block, LaneGuard, POISON, STATUS_BYTES, Slot, Staging, count};
use crate::driver::{Buffer, EventSlot, ImageLayout, Queue};
use crate::error::Result;
use crate::trace::Activity;

/// The staging memory that short reads share.
const FETCHED_BYTES: usize = 4096;

impl LaneGuard<'_> {
    /// Allocates an uninitialised block. Unless the pool is at its limit, no other lane is still
    /// using the block.
    pub fn allocate(&mut self, bytes: usize) -> Attempt<Block> {
        let block = self.block(bytes, None)?;
        if self.device.core().poisons {
            self.fill(&block, &POISON, block.capacity)?;
        }
        Ok(block)
    }

    /// The same for an image whose pixels take so many bytes.
    pub fn allocate_image(&mut self, bytes: usize, layout: ImageLayout) -> Attempt<Block> {
        self.block(bytes, Some(&layout))
    }

    fn block(&mut self, bytes: usize, image: Option<&ImageLayout>) -> Attempt<Block> {
        let device = self.device;
        device.spare_block(bytes, image, Some(self.lane)).map(Ok).unwrap_or_else(|| {
            device.may_block()?;
            device.allocate(bytes, image, |buffer| {
                let touch = |queue: &Queue, slot: EventSlot| queue.touch(buffer, slot);
                self.submit(Activity::Fill, &[], &[], touch).map(Some)
            })
        })
    }

    /// A status that is zero for this lane's next launch.
    pub fn status_slot(&mut self, in_host: bool) -> Attempt<Slot> {
        if in_host
            && let Some(block) = self.device.host_block(STATUS_BYTES, |words| words.fill(0))?
        {
            return Ok(Slot::InHost(Arc::new(block)));
        }
        loop {
            let slabs = &mut self.own_lane().slabs;
            if let Some(slot) = slabs.next_slot() {
                return Ok(slot);
            }
            let slab = slabs.take_unused().map(Ok).unwrap_or_else(|| -> Attempt<_> {
                self.device.may_block()?;
                count(&self.device.core().counters.allocations);
                Ok(Slab::new(&self.device.core().context, self.device.info().alignment)?)
            })?;
            self.submit(Activity::Fill, &[], &[], |queue, slot| {
                queue.fill(&slab.whole, &[0; 16], slab.bytes, slot)
            })?;
            self.own_lane().slabs.begin(slab);
        }
    }

    /// Allocates uninitialised pinned host memory.
    pub fn staging(&self, bytes: usize) -> Attempt<Staging> {
        self.device.spare_staging(bytes).map(Ok).unwrap_or_else(|| {
            self.device.may_block()?;
            Ok(self.device.staging(bytes)?)
        })
    }

    /// Repeats a pattern, whose size is a power of two up to 128, over the first `bytes` of a block.
    pub fn fill(&mut self, block: &Block, pattern: &[u8], bytes: usize) -> Result<()> {
        if bytes > 0 {
            self.submit(Activity::Fill, &[], &[block], |queue, slot| {
                queue.fill(block.buffer(), pattern, bytes, slot)
            })?;
        }
        Ok(())
    }

    /// Zeroes the first `bytes` of a block.
    pub fn zero(&mut self, block: &Block, bytes: usize) -> Result<()> {
        // Drivers fill whole vectors fastest.
        self.fill(block, &[0; 16][..1 << bytes.trailing_zeros().min(4)], bytes)
    }

    /// Calls `then` with the first bytes of a buffer, as the commands so far leave them. It is not called
    /// if the device fails. A host buffer takes no command for this.
    pub fn fetch_bytes<const N: usize>(
        &mut self,
        buffer: &Buffer,
        block: Option<&Arc<Block>>,
        then: impl FnOnce([u8; N]) + Send + 'static,
    ) -> Attempt<()> {
        let (block, mut staging) = (block.cloned(), None);
        if block.as_ref().is_none_or(|block| block.in_host().is_none()) {
            let (memory, start) = match self.for_fetches.take() {
                Some((memory, taken)) if taken + N <= FETCHED_BYTES => (memory, taken),
                _ => (Arc::new(self.staging(FETCHED_BYTES)?), 0),
            };
            let to = memory.part(start..start + N);
            self.for_fetches = Some((memory.clone(), start + N));
            staging = Some((memory, start));
            let reads = Vec::from_iter(block.as_deref());
            // SAFETY: the closure below keeps the staging memory until the read has ended.
            self.submit(Activity::Download, &reads, &[], |queue, event| unsafe {
                queue.read(buffer, 0, to, event)
            })?;
        }
        self.on_end(move |ended| {
            let memory = staging.as_ref().map(|(memory, start)| memory.part(*start..start + N));
            if let Some(memory) =
                memory.or_else(|| block.as_ref()?.in_host()).filter(|_| ended.is_ok())
            {
                // SAFETY: the memory has at least these bytes, and its writer has ended.
                then(unsafe { memory.cast::<[u8; N]>().read() });
            }
        });
        Ok(())
    }
}
