//! The work-items of a launch.

use super::groups::{Grouping, Groups};
use crate::device::FULL_LAUNCH;
use crate::driver::{DeviceInfo, Grid, Kernel};
use crate::error::{Error, Result};

/// One to three sizes: `8`, `[640, 480]` or `[4, 4, 4]`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sizes {
    dimensions: usize,
    all: [usize; 3],
}

impl Sizes {
    fn used(&self) -> &[usize] {
        &self.all[..self.dimensions]
    }
}

impl From<usize> for Sizes {
    fn from(size: usize) -> Self {
        [size].into()
    }
}

impl<const N: usize> From<[usize; N]> for Sizes {
    fn from(sizes: [usize; N]) -> Self {
        const { assert!(N >= 1 && N <= 3, "a range has 1 to 3 dimensions") };
        let mut all = [1; 3];
        all[..N].copy_from_slice(&sizes);
        Self { dimensions: N, all }
    }
}

/// The work-items of a launch, in 1 to 3 dimensions. A range with a size of 0 launches nothing.
///
/// ```
/// use cl_actors::NdRange;
///
/// NdRange::new(1000);                              // any work-groups will do
/// NdRange::new([640, 480]).local([16, 8]).offset([0, 8]);
/// assert_eq!(NdRange::groups(4, 256), NdRange::new(1024).local(256));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NdRange {
    global: Sizes,
    local: Option<Sizes>,
    offset: Option<Sizes>,
    slice: usize,
    passes: usize,
}

impl NdRange {
    /// A range with these global sizes: a number, or an array of up to three.
    pub fn new(global: impl Into<Sizes>) -> Self {
        Self { global: global.into(), local: None, offset: None, slice: usize::MAX, passes: 1 }
    }

    /// `count` work-groups of `size` work-items, in one dimension.
    pub fn groups(count: usize, size: usize) -> Self {
        Self::new(count.saturating_mul(size)).local(size)
    }

    /// Sets the work-group's sizes, which must divide the global ones.
    pub fn local(self, local: impl Into<Sizes>) -> Self {
        Self { local: Some(local.into()), ..self }
    }

    /// Sets the first global id in each dimension.
    pub fn offset(self, offset: impl Into<Sizes>) -> Self {
        Self { offset: Some(offset.into()), ..self }
    }

    /// Cuts a long job into launches of about this many work-items along the first dimension, each
    /// of which should take well under a second. Only about two of a request's launches are on the
    /// device at a time, so other requests and the display get in between, and a request that nobody
    /// waits for stops early. The stage answers once its last launch is enqueued.
    ///
    /// Only `get_global_id(0)` counts on from slice to slice. `get_group_id(0)` starts again, and
    /// `get_global_size(0)` is the slice's.
    pub fn sliced(self, work_items: usize) -> Self {
        Self { slice: work_items, ..self }
    }

    /// Launches each slice of a range in one dimension `passes` times in a row, for work-items that
    /// would take long by themselves. `get_global_offset(1)` counts the passes from 0, and a pass sees
    /// what the one before it wrote.
    pub fn in_passes(self, passes: usize) -> Self {
        Self { passes, ..self }
    }

    /// The work-items of all passes.
    pub(super) fn items(&self) -> usize {
        self.global.all.iter().fold(self.passes, |items, &size| items.saturating_mul(size))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.global.all.contains(&0) || self.passes == 0
    }

