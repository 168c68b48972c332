//! How a product is divided among work-items. It depends only on the matrix's size and the device,
//! so the same product always has the same bits.
//!
//! A line is a row of a row-major matrix or a column of a column-major one. A dot multiplies each line
//! by x, and a blend adds the lines up, weighted by x. A team is the work-items that share a line.

use cl_actors::{DeviceInfo, NdRange};

use super::matrix::{Layout, MatrixSize};
use crate::shape::Shape;

/// How many rows (or columns) a GPU work-item works on in the dot-product kernel.
pub(super) const LINES: usize = 4;

/// How many lines a GPU work-item loads at once in the kernel that adds up scaled lines (axpy form).
pub(super) const DEPTH: usize = 16;

/// The 16-byte vectors that a GPU's work-item loads, in a dot of short lines.
pub(super) const NARROW_VECTORS: usize = 4;

/// The most results that a CPU's work-item makes.
pub(super) const MAX_CPU_LANES: usize = 2048;

/// The most blocks of a product whose parts are added within its launch; see `parts.cl`.
pub(super) const MOST_BLOCKS: usize = 4096;

/// Beyond so many 16-byte vectors, a second launch for the parts costs less than one group's adding them.
const MOST_VECTORS_IN_ONE_LAUNCH: usize = 2 << 20;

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
    pub weighted: bool,
    pub outer: usize,
    pub inner: usize,
    pub lanes: usize,
    pub part_len: usize,
    pub parts: usize,
    /// The parts that the launch adds up itself, or 0 if it leaves them to a second one.
    pub parts_to_add: usize,
    pub range: NdRange,
}

impl ProductPlan {
    /// The results of one part.
    pub fn len(&self) -> usize {
        if self.is_dot { self.outer } else { self.inner }
    }

    /// The lines of results that the launch gives.
    pub fn result_lines(&self) -> usize {
        if self.parts_to_add > 0 { 1 } else { self.parts }
    }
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

    pub fn product(&self, MatrixSize { rows, columns, layout }: MatrixSize) -> ProductPlan {
        match layout {
            Layout::RowMajor => self.plan(true, rows, columns, true),
            Layout::ColumnMajor => self.plan(false, columns, rows, true),
        }
    }

    /// Adds up the parts of `first`.
    pub fn finish(&self, first: &ProductPlan) -> ProductPlan {
        self.plan(false, first.parts, first.len(), false)
    }

    fn plan(&self, is_dot: bool, outer: usize, inner: usize, weighted: bool) -> ProductPlan {
        let is_wide = self.shape != Shape::Cpu && weighted && inner.is_multiple_of(self.width);
        let chunks = if is_wide { inner / self.width } else { inner };
        let (len, summed) = if is_dot { (outer, inner) } else { (inner, outer) };
        let group = self.group_size;
        // Parts must be added up, so there are only enough to fill the device with loads under way.
        let has_deep_loads = is_wide && !is_dot;
        let busy = self.busy_items / if has_deep_loads { 4 } else { 2 };

        let narrow_lanes = inner.div_ceil(NARROW_VECTORS * self.width).next_power_of_two();
        let is_narrow =
            is_dot && self.shape != Shape::Cpu && inner <= group && narrow_lanes * 32 <= group;

        // The lanes, the work-groups that one part needs, and the step that parts are cut in.
        let (lanes, blocks, step) = match (self.shape, is_dot) {
            (Shape::Cpu, true) => {
                let lanes = ((1 << 16) / inner.max(1)).clamp(1, MAX_CPU_LANES);
                (lanes, outer.div_ceil(lanes), 1 << 14)
            }
            (Shape::Cpu, false) => (MAX_CPU_LANES, inner.div_ceil(MAX_CPU_LANES), 64),
            (_, true) if is_narrow => (narrow_lanes, outer.div_ceil(group / narrow_lanes), group),
            (_, true) => {
                // A warp shares a line, or several warps if there are too few lines for all of them.
                let most = (group / outer.div_ceil(LINES).next_power_of_two()).max(group.min(32));
                let lanes = (chunks / if is_wide { 2 } else { 16 }).next_power_of_two().min(most);
                (lanes, outer.div_ceil(group / lanes * LINES), 16 * lanes * self.width)
            }
            (_, false) => {
                // As many teams as it takes to fill the device, but each keeps several lines.
                let teams =
                    (self.busy_items / 2 / chunks.max(1)).min(outer / 8).max(1).next_power_of_two();
                let lanes = (group / teams)
                    .max(if weighted { 16 } else { 1 })
                    .min(group)
                    .min(chunks.next_power_of_two());
                (lanes, chunks.div_ceil(lanes), DEPTH * group / lanes)
            }
        };
        let wanted_parts = if weighted { (busy / (blocks * group).max(1)).max(1) } else { 1 };
        let part_len = summed.div_ceil(wanted_parts).clamp(1, MAX_PART).next_multiple_of(step);
        let parts = summed.div_ceil(part_len).max(1);

        let adds_parts = self.shape == Shape::Nvidia
            && parts > 1
            && blocks <= MOST_BLOCKS
            && outer * inner / self.width <= MOST_VECTORS_IN_ONE_LAUNCH;
        let parts_to_add = if adds_parts { parts } else { 0 };

        let launch_len: usize = if self.shape == Shape::Cpu { 1 << 28 } else { 1 << 31 };
        let per_group = (len.div_ceil(blocks.max(1)) * part_len.min(summed)).max(1);
        let range = NdRange::groups(blocks * parts, group)
            .sliced((launch_len / per_group).saturating_mul(group));
        ProductPlan {
            is_dot,
            is_narrow,
            is_wide,
            weighted,
            outer,
            inner,
            lanes,
            part_len,
            parts,
            parts_to_add,
            range,
        }
    }
}
