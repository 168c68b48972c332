//! The ways that a call takes to a scan's actors.

use cl_actors::{Device, Pipeline, Result};

use super::program::{ScanKernels, ScanSizes, Start};
use crate::batch::{Batches, ResultLayout};
use crate::chunks::{goes_at_once, in_chunks, tiles_in_a_chunk};
use crate::route::{Bytes, JobCall, Needs, Route, at_once, single};
use crate::slices::SliceChunks;

/// The most values of a request in a batch.
const LONGEST_IN_A_BATCH: usize = 8192;

#[derive(Debug)]
pub(super) struct ScanRoutes {
    pub device: Device,
    pub whole: Route<Start>,
    /// From a chunk, and a carry if it has one, to its results and the next carry. The argument is the
    /// start, and whether the chunk is the last.
    pub chunk: Route<(u64, bool)>,
    pub slices: SliceChunks<Start>,
    pub rows: Pipeline<(Bytes, u64, u64), Bytes>,
    pub tile_len: usize,
    pub chunk_len: usize,
}

impl ScanRoutes {
    pub async fn spawn(kernels: ScanKernels) -> Result<Self> {
        let (device, outputs) = (kernels.program.device().clone(), kernels.outputs);
        let ScanSizes { tiling, result_bytes, .. } = kernels.sizes;
        let (tile_len, value_bytes) = (tiling.tile_len, tiling.value_bytes);
        let results_of = move |bytes: usize| bytes / value_bytes * result_bytes;

        // A chunk is whole tiles, and hands its running value on at the precision that it was summed
        // in, so the results have the bits of a scan at once.
        let chunk_len = tiles_in_a_chunk(&device, tile_len * result_bytes) * tile_len;
        let chunk = kernels.chunk().await?;
        let chunked =
            in_chunks(&device, "scan", chunk_len * value_bytes, chunk.clone(), move |_, bytes| {
                vec![results_of(bytes)]
            });
        let chunk_bytes = [chunk_len * value_bytes, chunk_len * result_bytes];
        let slices = SliceChunks::new(&device, "scan", chunk.clone(), chunk_bytes, Needs::NOTHING);
        let on = device.clone();
        let fits = move |call: &JobCall<Start>| {
            let bytes = call.streamed_bytes().map(results_of);
            bytes.is_none_or(|bytes| goes_at_once(&on, bytes, chunk_len * result_bytes))
        };
        let alone = at_once(&device, &[Needs::NOTHING], &single(kernels.fastest().await?));
        let batches = Batches {
            name: "scan",
            longest: tile_len.min(LONGEST_IN_A_BATCH),
            value_bytes,
            result_bytes,
            layout: ResultLayout::LikeValues,
            together: at_once(&device, &[Needs::LENGTH], &single(kernels.together().await?)),
            argument: |start: &Start| start.bits,
            failure: outputs.checked.map(|_| outputs.overflow()),
        };
        let whole = batches.around(&device, &alone).when(fits, &chunked);

        let chunk = Pipeline::rearrange(|(results, next): (Vec<_>, Start)| {
            results.into_iter().chain(next.carry).collect()
        }) * chunk
            * Pipeline::rearrange(|(mut arrays, (bits, is_last)): (Vec<_>, _)| {
                (arrays.remove(0), Start { bits, carry: arrays.pop() }, is_last)
            });
        let chunk = at_once(&device, &[Needs::LENGTH; 2], &chunk);
        Ok(Self { whole, chunk, slices, rows: kernels.rows().await?, device, tile_len, chunk_len })
    }
}
