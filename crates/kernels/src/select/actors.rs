//! A selection's kernels as actors: one pass with look-back, or count, scan and write.

use cl_actors::{Error, Pipeline, Program, Result};

use super::program::{Selection, Test};
use crate::blocks::look_back_words;
use crate::element::DataType;
use crate::route::{Bytes, Needs, Route, at_once};
use crate::scan;
use crate::tuning::Tiling;

/// The values and their flags. Where no flags are read, the values stand in for them.
type Flagged = (Bytes, Bytes);

const PLACE_BYTES: usize = size_of::<u64>();

/// Declares `SELECT_PARAMETERS`, with `input` or `input_kept`.
macro_rules! flagged {
    ($declared:expr, $input:ident, $tiling:ident) => {
        ($declared.named("select").direct().$input().with_extent().$input().with_extent())
            .range(move |(values, ..)| $tiling.each_tile(values))
    };
}

impl Selection {
    /// From the values, and their flags if they have any, to those that are kept.
    pub async fn values(self) -> Result<Route<()>> {
        let has_flags = self.test == Test::Flag;
        let (program, tiling) = self.build(false).await?;
        let pair_up = Pipeline::inline("select", move |(arrays, ()): (Vec<Bytes>, ())| {
            let (values, flags) = (arrays[0].clone(), arrays[arrays.len() - 1].clone());
            match has_flags.then(|| (values.len() / tiling.value_bytes, flags.len())) {
                Some((values, flags)) if values != flags => {
                    Err(Error::invalid(format!("there are {values} values, but {flags} flags")))
                }
                _ => Ok((values, flags)),
            }
        });
        let select = Pipeline::rearrange(|kept| vec![kept])
            * select(&program, tiling, tiling.value_bytes).await?
            * pair_up;
        let needs = if has_flags { Needs::LENGTH } else { Needs::NOTHING };
        Ok(at_once(program.device(), &[needs; 2], &select))
    }

    /// From the values to the first of each run, and its length.
    pub async fn runs(self) -> Result<Route<()>> {
        let (program, tiling) = self.build(true).await?;
        let runs = match tiling.tuning.look_back {
            true => runs_in_one_pass(&program, tiling).await?,
            false => runs_from_starts(&program, tiling).await?,
        };
        let runs = Pipeline::rearrange(|(firsts, lengths)| vec![firsts, lengths])
            * runs
            * Pipeline::rearrange(|(mut arrays, ()): (Vec<Bytes>, ())| {
                (arrays[0].clone(), arrays.remove(0))
            });
        Ok(at_once(program.device(), &[Needs::NOTHING], &runs))
    }
}

/// From the values to the first of each run, and its length.
type Runs = Pipeline<Flagged, (Bytes, Bytes)>;

async fn runs_in_one_pass(program: &Program, tiling: Tiling) -> Result<Runs> {
    let runs = flagged!(program.kernel::<Flagged>("select_one_pass"), input, tiling)
        .persistent::<u32>(move |(values, _)| 2 * look_back_words(tiling.tiles(values)))
        .generation()
        .whole_output::<Bytes>(|(values, _)| values.max_len())
        .counted(tiling.value_bytes)
        .whole_output::<Bytes>(move |(values, _)| tiling.len(values) * PLACE_BYTES)
        .counted(PLACE_BYTES);
    // SAFETY: as for the one pass of `select`, with two states for each tile.
    unsafe { runs.spawn() }.await
}

/// Selects the places where runs start, and then measures the runs.
async fn runs_from_starts(program: &Program, tiling: Tiling) -> Result<Runs> {
    let measure = (program.kernel::<(Bytes, Bytes)>("measure_runs").named("select"))
        .input()
        .with_extent()
        .input()
        .with_extent()
        .whole_output::<Bytes>(|(_, values)| values.max_len())
        .as_long_as(0)
        .whole_output::<Bytes>(|(starts, _)| starts.max_len())
        .as_long_as(0)
        .range(move |(_, values)| tiling.each_tile(values));
    // SAFETY: the starts are places in these very values, with room for one for each of them. The
    // kernel writes both results for each start.
    Ok(unsafe { measure.direct().spawn() }.await?
        * select(program, tiling, PLACE_BYTES).await?.carrying()
        * Pipeline::rearrange(|(values, flags): Flagged| ((values.clone(), flags), values)))
}

/// Both forms end in a kernel that has room to keep everything, and tells how much it kept.
async fn select(
    program: &Program,
    tiling: Tiling,
    kept_bytes: usize,
) -> Result<Pipeline<Flagged, Bytes>> {
    let room = move |values: &Bytes| tiling.len(values) * kept_bytes;
    if tiling.tuning.look_back {
        let one_pass = flagged!(program.kernel::<Flagged>("select_one_pass"), input, tiling)
            .persistent::<u32>(move |(values, _)| look_back_words(tiling.tiles(values)))
            .generation()
            .whole_output::<Bytes>(move |(values, _)| room(values))
            .counted(kept_bytes);
        // SAFETY: there is a flag for each value and a state for each tile. The kernel keeps at most
        // every value, and writes all that it counts. It trusts only states that carry this launch's
        // generation, which no earlier launch can have left.
        return unsafe { one_pass.spawn() }.await;
    }
    let count = flagged!(program.kernel::<Flagged>("count_kept"), input_kept, tiling)
        .output::<Bytes>(move |(values, _)| (tiling.tiles(values) + 1) * PLACE_BYTES);
    let write = flagged!(program.kernel::<(Bytes, Bytes, Bytes)>("write_kept"), input, tiling)
        .input()
        .whole_output::<Bytes>(move |(values, ..)| room(values))
        .counted(kept_bytes);
    // SAFETY: as for one pass; and no tile's base is above the number of values before it.
    let (count, write) = unsafe { (count.spawn(), write.spawn()) };
    Ok(write.await?
        * Pipeline::rearrange(|(bases, (values, flags))| (values, flags, bases))
        * scan::of_counts(program.device(), DataType::U64, tiling.tuning).await?.carrying()
        * Pipeline::rearrange(|(values, flags, counts)| (counts, (values, flags)))
        * count.await?)
}
