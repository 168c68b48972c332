//! Zeroed status words. They are cleared many at a time, since clearing one costs as much as a launch.

use std::sync::Arc;

use super::Block;
use crate::driver::{Buffer, Context};
use crate::error::Result;

pub(crate) const STATUS_BYTES: usize = 16;
const SLOTS_PER_SLAB: usize = 64;

#[derive(Debug)]
pub(crate) struct Slab {
    slots: Vec<Buffer>,
    pub whole: Buffer,
    pub bytes: usize,
}

impl Slab {
    pub fn new(context: &Context, alignment: usize) -> Result<Arc<Self>> {
        let stride = STATUS_BYTES.next_multiple_of(alignment);
        let bytes = SLOTS_PER_SLAB * stride;
        let whole = Buffer::new(context, bytes)?;
        let slots = (0..SLOTS_PER_SLAB).map(|index| whole.part(index * stride, STATUS_BYTES));
        Ok(Arc::new(Self { slots: slots.collect::<Result<_>>()?, whole, bytes }))
    }
}

/// One launch's status.
#[derive(Clone, Debug)]
pub(crate) enum Slot {
    /// The slab is not reused while this lives.
    InSlab(Arc<Slab>, usize),
    InHost(Arc<Block>),
}

impl Slot {
    pub fn buffer(&self) -> &Buffer {
        match self {
            Self::InSlab(slab, index) => &slab.slots[*index],
            Self::InHost(block) => block.buffer(),
        }
    }

    pub fn host_block(&self) -> Option<&Arc<Block>> {
        if let Self::InHost(block) = self { Some(block) } else { None }
    }
}

/// The slabs of one lane. The lane runs in order, so a slab is cleared before any launch uses it.
#[derive(Debug, Default)]
pub(super) struct Slabs {
    /// New slots come from the last slab.
    all: Vec<Arc<Slab>>,
    left: usize,
}

impl Slabs {
    /// The next zeroed slot, unless the current slab is used up.
    pub fn next_slot(&mut self) -> Option<Slot> {
        self.left = self.left.checked_sub(1)?;
        Some(Slot::InSlab(self.all.last()?.clone(), self.left))
    }

    /// Takes out a slab of which no slot is held any more.
    pub fn take_unused(&mut self) -> Option<Arc<Slab>> {
        let unused = self.all.iter().position(|slab| Arc::strong_count(slab) == 1)?;
        Some(self.all.swap_remove(unused))
    }

    /// Hands out the slots of a slab that the lane has just cleared.
    pub fn begin(&mut self, cleared: Arc<Slab>) {
        self.all.push(cleared);
        self.left = SLOTS_PER_SLAB;
    }
}
