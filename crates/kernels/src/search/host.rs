//! Searches from host to host: few keys go together, and many go in chunks.

use cl_actors::{Device, Element, MemRef, Memory, Pipeline, Result};

use super::actors::{Actors, Indexed, LOWER, UPPER};
use super::{Bounds, answers, as_bounds};
use crate::glue::arrange;
use crate::number::Number;

/// A request with more keys gains little from company.
const MOST_IN_A_BATCH: usize = 1024;

fn chunk_len(device: &Device) -> usize {
    device.chunk_bytes() / size_of::<u64>()
}

pub(super) fn goes_at_once(device: &Device, keys: &impl Memory) -> bool {
    keys.len() < 2 * chunk_len(device)
}

pub(super) fn resident<T: Number>(
    actors: &Actors<T>,
    indexed: &Indexed<T>,
) -> Pipeline<Vec<T>, Bounds> {
    let device = actors.device.clone();
    let at_once = as_bounds(&device) * answers::<T, Vec<T>>(actors, indexed, LOWER | UPPER);
    let join = arrange("search", |requests: Vec<Vec<T>>| {
        (requests.concat(), requests.iter().map(Vec::len).collect())
    });
    let together = arrange("search", split) * at_once.carrying() * join;
    let most = MOST_IN_A_BATCH.min(chunk_len(&device) / 256);
    let few = at_once.batched("search", &together).when(move |keys| keys.len() <= most, &at_once);

    let (search, len) =
        (answers::<T, MemRef<T>>(actors, indexed, LOWER | UPPER), chunk_len(&device));
    let in_chunks = device.conveyor("search", move |keys: Vec<T>, conveyor| {
        let mut bounds: Bounds =
            Bounds { lower: conveyor.vector(keys.len())?, upper: conveyor.vector(keys.len())? };
        let targets = bounds.lower.chunks_mut(len).zip(bounds.upper.chunks_mut(len));
        conveyor.each(
            keys.chunks(len).zip(targets),
            |(keys, _)| keys,
            |keys, (_, targets)| {
                let (lower, upper, _) = conveyor.run(&search, keys)?;
                Ok([(lower, targets.0), (upper, targets.1)])
            },
        )?;
        Ok(bounds)
    });
    few.when(move |keys| goes_at_once(&device, keys), &in_chunks)
}

fn split((all, lens): (Bounds, Vec<usize>)) -> Vec<Result<Bounds>> {
    let mut end = 0;
    let cut = |len| {
        end += len;
        Ok(Bounds {
            lower: all.lower[end - len..end].to_vec(),
            upper: all.upper[end - len..end].to_vec(),
        })
    };
    lens.into_iter().map(cut).collect()
}

/// One kind of answer for many keys.
pub(super) fn one_answer<T: Number, A: Element>(
    device: &Device,
    search: Pipeline<MemRef<T>, MemRef<A>>,
) -> Pipeline<Vec<T>, Vec<A>> {
    let len = chunk_len(device);
    device.conveyor("search", move |keys: Vec<T>, conveyor| {
        let mut answers = conveyor.vector::<Vec<A>>(keys.len())?;
        let pairs = keys.chunks(len).zip(answers.chunks_mut(len));
        conveyor.each(
            pairs,
            |(keys, _)| keys,
            |keys, (_, target)| Ok([(conveyor.run(&search, keys)?, target)]),
        )?;
        Ok(answers)
    })
}

/// An array that is searched once.
pub(super) fn once<T: Number>(actors: &Actors<T>) -> Pipeline<(Vec<T>, Vec<T>), Bounds> {
    let (Actors { device, check, index, .. }, actors) = (actors, actors.clone());
    let (at_once, load) = (super::once(&actors), index * check * device.transfer());
    let in_chunks = device.conveyor("search", move |(sorted, keys): (Vec<T>, Vec<T>), conveyor| {
        conveyor.run(&resident(&actors, &conveyor.run(&load, sorted)?), keys)
    });
    let device = device.clone();
    at_once.when(move |(_, keys)| goes_at_once(&device, keys), &in_chunks)
}
