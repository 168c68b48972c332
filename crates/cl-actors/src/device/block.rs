//! A buffer that an array holds, and how one is allocated.

use std::any::{Any, TypeId};
use std::mem::ManuallyDrop;
use std::sync::Arc;

use parking_lot::Mutex;

use super::pool::{GRAIN, Offer, Spare, Uses, capacity_for};
use super::{Attempt, Device, HOST_BUFFER_BYTES, Point, Stop, count, poison};
use crate::driver::{Buffer, Event, ImageLayout, Loan, Pinned, lacks_memory};
use crate::error::{Error, Result};

#[derive(Debug)]
enum Backing {
    Pooled(Buffer),
    /// A host vector's memory, and the vector's type.
    Loaned(Buffer, Loan, TypeId),
    /// A borrowed slice's memory, and a block that waits for the results which are made from it.
    Borrowed(Buffer, Mutex<Option<Arc<Block>>>),
    /// Mapped memory from the pool of host buffers.
    Host(Pinned),
}

/// A buffer from a pool. It records the commands that use it, so it can return to the pool before
/// they have finished. A new block holds whatever an earlier request left in it.
#[derive(Debug)]
pub(crate) struct Block {
    pub device: Device,
    backing: ManuallyDrop<Backing>,
    pub capacity: usize,
    uses: Mutex<Uses>,
    /// Whether it is in host memory for a request whose results all go to the host, so that what is
    /// made from it should lie there too.
    pub leads_to_host: bool,
}

impl Block {
    fn new(device: &Device, Spare { buffer, capacity, uses }: Spare<Buffer>) -> Self {
        Self::of(device, Backing::Pooled(buffer), capacity, uses)
    }

    fn of(device: &Device, backing: Backing, capacity: usize, uses: Uses) -> Self {
        let (backing, uses) = (ManuallyDrop::new(backing), Mutex::new(uses));
        Self { device: device.clone(), backing, capacity, uses, leads_to_host: false }
    }

    pub fn buffer(&self) -> &Buffer {
        match &*self.backing {
            Backing::Pooled(buffer)
            | Backing::Loaned(buffer, ..)
            | Backing::Borrowed(buffer, _) => buffer,
            Backing::Host(memory) => memory.buffer(),
        }
    }

