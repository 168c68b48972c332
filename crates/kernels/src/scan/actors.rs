//! A scan's actors on the device, for each length and for batches, chunks and rows.

use cl_actors::{NdRange, Pipeline, Result};

use super::program::{ScanKernels, ScanSizes, Start, results};
use crate::blocks::look_back_words;
use crate::chunks::ChunkActors;
use crate::route::Bytes;

/// The values, and their scan's carry and start.
type Whole = (Bytes, Option<Bytes>, u64);

/// The most work-groups of a scan of rows. Each takes several rows beyond that.
const MOST_ROW_GROUPS: usize = 1 << 20;

impl ScanKernels {
    /// The three phases for one chunk of a scan.
    pub async fn chunk(&self) -> Result<ChunkActors<Start>> {
        let (phase1, phase2, phase3) =
            (self.phase1().await?, self.phase2().await?, self.phase3("scan").await?);
        Ok(Pipeline::rearrange(|(results, carry)| (vec![results], Start { bits: 0, carry }))
            * phase3.carrying()
            * Pipeline::rearrange(|((values, bases, carry), is_last)| {
                ((values, bases, is_last), Some(carry))
            })
            * phase2.carrying()
            * Pipeline::rearrange(|((values, sums), (Start { bits, carry }, is_last))| {
                ((values, sums, carry, bits), is_last)
            })
            * phase1.carrying()
            * Pipeline::rearrange(|(values, start, is_last)| ((values,), (start, is_last))))
    }

    /// A whole scan in its fastest form: one launch for up to a tile, and beyond that one pass with
    /// look-back or the three phases.
    pub async fn fastest(&self) -> Result<Pipeline<(Bytes, Start), Bytes>> {
        let ScanSizes { tiling, result_bytes, .. } = self.sizes;
        let begin = |kernel| {
            (self.program.kernel::<Whole>(kernel).named("scan").input().with_extent())
                .optional_input()
                .scalar_sent()
                .range(move |(values, ..)| tiling.each_tile(values))
        };
        let as_whole = Pipeline::rearrange(|(values, Start { bits, carry })| (values, carry, bits));
        // SAFETY: the range has a work-group for each tile, and this crate sends only whole carries. The
        // kernel stays below the length, reads a tile before it writes it, and writes every result.
        let short = unsafe { results!(begin("scan_short"), self, Bytes).spawn() }.await?;
        let long = if tiling.tuning.look_back {
            let one_pass = begin("scan_one_pass")
                .persistent::<u32>(move |(values, ..)| {
                    look_back_words(tiling.tiles(values)) * result_bytes.div_ceil(8)
                })
                .generation();
            // SAFETY: as above, with a state for each tile. No state's content is used as a place.
            unsafe { results!(one_pass, self, Bytes).spawn() }.await? * &as_whole
        } else {
            Pipeline::rearrange(|(mut results, _): (Vec<_>, _)| results.remove(0))
                * self.chunk().await?
                * Pipeline::rearrange(|(values, start)| (values, start, true))
        };
        Ok((short * as_whole).when(move |(values, _)| tiling.tiles(values) <= 1, &long))
    }

    /// A batch, with the number of its requests; see `batch.rs`.
    pub async fn together(&self) -> Result<Pipeline<(Bytes, usize), Bytes>> {
        let ScanSizes { tiling, result_bytes, .. } = self.sizes;
        let scan = (self.program.kernel::<(Bytes, usize)>("scan_each").named("scan"))
            .input()
            .skip()
            .whole_output::<Bytes>(move |(batch, _)| tiling.len(batch) * result_bytes)
            .scalar(u32::from(self.outputs.inclusive))
            .range(move |&(_, requests)| NdRange::groups(requests, tiling.tuning.group_size));
        // SAFETY: the driver of batches makes the table, of requests no longer than a tile. It passes
        // on only the requests' own results, and none of the gaps between them, which are not written.
        unsafe { scan.direct().spawn() }.await
    }

    /// Values that are whole rows of at most a tile, with the rows' length and their start.
    pub async fn rows(&self) -> Result<Pipeline<(Bytes, u64, u64), Bytes>> {
        let tiling = self.sizes.tiling;
        let scan = (self.program.kernel::<(Bytes, u64, u64)>("scan_rows").named("scan"))
            .input()
            .with_extent()
            .scalar_sent()
            .scalar_sent()
            .range(move |(values, row_len, _)| {
                let rows = tiling.len(values) / *row_len as usize;
                NdRange::groups(rows.min(MOST_ROW_GROUPS), tiling.tuning.group_size)
            });
        // SAFETY: `send_rows` sends only such values. Each row is read and then written whole.
        unsafe { results!(scan, self, Bytes).spawn() }.await
    }
}
