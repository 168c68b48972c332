//! Device memory that is kept for reuse, within a budget.

use std::any::{Any, TypeId};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::mem::ManuallyDrop;

use parking_lot::Mutex;
use smallvec::SmallVec;

use super::{Device, Point, count};
use crate::driver::{Buffer, Loan, lacks_memory};
use crate::error::{Error, Result};

/// Up to here capacities are powers of two; above, multiples of it.
const GRAIN: usize = 4096;

/// The pool may keep this much beyond a few times the most that has been in use.
const SLACK: u64 = 64 << 20;

/// The commands that the next use of a buffer may have to wait for.
#[derive(Clone, Debug, Default)]
struct Uses {
    writer: Option<Point>,
    /// The last reader since, on each lane.
    readers: SmallVec<[Point; 2]>,
}

impl Uses {
    fn all(&self) -> impl Iterator<Item = Point> + use<> {
        self.writer.into_iter().chain(self.readers.clone())
    }
}

/// A buffer on loan from the pool. It can go back while the device still works on it, since it
/// remembers that work.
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
        *self.uses.lock() = Uses { writer: Some(point), readers: SmallVec::new() };
    }

    /// The owner of the memory, if that is a vector of this type on loan. The block has no other
    /// holder, its writer has finished, and it is not used again. Blocks.
    pub fn give_back(&self, vector_type: Option<TypeId>) -> Result<Option<Box<dyn Any + Send>>> {
        match &self.loan {
            Some((loan, lent)) if Some(*lent) == vector_type && self.is_idle() => {
                loan.end(&self.buffer, &self.device.core().download_queue, self.capacity)
            }
            _ => Ok(None),
        }
    }

    /// Whether the device is known to be done with it.
    pub fn is_idle(&self) -> bool {
        self.users().all(|point| self.device.core().finished.has_reached(point))
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let buffer = unsafe { ManuallyDrop::take(&mut self.buffer) };
        if self.loan.is_some() {
            return;
        }
        let mut pool = self.device.core().pool.lock();
        pool.in_use -= self.capacity as u64;
        pool.returns += 1;
        let key = (self.capacity, Reverse(pool.returns));
        pool.spare.insert(key, (buffer, std::mem::take(self.uses.get_mut())));
    }
}

/// A capacity, and then the latest return first.
type Key = (usize, Reverse<u64>);

#[derive(Debug, Default)]
pub(super) struct Pool {
    pub in_use: u64,
    pub reserved: u64,
    most_in_use: u64,
    returns: u64,
    spare: BTreeMap<Key, (Buffer, Uses)>,
}

impl Pool {
    pub fn trim(&mut self) {
        self.release_down_to(0, |_| true);
        self.most_in_use = self.in_use;
    }

    /// Releases spare buffers, the longest unused first.
    fn release_down_to(&mut self, reserved: u64, may_release: impl Fn(&Uses) -> bool) {
        if self.reserved > reserved {
            let mut keys: Vec<Key> = self
                .spare
                .iter()
                .filter(|(_, (_, uses))| may_release(uses))
                .map(|(key, _)| *key)
                .collect();
            keys.sort_by_key(|key| key.1);
            while self.reserved > reserved
                && let Some(key) = keys.pop()
            {
                self.spare.remove(&key);
                self.reserved -= key.0 as u64;
            }
        }
    }

    /// A spare buffer that is at most a quarter too large.
    fn take(
        &mut self,
        capacity: usize,
        suits: impl Fn(&Uses) -> bool,
    ) -> Option<(usize, Buffer, Uses)> {
        let fitting = (capacity, Reverse(u64::MAX))..=(capacity + capacity / 4, Reverse(0));
        let key = *self.spare.range(fitting).find(|(_, (_, uses))| suits(uses))?.0;
        let (buffer, uses) = self.spare.remove(&key)?;
        self.lend(key.0);
        Some((key.0, buffer, uses))
    }

    fn lend(&mut self, capacity: usize) {
        self.in_use += capacity as u64;
        self.most_in_use = self.most_in_use.max(self.in_use);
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
        Ok(Block {
            device: self.clone(),
            buffer: ManuallyDrop::new(buffer),
            capacity: memory.len(),
            uses: Mutex::default(),
            loan: Some((loan, owner_type)),
        })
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

    /// A block for `bytes`, which [`bytes_for`](Self::bytes_for) has passed. Never waits: it trims
    /// the pool, then fails.
    ///
    /// A spare block that lanes other than `lane` still work on is the last resort. `touch` must use
    /// a new buffer once, since NVIDIA reports a failed allocation only then, and gives the point
    /// when that use ends, unless it has.
    pub(crate) fn allocate(
        &self,
        bytes: usize,
        lane: Option<usize>,
        mut touch: impl FnMut(&Buffer) -> Result<Option<Point>>,
    ) -> Result<Block> {
        let core = self.core();
        let capacity = if bytes < GRAIN {
            bytes.next_power_of_two().max(256)
        } else {
            bytes.next_multiple_of(GRAIN)
        };
        let needed = capacity as u64;
        let block = |(capacity, buffer, uses): (usize, Buffer, Uses)| Block {
            device: self.clone(),
            buffer: ManuallyDrop::new(buffer),
            capacity,
            uses: Mutex::new(uses),
            loan: None,
        };
        let free_for = |lane: Option<usize>, uses: &Uses| {
            uses.all().all(|point| Some(point.lane) == lane || core.finished.has_reached(point))
        };

        let mut pool = core.pool.lock();
        if let Some(spare) = pool.take(capacity, |uses| free_for(lane, uses)) {
            return Ok(block(spare));
        }
        let enough = 3 * pool.most_in_use.max(pool.in_use + needed) + SLACK;
        let room = core.budget.saturating_sub(needed);
        pool.release_down_to(room.min(enough - needed), |uses| free_for(None, uses));
        let mut driver_refused = false;
        loop {
            if driver_refused || pool.reserved > room {
                if let Some(spare) = pool.take(capacity, |_| true) {
                    return Ok(block(spare));
                }
                pool.release_down_to(if driver_refused { 0 } else { room }, |_| true);
                if pool.reserved > room {
                    break;
                }
            }
            pool.reserved += needed;
            pool.lend(capacity);
            drop(pool);

            count(&core.counters.allocations);
            let error = match Buffer::new(&core.context, capacity)
                .and_then(|buffer| Ok((touch(&buffer)?, buffer)))
            {
                Ok((writer, buffer)) => {
                    return Ok(block((capacity, buffer, Uses { writer, ..Uses::default() })));
                }
                Err(error) => error,
            };
            pool = core.pool.lock();
            pool.reserved -= needed;
            pool.in_use -= needed;
            if !lacks_memory(&error) {
                return Err(error);
            }
            if std::mem::replace(&mut driver_refused, true) {
                break;
            }
        }
        Err(Error::OutOfMemory {
            bytes: needed,
            in_use: pool.in_use,
            budget: core.budget,
            device: self.name().to_owned(),
        })
    }
}
