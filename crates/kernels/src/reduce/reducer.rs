//! A ready reduction, for arrays on the device, on the host, or in chunks.
//!
//! Each tile gives a partial result, and a second kernel folds those. A chunk is whole tiles, so the
//! second kernel sees the same partial results however the array arrives.

use cl_actors::bytemuck::cast_slice;
use cl_actors::{
    Conveyor, Device, Element, Error, MemRef, Memory, Pipeline, Reply, Result, SharedMemRef,
};

use crate::glue::{arrange, goes_at_once, or_route, whole_tiles};
use crate::job::{Bytes, NewBytes, bytes_of, lend_or_upload, typed};

/// A reduction's two actors.
#[derive(Clone, Debug)]
pub(crate) struct Stages {
    /// From values to a partial result for each tile.
    pub tiles: Pipeline<Bytes, Bytes>,
    /// From those to one element.
    pub total: Pipeline<Bytes, NewBytes>,
    pub tile_bytes: usize,
    pub partial_bytes: usize,
}

impl Stages {
    /// The partial results of the array that `source` brings to the device.
    fn partials<In: Send + 'static, T: Element>(
        &self,
        source: Pipeline<In, SharedMemRef<T>>,
    ) -> Pipeline<In, Bytes> {
        &self.tiles * arrange("reduce", bytes_of) * source
    }

    fn partials_len(&self, bytes: usize) -> usize {
        bytes.div_ceil(self.tile_bytes) * self.partial_bytes
    }

    fn in_chunks(
        &self,
        values: &[u8],
        chunk_bytes: usize,
        conveyor: &Conveyor,
    ) -> Result<NewBytes> {
        let mut partials = conveyor.vector::<Vec<u8>>(self.partials_len(values.len()))?;
        let pairs =
            values.chunks(chunk_bytes).zip(partials.chunks_mut(self.partials_len(chunk_bytes)));
        conveyor.each(
            pairs,
            |(chunk, _)| chunk,
            |chunk, (_, target)| {
                let partials = conveyor.run(&self.tiles, chunk.share())?;
                Ok([(partials.try_unshare().expect("they have just been made"), target)])
            },
        )?;
        conveyor.run(&self.total, conveyor.upload(&partials)?.share())
    }
}

/// Reduces arrays of `T` to one `S`; see [`Reduce`](super::Reduce) and
/// [`Operator::reduce`](crate::Operator::reduce). Clones share the actors.
#[derive(Clone, Debug)]
pub struct Reducer<T, S = T> {
    device: Device,
    stages: Stages,
    on_host: Pipeline<Vec<T>, S>,
    read: Pipeline<NewBytes, S>,
}

impl<T: Element, S: Element> Reducer<T, S> {
    /// No kernel of `stages` assumes more alignment of an input than 16 bytes or its elements'.
    pub(crate) fn new(device: &Device, stages: Stages) -> Self {
        let read =
            arrange("reduce", |bytes: Vec<u8>| cl_actors::bytemuck::pod_read_unaligned(&bytes))
                * device.transfer();
        let at_once = &stages.total * stages.partials(lend_or_upload(device));
        let (chunk_bytes, chunked) = (whole_tiles(device, stages.tile_bytes), stages.clone());
        let in_chunks = device.conveyor("reduce", move |values: Vec<T>, conveyor| {
            chunked.in_chunks(cast_slice(&values), chunk_bytes, conveyor)
        });
        let on = device.clone();
        let fits = move |values: &Vec<T>| goes_at_once(&on, values.host_bytes(), chunk_bytes);
        let on_host = &read * at_once.when(fits, &in_chunks);
        Self { device: device.clone(), stages, on_host, read }
    }

    /// Reduces a vector, which may be larger than the device; see [`Pipeline::send`].
    pub fn send(&self, values: Vec<T>) -> Reply<S> {
        self.on_host.send(values)
    }

    /// A stage from an array on the host or on the device to its result.
    pub fn pipeline<In: Memory<Element = T>>(&self) -> Pipeline<In, S> {
        or_route(&self.on_host, || &self.read * self.result_bytes())
    }

    /// The same with the result left on the device, as an array of one element. It does not wait.
    pub fn on_device<In: Memory<Element = T>>(&self) -> Pipeline<In, MemRef<S>> {
        arrange("reduce", typed) * self.result_bytes()
    }

    /// One reduction of values that are sent chunk by chunk, as from a file too large for the host.
    pub fn in_chunks(&self) -> ReduceChunks<T, S> {
        let Self { device, stages, read, .. } = self;
        ReduceChunks {
            tiles: device.transfer() * stages.partials(lend_or_upload(device)),
            total: read * &stages.total * device.transfer(),
            chunk_len: whole_tiles(device, stages.tile_bytes) / size_of::<T>(),
            partials: Vec::new(),
            has_ended: false,
        }
    }

    /// The number of values in a tile, each of which has one partial result.
    pub fn tile_len(&self) -> usize {
        self.stages.tile_bytes / size_of::<T>()
    }

    /// The partial results of one chunk, for a caller who keeps them. Each chunk but the last must
    /// be whole tiles.
    pub fn partials(&self, values: Vec<T>) -> Reply<Vec<u8>> {
        self.in_chunks().tiles.send(values)
    }

    /// The result for the [`partials`](Self::partials) of all chunks, joined in their order.
    pub async fn total(&self, partials: Vec<u8>) -> Result<S> {
        if !partials.len().is_multiple_of(self.stages.partial_bytes) {
            return Err(Error::invalid("these are not the partial results of whole tiles"));
        }
        self.in_chunks().total.send(partials).await
    }

    fn result_bytes<In: Memory<Element = T>>(&self) -> Pipeline<In, NewBytes> {
        &self.stages.total * self.stages.partials(self.device.transfer())
    }
}

/// One reduction whose values come chunk by chunk. Its result has the bits of one at once.
///
/// ```
/// use cl_actors_kernels::{Op, Reduce};
///
/// # #[tokio::main] async fn main() -> cl_actors::Result<()> {
/// # let device = cl_actors::ComputeSystem::start()?.best_device()?;
/// let mut sum = Reduce::<u32>::new(Op::Sum).spawn(&device).await?.in_chunks();
/// let len = sum.chunk_len();
/// sum.send(vec![1; len]).await?;
/// sum.send(vec![1; 5]).await?;
/// assert_eq!(sum.finish().await? as usize, len + 5);
/// # Ok(()) }
/// ```
#[derive(Debug)]
pub struct ReduceChunks<T, S = T> {
    tiles: Pipeline<Vec<T>, Vec<u8>>,
    total: Pipeline<Vec<u8>, S>,
    chunk_len: usize,
    partials: Vec<u8>,
    has_ended: bool,
}

impl<T: Element, S: Element> ReduceChunks<T, S> {
    /// How many values each chunk must have. The last may have fewer.
    pub fn chunk_len(&self) -> usize {
        self.chunk_len
    }

    /// Takes the next chunk. If that fails or is cancelled, the chunk does not count.
    pub async fn send(&mut self, values: Vec<T>) -> Result<()> {
        let (len, wanted) = (values.len(), self.chunk_len);
        if len > wanted || self.has_ended {
            return Err(Error::invalid(format!(
                "each chunk must have {wanted} values, and only the last may have fewer; this one has {len}"
            )));
        }
        self.partials.extend(self.tiles.send(values).await?);
        self.has_ended = len < wanted;
        Ok(())
    }

    /// The result for all chunks.
    pub async fn finish(self) -> Result<S> {
        self.total.send(self.partials).await
    }
}
