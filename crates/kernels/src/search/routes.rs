//! The routes of a search: requests with few keys are batched, and those with many keys go in chunks.

use cl_actors::{ArrayKind, Device, Pipeline, Result};

use super::actors::{BOTH, Indexed, SearchActors, Wants, answer_bytes};
use crate::batch::{Batches, ResultLayout};
use crate::chunks::in_chunks;
use crate::element::DataType;
use crate::route::{Bytes, JobCall, Needs, Route, at_once, only};
use crate::shape::Shape;

/// The most keys of a request in a batch.
const LONGEST_IN_A_BATCH: usize = 1024;

/// The kernels load a sorted array in nodes of up to 64 bytes.
const SORTED: Needs = Needs { length: true, alignment: true };

#[derive(Debug)]
pub(super) struct SearchRoutes {
    pub device: Device,
    /// From an array and keys to both bounds.
    pub once: Route<()>,
    /// Checks an array, and builds its index.
    pub load: Pipeline<Bytes, Indexed>,
    /// From keys to the wanted answers, in a loaded array.
    loaded: Route<(Indexed, Wants)>,
    key_bytes: usize,
}

/// The keys of a chunk.
fn chunk_len(device: &Device) -> usize {
    device.chunk_bytes() / size_of::<u64>()
}

impl SearchRoutes {
    pub async fn spawn(device: &Device, element: DataType, shape: Shape) -> Result<Self> {
        let SearchActors { tree, check, index, once, many } =
            SearchActors::spawn(device, element, shape).await?;
        let (key_bytes, chunk_bytes) = (element.bytes(), chunk_len(device) * element.bytes());
        let fits = move |bytes: Option<usize>| bytes.is_none_or(|bytes| bytes < 2 * chunk_bytes);

        let in_one_go = &many
            * Pipeline::rearrange(|(mut keys, ((sorted, index), wants)): (Vec<_>, _)| {
                (sorted, index, keys.remove(0), wants)
            });
        let chunk = many.carrying()
            * Pipeline::rearrange(|(keys, argument, _): (_, (Indexed, Wants), bool)| {
                let ((sorted, index), wants) = argument.clone();
                ((sorted, index, keys, wants), argument)
            });
        let chunked = in_chunks(device, "search", chunk_bytes, chunk, move |(_, wants), bytes| {
            vec![bytes / key_bytes * answer_bytes(*wants); wants.count_ones() as usize]
        });
        let loaded = at_once(device, &[Needs::NOTHING], &in_one_go)
            .when(move |call| fits(call.streamed_bytes()), &chunked);

        let indexed = many
            * Pipeline::rearrange(|((sorted, index), keys)| (sorted, index, keys, BOTH))
            * (&index * &check).carrying();
        let is_direct = move |(sorted, keys): &(Bytes, Bytes)| {
            tree.needs_no_index(sorted.max_len() / key_bytes, keys.max_len() / key_bytes)
        };
        let search = once.when(is_direct, &indexed)
            * Pipeline::rearrange(|(mut arrays, ()): (Vec<_>, ())| {
                (arrays.remove(0), arrays.remove(0))
            });
        let load = index * check;
        let load_first = &load
            * Pipeline::rearrange(only)
            * device.transfer_all("upload")
            * Pipeline::rearrange(|sorted| vec![(sorted, ArrayKind::of::<Bytes>())]);
        let load_then_chunks = chunked
            * Pipeline::rearrange(|(indexed, keys): (_, JobCall<()>)| keys.with((indexed, BOTH)))
            * load_first.carrying()
            * Pipeline::rearrange(|mut call: JobCall<()>| (call.arrays.remove(0), call));
        let once = at_once(device, &[SORTED, Needs::NOTHING], &search)
            .when(move |call| fits(call.streamed_bytes()), &load_then_chunks);
        Ok(Self { device: device.clone(), once, load, loaded, key_bytes })
    }

    /// From keys to the wanted answers in one loaded array.
    fn unbatched<A: Send + 'static>(&self, indexed: &Indexed, wants: Wants) -> Route<A> {
        let indexed = indexed.clone();
        let with_array =
            Pipeline::rearrange(move |call: JobCall<A>| call.with((indexed.clone(), wants)));
        &self.loaded * with_array.weighed(JobCall::host_bytes)
    }

    /// The same with batches. A batch's table is searched with its keys, and those results are ignored.
    pub fn answers(&self, indexed: &Indexed, wants: Wants) -> Route<()> {
        let batches = Batches {
            name: "search",
            longest: LONGEST_IN_A_BATCH,
            value_bytes: self.key_bytes,
            result_bytes: answer_bytes(wants),
            layout: ResultLayout::LikeValues,
            together: self.unbatched(indexed, wants),
            argument: |()| 0,
            failure: None,
        };
        batches.around(&self.device, &self.unbatched(indexed, wants))
    }
}
