//! How a sort cuts its keys into tiles.

use cl_actors::DeviceInfo;

use crate::route::Bytes;
use crate::shape::Shape;
use crate::tuning::{Tiling, Tuning};

pub(super) const DIGITS: usize = 256;

/// A work-item holds its row in private memory.
const LONGEST_ROW: usize = 128;

/// The row of a small tile.
const SMALL_ROW: usize = 9;

/// The most keys of a short sort, and of their bytes. Beyond that a GPU's passes are faster.
const SHORT_LEN: usize = 8192;
const SHORT_BYTES: usize = 40 << 10;

/// A histogram's tally has 16 bits, so each of its copies sees at most so many keys.
const KEYS_PER_COPY: usize = 1 << 15;

/// The sizes that the actors work with.
#[derive(Clone, Copy)]
pub(super) struct SortSizes {
    pub tiling: Tiling,
    pub payload_bytes: usize,
    /// Whether look-back runs all passes in one launch.
    pub is_one_launch: bool,
    /// The most keys of a short sort.
    pub short_len: usize,
    /// About how many work-groups the device runs at once.
    pub resident_groups: usize,
    /// With fewer tiles than this, smaller ones use the device better.
    pub filling_tiles: usize,
    /// The kernels' `COPIES` and `STATES_A_STEP`.
    pub tally_copies: usize,
    pub states_a_step: usize,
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
            // Each digit's output range has a partly written cache line at both ends for each tile,
            // so longer tiles waste less bandwidth.
            Shape::Cpu => (tuning, 4 * tuning.vectors * 16 / held_bytes),
            _ => in_local_memory(tuning, held_bytes.max(payload_bytes), device),
        };
        let short_bytes = SHORT_BYTES.min(device.local_memory as usize / 6 * 5);
        let units = device.compute_units as usize;
        Self {
            tiling: Tiling { tuning, tile_len, value_bytes: key_bytes },
            payload_bytes,
            // Long keys gain more from skipping passes than they lose in each.
            is_one_launch: key_bytes == 8,
            short_len: SHORT_LEN
                .min(short_bytes / held_bytes)
                .min(if tuning.shape == Shape::Cpu { tile_len } else { 32 * tuning.group_size })
                .next_multiple_of(32),
            resident_groups: 4 * units,
            filling_tiles: if key_bytes == 8 { units } else { 3 * units },
            tally_copies: 1
                << (short_bytes / (key_bytes.div_ceil(2) * DIGITS * 4)).clamp(1, 16).ilog2(),
            states_a_step: 4,
        }
    }

    /// The sizes for input that is too short to fill the device. A tile's time is then that of one row,
    /// and all tiles look back at once.
    pub fn with_small_tiles(self) -> Self {
        let Tiling { tuning, tile_len, .. } = self.tiling;
        let tile_len = tile_len.min(SMALL_ROW * tuning.group_size);
        let tally_copies = self.tally_copies.min(4);
        Self {
            tiling: Tiling { tile_len, ..self.tiling },
            is_one_launch: true,
            tally_copies,
            states_a_step: 16,
            ..self
        }
    }

    pub fn all_payload_bytes(self, keys: &Bytes) -> usize {
        self.tiling.len(keys) * self.payload_bytes
    }

    /// The work-groups that share a short sort.
    pub fn short_shares(self, len: usize) -> usize {
        match self.tiling.tuning.shape {
            Shape::Cpu => len.min(1),
            _ => len.div_ceil(32),
        }
    }

    /// The shares in which the digits of all keys are counted: as few as fill the device, since each
    /// adds its counts to the others'.
    pub fn counting_shares(self, keys: &Bytes) -> usize {
        let most_keys = KEYS_PER_COPY * self.tally_copies.min(self.tiling.tuning.group_size);
        let least = self.tiling.len(keys).div_ceil(most_keys);
        let filling =
            if self.is_one_launch { self.resident_groups } else { self.resident_groups * 3 / 2 };
        least.next_multiple_of(filling).min(self.tiling.tiles(keys)).max(least)
    }

    /// One count for each digit of each tile.
    pub fn counts(self, keys: &Bytes) -> usize {
        DIGITS * self.tiling.tiles(keys)
    }
}

/// A GPU's tile passes through local memory, as elements of at most `widest` bytes.
fn in_local_memory(mut tuning: Tuning, widest: usize, device: &DeviceInfo) -> (Tuning, usize) {
    // Local memory also holds each warp's digit counts, one array of offsets, and the scratch of the
    // group's scan. With PTX that scan leaves its scratch unused, and the compiler drops it.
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
    // An odd row length avoids local-memory bank conflicts when the keys are already sorted.
    let row_len = (wanted | 1).min(fitting(tuning.group_size)).clamp(1, LONGEST_ROW);
    (tuning, tuning.group_size * row_len)
}
