//! The one driver of chunks: it takes a host array through a job piece by piece, so that uploads,
//! kernels and downloads overlap, and so that the array may be larger than the device.

use cl_actors::{AnyArray, Conveyor, Device, Pipeline, Result};

use crate::route::{Bytes, JobCall, Route, owned};

/// A job's actors for one chunk. They get its values, the argument that the chunk before left, and
/// whether it is the last; they give its results and the argument for the next.
pub(crate) type ChunkActors<A> = Pipeline<(Bytes, A, bool), (Vec<Bytes>, A)>;

/// Whether a job takes a host array whole. It uses chunks if the array is too large for the device,
/// or if it has at least two chunks and the device needs transfers, which chunks overlap.
pub(crate) fn goes_at_once(device: &Device, bytes: usize, chunk_bytes: usize) -> bool {
    !device.is_too_small_for(bytes) && (device.info().shares_host_memory || bytes < 2 * chunk_bytes)
}

/// How many tiles of so many bytes make a chunk.
pub(crate) fn tiles_in_a_chunk(device: &Device, tile_bytes: usize) -> usize {
    (device.chunk_bytes() / tile_bytes).max(1)
}

/// A route for calls whose one array and results are on the host. `result_bytes` gives the size of
/// each result for so many bytes of values.
pub(crate) fn in_chunks<A: Send + 'static>(
    device: &Device,
    name: &str,
    chunk_bytes: usize,
    actors: ChunkActors<A>,
    result_bytes: impl Fn(&A, usize) -> Vec<usize> + Send + Sync + 'static,
) -> Route<A> {
    let host = device.clone();
    let route = device.conveyor(name, move |mut call: JobCall<A>, conveyor| {
        let mut values = call.arrays.remove(0);
        let sizes = result_bytes(&call.argument, values.max_bytes());
        // A result of the values' own type and size takes their place.
        let in_place = values.is(call.answers[0]) && sizes == [values.max_bytes()];
        let wanted = call.answers.iter().zip(sizes).filter(|_| !in_place);
        let mut results: Vec<_> =
            wanted.map(|(kind, bytes)| kind.zeros(&host, bytes)).collect::<Result<_>>()?;

        let mut rests = Vec::from_iter(results.iter_mut().filter_map(AnyArray::on_host_mut));
        let pieces = values.on_host_mut().unwrap_or_default().chunks_mut(chunk_bytes);
        let chunks = pieces.map(|values| {
            let sizes = result_bytes(&call.argument, values.len());
            let targets =
                rests.iter_mut().zip(sizes).filter_map(|(rest, bytes)| rest.split_off_mut(..bytes));
            Chunk { values, targets: targets.collect() }
        });
        let chunks = chunks.collect();
        convey(conveyor, &actors, chunks, call.argument)?;
        Ok(if in_place { vec![values] } else { results })
    });
    route.weighed(JobCall::host_bytes)
}

/// A chunk's values, and where its results go. Without targets, the one result replaces the values.
struct Chunk<'a> {
    values: &'a mut [u8],
    targets: Vec<&'a mut [u8]>,
}

fn convey<A: Send + 'static>(
    conveyor: &Conveyor,
    actors: &ChunkActors<A>,
    chunks: Vec<Chunk>,
    argument: A,
) -> Result<()> {
    let (mut left, mut argument) = (chunks.len(), Some(argument));
    conveyor.each(
        chunks.into_iter(),
        |chunk| chunk.values,
        |uploaded, Chunk { values, targets }| {
            left -= 1;
            let before = argument.take().expect("no chunk follows one that failed");
            let (results, after) = conveyor.run(actors, (uploaded.share(), before, left == 0))?;
            argument = Some(after);
            let targets = if targets.is_empty() { vec![values] } else { targets };
            Ok(results.into_iter().map(owned).zip(targets))
        },
    )
}
