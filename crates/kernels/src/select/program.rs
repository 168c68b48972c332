//! A selection without its element type, and its program.

use cl_actors::{Device, Program, Result};

use crate::blocks::{Source, with_file};
use crate::element::DataType;
use crate::shape::Shape;
use crate::tuning::{Tiling, Tuning};

/// What decides whether a value is kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Test {
    Flag,
    NewRun,
}

pub(super) struct Selection {
    pub device: Device,
    pub test: Test,
    pub element: DataType,
    pub tuning: Tuning,
}

impl Selection {
    /// Kernels that give the values which are kept, or their places.
    pub async fn build(self, places: bool) -> Result<(Program, Tiling)> {
        let Self { device, test, element, tuning } = self;
        // On a GPU, a row's keep-marks must fit the bits of one word, and its flags must fill whole
        // words.
        let vectors = match tuning.shape {
            Shape::Cpu => tuning.vectors,
            _ => (tuning.vectors / 4 * 4).clamp(4, 8),
        };
        let (wide_bytes, value_bytes) = (element.wide().bytes(), element.bytes());
        let tile_len = tuning.group_size * vectors * 16 / wide_bytes;
        // Values move as their bits, so that each keeps them.
        let source = Source::new(&device)
            .values(element.as_stored())?
            .order(element)?
            .groups(tuning.shape, tuning.group_size)?
            .flag("BY_FLAG", test == Test::Flag)
            .flag("BY_RUN", test == Test::NewRun)
            .flag("PLACES", places);
        let source = match tuning.shape {
            Shape::Cpu => {
                with_file!(with_file!(source.define("TILE_LEN", tile_len), "keep.cl"), "cpu.cl")
            }
            _ => {
                let source = source.results("VALUE", wide_bytes).define("PADDING", 0);
                let source = source.counting()?.scans().tiles(vectors, tile_len * value_bytes);
                with_file!(with_file!(source, "keep.cl").close_up(), "gpu.cl")
            }
        };
        Ok((source.build().await?, Tiling { tuning, tile_len, value_bytes }))
    }
}
