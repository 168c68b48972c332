//! Offsets, from the segments' lengths or for segments of one length.

use cl_actors::{Pipeline, Program, Result};

use crate::blocks::{Op, Source, with_file};
use crate::element::DataType;
use crate::fused::Feed;
use crate::launcher::Parameter::{Array, Counted, Number, Whole};
use crate::launcher::{Launch, launcher};
use crate::route::{Bytes, several};
use crate::scan::AnyScan;
use crate::tuning::Tiling;

const OFFSET_BYTES: usize = size_of::<u64>();

async fn program(feed: &Feed) -> Result<(Program, Tiling)> {
    let (tiling, tuning) = (feed.tiling(2), feed.tuning);
    let source = Source::new(&feed.device).groups(tuning.shape, tuning.group_size)?;
    let source = source.define("TILE_LEN", tiling.tile_len);
    Ok((with_file!(source, "offsets.cl").build().await?, tiling))
}

/// From n lengths to n + 1 offsets, all `u64`. Their number may stay on the device.
pub(in crate::groups) async fn of_lengths(feed: &Feed) -> Result<Pipeline<Bytes, Bytes>> {
    let sums = AnyScan { op: Op::Sum, result: DataType::U64, inclusive: true, wrapping: false };
    let ((program, tiling), sums) =
        futures::try_join!(program(feed), sums.starting_at_zero(&feed.device, feed.tuning))?;
    let parameters = [Array, Counted(OFFSET_BYTES)];
    // SAFETY: there is room for one more than the most ends, and the kernel writes all that it counts.
    let shift = unsafe { launcher(&program, ["offsets", "offsets_of_ends"], parameters) }.await?;
    let launch = Pipeline::rearrange(move |ends: Bytes| {
        let count = ends.max_len() / OFFSET_BYTES + 1;
        let range = tiling.groups(count.div_ceil(tiling.tile_len));
        Launch::new(range).array(ends).bytes(count * OFFSET_BYTES)
    });
    Ok(Pipeline::rearrange(only) * shift * launch * sums)
}

/// From a number of segments and their length to their offsets.
pub(in crate::groups) async fn even(feed: &Feed) -> Result<Pipeline<[usize; 2], Bytes>> {
    let (program, tiling) = program(feed).await?;
    // SAFETY: the kernel writes as many offsets as there is room for.
    let fill = unsafe { launcher(&program, ["offsets", "even_offsets"], [Whole, Number, Number]) };
    let launch = Pipeline::rearrange(move |[segments, len]: [usize; 2]| {
        let count = segments.saturating_add(1);
        let launch = Launch::new(tiling.groups(count.div_ceil(tiling.tile_len)));
        launch.bytes(count.saturating_mul(OFFSET_BYTES)).number(count).number(len)
    });
    Ok(Pipeline::rearrange(only) * fill.await? * launch)
}

fn only(results: Vec<Bytes>) -> Bytes {
    let [offsets] = several(results);
    offsets
}
