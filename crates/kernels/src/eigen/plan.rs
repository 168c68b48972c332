//! How the search for eigenvalues is divided among work-items and launches; see `bisect.cl`.

use cl_actors::{DeviceInfo, NdRange};

use crate::shape::Shape;

/// The eigenvalues that a CPU's work-item takes.
const CPU_WIDTH: usize = 16;

/// The launches of one kernel.
#[derive(Clone, Copy)]
pub(super) struct BisectionPlan {
    pub range: NdRange,
    /// The work-items that share an eigenvalue.
    pub lanes: usize,
    pub rows_a_pass: usize,
    /// The memory for the work-items' states between passes.
    pub saved_bytes: usize,
}

#[derive(Clone, Copy)]
pub(super) struct BisectionPlanner {
    pub group_size: usize,
    /// The points that a work-item tests at once.
    pub width: usize,
    /// An upper bound on the size of a work-item's state.
    pub state_bytes: usize,
    /// The depth of the tree of points: a level for each bit, and three for the cuts around 0 and the
    /// rounding.
    pub levels: usize,
    /// The fewest work-items that keep the device busy.
    filling: usize,
    /// How many rows each of those takes in one launch, which then lasts some hundredths of a second.
    launch_rows: usize,
}

impl BisectionPlanner {
    pub fn new<T>(shape: Shape, device: &DeviceInfo) -> Self {
        let (width, items_a_unit, launch_rows) = match shape {
            Shape::Cpu => (CPU_WIDTH, 2, 1 << 19),
            Shape::Gpu => (1, 256, 1 << 15),
            Shape::Nvidia => (1, 128, 1 << 19),
        };
        Self {
            group_size: shape.group_size(device).min(128),
            width,
            state_bytes: 12 * width * size_of::<T>() + 32,
            levels: 8 * size_of::<T>() + 3,
            filling: items_a_unit * device.compute_units as usize,
            launch_rows,
        }
    }

    /// The work-groups that each of so many matrices gets in a batch, where none is longer than `longest`.
    pub fn shares(self, requests: usize, longest: usize) -> usize {
        let least = longest.div_ceil(self.width * self.group_size);
        if self.width > 1 {
            least
        } else {
            (2 * self.filling / self.group_size / requests).clamp(least, 16 * least)
        }
    }

    /// One count at each of two limits.
    pub fn count(self, order: usize) -> BisectionPlan {
        self.plan(1, 1, 1, order)
    }

    pub fn bisect(self, order: usize, count: usize) -> BisectionPlan {
        let most: usize = if self.width > 1 { 1 } else { self.group_size.min(32) };
        // Two work-items for one eigenvalue would be no faster than one.
        let lanes = match (self.filling / count.max(1)).min(most) {
            ..4 => 1,
            lanes => 1usize << lanes.ilog2(),
        };
        let rounds = self.levels.div_ceil(lanes.ilog2().max(1) as usize) * count.min(1);
        // A matrix is checked even if none of its eigenvalues is wanted.
        let groups = (count * lanes).div_ceil(self.width * self.group_size).max(1);
        self.plan(groups, lanes, rounds, order)
    }

    fn plan(self, groups: usize, lanes: usize, rounds: usize, order: usize) -> BisectionPlan {
        let (rows, items) = ((rounds * order).max(1), groups * self.group_size);
        let passes = rows.div_ceil(self.launch_rows);
        // A launch that leaves the device partly idle would end no sooner.
        let slice = self.filling * (self.launch_rows / rows).max(1);
        let saved_bytes = if passes > 1 { items.min(slice) * self.state_bytes } else { 0 };
        let range = NdRange::groups(groups, self.group_size).sliced(slice).in_passes(passes);
        BisectionPlan { range, lanes, rows_a_pass: rows.div_ceil(passes), saved_bytes }
    }
}
