//! Zeroed status words. They are cleared many at a time, since clearing one costs as much as a launch.

use std::sync::Arc;

use super::{Turn, count};
use crate::driver::Buffer;
use crate::error::Result;
use crate::trace::Activity;

pub(crate) const STATUS_BYTES: usize = 16;
const SLOTS_PER_SLAB: usize = 64;

#[derive(Debug)]
struct Slab {
    slots: Vec<Buffer>,
    whole: Buffer,
}

/// One launch's status. Its slab is not reused while this lives.
#[derive(Clone, Debug)]
pub(crate) struct Slot {
    slab: Arc<Slab>,
    index: usize,
}

impl Slot {
    pub fn buffer(&self) -> &Buffer {
        &self.slab.slots[self.index]
    }
}

/// A slab stays with one lane, whose order keeps clearing and launching apart.
#[derive(Debug, Default)]
pub(super) struct Slabs(Vec<OfLane>);

#[derive(Debug, Default)]
struct OfLane {
    /// The last is the one being handed out.
    slabs: Vec<Arc<Slab>>,
    left: usize,
}

impl Turn<'_> {
    /// A status that is zero for this lane's next launch.
    pub fn status_slot(&mut self) -> Result<Slot> {
        let core = self.device.core();
        let lanes = &mut core.slabs.lock().0;
        if lanes.len() <= self.lane {
            lanes.resize_with(self.lane + 1, OfLane::default);
        }
        let OfLane { slabs, left } = &mut lanes[self.lane];
        if *left == 0 {
            let stride = STATUS_BYTES.next_multiple_of(core.context.alignment);
            let slab = match slabs.iter().position(|slab| Arc::strong_count(slab) == 1) {
                Some(unused) => slabs.swap_remove(unused),
                None => {
                    count(&core.counters.allocations);
                    let whole = Buffer::new(&core.context, SLOTS_PER_SLAB * stride)?;
                    let slots = (0..SLOTS_PER_SLAB)
                        .map(|index| whole.part(index * stride, STATUS_BYTES))
                        .collect::<Result<_>>()?;
                    Arc::new(Slab { slots, whole })
                }
            };
            self.submit(Activity::Fill, &[], &[], |queue, slot| {
                queue.fill(&slab.whole, &[0; 16], SLOTS_PER_SLAB * stride, slot)
            })?;
            slabs.push(slab);
            *left = SLOTS_PER_SLAB;
        }
        *left -= 1;
        Ok(Slot { slab: slabs[slabs.len() - 1].clone(), index: *left })
    }
}