    /// The bytes of a host buffer. The host may touch them while the device does not.
    pub fn in_host(&self) -> Option<*mut [u8]> {
        let Backing::Host(memory) = &*self.backing else { return None };
        Some(std::ptr::slice_from_raw_parts_mut(memory.start(), memory.len()))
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

    /// Returns the host vector that this block wraps, if it has this type, after waiting for the
    /// driver. The caller must be the block's only holder, its writer must have finished, and the
    /// block must not be used again.
    pub fn give_back(&self, vector_type: TypeId) -> Result<Option<Box<dyn Any + Send>>> {
        match &*self.backing {
            Backing::Loaned(_, loan, lent) if *lent == vector_type && self.is_idle() => {
                self.update_host().map(|()| loan.end())
            }
            _ => Ok(None),
        }
    }

    /// For a block over host memory, whose writer has finished: makes the host see its content. Blocks.
    pub fn update_host(&self) -> Result<()> {
        self.buffer().update_host(&self.device.core().download_queue, self.capacity)
    }

    /// The block that waits for results of this size, if this one is a borrowed slice. It is given once.
    pub fn take_successor(&self, bytes: usize) -> Option<Arc<Block>> {
        let Backing::Borrowed(_, successor) = &*self.backing else { return None };
        successor.lock().take_if(|block| block.capacity == bytes)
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
            core.download_queue.read(self.buffer(), 0, to, Some(&mut event))?;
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
        let (core, capacity, uses) =
            (self.device.core(), self.capacity, std::mem::take(self.uses.get_mut()));
        // SAFETY: the field is not used again.
        match unsafe { ManuallyDrop::take(&mut self.backing) } {
            Backing::Pooled(buffer) => core.pool.lock().give_back(Spare { buffer, capacity, uses }),
            Backing::Host(memory) => core.host_pool.give_back(memory, uses),
            Backing::Loaned(..) | Backing::Borrowed(..) => {}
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
        let (buffer, loan) = unsafe { Buffer::over(&self.core().context, memory, true, owner)? };
        Ok(Block::of(
            self,
            Backing::Loaned(buffer, loan, owner_type),
            memory.len(),
            Uses::default(),
        ))
    }

    /// The same over a borrowed slice; see [`Block::take_successor`].
    ///
    /// # Safety
    /// `memory` stays valid, and is written by nothing else, until the block is idle and dropped.
    pub(crate) unsafe fn block_in(
        &self,
        memory: *mut [u8],
        is_written: bool,
        owner: Box<dyn Any + Send>,
        successor: Option<Arc<Block>>,
    ) -> Result<Block> {
        // SAFETY: see above.
        let (buffer, _) = unsafe { Buffer::over(&self.core().context, memory, is_written, owner)? };
        let backing = Backing::Borrowed(buffer, Mutex::new(successor));
        Ok(Block::of(self, backing, memory.len(), Uses::default()))
    }

    /// A host buffer, if there is one for so many bytes, with these as `fill` leaves them.
    pub(crate) fn host_block(
        &self,
        bytes: usize,
        fill: impl FnOnce(&mut [u8]),
    ) -> Attempt<Option<Block>> {
        let (core, pool) = (self.core(), &self.core().host_pool);
        if !pool.is_usable() || bytes > HOST_BUFFER_BYTES {
            return Ok(None);
        }
        let memory = match pool.take(|point| core.finished.has_reached(point)) {
            Some(memory) => memory,
            None if pool.can_grow() => {
                self.may_block()?;
                count(&core.counters.allocations);
                let Ok(memory) = pool.grow(&core.context, &core.staging.mapping_queue) else {
                    return Ok(None);
                };
                memory
            }
            None => return Ok(None),
        };
        // SAFETY: the device is done with the memory, and nothing else holds it.
        let content = unsafe { std::slice::from_raw_parts_mut(memory.start(), memory.len()) };
        if core.poisons {
            poison(content);
        }
        fill(&mut content[..bytes]);
        Ok(Some(Block::of(self, Backing::Host(memory), HOST_BUFFER_BYTES, Uses::default())))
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

    /// A spare block for an array or an `image` of `bytes` that no lane but `lane` still works on. This
    /// calls no driver.
    pub(crate) fn spare_block(
        &self,
        bytes: usize,
        image: Option<&ImageLayout>,
        lane: Option<usize>,
    ) -> Option<Block> {
        let core = self.core();
        let harmless = |point: Point| Some(point.lane) == lane || core.finished.has_reached(point);
        let spare =
            core.pool.lock().take(capacity_for(bytes), |spare| spare.is(image), harmless)?;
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
        image: Option<&ImageLayout>,
        mut touch: impl FnMut(&Buffer) -> Result<Option<Point>>,
    ) -> Attempt<Block> {
        let (core, capacity) = (self.core(), capacity_for(bytes));
        for driver_refused in [false, true] {
            let (is_finished, mut released) =
                (|point| core.finished.has_reached(point), Vec::new());
            let suits = |spare: &Buffer| spare.is(image);
            let offer = core.pool.lock().make_room(
                capacity,
                suits,
                driver_refused,
                is_finished,
                &mut released,
            );
            drop(released);
            match offer {
                Offer::New => count(&core.counters.allocations),
                Offer::Busy(spare) => return Ok(Block::new(self, spare)),
                Offer::Wait(point) => return Err(Stop::Until(point)),
                Offer::Full => break,
            }
            let made = match image {
                Some(&layout) => Buffer::new_image(&core.context, layout),
                None => Buffer::new(&core.context, capacity),
            };
            let made = made.and_then(|buffer| {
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
