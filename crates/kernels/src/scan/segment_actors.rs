//! The actors of a segmented scan: one pass with look-back, or a search for the offsets and three phases.

use cl_actors::{Error, MemRef, NdRange, Pipeline, Program, Result, SharedMemRef, Status};

use super::program::{ScanOptions, ScanSizes, ScanSource};
use crate::blocks::{look_back_words, with_file};
use crate::route::{Bytes, OnDevice, recast};
use crate::shape::Shape;
use crate::tuning::Tiling;

type Words = SharedMemRef<u64>;

/// The values, the offsets and the start; and with them each tile's first offset, and its total or base.
type Segments = (Bytes, Words, u64);
type Located = (Bytes, Words, Words, u64);
type SummedTails = (Bytes, Words, Words, MemRef<u64>, u64);

/// On a GPU, one word holds a bit for each value of a row, set where a segment ends. That limits the
/// row's length.
const LONGEST_ROW: usize = 64;

async fn build(ScanSource { source, sizes }: ScanSource, are_even: bool) -> Result<Program> {
    let tiling = sizes.tiling;
    let (tuning, source) =
        (tiling.tuning, with_file!(source.flag("EVEN", are_even), "segments.cl"));
    let source = match tuning.shape {
        Shape::Cpu => with_file!(source, "cpu_segments.cl"),
        _ if tiling.tile_len / tuning.group_size <= LONGEST_ROW => {
            let source = with_file!(source, "gpu_segments.cl");
            if tuning.look_back { source } else { with_file!(source, "gpu_tails.cl") }
        }
        _ => {
            return Err(Error::invalid(format!(
                "{tuning:?} gives a work-item more than {LONGEST_ROW} elements of a segmented scan"
            )));
        }
    };
    source.build().await
}

pub(super) async fn actors(source: ScanSource, outputs: ScanOptions) -> Result<OnDevice<u64>> {
    let (sizes, program) = (source.sizes, build(source, false).await?);
    let scan = match sizes.tiling.tuning.look_back {
        true => one_pass(&program, sizes, outputs).await?,
        false => three_phases(&program, sizes, outputs).await?,
    };
    let begin = Pipeline::inline("scan", |(mut arrays, start): (Vec<Bytes>, u64)| {
        let (values, offsets) = (arrays.remove(0), arrays.remove(0));
        if offsets.is_empty() { Err(bad_offsets()) } else { Ok((values, recast(offsets), start)) }
    });
    Ok(Pipeline::rearrange(|results| vec![results]) * scan * begin)
}

/// The work-group of a tile checks the offsets, so launch one even if there are no values.
fn tiles(tiling: Tiling, values: &Bytes) -> usize {
    tiling.tiles(values).max(1)
}

fn explain(outputs: ScanOptions, status: Status) -> Error {
    if status[0] == 1 { outputs.overflow() } else { bad_offsets() }
}

/// Declares `SEGMENT_RESULTS`, and a work-group for each tile.
macro_rules! segment_results {
    ($declared:expr, $sizes:ident, $outputs:ident) => {
        $declared
            .output_over::<Bytes>(0, move |(values, ..)| {
                $sizes.tiling.len(values) * $sizes.result_bytes
            })
            .scalar_sent()
            .scalar(u32::from($outputs.inclusive))
            .scalar(u32::from($outputs.checked.is_some()))
            .status(move |status| explain($outputs, status))
            .range(move |(values, ..)| $sizes.tiling.groups(tiles($sizes.tiling, values)))
            .named("scan")
            .direct()
    };
}

async fn one_pass(
    program: &Program,
    sizes: ScanSizes,
    outputs: ScanOptions,
) -> Result<Pipeline<Segments, Bytes>> {
    let tiling = sizes.tiling;
    let scan = program
        .kernel::<Segments>("scan_segments")
        .input()
        .with_extent()
        .input()
        .scalar_with(|(_, offsets, _)| offsets.len() as u64)
        .scalar_with(move |(values, ..)| tiles(tiling, values) as u64)
        .scalar_with(move |(_, offsets, _)| offsets.len().ilog(tiling.tuning.group_size + 1) + 1)
        .persistent::<u32>(move |(values, ..)| look_back_words(tiles(tiling, values)))
        .generation();
    // SAFETY: there is an offset, and the kernel keeps to its tiles whatever the offsets and the states
    // hold. A value is read before its result is written, and every result is.
    unsafe { segment_results!(scan, sizes, outputs).spawn() }.await
}

/// From values, a length of at least 1 that all segments have, and the bits of the start. That needs look-back.
pub(crate) async fn of_even_segments(
    source: ScanSource,
    outputs: ScanOptions,
) -> Result<Pipeline<(Bytes, u64, u64), Bytes>> {
    let (sizes, program) = (source.sizes, build(source, true).await?);
    let tiling = sizes.tiling;
    let scan = program
        .kernel::<(Bytes, u64, u64)>("scan_segments")
        .input()
        .with_extent()
        .scalar_sent()
        .scalar_with(move |(values, ..)| tiles(tiling, values) as u64)
        .persistent::<u32>(move |(values, ..)| look_back_words(tiles(tiling, values)))
        .generation();
    // SAFETY: the kernel keeps to its tiles whatever the states hold. A value is read before its result is
    // written, and every result is.
    unsafe { segment_results!(scan, sizes, outputs).spawn() }.await
}

async fn three_phases(
    program: &Program,
    sizes: ScanSizes,
    outputs: ScanOptions,
) -> Result<Pipeline<Segments, Bytes>> {
    let (tiling, group_size) = (sizes.tiling, sizes.tiling.tuning.group_size);
    let tiles_of = move |values: &Bytes| tiles(tiling, values);
    let locate = program
        .kernel::<Segments>("find_firsts")
        .carry()
        .input_kept()
        .whole_output::<Words>(move |(values, ..)| tiles_of(values) + 1)
        .carry()
        .scalar_with(|(_, offsets, _)| offsets.len() as u64)
        .scalar_with(move |(values, ..)| tiling.len(values) as u64)
        .scalar_with(move |(values, ..)| tiles_of(values) as u64)
        .status(move |status| explain(outputs, status))
        .range(move |(values, ..)| {
            NdRange::groups((tiles_of(values) + 1).div_ceil(group_size), group_size)
        });
    let sum = program
        .kernel::<Located>("sum_tails")
        .input_kept()
        .with_extent()
        .input_kept()
        .input_kept()
        .whole_output::<MemRef<u64>>(move |(values, ..)| tiles_of(values))
        .carry()
        .range(move |(values, ..)| tiling.groups(tiles_of(values)));
    let carry = program
        .kernel::<SummedTails>("scan_tails")
        .carry()
        .carry()
        .input_kept()
        .in_out::<MemRef<u64>>()
        .carry()
        .scalar_with(|(.., sums, _)| sums.len() as u64)
        .scalar_with(|(.., start)| *start)
        .range(move |_| tiling.one_group(1));
    let finish = program
        .kernel::<SummedTails>("scan_segments")
        .input()
        .with_extent()
        .input()
        .input()
        .input();
    let finish = segment_results!(finish, sizes, outputs);
    // SAFETY: there is an offset, and the kernels keep to their tiles whatever the offsets hold.
    // A value is read before its result is written, and every result is.
    let (locate, sum, carry, finish) =
        unsafe { (locate.named("scan").spawn(), sum.spawn(), carry.spawn(), finish.spawn()) };
    Ok(finish.await? * carry.await? * sum.await? * locate.await?)
}

fn bad_offsets() -> Error {
    Error::invalid("the offsets must start with 0, never fall, and end with the number of values")
}
