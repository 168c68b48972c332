//! The ways by a stable sort of the rows, which makes each key's rows a segment.

use cl_actors::{Pipeline, Result};
use futures::future::try_join_all;
use futures::try_join;

use super::starts::starts;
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

/// From the keys to each once and its number of rows, and what else the sort gives.
async fn runs(
    feed: &Feed,
    payload: Payload,
) -> Result<Pipeline<Vec<Bytes>, (Vec<Bytes>, Vec<Bytes>)>> {
    let (sorted, runs) =
        try_join!(sorted(feed, payload), select::runs(&feed.device, feed.types()[0], feed.tuning))?;
    let split =
        Pipeline::rearrange(|mut sorted: Vec<Bytes>| ((vec![sorted.remove(0)], ()), sorted));
    Ok(nested(&runs, 2).carrying() * split * sorted)
}

/// The keys and each wanted statistic.
pub(super) async fn statistics(
    feed: &Feed,
    wanted: &Wanted,
) -> Result<Pipeline<PassCall, Vec<Bytes>>> {
    let stored = feed.stored().await?;
    if wanted.statistics == [Statistic::Count] {
        return Ok(Pipeline::rearrange(|(runs, _)| runs)
            * runs(feed, Payload::None).await?
            * Pipeline::rearrange(|mut arrays: Vec<Bytes>| vec![arrays.remove(0)])
            * stored);
    }
    let values = feed.alike(&[wanted.values])?;
    let reducers = wanted
        .statistics
        .iter()
        .map(|&one| segments::reduce::actors(&values, one, "the group at index", false));
    let (sorted, starts, reducers) = try_join!(
        sorted(feed, Payload::Values(wanted.values.bytes())),
        starts(feed),
        try_join_all(reducers)
    )?;
    let split = |mut sorted: Vec<Bytes>| Ok((sorted.remove(0), sorted));
    // Each step passes on the call for a statistic, and the results so far.
    let grouped = step(JOB, &starts, split, |mut found, values| {
        (
            GroupedCall {
                fed: values.into(),
                offsets: found.pop(),
                arguments: Arguments::default(),
            },
            found,
        )
    });
    let then = |reducer| {
        let call = |progress: (GroupedCall, Vec<Bytes>)| Ok((progress.0.clone(), progress));
        step(JOB, reducer, call, |result, (call, results)| (call, [results, result].concat()))
    };
    let all = reducers.iter().fold(grouped * sorted * stored, |before, next| then(next) * before);
    Ok(Pipeline::rearrange(|(_, results)| results) * all)
}

/// From keys to the places of the rows in the keys' order, and the offsets of each key's rows there.
async fn segments_of(feed: &Feed) -> Result<Pipeline<Vec<Bytes>, (Bytes, Bytes)>> {
    let (runs, offsets) =
        try_join!(runs(feed, Payload::Indices(size_of::<u32>())), offsets::of_lengths(feed))?;
    let lengths =
        |(mut runs, mut order): (Vec<Bytes>, Vec<Bytes>)| Ok((runs.remove(1), order.remove(0)));
    Ok(step(JOB, &offsets, lengths, |offsets, order| (order, offsets)) * runs)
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
