//! A stable sort of each segment. One kernel sorts all short segments, in local memory. The long ones then
//! take the passes of a radix sort together.

use cl_actors::{Error, NdRange, Pipeline, Result};

use super::long_segments::{JOB, LongSegments, Marked};
use super::program::Sorting;
use super::routes::MOST_KEYS;
use crate::blocks::with_file;
use crate::element::DataType;
use crate::launcher::Parameter::{Array, Changed, Number, Whole, Zeros};
use crate::launcher::{Launch, launcher, status, step};
use crate::route::Bytes;
use crate::scan;
use crate::shape::Shape;
use crate::tuning::{Tiling, Tuning};

/// From this mean length on, segments are worth trying networks on.
const MIDDLING_LEN: usize = 64;

/// The keys, whose length the host knows, and the segments' offsets.
pub(crate) struct SegmentedKeys {
    pub keys: Bytes,
    pub offsets: Bytes,
    /// A bound on the segments' lengths, which may spare the job its wait for the list of the long ones.
    pub longest: Option<usize>,
}

pub(crate) fn bad_ends() -> Error {
    Error::invalid("the offsets must start with 0, and end with the number of values")
}

pub(crate) fn falling_offsets(segment: u32) -> Error {
    Error::invalid(format!("the offsets must never fall, but do after offset {segment}"))
}

impl Sorting {
    /// Gives the sorted keys, and each one's old place in its segment if the payload is that.
    pub async fn segmented(mut self) -> Result<Pipeline<SegmentedKeys, Vec<Bytes>>> {
        let tuning = self.tuning;
        self.tuning = Tuning { look_back: false, ..tuning };
        let sizes = self.sizes()?;
        let (group_size, key_bytes) = (sizes.tiling.tuning.group_size, self.key.bytes());
        // A GPU's group holds a rank and two numbers for each key of two windows.
        let fitting = (self.device.info().local_memory as usize - 2048) / (2 * (key_bytes + 4));
        let (window, own_offsets) = match tuning.shape {
            Shape::Cpu => (sizes.short_len, 4096),
            _ => ((8 * group_size).max(32).min(1 << fitting.ilog2()), 4),
        };
        let source = with_file!(self.source(sizes)?.define("WINDOW", window), "segment_marks.cl");
        let source = match tuning.shape {
            Shape::Cpu => with_file!(source, "cpu_segments.cl"),
            _ => with_file!(with_file!(source, "warp_segments.cl"), "gpu_segments.cl"),
        };
        let (program, scan) = futures::try_join!(
            with_file!(source, "long_segments.cl").build(),
            scan::of_counts(&self.device, DataType::U32, tuning)
        )?;
        let failures = || {
            status(
                |[kinds, first, ..]| {
                    if kinds & 1 == 0 { falling_offsets(!first) } else { bad_ends() }
                },
            )
        };
        let is_cpu = tuning.shape == Shape::Cpu;
        let middling = if is_cpu { "sort_short_segments" } else { "sort_middling_segments" };
        let named = |kernel| [JOB, kernel];
        let pass = |[keys, payloads]: [_; 2]| [Array, Array, Array, Array, keys, payloads, Number];
        // SAFETY: few keys stay among themselves, and fail unless each gets a place. The marks have room for the list and the bits. The short segments are those between
        // bits, which lie among the keys. The long ones are read only if the offsets are right, so that
        // they do not overlap, and with the short ones write every result. The passes get the counts of
        // these very keys, and only their long segments are ever read from the spare arrays.
        let (few, middling, mark, short, count, passes) = unsafe {
            (
                launcher(
                    &program,
                    named("sort_few_keys"),
                    [Array, Array, Whole, Whole, failures()],
                )
                .await?,
                launcher(&program, named(middling), [Array, Array, Whole, Whole]).await?,
                launcher(&program, named("mark_segments"), [Array, Zeros, Number, failures()])
                    .await?,
                launcher(&program, named("sort_short_segments"), [Array, Array, Whole, Whole])
                    .await?,
                launcher(&program, named("count_long_segments"), [Array, Array, Whole, Number])
                    .await?,
                [
                    launcher(&program, named("move_long_segments"), pass([Whole, Whole])).await?,
                    launcher(&program, named("move_long_segments"), pass([Changed, Changed]))
                        .await?,
                ],
            )
        };
        let to_marks = move |SegmentedKeys { keys, offsets, longest }| {
            let len = sizes.tiling.len(&keys);
            if len > MOST_KEYS {
                return Err(Error::invalid(format!(
                    "a sort takes at most {MOST_KEYS} keys, not {len}"
                )));
            }
            let groups = (offsets.max_len() / 8).div_ceil(own_offsets * group_size).max(1);
            let words = 2 + 2 * (len / window) + (len / window + 3) * window / 32;
            let is_middling = len / (offsets.max_len() / 8).max(1) >= MIDDLING_LEN;
            let launch = Launch::new(NdRange::groups(groups, group_size)).array(offsets);
            let may_be_long = longest.unwrap_or(len) > window;
            Ok((launch.bytes(4 * words).number(len), (keys, is_middling, may_be_long)))
        };
        let marked = step(JOB, &mark, to_marks, |mut marks, (keys, is_middling, may_be_long)| {
            Marked { keys, marks: marks.remove(0), is_middling, may_be_long }
        });
        let with_results = move |launch: Launch, keys: &Bytes| {
            launch.bytes(keys.max_len()).bytes(sizes.all_payload_bytes(keys))
        };
        let windows = Pipeline::rearrange(move |Marked { keys, marks, .. }| {
            let tiling = Tiling { tile_len: window, ..sizes.tiling };
            with_results(
                Launch::new(tiling.groups(tiling.tiles(&keys).max(1)))
                    .array(keys.clone())
                    .array(marks),
                &keys,
            )
        });
        let short = (middling * &windows).when(|marked| marked.is_middling, &(short * &windows));
        let long = LongSegments { device: self.device, sizes, count, scan, passes }.after(&short);
        let few = few
            * Pipeline::rearrange(move |SegmentedKeys { keys, offsets, .. }| {
                let items = sizes.tiling.len(&keys).max(offsets.max_len() / 8);
                let launch =
                    Launch::new(NdRange::groups(items.div_ceil(group_size).max(1), group_size));
                with_results(launch.array(keys.clone()).array(offsets), &keys)
            });
        let most = if is_cpu { 64 } else { sizes.short_len };
        let are_few = move |all: &SegmentedKeys| {
            sizes.tiling.len(&all.keys).max(all.offsets.max_len() / 8) <= most
        };
        let results = if sizes.payload_bytes == 0 { 1 } else { 2 };
        Ok(Pipeline::rearrange(move |all: Vec<Bytes>| all.into_iter().take(results).collect())
            * few.when(are_few, &(long.when(|marked| marked.may_be_long, &short) * marked)))
    }
}
