//! The k largest or smallest values in order, with their places. One pass finds the k chunks that hold
//! them, and only those are sorted: about the square root of k times the length.

use cl_actors::{Error, Pipeline, Result};

use super::call::{Actors, GroupedCall};
use crate::blocks::with_file;
use crate::element::DataType;
use crate::fused::{Feed, PassCall};
use crate::launcher::Parameter::{Array, Fed, Number, Whole};
use crate::launcher::{Launch, launcher, step};
use crate::route::{Bytes, nested, several};
use crate::shape::Shape;
use crate::sort::{MOST_KEYS, Payload, Sorting};
use crate::tuning::Tiling;

const JOB: &str = "top";
const LOADS: usize = 4;
const PLACE_BYTES: usize = size_of::<u32>();

/// Shorter chunks save too little.
const LEAST_CHUNK_BITS: u32 = 3;

/// A call's sizes.
#[derive(Clone, Copy)]
struct Sizes {
    len: usize,
    k: usize,
    /// The logarithm of a chunk's length, or 0 if all values are sorted.
    chunk_bits: u32,
}

impl Sizes {
    fn new(len: usize, k: usize, tile_len: usize) -> Result<Self> {
        if len > MOST_KEYS {
            return Err(Error::invalid(format!(
                "a top k takes at most {MOST_KEYS} values, not {len}"
            )));
        }
        let k = k.min(len);
        // The chunks are then about as many as the candidates.
        let bits = (len / k.max(1)).max(1).ilog2().div_ceil(2).min(tile_len.ilog2());
        let is_worth_it = bits >= LEAST_CHUNK_BITS && len > 2 * tile_len;
        Ok(Self { len, k, chunk_bits: if is_worth_it { bits } else { 0 } })
    }
}

/// The candidates, the chunks that they came from, and the sizes.
type Candidates = (Bytes, Bytes, Sizes);

/// Gives the values, and their places as `u64`.
pub(super) async fn actors(feed: &Feed, largest: bool) -> Result<Actors> {
    let (values, tiling, tuning) = (feed.types()[0], feed.tiling(LOADS), feed.tuning);
    let copied = if tuning.shape == Shape::Cpu { tiling.tile_len } else { tuning.group_size };
    let source =
        feed.source(LOADS)?.order(values)?.flag("LARGEST", largest).define("COPIED", copied);
    let sorting = |key, descending, payload| Sorting {
        device: feed.device.clone(),
        key,
        descending,
        payload,
        tuning,
    };
    let (program, sort, sort_chunks, stored) = futures::try_join!(
        feed.build(with_file!(source, "top.cl")),
        sorting(values, largest, Payload::Indices(PLACE_BYTES)).spawn(0..2),
        sorting(DataType::U32, false, Payload::None).spawn(0..1),
        feed.stored()
    )?;
    // SAFETY: there is a best value for each chunk, and room for the chosen chunks. A candidate's place is
    // tested against the length. There are at least k candidates, whose order names only them.
    let (bests, copy, take) = unsafe {
        (
            launcher(&program, [JOB, "best_of_chunks"], [Fed(feed), Whole, Number]).await?,
            launcher(&program, [JOB, "copy_chunks"], [Fed(feed), Array, Whole, Number]).await?,
            launcher(
                &program,
                [JOB, "take_first"],
                [Array, Array, Array, Whole, Whole, Number, Number],
            )
            .await?,
        )
    };
    let (sort, sort_chunks) = (nested(&sort, 2), nested(&sort_chunks, 1));
    let copying =
        move |count: usize| Tiling { tile_len: copied, ..tiling }.groups(count.div_ceil(copied));

    let own = feed.clone();
    let to_bests = move |(fed, sizes): (PassCall, Sizes)| {
        let launch =
            Launch::fed(tiling.groups(sizes.len.div_ceil(tiling.tile_len)), &own, fed.clone())?;
        let launch = launch.bytes(sizes.len.div_ceil(1 << sizes.chunk_bits) * values.bytes());
        Ok((launch.number(sizes.chunk_bits as usize), (fed, sizes)))
    };
    let first_k = |(sorted, (fed, sizes)): (Vec<Bytes>, (PassCall, Sizes))| {
        Ok(((vec![sorted[1].slice(..sizes.k * PLACE_BYTES)?], ()), (fed, sizes)))
    };
    let own = feed.clone();
    let to_copy = move |(chunks, (fed, sizes)): (Bytes, (PassCall, Sizes))| {
        let count = sizes.k << sizes.chunk_bits;
        let launch = Launch::fed(copying(count), &own, fed)?.array(chunks.clone());
        Ok((
            launch.bytes(count * values.bytes()).number(sizes.chunk_bits as usize),
            (chunks, sizes),
        ))
    };
    let narrowed =
        step(JOB, &copy, to_copy, |mut all, (chunks, sizes)| (all.remove(0), chunks, sizes))
            * step(JOB, &sort_chunks, first_k, |mut chunks, kept| (chunks.remove(0), kept))
            * sort.carrying()
            * step(JOB, &bests, to_bests, |bests, kept| ((bests, ()), kept));
    let all = Pipeline::rearrange(|(mut all, sizes): (Vec<Bytes>, Sizes)| {
        (all[0].clone(), all.remove(0), sizes)
    }) * stored.carrying();

    let to_sort =
        |(candidates, chunks, sizes): Candidates| Ok(((vec![candidates], ()), (chunks, sizes)));
    let sorted = step(JOB, &sort, to_sort, move |sorted, (chunks, Sizes { k, chunk_bits, .. })| {
        let [sorted, order] = several(sorted);
        let launch = Launch::new(copying(k)).array(sorted).array(order).array(chunks);
        launch
            .bytes(k * values.bytes())
            .bytes(k * size_of::<u64>())
            .number(k)
            .number(chunk_bits as usize)
    });
    let feed = feed.clone();
    let begin = Pipeline::inline(JOB, move |call: GroupedCall| {
        let sizes = Sizes::new(feed.len(&call.fed), call.arguments.k, tiling.tile_len)?;
        Ok((call.fed, sizes))
    });
    Ok(take * sorted * all.when(|(_, sizes)| sizes.chunk_bits == 0, &narrowed) * begin)
}
