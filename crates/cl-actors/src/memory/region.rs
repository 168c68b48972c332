//! Device memory without its element type.

use std::sync::Arc;

use super::{Checks, Length};
use crate::device::{Attempt, Block, Device, LaneGuard};
use crate::error::{Error, Result};
use crate::trace::Activity;

/// A part of a block, and the statuses of the launches that its content came from.
#[derive(Clone, Debug)]
pub(crate) struct Region {
    pub block: Arc<Block>,
    /// Where the region begins in its block. Only a view's is not 0.
    pub offset: usize,
    /// Its size, or with a `length` the most that it can be.
    pub bytes: usize,
    pub length: Option<Length>,
    pub checks: Checks,
}

impl Region {
    pub fn new(block: Block, bytes: usize) -> Self {
        Self::of(Arc::new(block), bytes)
    }

    pub fn of(block: Arc<Block>, bytes: usize) -> Self {
        Self { block, offset: 0, bytes, length: None, checks: Checks::default() }
    }

    pub fn device(&self) -> &Device {
        &self.block.device
    }

    /// Whether the region may be written: it is the block's only reference, and its offset is 0.
    pub fn is_sole(&self) -> bool {
        Arc::strong_count(&self.block) == 1 && self.offset == 0
    }

    pub fn length(&self) -> Option<Length> {
        self.length.clone()
    }

    /// Whether only the device knows its size so far.
    pub fn is_unmeasured(&self) -> bool {
        self.length.as_ref().is_some_and(|length| length.known_bytes().is_none())
    }

    /// Its true size. Blocks if it [`is_unmeasured`](Self::is_unmeasured).
    pub fn true_bytes(&self) -> usize {
        self.length.iter().for_each(Length::wait);
        self.length.as_ref().and_then(Length::known_bytes).unwrap_or(usize::MAX).min(self.bytes)
    }

    /// Makes `bytes` the true size. Blocks if it [`is_unmeasured`](Self::is_unmeasured).
    pub fn settle(&mut self) {
        (self.bytes, self.length) = (self.true_bytes(), None);
    }

    /// Whether the region is a whole number of `T`s, each where a kernel can load it. If its bound or
    /// the unit of its length is not, this blocks for the length and makes that the region's size.
    pub fn fit_to<T>(&mut self) -> bool {
        let size = size_of::<T>();
        let unit = self.length.as_ref().map_or(size, |length| length.unit);
        if !(unit.is_multiple_of(size) && self.bytes.is_multiple_of(size)) {
            self.settle();
        }
        // OpenCL aligns a type to at most the largest power of two in its size.
        self.offset.is_multiple_of(1 << size.trailing_zeros()) && self.bytes.is_multiple_of(size)
    }

    pub fn must_be_on(&self, device: &Device) -> Result<()> {
        let own = self.device();
        if own == device {
            return Ok(());
        }
        let whose =
            if own.info().index == device.info().index { " of another ComputeSystem" } else { "" };
        Err(Error::invalid(format!(
            "the memory is on device {}{whose}, but is used on device {}; move it with to_device",
            own.info(),
            device.info()
        )))
    }

    /// Copies `bytes` from the start of this region to `offset` in `target`.
    pub fn copy_to(
        &self,
        guard: &mut LaneGuard,
        target: &Self,
        offset: usize,
        bytes: usize,
    ) -> Result<()> {
        if bytes > 0 {
            guard.submit(Activity::Copy, &[&self.block], &[&target.block], |queue, slot| {
                queue.copy(
                    (self.block.buffer(), self.offset),
                    (target.block.buffer(), offset),
                    bytes,
                    slot,
                )
            })?;
        }
        Ok(())
    }

    pub fn duplicate(&self, guard: &mut LaneGuard) -> Attempt<Self> {
        let mut copy = Self::new(guard.allocate(self.bytes)?, self.bytes);
        self.copy_to(guard, &copy, 0, self.bytes)?;
        (copy.length, copy.checks) = (self.length(), self.checks.clone());
        Ok(copy)
    }

    /// Sets every element to `value`.
    pub fn fill(&self, guard: &mut LaneGuard, value: &[u8]) -> Attempt<()> {
        if self.bytes == 0 {
            return Ok(());
        }
        if value.len().is_power_of_two() && value.len() <= 128 {
            return Ok(guard.fill(&self.block, value, self.bytes)?);
        }
        // OpenCL has no fill for a pattern of any other size.
        super::upload_small(guard, value)?.copy_to(guard, self, 0, value.len())?;
        let mut filled = value.len();
        while filled < self.bytes {
            self.copy_to(guard, self, filled, filled.min(self.bytes - filled))?;
            filled *= 2;
        }
        Ok(())
    }
}
