//! How a product is divided among work-items. It depends only on the matrix's size and the device,
//! so the same product always has the same bits, alone or beside others.
//!
//! A line is a row of a row-major matrix or a column of a column-major one. A dot multiplies each line
//! by x, and a blend adds the lines up, weighted by x. A team is the work-items that share a line.

use cl_actors::{DeviceInfo, NdRange};

use super::matrix::{Layout, MatrixSize};
use crate::shape::Shape;

/// How many rows (or columns) a GPU work-item works on in the dot-product kernel.
pub(super) const LINES: usize = 4;

/// How many loads it takes from each of those at once, of single elements and of 16 bytes.
pub(super) const STEPS: usize = 4;
pub(super) const WIDE_STEPS: usize = 2;

/// Adding parts up takes as long as so many turns of a kernel's loop.
const FEWEST_STEPS_FOR_PARTS: usize = 4;

/// How many lines a GPU work-item loads at once in the kernel that adds up scaled lines (axpy form).
pub(super) const DEPTH: usize = 16;

/// The 16-byte vectors that a GPU's work-item loads, in a dot of short lines.
pub(super) const NARROW_VECTORS: usize = 4;

/// The bytes of a sum for each of the vectors that share a GPU's loads of the entries.
pub(super) const BYTES_AT_ONCE: usize = 32;

/// The most results that a CPU's work-item makes.
pub(super) const MAX_CPU_LANES: usize = 2048;

/// The most blocks of a product whose parts are added within its launch; see `parts.cl`.
pub(super) const MOST_BLOCKS: usize = 4096;

/// The most partial results that an actor keeps memory for between launches.
const MOST_KEPT: usize = 1 << 21;

/// Beyond so many 16-byte vectors, a second launch for the parts costs less than one group's adding them.
const MOST_VECTORS_IN_ONE_LAUNCH: usize = 16 << 20;

/// The most elements that one work-item's team sums over. It keeps counts in 32 bits.
const MAX_PART: usize = 1 << 22;

/// One launch; see `sum.cl`.
#[derive(Clone, Copy, Debug)]
pub(super) struct ProductPlan {
    pub is_dot: bool,
    /// Whether it is a dot whose lines are short enough to go through local memory.
    pub is_narrow: bool,
    /// Whether the lines are whole 16-byte vectors, and there is a kernel for those.
    pub is_wide: bool,
    pub outer: usize,
    pub inner: usize,
    pub lanes: usize,
    pub part_len: usize,
    pub parts: usize,
    pub vectors: usize,
    pub vectors_a_group: usize,
    /// The parts that the launch adds up itself, or 0 if it leaves them to a second one.
    pub parts_to_add: usize,
    pub range: NdRange,
}

impl ProductPlan {
    /// The results of one part.
    pub fn len(&self) -> usize {
        self.vectors.saturating_mul(if self.is_dot { self.outer } else { self.inner })
    }

    /// The partial results that the launch adds up: those in memory that the actor keeps, and those
    /// in memory of the launch's own. One of the two is 0.
    pub fn kept_and_own(&self) -> [usize; 2] {
        let all = self.len().saturating_mul(self.parts_to_add);
        if all <= MOST_KEPT { [all, 0] } else { [0, all] }
    }

    /// The lines of results that the launch gives.
    pub fn result_lines(&self) -> usize {
        if self.parts_to_add > 0 { 1 } else { self.parts }
    }
}

/// How a work-group's work-items share a block of results.
struct Split {
    lanes: usize,
    block_len: usize,
    /// What a team sums over in one turn of its loop. Parts are multiples of this.
    step: usize,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct ProductPlanner {
    pub shape: Shape,
    pub group_size: usize,
    busy_items: usize,
    /// The elements of a 16-byte vector.
    width: usize,
}

impl ProductPlanner {
    pub fn new<T>(shape: Shape, device: &DeviceInfo) -> Self {
        Self {
            shape,
            group_size: shape.group_size(device),
            busy_items: shape.busy_items(device),
            width: 16 / size_of::<T>(),
        }
    }

