//! How a sort cuts its keys into tiles.

use cl_actors::{DeviceInfo, NdRange};

use crate::job::Bytes;
use crate::shape::Shape;
use crate::tuning::{Tiling, Tuning};

pub(super) const DIGITS: usize = 256;

/// A work-item holds its row in private memory.
const LONGEST_ROW: usize = 128;

/// The sizes that the actors work with.
#[derive(Clone, Copy)]
pub(super) struct Sizes {
    pub tiling: Tiling,
    pub key_bytes: usize,
    pub value_bytes: usize,
}

impl Sizes {
    pub fn new(tuning: Tuning, key_bytes: usize, value_bytes: usize, device: &DeviceInfo) -> Self {
        let tiling = match tuning.shape {
            // A tile leaves a part of a cache line at both ends of each digit's share, so it is long.
            Shape::Cpu => Tiling { tuning, tile_len: 4 * tuning.vectors * 16 / key_bytes },
            _ => in_local_memory(tuning, key_bytes.max(value_bytes), device),
        };
        Self { tiling, key_bytes, value_bytes }
    }

    pub fn len(self, keys: &Bytes) -> usize {
        keys.len() / self.key_bytes
    }

    pub fn each_tile(self, keys: &Bytes) -> NdRange {
        self.tiling.each_tile(self.len(keys))
    }

    /// One for each digit of each tile.
    pub fn counts(self, keys: &Bytes) -> usize {
        DIGITS * self.tiling.tiles(self.len(keys))
    }
}

/// A GPU's tile passes through local memory, as elements of at most `widest` bytes.
fn in_local_memory(mut tuning: Tuning, widest: usize, device: &DeviceInfo) -> Tiling {
    // Beside it lie each warp's tallies, and once the offsets and the scratch of the group's scan.
    // With PTX that scan leaves its scratch unused, and the compiler drops it.
    let (tally_bytes, group_bytes) = match tuning.shape {
        Shape::Nvidia => (4, 2 << 10),
        _ => (8, 4 << 10),
    };
    let fitting = |items: usize| {
        let beside = items.div_ceil(32) * DIGITS * tally_bytes + group_bytes;
        (device.local_memory as usize).saturating_sub(beside) / items / widest
    };
    // A work-item looks after at least one digit.
    tuning.group_size = tuning.group_size.min(DIGITS);
    while tuning.group_size > 32 && fitting(tuning.group_size) < 2 {
        tuning.group_size /= 2;
    }
    // A smaller group takes longer rows, so that the counts stay a small share of the memory.
    let wanted = tuning.vectors * 16 * (DIGITS / tuning.group_size).min(4) / widest;
    // An odd length spreads keys that are in order already over the banks.
    let row_len = (wanted | 1).min(fitting(tuning.group_size)).clamp(1, LONGEST_ROW);
    Tiling { tuning, tile_len: tuning.group_size * row_len }
}
