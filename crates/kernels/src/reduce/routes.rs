//! The ways that a call takes to a reduction's actors.
//!
//! Each tile gives a partial result, and one work-group folds those. A chunk is whole tiles, so that
//! group sees the same partial results however the array arrives.

use cl_actors::{Device, Error, Pipeline};

use crate::batch::{Batches, ResultLayout};
use crate::chunks::{goes_at_once, in_chunks, tiles_in_a_chunk};
use crate::route::{Bytes, JobCall, Needs, Route, at_once, single};
use crate::slices::SliceChunks;

/// The actor for a batch of short reductions, and what the driver of batches must know of it.
pub(crate) struct Together {
    pub actor: Pipeline<(Bytes, usize), Bytes>,
    pub value_bytes: usize,
    pub result_bytes: usize,
    pub failure: Option<Error>,
}

pub(crate) struct ReduceActors {
    /// From values to one element.
    pub whole: Pipeline<Bytes, Bytes>,
    pub together: Option<Together>,
    /// From values to a partial result for each tile.
    pub tiles: Pipeline<Bytes, Bytes>,
    /// From those to one element.
    pub total: Pipeline<Bytes, Bytes>,
    pub tile_bytes: usize,
    pub partial_bytes: usize,
    pub needs: Needs,
}

#[derive(Debug)]
pub(super) struct ReduceRoutes {
    pub whole: Route<()>,
    pub partials: Route<()>,
    pub total: Route<()>,
    /// From a slice to its partial results.
    pub slices: SliceChunks<()>,
    pub tile_bytes: usize,
    pub chunk_bytes: usize,
    pub partial_bytes: usize,
}

impl ReduceRoutes {
    pub fn new(device: &Device, actors: ReduceActors) -> Self {
        let ReduceActors { whole, together, tiles, total, tile_bytes, partial_bytes, needs } =
            actors;
        let route = |actors: &Pipeline<Bytes, Bytes>| {
            at_once(device, &[needs], &single(actors * Pipeline::rearrange(|(array, ())| array)))
        };
        let (mut alone, partials, total) = (route(&whole), route(&tiles), route(&total));
        if let Some(Together { actor, value_bytes, result_bytes, failure }) = together {
            let batches = Batches {
                name: "reduce",
                longest: tile_bytes / value_bytes,
                value_bytes,
                result_bytes,
                layout: ResultLayout::OneEach,
                together: at_once(device, &[Needs::LENGTH], &single(actor)),
                argument: |()| 0,
                failure,
            };
            alone = batches.around(device, &alone);
        }

        let chunk_bytes = tiles_in_a_chunk(device, tile_bytes) * tile_bytes;
        let chunk = Pipeline::rearrange(|partials| (vec![partials], ()))
            * tiles
            * Pipeline::rearrange(|(values, (), _)| values);
        let sizes = [chunk_bytes, chunk_bytes / tile_bytes * partial_bytes];
        let slices = SliceChunks::new(device, "reduce", chunk.clone(), sizes, needs);
        let of_chunks = in_chunks(device, "reduce", chunk_bytes, chunk, move |(), bytes| {
            vec![bytes.div_ceil(tile_bytes) * partial_bytes]
        });
        let chunked = &total
            * Pipeline::rearrange(|(arrays, answers)| JobCall { arrays, answers, argument: () })
            * of_chunks.carrying()
            * Pipeline::rearrange(|call: JobCall<()>| {
                (JobCall::to::<Vec<u8>>(call.arrays, ()), call.answers)
            });
        let on = device.clone();
        let fits = move |call: &JobCall<()>| {
            call.streamed_bytes().is_none_or(|bytes| goes_at_once(&on, bytes, chunk_bytes))
        };
        let whole = alone.when(fits, &chunked);
        Self { whole, partials, total, slices, tile_bytes, chunk_bytes, partial_bytes }
    }
}
