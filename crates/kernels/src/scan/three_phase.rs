//! The scan as three actors: `phase3 * phase2 * phase1`.

use cl_actors::{Element, MemRef, Memory, Pipeline, Result, SharedMemRef};

use super::program::{ScanKernels, ScanSizes, results};
use crate::route::{Bytes, within_bounds};

/// What passes between the phases, on the device: the values, and for each tile the bits of a
/// partial result.
pub type Tiles<T> = (SharedMemRef<T>, MemRef<u64>);

/// The three actors of a scan, first to last.
pub type Phases<In, Out, T> =
    (Pipeline<In, Tiles<T>>, Pipeline<Tiles<T>, Tiles<T>>, Pipeline<Tiles<T>, Out>);

/// The values and their tiles' sums; and for phase 2 the scan's carry and start.
type Summed<T> = (SharedMemRef<T>, MemRef<u64>, Option<Bytes>, u64);

/// The values and their tiles' bases; and for phase 3 whether the scan ends with these values.
type Based<T> = (SharedMemRef<T>, MemRef<u64>, bool);

impl ScanKernels {
    /// Sums each tile.
    pub async fn phase1<In: Memory>(&self) -> Result<Pipeline<(In,), Tiles<In::Element>>> {
        let ScanSizes { tiling, partial_words, .. } = self.sizes;
        let phase1 = (self.program.kernel::<(In,)>("sum_tiles"))
            .input_kept()
            .with_extent()
            .whole_output::<MemRef<u64>>(move |(values,)| tiling.tiles(values) * partial_words)
            .range(move |(values,)| tiling.each_tile(values));
        // SAFETY: the kernel stays below the length, and writes a sum for each tile.
        unsafe { phase1.named("phase1").direct().spawn() }.await
    }

    /// Scans those sums, which gives each tile its base, and the next chunk its carry.
    pub async fn phase2<T: Element>(
        &self,
    ) -> Result<Pipeline<Summed<T>, (SharedMemRef<T>, MemRef<u64>, Bytes)>> {
        let ScanSizes { tiling, partial_words, .. } = self.sizes;
        let phase2 = (self.program.kernel::<Summed<T>>("scan_sums"))
            .carry()
            .in_out::<MemRef<u64>>()
            .scalar_with(move |(_, sums, ..)| (sums.len() / partial_words) as u64)
            .optional_input()
            .scalar_sent()
            .whole_output::<Bytes>(move |_| 8 * partial_words)
            .range(move |(_, sums, ..)| tiling.one_group(sums.len()));
        // SAFETY: the kernel stays below the number of sums, and this crate sends only whole carries.
        unsafe { phase2.named("phase2").direct().spawn() }.await
    }

    /// Scans each tile from its base, in place if nobody else holds the values.
    pub async fn phase3<T: Element, Out: Memory>(
        &self,
        name: &str,
    ) -> Result<Pipeline<Based<T>, Out>> {
        let ScanSizes { tiling, partial_words, .. } = self.sizes;
        let phase3 = self.program.kernel::<Based<T>>("scan_tiles").input().with_extent().input();
        let phase3 = results!(phase3, self, Out)
            .skip()
            .scalar_with(|(.., is_last)| u32::from(*is_last))
            .try_range(move |(values, bases, _)| {
                tiling.each_tile_with(values, bases.len() / partial_words)
            });
        // SAFETY: there is a base for each tile. The kernel stays below the length, reads a tile before
        // it writes it, and writes every result.
        unsafe { phase3.named(name).spawn() }.await
    }

    /// The three phases of a whole scan that begins at `start`, with the input and output types that
    /// the user chose.
    pub async fn phases<In: Memory, Out: Memory>(
        &self,
        start: u64,
    ) -> Result<Phases<In, Out, In::Element>> {
        Ok((
            self.phase1().await?
                * Pipeline::rearrange(|values| (values,))
                * within_bounds(self.program.device()),
            Pipeline::rearrange(|(values, bases, _)| (values, bases))
                * self.phase2().await?
                * Pipeline::rearrange(move |(values, sums)| (values, sums, None, start)),
            self.phase3("phase3").await?
                * Pipeline::rearrange(|(values, bases)| (values, bases, true)),
        ))
    }
}
