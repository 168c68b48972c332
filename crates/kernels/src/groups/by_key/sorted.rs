//! The ways by a stable sort of the rows, which makes each key's rows a segment.

use cl_actors::{Pipeline, Result};
use futures::future::try_join_all;
use futures::try_join;

use super::runs::{self, Runs};
use super::wanted::{JOB, Wanted};
use crate::blocks::{Source, with_file};
use crate::fused::{Feed, PassCall};
use crate::groups::call::{Actors, Arguments, GroupedCall, Statistic};
use crate::groups::segments::{self, offsets};
use crate::launcher::Parameter::{Array, Whole};
use crate::launcher::{Launch, launcher, step};
use crate::route::{Bytes, nested, several};
use crate::scan::AnyScan;
use crate::select;
use crate::sort::{Payload, Sorting};

/// From the keys, and the values if they are the payload, to the same in the keys' order.
async fn sorted(feed: &Feed, payload: Payload) -> Result<Pipeline<Vec<Bytes>, Vec<Bytes>>> {
    let (device, key, tuning) = (feed.device.clone(), feed.types()[0], feed.tuning);
    let results = if payload == Payload::None { 1 } else { 2 };
    let sort =
        Sorting { device, key, descending: false, payload, tuning }.spawn(0..results).await?;
    Ok(nested(&sort, results) * Pipeline::rearrange(|arrays| (arrays, ())))
}

/// The keys and each wanted statistic.
pub(super) async fn statistics(
    feed: &Feed,
    wanted: &Wanted,
) -> Result<Pipeline<PassCall, Vec<Bytes>>> {
    let (is_count, values) =
        (wanted.statistics == [Statistic::Count], feed.alike(&[wanted.values])?);
    let payload = if is_count { Payload::None } else { Payload::Values(wanted.values.bytes()) };
    let extremes =
        wanted.statistics.iter().filter(|one| matches!(one, Statistic::Min | Statistic::Max));
    let extremes = extremes.map(|&one| segments::reduce::actors(&values, one, "group", false));
    let (stored, sorted, runs, extremes) = try_join!(
        feed.stored(),
        sorted(feed, payload),
        runs::actors(feed, wanted),
        try_join_all(extremes)
    )?;
    let to_sort = Pipeline::rearrange(move |mut arrays: Vec<Bytes>| {
        arrays.truncate(if is_count { 1 } else { 2 });
        arrays
    });
    let rows = |sorted: Vec<Bytes>| {
        let values = sorted[sorted.len() - 1].clone();
        Ok(([sorted[0].clone(), values.clone()], values))
    };
    // Each step passes on the runs, the sorted values, and the extremes so far.
    let totalled = step(JOB, &runs, rows, |runs, values| (runs, values, Vec::new()));
    let then = |extreme| {
        let call = |progress: (Runs, Bytes, Vec<Bytes>)| {
            let (fed, offsets) = (vec![progress.1.clone()].into(), progress.0.starts.clone());
            Ok((GroupedCall { fed, offsets, arguments: Arguments::default() }, progress))
        };
        step(JOB, extreme, call, |result, (runs, values, all)| {
            (runs, values, [all, result].concat())
        })
    };
    let statistics = wanted.statistics.clone();
    let results = Pipeline::rearrange(move |(mut runs, _, mut extremes): (Runs, _, Vec<Bytes>)| {
        let each = statistics.iter().map(|&one| {
            let total = runs.totals.get_mut(one as usize).and_then(Option::take);
            total.unwrap_or_else(|| extremes.remove(0))
        });
        [runs.keys].into_iter().chain(each).collect()
    });
    let first = totalled * sorted * to_sort * stored;
    Ok(results * extremes.iter().fold(first, |before, next| then(next) * before))
}

/// From keys to the places of the rows in the keys' order, and the offsets of each key's rows there.
async fn segments_of(feed: &Feed) -> Result<Pipeline<Vec<Bytes>, (Bytes, Bytes)>> {
    let (sorted, runs, offsets) = try_join!(
        sorted(feed, Payload::Indices(size_of::<u32>())),
        select::runs(&feed.device, feed.types()[0], feed.tuning),
        offsets::of_lengths(feed)
    )?;
    let lengths = Pipeline::rearrange(|mut runs: Vec<Bytes>| runs.remove(1)) * nested(&runs, 2);
    let split = |mut sorted: Vec<Bytes>| Ok(((vec![sorted.remove(0)], ()), sorted.remove(0)));
    Ok(step(JOB, &(offsets * lengths), split, |offsets, order| (order, offsets)) * sorted)
}

/// A scan within each key, with its results in the order of the rows.
pub(in crate::groups) async fn scan(feed: &Feed, scan: AnyScan) -> Result<Actors> {
    let (values, tiling, tuning) = (feed.types()[1], feed.tiling(1), feed.tuning);
    let source = Source::new(&feed.device).groups(tuning.shape, tuning.group_size)?;
    let source = source.ends(values, scan.result)?.define("TILE_LEN", tiling.tile_len);
    let (program, segments, scanner, stored) = try_join!(
        with_file!(source, "unsort.cl").build(),
        segments_of(feed),
        segments::scanner(feed, scan),
        feed.stored()
    )?;
    // SAFETY: the order holds each place of the values once.
    let (to_keys, to_rows) = unsafe {
        (
            launcher(&program, [JOB, "to_key_order"], [Array, Array, Whole]).await?,
            launcher(&program, [JOB, "to_row_order"], [Array, Array, Whole]).await?,
        )
    };
    let moving = move |order: Bytes, array: Bytes| {
        let (rows, bytes) = (order.max_len() / size_of::<u32>(), array.max_len());
        Launch::new(tiling.groups(rows.div_ceil(tiling.tile_len)))
            .array(order)
            .array(array)
            .bytes(bytes)
    };
    let store = step(
        JOB,
        &stored,
        |call: GroupedCall| Ok((call.fed, call.arguments.start)),
        |all, start| {
            let [keys, values] = several(all);
            (vec![keys], (values, start))
        },
    );
    let gather = step(
        JOB,
        &to_keys,
        move |((order, offsets), (values, start)): ((Bytes, Bytes), (Bytes, u64))| {
            Ok((moving(order.clone(), values), (order, offsets, start)))
        },
        |values, (order, offsets, start)| (([values, vec![offsets]].concat(), start), order),
    );
    let back = Pipeline::rearrange(move |(mut results, order): (Vec<Bytes>, Bytes)| {
        moving(order, results.remove(0))
    });
    Ok(to_rows * back * scanner.carrying() * gather * segments.carrying() * store)
}
