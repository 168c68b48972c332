//! How a sort cuts its keys into tiles.

use cl_actors::DeviceInfo;

use crate::route::Bytes;
use crate::shape::Shape;
use crate::tuning::{Tiling, Tuning};

pub(super) const DIGITS: usize = 256;

/// A work-item holds its row in private memory.
const LONGEST_ROW: usize = 128;

/// The sizes that the actors work with.
#[derive(Clone, Copy)]
pub(super) struct SortSizes {
    pub tiling: Tiling,
    pub payload_bytes: usize,
}

impl SortSizes {
    pub fn new(
        tuning: Tuning,
        key_bytes: usize,
        payload_bytes: usize,
        device: &DeviceInfo,
    ) -> Self {
        // A key takes a register of 32 bits, however short it is.
        let held_bytes = key_bytes.max(4);
        let (tuning, tile_len) = match tuning.shape {
            // A tile leaves a part of a cache line at both ends of each digit's share, so it is long.
            Shape::Cpu => (tuning, 4 * tuning.vectors * 16 / held_bytes),
            _ => in_local_memory(tuning, held_bytes.max(payload_bytes), device),
        };
        Self { tiling: Tiling { tuning, tile_len, value_bytes: key_bytes }, payload_bytes }
    }

    /// One count for each digit of each tile.
    pub fn counts(self, keys: &Bytes) -> usize {
        DIGITS * self.tiling.tiles(keys)
    }
}

/// A GPU's tile passes through local memory, as elements of at most `widest` bytes.
fn in_local_memory(mut tuning: Tuning, widest: usize, device: &DeviceInfo) -> (Tuning, usize) {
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
    (tuning, tuning.group_size * row_len)
}