    pub fn product(
        &self,
        MatrixSize { rows, columns, layout }: MatrixSize,
        vectors: usize,
    ) -> ProductPlan {
        let is_dot = layout == Layout::RowMajor;
        let (outer, inner) = if is_dot { (rows, columns) } else { (columns, rows) };
        let is_wide = self.shape != Shape::Cpu && inner.is_multiple_of(self.width);
        let narrow_lanes = inner.div_ceil(NARROW_VECTORS * self.width).next_power_of_two();
        let is_narrow = is_dot
            && self.shape != Shape::Cpu
            && inner <= self.group_size
            && narrow_lanes * 32 <= self.group_size;
        let split = match (is_narrow, is_dot) {
            (true, _) => Split {
                lanes: narrow_lanes,
                block_len: self.group_size / narrow_lanes,
                step: self.group_size,
            },
            (false, true) => self.split_dot(outer, inner, is_wide),
            (false, false) => {
                self.split_blend(outer, inner, is_wide, if is_wide { 16 } else { 32 })
            }
        };
        let (blocks, summed) = (rows.div_ceil(split.block_len), columns);

        // Parts must be added up, so there are only enough to fill the device with loads under way.
        let busy = self.busy_items / if is_dot || self.shape == Shape::Cpu { 2 } else { 4 };
        let is_short = summed <= FEWEST_STEPS_FOR_PARTS * split.step;
        let wanted_parts = if is_short {
            1
        } else {
            (busy / blocks.saturating_mul(self.group_size).max(1)).max(1)
        };
        let part_len =
            summed.div_ceil(wanted_parts).clamp(1, MAX_PART).next_multiple_of(split.step);
        let parts = summed.div_ceil(part_len).max(1);
        let adds_parts = self.shape == Shape::Nvidia
            && parts > 1
            && blocks <= MOST_BLOCKS
            && rows * columns / self.width <= MOST_VECTORS_IN_ONE_LAUNCH;

        let at_once = if is_narrow || self.shape == Shape::Cpu {
            16
        } else {
            BYTES_AT_ONCE * self.width / 16
        };
        let most_groups = if adds_parts { MOST_BLOCKS / blocks.max(1) } else { usize::MAX };
        let vectors_a_group = vectors.div_ceil(most_groups).max(1).next_multiple_of(at_once);
        let groups = (blocks * parts).saturating_mul(vectors.div_ceil(vectors_a_group));
        let work = split.block_len * part_len.min(summed) * vectors.min(vectors_a_group);
        ProductPlan {
            is_dot,
            is_narrow,
            is_wide,
            outer,
            inner,
            lanes: split.lanes,
            part_len,
            parts,
            vectors,
            vectors_a_group,
            parts_to_add: if adds_parts { parts } else { 0 },
            range: self.range(groups, work),
        }
    }

    /// The results of all parts for one vector, if its sums are cut into parts.
    pub fn partial_results(&self, size: MatrixSize) -> usize {
        let parts = self.product(size, 1).parts;
        if parts > 1 { parts * size.rows } else { 0 }
    }

    /// Adds up the parts of `first`, for each vector as for one alone.
    pub fn finish(&self, first: &ProductPlan) -> ProductPlan {
        let (outer, inner) = (first.parts, first.len());
        let Split { lanes, block_len, .. } =
            self.split_blend(outer, inner / first.vectors.max(1), false, 1);
        ProductPlan {
            is_dot: false,
            is_narrow: false,
            is_wide: false,
            outer,
            inner,
            lanes,
            part_len: outer,
            parts: 1,
            vectors: 1,
            vectors_a_group: 1,
            parts_to_add: 0,
            range: self.range(inner.div_ceil(block_len), block_len * outer),
        }
    }

    fn split_dot(&self, outer: usize, inner: usize, is_wide: bool) -> Split {
        if self.shape == Shape::Cpu {
            let lanes = ((1 << 16) / inner.max(1)).clamp(1, MAX_CPU_LANES);
            return Split { lanes, block_len: lanes, step: 1 << 14 };
        }
        // At most a warp shares a line, unless there are too few lines to fill the device.
        let (width, steps) = if is_wide { (self.width, WIDE_STEPS) } else { (1, STEPS) };
        let usual = (inner / if is_wide { 2 * width } else { 16 }).next_power_of_two().min(32);
        let filling = self.busy_items / 2 / outer.div_ceil(LINES).max(1);
        let most = inner.div_ceil(steps * width).next_power_of_two();
        let lanes = (1 << filling.max(1).ilog2()).min(most).max(usual).min(self.group_size);
        Split { lanes, block_len: self.group_size / lanes * LINES, step: steps * lanes * width }
    }

    fn split_blend(&self, outer: usize, inner: usize, is_wide: bool, least_lanes: usize) -> Split {
        if self.shape == Shape::Cpu {
            let step = ((1 << 14) / inner.max(1)).max(64).next_multiple_of(8);
            return Split { lanes: MAX_CPU_LANES, block_len: MAX_CPU_LANES, step };
        }
        // As many teams as it takes to fill the device, but each keeps several lines.
        let (width, group) = (if is_wide { self.width } else { 1 }, self.group_size);
        let chunks = inner / width;
        let teams = (self.busy_items / 2 / chunks.max(1)).min(outer / 8).max(1).next_power_of_two();
        let lanes = (group / teams).max(least_lanes).min(group).min(chunks.next_power_of_two());
        Split { lanes, block_len: lanes * width, step: DEPTH * group / lanes }
    }

    /// So many work-groups, each of which multiplies so many entries, in launches of well under a second.
    fn range(&self, groups: usize, work: usize) -> NdRange {
        let launch_len: usize = if self.shape == Shape::Cpu { 1 << 28 } else { 1 << 33 };
        let slice = (launch_len / work.max(1)).max(self.busy_items / self.group_size);
        NdRange::groups(groups, self.group_size).sliced(slice.saturating_mul(self.group_size))
    }
}
