//! The actors of a statistic of each segment.

use std::sync::Arc;

use cl_actors::{Error, NdRange, Result, Status};

use crate::blocks::with_file;
use crate::element::DataType;
use crate::fused::Feed;
use crate::groups::call::{Actors, GroupedCall, Statistic, measured};
use crate::launcher::Parameter::{Array, Changed, Counted, Fed, Null, Number, Persistent, Whole};
use crate::launcher::{Launch, launcher, status, step};
use crate::route::{is_measured, several};
use crate::shape::Shape;
use crate::sort::{bad_ends, falling_offsets};
use crate::tuning::Tiling;

const JOB: &str = "reduce";

/// The size of a share's entry in the ledger, and of what comes before the first.
const ENTRY_BYTES: usize = 64;

/// A share's first tile begins up to so many values before it.
const LEAD_IN: usize = 32;

/// A work-group spends much of its time waiting, so this many should share a compute unit. Left to itself,
/// NVIDIA's compiler takes the registers of two.
const RESIDENT: usize = 5;
const REGISTERS: usize = 65_536 / 256 / RESIDENT / 8 * 8;

/// How the values and the segments' ends are shared out.
struct Sharing {
    feed: Feed,
    tiling: Tiling,
    most_shares: usize,
    result_bytes: usize,
    has_end: bool,
}

impl Sharing {
    /// The most segments that a call can have.
    fn segments(&self, call: &GroupedCall) -> usize {
        call.offsets
            .as_ref()
            .map_or(0, |offsets| offsets.max_len() / 8)
            .saturating_sub(self.has_end.into())
    }

    /// The number of shares, and their length.
    fn of(&self, call: &GroupedCall) -> [usize; 2] {
        let merged_len = self.feed.len(&call.fed) + self.segments(call);
        let tile_len = self.tiling.tile_len;
        let len = (merged_len.div_ceil(self.most_shares) + LEAD_IN).next_multiple_of(tile_len);
        let len = (len - LEAD_IN).max(LEAD_IN);
        [merged_len.div_ceil(len).max(1), len]
    }

    fn is_one_launch(&self, shares: usize) -> bool {
        let tuning = self.tiling.tuning;
        shares == 1 || (tuning.look_back && shares <= 4 * tuning.group_size)
    }

    fn launch(&self, mut call: GroupedCall) -> Result<(Launch, usize)> {
        let ([shares, len], segments) = (self.of(&call), self.segments(&call));
        let offsets = match call.offsets.take_if(|_| !self.has_end) {
            Some(starts) => starts,
            None => call.take_offsets()?,
        };
        let range = Tiling { tile_len: len, ..self.tiling }.groups(shares);
        let launch = (Launch::fed(range, &self.feed, call.fed)?.array(offsets))
            .bytes(segments * self.result_bytes)
            .bytes((shares + 1) * ENTRY_BYTES)
            .number(len)
            .number(shares)
            .number(self.is_one_launch(shares).into());
        Ok((launch, shares))
    }
}

/// `group` is what an error calls a segment. Unless it `has_end`, a call brings only the segments' starts.
pub(in crate::groups) async fn actors(
    feed: &Feed,
    statistic: Statistic,
    group: &'static str,
    has_end: bool,
) -> Result<Actors> {
    let (values, info) = (feed.types()[0], feed.device.info());
    // Beside a tile of four loads, the totals of its rows may not fit 32 KiB of local memory.
    let loads = if info.local_memory > 32 << 10 { 16 } else { 8 } / values.wide().bytes();
    let source = feed.source(loads)?.flag("HAS_END", has_end).counters().fold(statistic, values)?;
    let program = feed
        .build_lean(with_file!(with_file!(source, "ranges.cl"), "reduce.cl"), REGISTERS)
        .await?;
    let (group_size, result_bytes) = (feed.tuning.group_size, statistic.result_for(values).bytes());
    let most_shares = match feed.tuning.shape {
        Shape::Cpu => 16 * info.compute_units as usize,
        Shape::Gpu => 8 * group_size,
        // A few more than fill the device three times would leave most of it idle for a fourth.
        Shape::Nvidia => (3 * RESIDENT * info.compute_units as usize).min(8 * group_size),
    };
    let tiling = feed.tiling(loads);

    let failures = || status(move |status| explain(status, statistic, group, values));
    let (name, fed) = ([JOB, "reduce_segments"], || Fed(feed));
    let known = |ledger| [fed(), Array, Whole, Null, ledger, Number, Number, Number, failures()];
    let counted =
        [fed(), Array, Counted(result_bytes), Persistent, Number, Number, Number, failures()];
    // SAFETY: there is any end that they read, a result for each segment and an entry for each share. The kernels keep
    // to those whatever the offsets hold, and write every result or fail. The count in the persistent
    // ledger is 0 after each launch.
    let (at_once, counting, shares, finish) = unsafe {
        (
            launcher(&program, name, known(Persistent)).await?,
            launcher(&program, name, counted).await?,
            launcher(&program, name, known(Whole)).await?,
            launcher(&program, [JOB, "finish_segments"], [Changed, Array, Number, failures()])
                .await?,
        )
    };
    let sharing =
        Arc::new(Sharing { feed: feed.clone(), tiling, most_shares, result_bytes, has_end });
    let launch = || {
        let sharing = sharing.clone();
        move |call| sharing.launch(call)
    };
    let is_one_launch = || {
        let sharing = sharing.clone();
        move |call: &GroupedCall| sharing.is_one_launch(sharing.of(call)[0])
    };
    let in_two = finish
        * step(JOB, &shares, launch(), move |results, shares| {
            let [results, ledger] = several(results);
            let groups = if group_size == 1 { 1 } else { shares.div_ceil(group_size) };
            Launch::new(NdRange::groups(groups, group_size))
                .changed(results)
                .array(ledger)
                .number(shares)
        });
    let [at_once, counting] =
        [at_once, counting].map(|actor| step(JOB, &actor, launch(), |all, _| all));
    let known = at_once.when(is_one_launch(), &in_two) * measured(&feed.device);
    // Only long input waits for a number of segments that is still on the device.
    let unknown = counting.when(is_one_launch(), &known);
    Ok(known.when(|call| call.offsets.iter().all(is_measured), &unknown))
}

/// See `reduce.cl`.
fn explain(status: Status, statistic: Statistic, group: &str, values: DataType) -> Error {
    match status {
        [kinds, ..] if kinds & 1 != 0 => bad_ends(),
        [_, 0, first, _] => statistic.failure(format_args!("{group} {}", !first), values),
        [_, first, ..] => falling_offsets(!first),
    }
}
