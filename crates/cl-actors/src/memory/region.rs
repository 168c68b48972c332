//! Device memory without its element type.

use std::sync::Arc;

use super::Checks;
use crate::device::{Attempt, Block, Device, LaneGuard};
use crate::error::{Error, Result};
use crate::trace::Activity;

/// The first `bytes` of a block, and the statuses of the launches that its content came from.
#[derive(Clone, Debug)]
pub(crate) struct Region {
    pub(crate) block: Arc<Block>,
    pub(crate) bytes: usize,
    pub(crate) checks: Checks,
}

impl Region {
    pub(crate) fn new(block: Block, bytes: usize) -> Self {
        Self { block: Arc::new(block), bytes, checks: Checks::default() }
    }

    pub(crate) fn device(&self) -> &Device {
        &self.block.device
    }

    /// Whether nobody else can see this memory.
    pub(crate) fn is_sole(&self) -> bool {
        Arc::strong_count(&self.block) == 1
    }

    pub(crate) fn must_be_on(&self, device: &Device) -> Result<()> {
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
    pub(crate) fn copy_to(
        &self,
        guard: &mut LaneGuard,
        target: &Self,
        offset: usize,
        bytes: usize,
    ) -> Result<()> {
        if bytes > 0 {
            guard.submit(Activity::Copy, &[&self.block], &[&target.block], |queue, slot| {
                queue.copy((self.block.buffer(), 0), (target.block.buffer(), offset), bytes, slot)
            })?;
        }
        Ok(())
    }

    pub(crate) fn duplicate(&self, guard: &mut LaneGuard) -> Attempt<Self> {
        let mut copy = Self::new(guard.allocate(self.bytes)?, self.bytes);
        self.copy_to(guard, &copy, 0, self.bytes)?;
        copy.checks = self.checks.clone();
        Ok(copy)
    }

    /// Sets every element to `value`.
    pub(crate) fn fill(&self, guard: &mut LaneGuard, value: &[u8]) -> Attempt<()> {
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
