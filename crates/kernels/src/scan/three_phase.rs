//! The scan as three actors: `phase3 * phase2 * phase1`.

use cl_actors::{Device, MemRef, Memory, Message, Pipeline, Result, SharedMemRef};

use super::Scan;
use super::kernels::overflow;
use crate::number::{Holds, Number};

/// What passes between the phases, on the device: the values, and for each tile the bits of a
/// partial result.
pub type Tiles<T> = (SharedMemRef<T>, MemRef<u64>);

/// The three actors of a scan, first to last.
pub type Phases<In, Out, T> =
    (Pipeline<In, Tiles<T>>, Pipeline<Tiles<T>, Tiles<T>>, Pipeline<Tiles<T>, Out>);

impl<T: Number, S: Holds<T>> Scan<T, S> {
    /// This scan as three actors, which run on every device. `In` and `Out` may each be on the host
    /// or on the device.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> cl_actors::Result<()> {
    /// # let device = cl_actors::ComputeSystem::start()?.best_device()?;
    /// let (phase1, phase2, phase3) = cl_actors_kernels::Scan::<u32>::exclusive().phases(&device).await?;
    /// let scanner = phase3 * phase2 * phase1;
    /// let sums: Vec<u32> = scanner.send(vec![3, 1, 4, 1, 5]).await?;
    /// assert_eq!(sums, [0, 3, 4, 8, 9]);
    /// # Ok(()) }
    /// ```
    pub async fn phases<In, Out>(self, device: &Device) -> Result<Phases<In, Out, T>>
    where
        In: Memory<Element = T> + Message<Parts = (In,)>,
        Out: Memory<Element = S>,
    {
        let (program, tiling) = self.build(device).await?;

        // Sum each tile.
        let phase1 = program
            .kernel::<In>("sum_tiles")
            .input_kept()
            .whole_output::<MemRef<u64>>(move |values| tiling.tiles(values.len()))
            .scalar_with(|values| values.len() as u64)
            .range(move |values| tiling.each_tile(values.len()));

        // Scan those sums, which gives each tile its base.
        let phase2 = program
            .kernel::<Tiles<T>>("scan_sums")
            .carry()
            .in_out::<MemRef<u64>>()
            .scalar_with(|(_, sums)| sums.len() as u64)
            .scalar(self.start_value())
            .range(move |(_, sums)| tiling.one_group(sums.len()));

        // Scan each tile from its base, in place if nobody else holds the values.
        let phase3 = program
            .kernel::<Tiles<T>>("scan_tiles")
            .input()
            .input()
            .output_over::<Out>(0, |(values, _)| values.len())
            .scalar_with(|(values, _)| values.len() as u64)
            .scalar_with(move |(values, _)| self.inputs_of(values.len()))
            .scalar(u32::from(self.inclusive))
            .scalar(u32::from(!self.wrapping))
            .status(overflow::<S>)
            .try_range(move |(values, bases)| tiling.each_tile_with(values.len(), bases.len()));

        // SAFETY: each kernel stays below the length that it is given, has one sum for each tile, and
        // writes its whole output. A tile is read before it is written, so phase 3 can work in place.
        let (phase1, phase2, phase3) = unsafe {
            (
                phase1.named("phase1").spawn(),
                phase2.named("phase2").spawn(),
                phase3.named("phase3").spawn(),
            )
        };
        Ok((phase1.await?, phase2.await?, phase3.await?))
    }
}
