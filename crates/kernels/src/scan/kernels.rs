//! Builds the scan's program for a device.

use cl_actors::{Device, Error, NdRange, Program, Result, Status};

use super::{Scan, Tuning};
use crate::blocks::{Source, with_file};
use crate::number::{Holds, Number};
use crate::shape::Shape;

/// How far ahead of its own tile a work-group has the cache read. Enough to cover the wait for
/// earlier tiles, and little enough to stay in the cache until it is used.
const PREFETCH_BYTES: usize = 4 << 20;

/// How an array is cut up.
#[derive(Clone, Copy, Debug)]
pub(super) struct Tiling {
    pub tuning: Tuning,
    pub tile_len: usize,
}

impl Tiling {
    pub fn tiles(self, len: usize) -> usize {
        len.div_ceil(self.tile_len)
    }

    /// A work-group for each tile.
    pub fn each_tile(self, len: usize) -> NdRange {
        let Tuning { group_size, launch_len, .. } = self.tuning;
        NdRange::groups(self.tiles(len), group_size).sliced(launch_len / self.tile_len * group_size)
    }

    /// The same, if there is a base for each tile.
    pub fn each_tile_with(self, len: usize, bases: usize) -> Result<NdRange> {
        match self.tiles(len) {
            tiles if tiles == bases => Ok(self.each_tile(len)),
            tiles => Err(Error::invalid(format!(
                "{len} values make {tiles} tiles, but {bases} bases came with them"
            ))),
        }
    }

    /// One work-group, unless there is nothing to do.
    pub fn one_group(self, len: usize) -> NdRange {
        NdRange::groups(len.min(1), self.tuning.group_size)
    }
}

impl<T: Number, S: Holds<T>> Scan<T, S> {
    /// The kernels themselves, so that the benchmark can call them by hand. Not a stable interface.
    #[doc(hidden)]
    pub async fn program(self, device: &Device) -> Result<Program> {
        Ok(self.build(device).await?.0)
    }

    pub(super) async fn build(&self, device: &Device) -> Result<(Program, Tiling)> {
        let (source, tiling) = self.source(device)?;
        Ok((source.build().await?, tiling))
    }

    pub(super) fn source(&self, device: &Device) -> Result<(Source, Tiling)> {
        let tuning = self.tuning.unwrap_or_else(|| Tuning::best(device.info()));
        tuning.check(device.info())?;
        let tile_len = tuning.tile_len::<T, S>();
        let source = Source::new(device).operator::<T, S>(self.op)?;
        let source = match tuning.shape {
            Shape::Cpu => with_file!(
                source
                    .define("TILE_LEN", tile_len)
                    .define("CACHE_BYTES", device.info().global_cache / 2),
                "cpu.cl"
            ),
            Shape::Gpu | Shape::Nvidia => {
                let source = source
                    .groups(tuning.shape, tuning.group_size)?
                    .scans()
                    .tiles(tuning.row_vectors::<T, S>());
                with_file!(
                    source.define("PREFETCH_TILES", PREFETCH_BYTES / (tile_len * size_of::<T>())),
                    "gpu.cl"
                )
            }
        };
        Ok((source, Tiling { tuning, tile_len }))
    }
}

pub(super) fn overflow<S: Number>(_: Status) -> Error {
    Error::Overflow(format!("a running sum does not fit {}", S::RUST_NAME))
}
