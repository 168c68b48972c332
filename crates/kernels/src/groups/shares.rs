//! How the jobs that keep tables in local memory share an array among their work-groups.

use cl_actors::{DeviceInfo, NdRange};

use crate::shape::Shape;
use crate::tuning::Tiling;

/// A share of so many places takes far less than a second, and a count of them fits any counter.
const LONGEST_SHARE: usize = 1 << 22;

/// Runs of whole tiles, one for each work-group. They are as few as fill the device, since each clears a
/// table of its own and adds it to the others'.
#[derive(Clone, Copy)]
pub(super) struct Shares {
    pub count: usize,
    pub len: usize,
    tiling: Tiling,
}

impl Shares {
    /// For kernels of which a GPU's compute unit runs so many work-groups at once.
    pub fn new(len: usize, tiling: Tiling, device: &DeviceInfo, resident: usize) -> Self {
        let each = if tiling.tuning.shape == Shape::Cpu { 4 } else { resident };
        let share_len = len.div_ceil(each * device.compute_units as usize).clamp(1, LONGEST_SHARE);
        let tiling = Tiling { tile_len: share_len.next_multiple_of(tiling.tile_len), ..tiling };
        let count = len.div_ceil(tiling.tile_len).max(1);
        Self { count, len: tiling.tile_len, tiling }
    }

    /// So many work-groups for each share.
    pub fn times(self, groups: usize) -> NdRange {
        self.tiling.groups(self.count * groups)
    }
}
