//! A selection without its element type: its program, and the stages around its kernels.

use cl_actors::Result;

use super::kernels::{Kernels, Sizes};
use crate::blocks::{Source, with_file};
use crate::glue::arrange;
use crate::job::{Actors, Bytes, NewBytes};
use crate::shape::Shape;
use crate::tuning::{Tiling, Tuning};

/// What decides whether a value is kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Test {
    Flag,
    Predicate,
    NewRun,
}

pub(super) struct Selection {
    /// With the order of the values, and the predicate if there is one.
    pub source: Source,
    pub test: Test,
    pub value_bytes: usize,
    pub tuning: Tuning,
}

impl Selection {
    /// From the values, and their flags if they have any, to those that are kept.
    pub async fn values(self) -> Result<Actors> {
        let select = self.build(false).await?.spawn().await?;
        Ok(arrange("select", |kept| vec![kept])
            * select
            * arrange("select", |arrays: Vec<Bytes>| {
                (arrays[0].clone(), arrays[arrays.len() - 1].clone())
            }))
    }

    /// From the values to the first of each run, and its length.
    pub async fn runs(self) -> Result<Actors> {
        let kernels = self.build(true).await?;
        let (Sizes { tiling, value_bytes, .. }, find_starts) =
            (kernels.sizes, kernels.spawn().await?);
        let runs = |starts: &NewBytes| starts.len() / size_of::<u64>();
        let measure = kernels
            .program
            .kernel::<(NewBytes, Bytes)>("measure_runs")
            .input()
            .input()
            .whole_output::<NewBytes>(move |(starts, _)| runs(starts) * value_bytes)
            .whole_output::<NewBytes>(|(starts, _)| starts.len())
            .scalar_with(move |(starts, _)| runs(starts) as u64)
            .scalar_with(move |(_, values)| (values.len() / value_bytes) as u64)
            .range(move |(starts, _)| tiling.each_tile(runs(starts)));
        // SAFETY: the starts are places in these very values, and the kernel writes both results for each.
        let measure = unsafe { measure.direct().spawn() }.await?;
        Ok(arrange("select", |(firsts, lengths)| vec![firsts, lengths])
            * measure
            * find_starts.carrying()
            * arrange("select", |arrays: Vec<Bytes>| {
                ((arrays[0].clone(), arrays[0].clone()), arrays[0].clone())
            }))
    }

    /// Kernels that give the values which are kept, or their places.
    async fn build(self, places: bool) -> Result<Kernels> {
        let Self { source, test, value_bytes, tuning } = self;
        // On a GPU a row's marks are the bits of one word, and its flags whole words.
        let vectors = match tuning.shape {
            Shape::Cpu => tuning.vectors,
            _ => (tuning.vectors / 4 * 4).clamp(4, 8),
        };
        let tiling = Tiling { tuning, tile_len: tuning.group_size * vectors * 16 / value_bytes };
        let source = source
            .groups(tuning.shape, tuning.group_size)?
            .flag("BY_FLAG", test == Test::Flag)
            .flag("BY_RUN", test == Test::NewRun)
            .flag("PLACES", places);
        let source = match tuning.shape {
            Shape::Cpu => {
                with_file!(
                    with_file!(source.define("TILE_LEN", tiling.tile_len), "keep.cl"),
                    "cpu.cl"
                )
            }
            _ => {
                let source = source
                    .define("RESULT", "VALUE")
                    .define("VALUE_BYTES", value_bytes)
                    .define("RESULT_BYTES", value_bytes)
                    .counting()
                    .scans()
                    .tiles(vectors, tiling.tile_len * value_bytes);
                with_file!(with_file!(source, "keep.cl"), "gpu.cl")
            }
        };
        let kept_bytes = if places { size_of::<u64>() } else { value_bytes };
        let sizes = Sizes { tiling, value_bytes, kept_bytes, has_flags: test == Test::Flag };
        Ok(Kernels { program: source.build().await?, sizes })
    }
}
