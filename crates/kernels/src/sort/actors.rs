//! The kernel actors of a sort. Each form holds at most two arrays of keys beside a shared input.

use cl_actors::{NdRange, Pipeline, Program, Result};

use super::program::Keyed;
use super::sizes::{DIGITS, SortSizes};
use crate::element::DataType;
use crate::route::Bytes;
use crate::scan;

/// The keys, what moves with them, and the byte that this pass sorts by.
type Pass = (Bytes, Bytes, u32);

/// The same with the counts of digits that tell where the keys go.
type CountedPass = (Bytes, Bytes, Bytes, u32);

const COUNT_BYTES: usize = size_of::<u32>();

/// The parameters at which `SORT_INPUTS` has the keys and their payloads.
const KEYS: usize = 0;
const PAYLOADS: usize = 3;

/// Declares `SORT_RESULTS` as new arrays.
macro_rules! new_results {
    ($declared:expr, $sizes:ident) => {
        ($declared.named("sort").direct())
            .whole_output::<Bytes>(|(keys, ..)| keys.max_len())
            .as_long_as(KEYS)
            .whole_output::<Bytes>(move |(keys, ..)| $sizes.all_payload_bytes(keys))
            .as_long_as(KEYS)
    };
}

/// A sort of at most `short_len` keys.
pub(super) async fn short(program: &Program, sizes: SortSizes) -> Result<Pipeline<Keyed, Keyed>> {
    let sort = program.kernel::<Keyed>("sort_short").input().with_extent().input().with_extent();
    let sort = new_results!(sort, sizes).range(move |(keys, _)| {
        NdRange::groups(sizes.short_shares(sizes.tiling.len(keys)), sizes.tiling.tuning.group_size)
    });
    // SAFETY: the route sends no more keys than that, which nobody can write meanwhile, so each gets a
    // place of its own; and a value for each key, where the kernel reads them.
    unsafe { sort.spawn() }.await
}

/// A batch of such sorts, with the number of its requests; see `batch.rs`.
pub(super) async fn together(
    program: &Program,
    sizes: SortSizes,
) -> Result<Pipeline<(Bytes, usize), Bytes>> {
    let shares = sizes.short_shares(256);
    let sort = (program.kernel::<(Bytes, usize)>("sort_each").named("sort").direct())
        .input()
        .skip()
        .whole_output::<Bytes>(|(batch, _)| batch.len())
        .scalar(shares as u32)
        .range(move |(_, requests)| {
            NdRange::groups(requests * shares, sizes.tiling.tuning.group_size)
        });
    // SAFETY: the driver of batches makes the table, of requests that are short. It passes on only the
    // requests' own results, and none of the gaps between them, which are not written.
    unsafe { sort.spawn() }.await
}

/// The whole sort in one launch, whose results take the input's place if nobody else holds that.
pub(super) async fn one_launch(
    program: &Program,
    sizes: SortSizes,
) -> Result<Pipeline<Keyed, Keyed>> {
    let tiling = sizes.tiling;
    // Where the spare keys and their payloads begin, after the states.
    let offsets = move |keys: &Bytes| {
        let states = sizes.counts(keys) * COUNT_BYTES * tiling.value_bytes.min(2);
        [states, states + keys.max_len().next_multiple_of(256)]
    };
    let sort = (program.kernel::<Keyed>("sort_at_once").named("sort").direct())
        .input()
        .with_extent()
        .input()
        .with_extent()
        .output_over::<Bytes>(KEYS, |(keys, _)| keys.max_len())
        .as_long_as(KEYS)
        .output_over::<Bytes>(PAYLOADS, move |(keys, _)| sizes.all_payload_bytes(keys))
        .as_long_as(KEYS)
        .whole_output::<Bytes>(move |(keys, _)| offsets(keys)[1] + sizes.all_payload_bytes(keys))
        .scalar_with(move |(keys, _)| offsets(keys).map(|offset| offset as u64))
        .scalar_with(move |(keys, _)| sizes.counting_shares(keys) as u32)
        .persistent::<u32>(move |_| 2 * (64 + DIGITS * tiling.value_bytes))
        .generation()
        .range(move |(keys, _)| {
            NdRange::groups(tiling.tiles(keys).min(sizes.resident_groups), tiling.tuning.group_size)
        });
    // SAFETY: the kernel counts these very keys, which nobody else can write meanwhile, in memory that
    // the launch before has cleared. So each key gets a place of its own below the length. The route
    // sends a value for each key where the kernel reads them, and no short input, so every generation
    // launches. Nobody reads the spare array afterwards.
    let sort = unsafe { sort.spawn() }.await?;
    Ok(Pipeline::rearrange(|(keys, values, _spare)| (keys, values)) * sort)
}