    /// The range as the driver takes it, if this kernel can run in it.
    pub(super) fn grid(&self, kernel: &Kernel, device: &DeviceInfo) -> Result<Grid> {
        let global = self.global.used();
        let refuse = |problem: String| Err(Error::invalid(problem));
        for (what, sizes) in [("local size", self.local), ("offset", self.offset)] {
            if let Some(sizes) = sizes.filter(|sizes| sizes.dimensions != global.len()) {
                return refuse(format!(
                    "the {what} {:?} and the global size {global:?} differ in their dimensions",
                    sizes.used()
                ));
            }
        }
        if self.passes > 1 && (global.len() > 1 || self.passes > i32::MAX as usize) {
            return refuse("a range in passes has one dimension, and under 2^31 passes".to_owned());
        }
        let mut offset = [0; 3];
        if let Some(sizes) = self.offset {
            offset[..global.len()].copy_from_slice(sizes.used());
        }
        let largest = (u64::MAX >> (65 - device.address_bits.clamp(32, 64))).into();
        let items = global.iter().fold(1u128, |items, &size| items.saturating_mul(size as u128));
        if items > largest
            || (0..3).any(|d| offset[d] as u128 + self.global.all[d] as u128 > largest)
        {
            return refuse(format!(
                "the global size {global:?} reaches beyond what the device can count"
            ));
        }

        // On NVIDIA, `get_global_id` and `get_global_size` would return wrong values for such a
        // range, with no error.
        if device.compute_capability.is_some()
            && (0..3).any(|d| offset[d] + self.global.all[d] > i32::MAX as usize)
        {
            return refuse(format!(
                "the global size {global:?} and its offset reach beyond 2^31, where NVIDIA's driver miscounts; give each work-item several elements"
            ));
        }

        let local = self.local.map(|sizes| sizes.all).or(kernel.required_group);
        if let Some(all) = local {
            let local = &all[..global.len()];
            if let Some(required) = kernel.required_group.filter(|required| *required != all) {
                return refuse(format!(
                    "the local size is {local:?}, but the kernel requires {required:?}"
                ));
            }
            if all[global.len()..].iter().any(|&size| size > 1) {
                return refuse(format!(
                    "the kernel requires the local size {all:?}, which has more dimensions than the global size {global:?}"
                ));
            }
            if (0..3).any(|d| all[d] == 0 || !self.global.all[d].is_multiple_of(all[d])) {
                return refuse(format!(
                    "the local size {local:?} does not divide the global size {global:?}"
                ));
            }
            // The kernel's own limit is left to the driver: NVIDIA runs larger groups than it reports.
            let most = device.max_work_group_size;
            let items = local.iter().fold(1usize, |items, &size| items.saturating_mul(size));
            if items > most
                || local.iter().zip(&device.max_work_item_sizes).any(|(size, most)| size > most)
            {
                return refuse(format!(
                    "the local size {local:?} is too large: the device runs at most {most} work-items in a group, and at most {:?} in each dimension",
                    device.max_work_item_sizes
                ));
            }
        }
        let dimensions = if self.passes > 1 { 2 } else { global.len() };
        Ok(Grid { dimensions, offset, global: self.global.all, local })
    }

    /// Picks the work-groups of a `grid` that has none. It takes the work-items that get a launch of
    /// their own off the first dimension, and gives their number.
    pub(super) fn group(&self, grid: &mut Grid, grouping: &Grouping) -> usize {
        if grid.local.is_some() {
            return 0;
        }
        let (width, items) = (grid.global[0], grid.global.iter().product());
        let Groups { size, tail } = grouping.choose(width, items, self.slice, self.passes > 1);
        (grid.local, grid.global[0]) = (size.map(|size| [size, 1, 1]), width - tail);
        tail
    }

    fn step(&self, grid: &Grid) -> usize {
        let group = grid.local.map_or(1, |local| local[0]);
        (self.slice / group).max(1) * group
    }

    /// Whether a request can stop between the launches that make up `grid`.
    pub(super) fn can_pause(&self, grid: &Grid) -> bool {
        self.passes > 1 || grid.global[0] > self.step(grid)
    }

    /// One of the launches that make up `grid` and its `tail`, and its work; `None` after the last.
    pub(super) fn launch(&self, mut grid: Grid, tail: usize, index: usize) -> Option<(Grid, u64)> {
        let step = self.step(&grid);
        if self.is_empty() {
            return None;
        }
        let first = (index / self.passes).saturating_mul(step);
        if first >= grid.global[0] {
            let is_due = tail > 0 && index == grid.global[0].div_ceil(step);
            grid.offset[0] += std::mem::replace(&mut grid.global[0], tail);
            return is_due.then(|| (Grid { local: grid.local.map(|_| [1; 3]), ..grid }, 0));
        }
        grid.offset[0] += first;
        grid.offset[1] += index % self.passes;
        grid.global[0] = step.min(grid.global[0] - first);
        let share = if self.passes > 1 { 1.0 } else { grid.global[0] as f64 / step as f64 };
        Some((grid, (share * FULL_LAUNCH as f64) as u64))
    }
}
