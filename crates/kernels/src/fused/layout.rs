//! The sizes of a pass's tiles and steps. With one array they are those of the plain job.

use cl_actors::{DeviceInfo, Result};

use super::hooks::{Hooks, Store};
use crate::reduce;
use crate::shape::Shape;
use crate::tuning::{Tiling, Tuning};

/// About how many instructions the unrolled copies of a pass's hooks may have. It bounds the build's time.
const MOST_UNROLLED: usize = 1600;

/// The 16-byte loads that a work-item has under way at once.
const LOADS_AT_ONCE: usize = 9;

/// The steps of a GPU's tile in a pass that only stores. Short tiles keep all of a device busy.
const STEPS_OF_A_MAP: usize = 4;

#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    pub tiling: Tiling,
    /// The places that a work-item takes in a step.
    pub width: usize,
    /// The steps whose loads are under way at once.
    pub loads: usize,
    /// The places of a row, if the pass keeps rows in local memory.
    pub row_len: Option<usize>,
}

/// The size of the elements in each of a pass's sets of rows.
pub(super) fn row_elements(hooks: &Hooks) -> impl Iterator<Item = usize> {
    let kept = hooks.kept().map(|output| hooks.outputs[output].1.bytes.max(4));
    hooks.scans.iter().map(|scan| scan.data_type.bytes()).chain(kept)
}

impl Layout {
    pub fn new(hooks: &Hooks, tuning: Option<Tuning>, device: &DeviceInfo) -> Result<Self> {
        let mut tuning = Tuning::or_best(tuning, device)?;
        let streams = hooks.streams.iter().map(|stream| hooks.arrays[stream.array]);
        let stores = hooks.outputs_that(|store| matches!(store, Store::Each { .. }));
        let moved = Vec::from_iter(streams.chain(stores.map(|output| hooks.outputs[output].1)));
        let folded = || hooks.folds.iter().map(|fold| fold.values.bytes());
        let sizes =
            moved.iter().map(|stored| stored.bytes).chain(folded()).chain(row_elements(hooks));
        let (widest, weight) = (sizes.max().unwrap_or(4), hooks.weight.max(1));
        let width = match tuning.shape {
            _ if moved.iter().any(|stored| stored.unsigned().is_none()) => 1,
            Shape::Cpu => 8,
            _ if weight > MOST_UNROLLED / 64 => (16 / widest).min(4),
            _ => 16 / widest,
        };
        let most_steps = (MOST_UNROLLED / (weight * width)).max(1);
        let loads = (LOADS_AT_ONCE / hooks.streams.len().max(1)).max(2);
        let (tile_len, loads, row_len) = match tuning.shape {
            Shape::Cpu => {
                let held = folded().chain(row_elements(hooks)).max().unwrap_or(widest).max(4);
                (reduce::tile_len(tuning, held, width).max(1).next_multiple_of(width), 1, None)
            }
            _ if hooks.stages() > 0 => {
                // Scans that only feed folds wait for each other and not for memory. Fewer and
                // longer rows share those waits among more values.
                let only_reads =
                    hooks.outputs.iter().all(|output| matches!(output.0, Store::Single));
                let has_room = tuning.group_size >= 256 && most_steps > 2 * tuning.vectors;
                if hooks.scans.len() > 1 && only_reads && tuning.look_back && has_room {
                    tuning.group_size /= 2;
                    tuning.vectors = 2 * tuning.vectors + 1;
                }
                let row_len = row_len(hooks, tuning, most_steps * width, device);
                (tuning.group_size * row_len, loads.min(row_len / width), Some(row_len))
            }
            _ => {
                // Each fold makes the end of a tile dearer, so several get longer tiles.
                let tile_len = match hooks.folds.len() {
                    0 => tuning.group_size * STEPS_OF_A_MAP * width,
                    1 | 2 => reduce::tile_len(tuning, widest, width),
                    _ => 2 * reduce::tile_len(tuning, widest, width),
                };
                let steps = tile_len / (tuning.group_size * width);
                (tile_len, 1 << loads.min(steps).min(most_steps.div_ceil(2)).ilog2(), None)
            }
        };
        Ok(Self { tiling: Tiling { tuning, tile_len, value_bytes: 1 }, width, loads, row_len })
    }

    /// The tiles of so many places. Even none have one, which writes the counts and the single values.
    pub fn tiles(&self, len: usize) -> usize {
        len.div_ceil(self.tiling.tile_len).max(1)
    }
}

/// The longest row that the tuning, the device's local memory and the build's time allow.
fn row_len(hooks: &Hooks, tuning: Tuning, most: usize, device: &DeviceInfo) -> usize {
    let widest = row_elements(hooks).max().unwrap_or(4);
    let narrowest = row_elements(hooks).min().unwrap_or(4);
    // A row is whole vectors of each type. A selection needs an even number, and marks it in one word.
    let (unit, most) =
        if hooks.keeps() { (32 / narrowest, most.min(32)) } else { (16 / narrowest, most) };
    let fits = |len: &usize| {
        // Each work-item has a row, its marks and a fold's scratch, and look-back has scratch too.
        let bytes = tuning.group_size * (((len * widest) | 16) + len / 2 + 16) + 3072;
        bytes as u64 <= device.local_memory
    };
    let longest = (tuning.vectors * 16 / widest).min(most) / unit;
    (1..=longest).rev().map(|units| units * unit).find(fits).unwrap_or(unit)
}