/// One count of all digits, and then one launch for each byte, from the lowest up.
pub(super) async fn one_sweep(
    program: &Program,
    sizes: SortSizes,
) -> Result<Pipeline<Keyed, Keyed>> {
    let tiling = sizes.tiling;
    let count = (program.kernel::<Keyed>("count_all_digits").direct())
        .input_kept()
        .with_extent()
        .carry()
        .output::<Bytes>(move |_| DIGITS * tiling.value_bytes * COUNT_BYTES)
        .range(move |(keys, _)| {
            NdRange::groups(sizes.counting_shares(keys), tiling.tuning.group_size)
        });
    let scatter =
        program.kernel::<CountedPass>("scatter").input().with_extent().input().with_extent();
    let scatter =
        scatter.input_kept().scratch::<u32>(move |(keys, ..)| DIGITS + sizes.counts(keys));
    let scatter = new_results!(scatter, sizes)
        .scalar_with(|(.., byte)| *byte)
        .carry()
        .range(move |(keys, ..)| tiling.each_tile(keys));
    // SAFETY: the first kernel stays below the length, and has a count for each digit of each byte. The
    // second is as in `three_phases`.
    let (count, scatter) = unsafe { (count.spawn(), scatter.spawn()) };
    let pass = Pipeline::rearrange(|(counts, keys, values, byte)| (keys, values, counts, byte + 1))
        * scatter.await?;
    let first =
        Pipeline::rearrange(|(keys, values, counts)| (keys, values, counts, 0)) * count.await?;
    let passes = (0..tiling.value_bytes).fold(first, |before, _| &pass * before);
    Ok(Pipeline::rearrange(|(keys, values, ..): CountedPass| (keys, values)) * passes)
}

/// A pass for each byte, from the lowest up. It counts the digits of each tile, scans those counts, and
/// moves the keys to a new array. The next pass gets the old one from the pool.
pub(super) async fn three_phases(
    program: &Program,
    sizes: SortSizes,
) -> Result<Pipeline<Keyed, Keyed>> {
    let tiling = sizes.tiling;
    let count = (program.kernel::<Pass>("count_digits").direct())
        .input_kept()
        .with_extent()
        .carry()
        .whole_output::<Bytes>(move |(keys, ..)| sizes.counts(keys) * COUNT_BYTES)
        .scalar_with(|(.., byte)| *byte)
        .carry()
        .range(move |(keys, ..)| tiling.each_tile(keys));
    let scatter =
        program.kernel::<CountedPass>("scatter").input().with_extent().input().with_extent();
    let scatter = new_results!(scatter.input(), sizes)
        .scalar_with(|(.., byte)| *byte)
        .carry()
        .range(move |(keys, ..)| tiling.each_tile(keys));
    // SAFETY: the first kernel stays below the length, and writes each count of its tile. The second gets
    // only the counts of these very keys, which nobody can write meanwhile, so each key gets a place of
    // its own below the length; and a value for each key, where it reads them.
    let (count, scatter) = unsafe { (count.spawn(), scatter.spawn()) };
    let scan = scan::of_counts(program.device(), DataType::U32, tiling.tuning).await?;
    let pass = Pipeline::rearrange(|(keys, values, byte): Pass| (keys, values, byte + 1))
        * scatter.await?
        * Pipeline::rearrange(|(places, (keys, values, byte))| (keys, values, places, byte))
        * scan.carrying::<Pass>()
        * Pipeline::rearrange(|(keys, values, counts, byte)| (counts, (keys, values, byte)))
        * count.await?;
    let first = Pipeline::rearrange(|(keys, values)| (keys, values, 0));
    let passes = (0..tiling.value_bytes).fold(first, |before, _| &pass * before);
    Ok(Pipeline::rearrange(|(keys, values, _): Pass| (keys, values)) * passes)
}
