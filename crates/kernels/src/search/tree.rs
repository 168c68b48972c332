//! The size of an index, and how keys are shared out; see `index.cl`.

use cl_actors::{DeviceInfo, NdRange};

use crate::shape::Shape;

/// The elements that a work-group checks, or puts in the index.
pub(super) const CHECK_LEN: usize = 4096;

/// The most of the top level that a GPU holds in local memory. More would leave too little of the
/// cache, which shares that memory, for the loads from the lower levels.
const TOP_BYTES: u64 = 16 << 10;

#[derive(Clone, Copy, Debug)]
pub(super) struct Tree {
    pub shape: Shape,
    pub group_size: usize,
    /// A node is a cache line on a CPU, and for 32-bit keys one memory sector on a GPU.
    pub fan_bits: u32,
    /// The most keys that a work-group holds in local memory.
    pub longest_top: usize,
    busy_groups: usize,
}

impl Tree {
    pub fn new(key_bytes: usize, shape: Shape, device: &DeviceInfo) -> Self {
        let fan_bits = if shape == Shape::Cpu && key_bytes == 4 { 4 } else { 3 };
        let top_bytes = 1 << (device.local_memory * 3 / 4).min(TOP_BYTES).ilog2();
        let longest_top =
            if shape == Shape::Cpu { (1 << fan_bits) - 1 } else { top_bytes / key_bytes };
        let group_size = shape.group_size(device);
        Self {
            shape,
            group_size,
            fan_bits,
            longest_top,
            busy_groups: if shape == Shape::Cpu { 4 } else { 2 } * shape.busy_items(device)
                / group_size,
        }
    }

    fn level_len(self, len: usize, level: u32) -> usize {
        len >> (self.fan_bits * level)
    }

    /// The lowest level that has at most so many keys.
    fn level_within(self, len: usize, keys: usize) -> u32 {
        (0..).find(|&level| self.level_len(len, level) <= keys).unwrap_or_default()
    }

    /// The levels above the array.
    pub fn levels(self, len: usize) -> u32 {
        self.level_within(len, (1 << self.fan_bits) - 1)
    }

    /// The level that a search for so many keys starts from. A work-group loads it first, so it is not much
    /// longer than the group's share of the keys.
    pub fn top_level(self, len: usize, keys: usize) -> u32 {
        self.level_within(len, self.longest_top.min(4 * self.share(keys)))
    }

    pub fn index_len(self, len: usize) -> usize {
        (1..=self.levels(len))
            .map(|level| (self.level_len(len, level) | ((1 << self.fan_bits) - 1)) + 1)
            .sum()
    }

    /// The keys that a work-group takes.
    pub fn share(self, keys: usize) -> usize {
        (keys / self.busy_groups).clamp(256, 1 << 16).next_multiple_of(256)
    }

    /// A work-group for each `share` of `len`.
    pub fn range(self, len: usize, share: usize) -> NdRange {
        let launch_len = if self.shape == Shape::Cpu { 1 << 23 } else { 1 << 28 };
        NdRange::groups(len.div_ceil(share), self.group_size)
            .sliced(launch_len / share * self.group_size)
    }

    /// Whether an array that is searched once for so many keys is better off without an index.
    pub fn needs_no_index(self, len: usize, keys: usize) -> bool {
        len <= 1 << 28 && keys <= if self.shape == Shape::Cpu { 1 << 11 } else { 1 << 18 }
    }
}
