//! Builds the scan's program for a device.

use cl_actors::{Device, Error, Program, Result, Status};

use super::Scan;
use crate::blocks::{Source, with_file};
use crate::number::{Holds, Number};
use crate::shape::Shape;
use crate::tuning::{Tiling, Tuning};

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
        let tuning = Tuning::or_best(self.tuning, device.info())?;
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
                    .tiles(tuning.row_vectors::<T, S>(), tile_len * size_of::<T>());
                with_file!(source, "gpu.cl")
            }
        };
        Ok((source, Tiling { tuning, tile_len }))
    }
}

pub(super) fn overflow<S: Number>(_: Status) -> Error {
    Error::Overflow(format!("a running sum does not fit {}", S::RUST_NAME))
}
