//! A scan that starts again at each segment.

use cl_actors::{
    Device, Error, MemRef, Memory, NdRange, Pipeline, Reply, Result, SharedMemRef, Status,
};

use super::Scan;
use super::kernels::overflow;
use crate::blocks::with_file;
use crate::number::{Holds, Number};
use crate::shape::Shape;
use crate::tuning::Tiling;

/// The values and the offsets; and with them each tile's first offset, and its total or base.
type Segments<T> = (SharedMemRef<T>, SharedMemRef<u64>);
type Located<T> = (SharedMemRef<T>, SharedMemRef<u64>, SharedMemRef<u64>);
type Summed<T> = (SharedMemRef<T>, SharedMemRef<u64>, SharedMemRef<u64>, MemRef<u64>);

/// A row's ends are the bits of one word on a GPU.
const LONGEST_ROW: usize = 64;

/// Scans each segment of an array by itself; see [`Scan::segmented`]. Clones share the actors.
#[derive(Clone, Debug)]
pub struct SegmentedScanner<T: Number, S: Number = T> {
    device: Device,
    on_device: Pipeline<Segments<T>, MemRef<S>>,
    on_host: Pipeline<(Vec<T>, Vec<u64>), Vec<S>>,
}

impl<T: Number, S: Holds<T>> SegmentedScanner<T, S> {
    /// Segment `i` is `values[offsets[i]..offsets[i + 1]]`. The offsets start with 0, never fall,
    /// and end with the number of values.
    pub fn send(&self, values: Vec<T>, offsets: Vec<u64>) -> Reply<Vec<S>> {
        self.on_host.send((values, offsets))
    }

    /// The same as a stage. Each array may be on the host or on the device.
    pub fn pipeline<In, Offsets, Out>(&self) -> Pipeline<(In, Offsets), Out>
    where
        In: Memory<Element = T>,
        Offsets: Memory<Element = u64>,
        Out: Memory<Element = S>,
    {
        self.device.transfer()
            * &self.on_device
            * self.device.transfer().beside(&self.device.transfer())
    }
}

impl<T: Number, S: Holds<T>> Scan<T, S> {
    /// This scan for each segment of an array, of any lengths, 0 included.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> cl_actors::Result<()> {
    /// # let device = cl_actors::ComputeSystem::start()?.best_device()?;
    /// let scanner = cl_actors_kernels::Scan::<u32>::inclusive().segmented(&device).await?;
    /// assert_eq!(scanner.send(vec![3, 1, 4, 1, 5], vec![0, 2, 2, 5]).await?, [3, 4, 4, 5, 10]);
    /// # Ok(()) }
    /// ```
    pub async fn segmented(self, device: &Device) -> Result<SegmentedScanner<T, S>> {
        let on_device = self.segment_actors(device).await?;
        // SAFETY: no kernel here assumes more than 16 bytes' alignment.
        let on_host =
            device.transfer() * &on_device * unsafe { device.lend().beside(&device.lend()) };
        Ok(SegmentedScanner { device: device.clone(), on_device, on_host })
    }

    async fn segment_actors(self, device: &Device) -> Result<Pipeline<Segments<T>, MemRef<S>>> {
        let (source, tiling) = self.source(device)?;
        let Tiling { tuning, tile_len } = tiling;
        let source = with_file!(source, "segments.cl");
        let source = match tuning.shape {
            Shape::Cpu => with_file!(source, "cpu_segments.cl"),
            _ if tile_len / tuning.group_size <= LONGEST_ROW => {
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
        let tiles = move |values: &SharedMemRef<T>| tiling.tiles(values.len().max(1));
        let each_tile = move |values: &SharedMemRef<T>| tiling.each_tile(values.len().max(1));

        let locate = program
            .kernel::<Segments<T>>("find_firsts")
            .carry()
            .input_kept()
            .whole_output::<SharedMemRef<u64>>(move |(values, _)| tiles(values) + 1)
            .scalar_with(|(_, offsets)| offsets.len() as u64)
            .scalar_with(|(values, _)| values.len() as u64)
            .scalar_with(move |(values, _)| tiles(values) as u64)
            .status(explain::<S>)
            .try_range(move |(values, offsets)| match offsets.len() {
                0 => Err(bad_offsets()),
                _ => Ok(NdRange::groups(
                    (tiles(values) + 1).div_ceil(tuning.group_size),
                    tuning.group_size,
                )),
            });
        let sum = program
            .kernel::<Located<T>>("sum_tails")
            .input_kept()
            .input_kept()
            .input_kept()
            .whole_output::<MemRef<u64>>(move |(values, ..)| tiles(values))
            .scalar_with(|(values, ..)| values.len() as u64)
            .range(move |(values, ..)| each_tile(values));
        let carry = program
            .kernel::<Summed<T>>("scan_tails")
            .carry()
            .carry()
            .input_kept()
            .in_out::<MemRef<u64>>()
            .scalar_with(|(.., sums)| sums.len() as u64)
            .scalar(self.start_value())
            .range(move |_| tiling.one_group(1));
        let finish = program
            .kernel::<Summed<T>>("scan_segments")
            .input()
            .input()
            .input()
            .input()
            .output_over::<MemRef<S>>(0, |(values, ..)| values.len())
            .scalar_with(|(values, ..)| values.len() as u64)
            .scalar(self.start_value())
            .scalar(u32::from(self.inclusive))
            .scalar(u32::from(!self.wrapping))
            .status(explain::<S>)
            .range(move |(values, ..)| each_tile(values));
        // SAFETY: there is an offset, and the kernels keep to their tiles whatever the offsets hold.
        // A value is read before its result is written, and every result is.
        let (locate, sum, carry, finish) = unsafe {
            (locate.named("scan").spawn(), sum.spawn(), carry.spawn(), finish.named("scan").spawn())
        };
        Ok(finish.await? * carry.await? * sum.await? * locate.await?)
    }
}

fn bad_offsets() -> Error {
    Error::invalid("the offsets must start with 0, never fall, and end with the number of values")
}

fn explain<S: Number>(status: Status) -> Error {
    if status[0] == 1 { overflow::<S>(status) } else { bad_offsets() }
}
