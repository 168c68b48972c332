//! The sizes of the jobs that work in tiles, for each kind of device.

use cl_actors::{DeviceInfo, Error, Memory, NdRange, Result};

use crate::shape::Shape;

/// The kernels and sizes of a scan, or of a job that is built from its blocks. The array is cut into
/// tiles, one for each work-group.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Tuning {
    /// The family of kernels.
    pub shape: Shape,
    /// The work-items of a group: a power of two, at least 32 for [`Shape::Nvidia`] and 1 for [`Shape::Cpu`].
    /// A sort takes at most 256.
    pub group_size: usize,
    /// The 16-byte vectors of results that each work-item makes: at least 2, and for
    /// [`Shape::Cpu`] a multiple of 4. The other jobs derive their own sizes from this.
    pub vectors: usize,
    /// Whether work-groups use each other's results within a launch, so that long input takes one pass
    /// with look-back instead of three phases. A device that may starve a work-group which has started
    /// can hang on this. Not for [`Shape::Cpu`].
    pub look_back: bool,
    /// The most elements in one launch.
    pub launch_len: usize,
}

impl Tuning {
    /// The fastest known tuning for a device.
    pub fn best(device: &DeviceInfo) -> Self {
        Self::of_shape(Shape::best(device), device)
    }

    /// The fastest known tuning of one shape.
    pub fn of_shape(shape: Shape, device: &DeviceInfo) -> Self {
        let (group_size, vectors, look_back, launch_len) = match shape {
            Shape::Cpu => (1, 16384, false, 1 << 26),
            Shape::Gpu => (256, 5, false, 1 << 28),
            Shape::Nvidia => (256, 9, true, 1 << 31),
        };
        let mut tuning = Self { shape, group_size, vectors, look_back, launch_len };
        while tuning.group_size > 1 && !tuning.fits(device) {
            tuning.group_size /= 2;
        }
        tuning
    }

    /// The elements of a scan's tile, for values of type `T` and results of type `S`.
    pub fn tile_len<T, S>(&self) -> usize {
        self.group_size * self.row_vectors(size_of::<T>(), size_of::<S>()) * 16 / size_of::<S>()
    }

    /// The vectors of results in a row. Values are loaded with at least 32 bits, and a vector of them
    /// makes two of wider results.
    pub(crate) fn row_vectors(&self, value_bytes: usize, result_bytes: usize) -> usize {
        self.vectors - self.vectors % (result_bytes / value_bytes.max(4))
    }

    fn fits(&self, device: &DeviceInfo) -> bool {
        // The local memory of a work-group: the tile's rows, the scratch for the group's scan and
        // look-back, the segment ends, and a few more words.
        let local_memory =
            self.group_size * (self.vectors | 1) * 16 + self.group_size.max(256) * 17 + 512;
        self.group_size <= device.max_work_group_size.min(device.max_work_item_sizes[0])
            && (self.shape == Shape::Cpu || local_memory as u64 <= device.local_memory)
    }

    /// The chosen tuning if the device can run it, or the best one if none is chosen.
    pub(crate) fn or_best(chosen: Option<Self>, device: &DeviceInfo) -> Result<Self> {
        let tuning = chosen.unwrap_or_else(|| Self::best(device));
        tuning.check(device).map(|()| tuning)
    }

    fn check(&self, device: &DeviceInfo) -> Result<()> {
        let suits_shape = match self.shape {
            Shape::Cpu => self.group_size == 1 && self.vectors.is_multiple_of(4) && !self.look_back,
            Shape::Gpu => true,
            Shape::Nvidia => self.group_size >= 32,
        };
        let in_bounds = self.group_size.is_power_of_two()
            && self.group_size <= 1024
            && (2..=1 << 20).contains(&self.vectors);
        if suits_shape && in_bounds && self.fits(device) {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "{self:?} breaks a rule of its fields, or is too large for {}",
            device.name
        )))
    }
}

/// How an array is cut into tiles. If its length is still on the device, the tiles cover `max_len()`,
/// and those past the true end are empty.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Tiling {
    pub tuning: Tuning,
    pub tile_len: usize,
    /// The size of a value in memory.
    pub value_bytes: usize,
}

impl Tiling {
    /// The array's `max_len()` in values of `value_bytes`, even if the array is typed as bytes.
    pub fn len<M: Memory>(self, array: &M) -> usize {
        array.max_len() * size_of::<M::Element>() / self.value_bytes
    }

    pub fn tiles(self, array: &impl Memory) -> usize {
        self.len(array).div_ceil(self.tile_len)
    }

    /// So many work-groups, in launches of well under a second.
    pub fn groups(self, tiles: usize) -> NdRange {
        let Tuning { group_size, launch_len, .. } = self.tuning;
        NdRange::groups(tiles, group_size).sliced(launch_len / self.tile_len * group_size)
    }

    /// A work-group for each tile.
    pub fn each_tile(self, array: &impl Memory) -> NdRange {
        self.groups(self.tiles(array))
    }

    /// A work-group for each tile. It is an error unless there is one base for each tile.
    pub fn each_tile_with(self, array: &impl Memory, bases: usize) -> Result<NdRange> {
        match (self.len(array), self.tiles(array)) {
            (_, tiles) if tiles == bases => Ok(self.groups(tiles)),
            (len, tiles) => Err(Error::invalid(format!(
                "{len} values make {tiles} tiles, but {bases} bases came with them"
            ))),
        }
    }

    /// One work-group, unless there is nothing to do.
    pub fn one_group(self, len: usize) -> NdRange {
        NdRange::groups(len.min(1), self.tuning.group_size)
    }
}
