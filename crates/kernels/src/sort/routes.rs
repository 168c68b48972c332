//! The ways that a call takes to a sort's actors.

use std::ops::Range;

use cl_actors::{Error, Pipeline, Program, Result};
use futures::try_join;

use super::actors;
use super::program::{Keyed, Payload, Sorting};
use super::sizes::SortSizes;
use crate::batch::{Batches, ResultLayout};
use crate::route::{Bytes, Needs, Route, at_once, single};

/// Places and counts are 32 bits wide, and look-back needs some of their range for itself.
pub(crate) const MOST_KEYS: usize = 4_000_000_000;

/// The most keys of a request in a batch.
const LONGEST_IN_A_BATCH: usize = 2048;

impl Sorting {
    /// Builds the route from the keys, and their values if any, to the outputs listed in `results`: 0
    /// is the sorted keys, and 1 is the sorted values or indices.
    pub async fn spawn(self, results: Range<usize>) -> Result<Route<()>> {
        let (device, payload, sizes) = (&self.device, self.payload, self.sizes()?);
        let (program, long) = self.long(sizes).await?;
        let is_short = move |(keys, _): &Keyed| sizes.tiling.len(keys) <= sizes.short_len;
        let sort = actors::short(&program, sizes).await?.when(is_short, &long);

        let nothing = device.zeros(0).await?.share();
        let begin = Pipeline::inline("sort", move |(mut arrays, ()): (Vec<Bytes>, ())| {
            checked(
                arrays.remove(0),
                arrays.pop().unwrap_or_else(|| nothing.clone()),
                payload,
                sizes,
            )
        });
        let end = Pipeline::rearrange(move |(keys, values): Keyed| {
            vec![keys, values].drain(results.clone()).collect()
        });
        let needs =
            if matches!(payload, Payload::Values(_)) { Needs::LENGTH } else { Needs::NOTHING };
        let alone = at_once(device, &[needs; 2], &(end * sort * begin));
        if payload != Payload::None {
            return Ok(alone);
        }
        let batches = Batches {
            name: "sort",
            longest: sizes.short_len.min(LONGEST_IN_A_BATCH),
            value_bytes: self.key.bytes(),
            result_bytes: self.key.bytes(),
            layout: ResultLayout::LikeValues,
            together: at_once(
                device,
                &[Needs::LENGTH],
                &single(actors::together(&program, sizes).await?),
            ),
            argument: |()| 0,
            failure: None,
        };
        Ok(batches.around(device, &alone))
    }

    /// The program that has the short sorts, and the sort of any length.
    async fn long(&self, sizes: SortSizes) -> Result<(Program, Pipeline<Keyed, Keyed>)> {
        if !sizes.tiling.tuning.look_back {
            let program = self.build(sizes, true).await?;
            return Ok((program.clone(), actors::three_phases(&program, sizes).await?));
        }
        let small = sizes.with_small_tiles();
        let (of_small, of_large) = try_join!(self.build(small, true), self.build(sizes, false))?;
        let is_middling = move |(keys, _): &Keyed| sizes.tiling.tiles(keys) < sizes.filling_tiles;
        let large = match sizes.is_one_launch {
            true => actors::one_launch(&of_large, sizes).await?,
            false => actors::one_sweep(&of_large, sizes).await?,
        };
        Ok((
            of_small.clone(),
            actors::one_launch(&of_small, small).await?.when(is_middling, &large),
        ))
    }
}

fn checked(keys: Bytes, values: Bytes, payload: Payload, sizes: SortSizes) -> Result<Keyed> {
    if sizes.tiling.len(&keys) <= MOST_KEYS && !matches!(payload, Payload::Values(_)) {
        return Ok((keys, values));
    }
    match (keys.len() / sizes.tiling.value_bytes, payload) {
        (len, _) if len > MOST_KEYS => {
            Err(Error::invalid(format!("a sort takes at most {MOST_KEYS} keys, not {len}")))
        }
        (len, Payload::Values(bytes)) if values.len() / bytes != len => Err(Error::invalid(
            format!("there are {len} keys, but {} values", values.len() / bytes),
        )),
        // The host knows the length here, so the slice does not block, and the view's `max_len()` is
        // the true length.
        _ => Ok((keys.slice(..)?, values)),
    }
}
