//! The kernel actors of a selection: one pass with look-back, or count, scan and write.

use cl_actors::{Device, Error, MemRef, Pipeline, Program, Result};

use crate::blocks::{Source, look_back_words, with_file};
use crate::glue::arrange;
use crate::job::{Actors, Bytes, NewBytes};
use crate::scan::Scan;
use crate::shape::Shape;
use crate::tuning::{Tiling, Tuning};

/// What decides whether a value is kept.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Test {
    Flag,
    Predicate,
    NewRun,
}

/// The values and their flags. Where no flags are read, the values stand in for them.
type Flagged = (Bytes, Bytes);

pub(super) struct Selection {
    pub device: Device,
    /// With the order of the values, and the predicate if there is one.
    pub source: Source,
    pub test: Test,
    pub value_bytes: usize,
    pub tuning: Tuning,
}

impl Selection {
    /// From the values, and their flags if they have any, to those that are kept.
    pub async fn values(self) -> Result<Actors> {
        let (.., select) = self.spawn(false).await?;
        Ok(arrange("select", |kept| vec![kept])
            * select
            * arrange("select", |arrays: Vec<Bytes>| {
                (arrays[0].clone(), arrays[arrays.len() - 1].clone())
            }))
    }

    /// From the values to the first of each run, and its length.
    pub async fn runs(self) -> Result<Actors> {
        let value_bytes = self.value_bytes;
        let (program, tiling, find_starts) = self.spawn(true).await?;
        let runs = |starts: &NewBytes| starts.len() / size_of::<u64>();
        let measure = program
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

    /// A stage to the values that are kept, or to their places.
    async fn spawn(self, places: bool) -> Result<(Program, Tiling, Pipeline<Flagged, NewBytes>)> {
        let Self { device, source, test, value_bytes, tuning } = self;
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
        let program = source.build().await?;

        let kept_bytes = if places { size_of::<u64>() } else { value_bytes };
        let len = move |values: &Bytes| values.len() / value_bytes;
        let each_tile = move |(values, flags): &Flagged| match (len(values), flags.len()) {
            (values, flags) if test == Test::Flag && values != flags => {
                Err(Error::invalid(format!("there are {values} values, but {flags} flags")))
            }
            (values, _) => Ok(tiling.each_tile(values)),
        };
        // Both forms end in a kernel that has room to keep everything, and tells how much it kept.
        macro_rules! keeping {
            ($declared:expr) => {
                $declared
                    .whole_output::<NewBytes>(move |(values, ..)| len(values) * kept_bytes)
                    .whole_output::<Vec<u64>>(|_| 1)
                    .scalar_with(move |(values, ..)| len(values) as u64)
                    .named("select")
                    .direct()
            };
        }
        let select = if tuning.look_back {
            let one_pass = program
                .kernel::<Flagged>("select_one_pass")
                .input()
                .input()
                .persistent::<u32>(move |(values, _)| look_back_words(tiling.tiles(len(values))))
                .generation();
            // SAFETY: there is a flag for each value and a state for each tile. The kernel keeps at
            // most every value, and what it leaves unwritten is cut off below.
            unsafe { keeping!(one_pass).try_range(each_tile).spawn() }.await?
        } else {
            let count = program
                .kernel::<Flagged>("count_kept")
                .named("select")
                .input_kept()
                .input_kept()
                .output::<MemRef<u64>>(move |(values, _)| tiling.tiles(len(values)) + 1)
                .scalar_with(move |(values, _)| len(values) as u64)
                .try_range(each_tile);
            let scan = Scan::<u64>::exclusive().wrapping().tuning(tuning).fastest(&device).await?;
            let write = program.kernel::<(Bytes, Bytes, MemRef<u64>)>("write_kept");
            let write = keeping!(write.input().input().input())
                .range(move |(values, ..)| tiling.each_tile(len(values)));
            // SAFETY: as above; and no tile's base is above the number of values before it.
            let (count, write) = unsafe { (count.direct().spawn(), write.spawn()) };
            write.await?
                * arrange("select", |(bases, (values, flags))| (values, flags, bases))
                * scan.carrying::<Flagged>()
                * arrange("select", |(values, flags, counts)| (counts, (values, flags)))
                * count.await?
        };
        let cut = arrange("select", move |(mut kept, count): (NewBytes, Vec<u64>)| {
            kept.truncate(count[0] as usize * kept_bytes);
            kept
        });
        Ok((program, tiling, cut * select))
    }
}
