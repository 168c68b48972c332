//! A buffer that an array holds, and how one is allocated.

use std::any::{Any, TypeId};
use std::mem::ManuallyDrop;

use parking_lot::Mutex;

use super::pool::{GRAIN, Offer, Spare, Uses, capacity_for};
use super::{Attempt, Device, Point, Stop, count};
use crate::driver::{Buffer, Event, Loan, lacks_memory};
use crate::error::{Error, Result};

/// A buffer from the pool. It can go back while the device still works on it, since it remembers
/// that work. A new block holds whatever an earlier request left in it.
#[derive(Debug)]
pub(crate) struct Block {
    pub device: Device,
    buffer: ManuallyDrop<Buffer>,
    pub capacity: usize,
    uses: Mutex<Uses>,
    /// Present if the memory is a host vector's, of this type, and not the pool's.
    loan: Option<(Loan, TypeId)>,
}

impl Block {
    fn new(device: &Device, Spare { buffer, capacity, uses }: Spare<Buffer>) -> Self {
        let (buffer, uses) = (ManuallyDrop::new(buffer), Mutex::new(uses));
        Self { device: device.clone(), buffer, capacity, uses, loan: None }
    }

    pub fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    pub fn writer(&self) -> Option<Point> {
        self.uses.lock().writer
    }

    /// The last writer and the readers since.
    pub fn users(&self) -> impl Iterator<Item = Point> + use<> {
        self.uses.lock().all()
    }

    pub(super) fn note_read(&self, point: Point) {
        let readers = &mut self.uses.lock().readers;
        readers.retain(|reader| reader.lane != point.lane);
        readers.push(point);
    }

    pub(super) fn note_write(&self, point: Point) {
        *self.uses.lock() = Uses { writer: Some(point), ..Uses::default() };
    }

    /// The owner of the memory, if that is a vector of this type on loan. The block has no other
    /// holder, its writer has finished, and it is not used again. Blocks.
    pub fn give_back(&self, vector_type: TypeId) -> Result<Option<Box<dyn Any + Send>>> {
        match &self.loan {
            Some((loan, lent)) if *lent == vector_type && self.is_idle() => {
                loan.end(&self.buffer, &self.device.core().download_queue, self.capacity)
            }
            _ => Ok(None),
        }
    }

    /// The block's first bytes. Blocks until its writer has ended, and needs no other thread for that.
    pub fn read_now<const N: usize>(&self) -> Result<[u8; N]> {
        let core = self.device.core();
        count(&core.counters.waits);
        if let Some(written) = self.writer() {
            let mut lanes = core.lanes.lock();
            lanes.failure.clone().map_or(Ok(()), Err)?;
            if !core.finished.has_reached(written) {
                let event = lanes.event_for(&core.finished, written)?;
                drop(lanes);
                event.wait()?;
            }
        }
        let (staging, mut event) = (self.device.staging(N)?, None);
        let to = staging.part(0..N);
        // SAFETY: the staging memory is ours alone, and is read only after the command has ended.
        unsafe {
            core.download_queue.read(&self.buffer, 0, to, Some(&mut event))?;
            event.iter().try_for_each(Event::wait)?;
            Ok(bytemuck::pod_read_unaligned(&*to))
        }
    }

    /// Whether the device is known to be done with the block.
    pub fn is_idle(&self) -> bool {
        self.users().all(|point| self.device.core().finished.has_reached(point))
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let buffer = unsafe { ManuallyDrop::take(&mut self.buffer) };
        if self.loan.is_none() {
            let (capacity, uses) = (self.capacity, std::mem::take(self.uses.get_mut()));
            self.device.core().pool.lock().give_back(Spare { buffer, capacity, uses });
        }
    }
}

impl Device {
    /// An [`Error::TooLarge`] if an array of `len` elements of type `T` could never fit this device.
    pub fn check_len<T>(&self, len: usize) -> Result<()> {
        self.bytes_for(len, size_of::<T>()).map(drop)
    }

    /// A block over host memory.
    ///
    /// # Safety
    /// `memory` stays valid, and is used by nothing else, for as long as `owner` lives.
    pub(crate) unsafe fn block_over(
        &self,
        memory: *mut [u8],
        owner: Box<dyn Any + Send>,
        owner_type: TypeId,
    ) -> Result<Block> {
        // SAFETY: see above.
        let (buffer, loan) = unsafe { Buffer::over(&self.core().context, memory, owner)? };
        let spare = Spare { buffer, capacity: memory.len(), uses: Uses::default() };
        let mut block = Block::new(self, spare);
        block.loan = Some((loan, owner_type));
        Ok(block)
    }

    /// The size of an array, if the device can hold one so large.
    pub(crate) fn bytes_for(&self, len: usize, element_size: usize) -> Result<usize> {
        let bytes = len as u128 * element_size as u128;
        let limit = self.info().max_buffer.min(self.core().budget).min(isize::MAX as u64)
            / GRAIN as u64
            * GRAIN as u64;
        if bytes > limit.into() {
            return Err(Error::TooLarge { bytes, limit, device: self.name().to_owned() });
        }
        Ok(bytes as usize)
    }

    /// A spare block for `bytes` that no lane but `lane` still works on. This calls no driver.
    pub(crate) fn spare_block(&self, bytes: usize, lane: Option<usize>) -> Option<Block> {
        let core = self.core();
        let harmless = |point: Point| Some(point.lane) == lane || core.finished.has_reached(point);
        let spare = core.pool.lock().take(capacity_for(bytes), harmless)?;
        Some(Block::new(self, spare))
    }

    /// A block for `bytes`, which [`bytes_for`](Self::bytes_for) has passed, when there is no
    /// [`spare_block`](Self::spare_block). The driver may take long over it.
    ///
    /// `touch` must use a new buffer once, since NVIDIA reports a failed allocation only then. It
    /// gives the point when that use ends, unless it has ended.
    pub(crate) fn allocate(
        &self,
        bytes: usize,
        mut touch: impl FnMut(&Buffer) -> Result<Option<Point>>,
    ) -> Attempt<Block> {
        let (core, capacity) = (self.core(), capacity_for(bytes));
        for driver_refused in [false, true] {
            let (is_finished, mut released) =
                (|point| core.finished.has_reached(point), Vec::new());
            let offer =
                core.pool.lock().make_room(capacity, driver_refused, is_finished, &mut released);
            drop(released);
            match offer {
                Offer::New => count(&core.counters.allocations),
                Offer::Busy(spare) => return Ok(Block::new(self, spare)),
                Offer::Wait(point) => return Err(Stop::Until(point)),
                Offer::Full => break,
            }
            let made = Buffer::new(&core.context, capacity).and_then(|buffer| {
                let uses = Uses { writer: touch(&buffer)?, ..Uses::default() };
                Ok(Block::new(self, Spare { buffer, capacity, uses }))
            });
            match made.inspect_err(|_| core.pool.lock().cancel(capacity)) {
                Err(error) if lacks_memory(&error) => {}
                made => return Ok(made?),
            }
        }
        Err(Stop::Failed(Error::OutOfMemory {
            bytes: capacity as u64,
            in_use: core.pool.lock().in_use,
            budget: core.budget,
            device: self.name().to_owned(),
        }))
    }
}
