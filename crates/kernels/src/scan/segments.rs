//! A scan that starts again at each segment.

use std::marker::PhantomData;

use cl_actors::{
    AnyArray, Error, MemRef, Memory, NdRange, Pipeline, Reply, Result, SharedMemRef, Status,
};

use super::program::{ScanOptions, ScanSizes, ScanSource};
use crate::blocks::with_file;
use crate::element::{Holds, Number, Value, bits_of};
use crate::route::{Bytes, JobCall, Needs, OnDevice, Route, at_once, only, recast, stage};
use crate::shape::Shape;

type Words = SharedMemRef<u64>;

/// The values, the offsets and the start; and with them each tile's first offset, and its total or base.
type Segments = (Bytes, Words, u64);
type Located = (Bytes, Words, Words, u64);
type SummedTails = (Bytes, Words, Words, MemRef<u64>, u64);

/// A row's ends are the bits of one word on a GPU.
const LONGEST_ROW: usize = 64;

/// Scans each segment of an array by itself; see [`Scan::segmented`](crate::Scan::segmented). Clones
/// share the actors.
#[derive(Clone, Debug)]
pub struct SegmentedScanner<T: Value, S: Number = <T as Value>::Wide> {
    route: Route<u64>,
    start: S,
    values: PhantomData<T>,
}

impl<T: Value, S: Holds<T>> SegmentedScanner<T, S> {
    pub(super) async fn spawn(source: ScanSource, outputs: ScanOptions, start: S) -> Result<Self> {
        let device = source.source.device().clone();
        let route = at_once(&device, &[Needs::LENGTH; 2], &actors(source, outputs).await?);
        Ok(Self { route, start, values: PhantomData })
    }

    /// The same scanner with another start for each segment. It shares the actors.
    pub fn starting_at(&self, start: S) -> Self {
        Self { start, ..self.clone() }
    }

    /// Segment `i` is `values[offsets[i]..offsets[i + 1]]`. The offsets start with 0, never fall,
    /// and end with the number of values. The answer is where the values were: on the host or the device.
    pub fn send<In: Memory<Element = T>>(
        &self,
        values: In,
        offsets: impl Memory<Element = u64>,
    ) -> Reply<In::Like<S>> {
        self.route.send(call::<In::Like<S>>((values, offsets), self.start)).map_answer(only)
    }

    /// The same as a stage. Each array may be on the host or on the device.
    pub fn pipeline<In, Offsets, Out>(&self) -> Pipeline<(In, Offsets), Out>
    where
        In: Memory<Element = T>,
        Offsets: Memory<Element = u64>,
        Out: Memory<Element = S>,
    {
        let start = self.start;
        let host_bytes =
            |(values, offsets): &(In, Offsets)| values.host_bytes() + offsets.host_bytes();
        stage(&self.route, host_bytes, move |arrays| call::<Out>(arrays, start), only)
    }
}

fn call<Out: Memory<Element: Number>>(
    (values, offsets): (impl Memory, impl Memory),
    start: Out::Element,
) -> JobCall<u64> {
    JobCall::to::<Out>(vec![AnyArray::new(values), AnyArray::new(offsets)], bits_of(start))
}

async fn actors(
    ScanSource { source, sizes }: ScanSource,
    outputs: ScanOptions,
) -> Result<OnDevice<u64>> {
    let ScanSizes { tiling, result_bytes, .. } = sizes;
    let (tuning, source) = (tiling.tuning, with_file!(source, "segments.cl"));
    let source = match tuning.shape {
        Shape::Cpu => with_file!(source, "cpu_segments.cl"),
        _ if tiling.tile_len / tuning.group_size <= LONGEST_ROW => {
            with_file!(source, "gpu_segments.cl")
        }
        _ => {
            return Err(Error::invalid(format!(
                "{tuning:?} gives a work-item more than {LONGEST_ROW} elements of a segmented scan"
            )));
        }
    };
    let program = source.build().await?;
    // Offsets are checked by a tile, so there is one even without values.
    let tiles = move |values: &Bytes| tiling.tiles(values).max(1);
    let explain =
        move |status: Status| if status[0] == 1 { outputs.overflow() } else { bad_offsets() };

    let locate = program
        .kernel::<Segments>("find_firsts")
        .carry()
        .input_kept()
        .whole_output::<Words>(move |(values, ..)| tiles(values) + 1)
        .carry()
        .scalar_with(|(_, offsets, _)| offsets.len() as u64)
        .scalar_with(move |(values, ..)| tiling.len(values) as u64)
        .scalar_with(move |(values, ..)| tiles(values) as u64)
        .status(explain)
        .try_range(move |(values, offsets, _)| match offsets.len() {
            0 => Err(bad_offsets()),
            _ => Ok(NdRange::groups(
                (tiles(values) + 1).div_ceil(tuning.group_size),
                tuning.group_size,
            )),
        });
    let sum = program
        .kernel::<Located>("sum_tails")
        .input_kept()
        .with_extent()
        .input_kept()
        .input_kept()
        .whole_output::<MemRef<u64>>(move |(values, ..)| tiles(values))
        .carry()
        .range(move |(values, ..)| tiling.groups(tiles(values)));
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
        .input()
        .output_over::<Bytes>(0, move |(values, ..)| tiling.len(values) * result_bytes)
        .scalar_sent()
        .scalar(u32::from(outputs.inclusive))
        .scalar(u32::from(outputs.checked.is_some()))
        .status(explain)
        .range(move |(values, ..)| tiling.groups(tiles(values)));
    // SAFETY: there is an offset, and the kernels keep to their tiles whatever the offsets hold.
    // A value is read before its result is written, and every result is.
    let (locate, sum, carry, finish) = unsafe {
        (locate.named("scan").spawn(), sum.spawn(), carry.spawn(), finish.named("scan").spawn())
    };
    let begin = Pipeline::inline("scan", |(mut arrays, start): (Vec<Bytes>, u64)| {
        // The length is known by now. The view has it as its bound, and the results get it too.
        Ok((arrays.remove(0).slice(..)?, recast(arrays.remove(0)), start))
    });
    let phases = finish.await? * carry.await? * sum.await? * locate.await?;
    Ok(Pipeline::rearrange(|results| vec![results]) * phases * begin)
}

fn bad_offsets() -> Error {
    Error::invalid("the offsets must start with 0, never fall, and end with the number of values")
}
