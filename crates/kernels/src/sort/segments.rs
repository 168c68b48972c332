//! A stable sort of each segment. One kernel sorts all short segments, in local memory. The long ones then
//! take the passes of a radix sort together. The faster ways of `fitting_segments.rs` are tried first.

use cl_actors::{Error, NdRange, Pipeline, Result};

use super::fitting_segments::Fitting;
use super::long_segments::{JOB, LongSegments, Marked};
use super::program::Sorting;
use super::routes::MOST_KEYS;
use super::segmented_keys::{SegmentedKeys, failures};
use crate::blocks::with_file;
use crate::element::DataType;
use crate::launcher::Parameter::{Array, Changed, Number, Whole, Zeros};
use crate::launcher::{Launch, launcher, step};
use crate::route::Bytes;
use crate::scan;
use crate::shape::Shape;
use crate::tuning::{Tiling, Tuning};

impl Sorting {
    /// Gives the sorted keys, and each one's old place in its segment if the payload is that.
    pub async fn segmented(mut self) -> Result<Pipeline<SegmentedKeys, Vec<Bytes>>> {
        let tuning = self.tuning;
        self.tuning = Tuning { look_back: false, ..tuning };
        let sizes = self.sizes()?;
        let (group_size, key_bytes) = (sizes.tiling.tuning.group_size, self.key.bytes());
        // A GPU's group holds a rank and two numbers for each key of two windows.
        let keys = (self.device.info().local_memory as usize - 2048) / (2 * (key_bytes + 4));
        let (window, own_offsets) = match tuning.shape {
            Shape::Cpu => (sizes.short_len, 4096),
            _ => ((8 * group_size).max(32).min(1 << keys.ilog2()), 4),
        };
        let source = with_file!(self.source(sizes)?.define("WINDOW", window), "segment_marks.cl");
        let fitting = Fitting(sizes);
        let source = match tuning.shape {
            Shape::Cpu => with_file!(source, "cpu_segments.cl"),
            _ => with_file!(source, "gpu_segments.cl"),
        };
        let (program, scan) = futures::try_join!(
            with_file!(fitting.source(source), "long_segments.cl").build(),
            scan::of_counts(&self.device, DataType::U32, tuning)
        )?;
        let named = |kernel| [JOB, kernel];
        let pass = |[keys, payloads]: [_; 2]| [Array, Array, Array, Array, keys, payloads, Number];
        // SAFETY: the marks have room for the list and the bits. The short segments are those between
        // bits, which lie among the keys. The long ones are read only if the offsets are right, so that
        // they do not overlap, and with the short ones write every result. The passes get the counts of
        // these very keys, and only their long segments are ever read from the spare arrays.
        let (mark, short, count, passes) = unsafe {
            (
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
            let groups = (offsets.max_len() / 8).div_ceil(own_offsets * group_size).max(1);
            let words = 2 + 2 * (len / window) + (len / window + 3) * window / 32;
            let launch = Launch::new(NdRange::groups(groups, group_size)).array(offsets);
            let may_be_long = longest.unwrap_or(len) > window;
            Ok((launch.bytes(4 * words).number(len), (keys, may_be_long)))
        };
        let marked = step(JOB, &mark, to_marks, |mut marks, (keys, may_be_long)| Marked {
            keys,
            marks: marks.remove(0),
            may_be_long,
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
        let short = short * windows;
        let long =
            LongSegments { device: self.device.clone(), sizes, count, scan, passes }.after(&short);
        let results = if sizes.payload_bytes == 0 { 1 } else { 2 };
        let any = long.when(|marked| marked.may_be_long, &short) * marked;
        let check =
            Pipeline::inline(JOB, move |all: SegmentedKeys| match sizes.tiling.len(&all.keys) {
                ..=MOST_KEYS => Ok(all),
                len => {
                    Err(Error::invalid(format!("a sort takes at most {MOST_KEYS} keys, not {len}")))
                }
            });
        Ok(Pipeline::rearrange(move |all: Vec<Bytes>| all.into_iter().take(results).collect())
            * fitting.or(&program, &any).await?
            * check)
    }
}
