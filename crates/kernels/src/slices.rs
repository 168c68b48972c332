//! The way from a caller's borrowed slices to a job's actors and back.
//!
//! Only the caller's task may touch a borrowed slice, so these routes are futures, and no pipelines.

use std::cell::Cell;
use std::sync::Arc;

use cl_actors::{
    AnyArray, Borrowing, Conveyor, Device, Element, Error, Input, MemRef, Memory, Reply, Result,
    block_on,
};

use crate::chunks::ChunkActors;
use crate::route::{Bytes, JobCall, Needs, Route, owned};

/// A poll's first upload and last download overlap with nothing, and so many chunks make up for that.
const CHUNKS_A_POLL: usize = 8;

/// The array of `U` that a job answers an input with.
pub(crate) type Like<In, U> = <<In as Input>::Owned as Memory>::Like<U>;

/// A vector for results, or an error if the host has no room for it.
pub(crate) fn zeroed<T: Element>(len: usize) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>());
    cl_actors::bytemuck::try_zeroed_vec(len).map_err(|()| Error::OutOfHostMemory { bytes })
}

/// Uploads slices whole, and sends them as device memory.
pub(crate) fn uploaded<'a, Out: 'static>(
    device: &Device,
    slices: Vec<&'a [u8]>,
    send: impl FnOnce(Vec<AnyArray>) -> Reply<Out> + Send + 'static,
) -> Borrowing<'a, Out> {
    let uploads = Vec::from_iter(slices.into_iter().map(|slice| device.upload_slice(slice)));
    Borrowing::new(async {
        let arrays = futures::future::try_join_all(uploads).await?;
        send(arrays.into_iter().map(AnyArray::new).collect()).await
    })
}

/// Sends one array or slice through a route, in the call that `call` makes of it.
pub(crate) fn send_one<In: Input<Owned: Memory>, A: Send + 'static, Out: Send + 'static>(
    device: &Device,
    route: &Route<A>,
    input: In,
    call: impl FnOnce(AnyArray) -> JobCall<A> + Send + 'static,
    answer: fn(Vec<AnyArray>) -> Out,
) -> In::Reply<Out> {
    let call = Cell::new(Some(call));
    let take_call = || call.take().expect("an input goes one way");
    input.send_by(
        |array| route.send(take_call()(AnyArray::new(array))).map_answer(answer),
        |slices| {
            let (route, call) = (route.clone(), take_call());
            uploaded(device, slices, move |mut arrays| {
                route.send(call(arrays.remove(0))).map_answer(answer)
            })
        },
    )
}

/// Takes a slice of any size through a job's actors for chunks, and leaves their one result in another.
#[derive(Debug)]
pub(crate) struct SliceChunks<A> {
    pub device: Device,
    pub actors: ChunkActors<A>,
    /// The size of a whole chunk's values, and of its results.
    pub value_bytes: usize,
    pub result_bytes: usize,
    pub needs: Needs,
}

impl<A: Send + 'static> SliceChunks<A> {
    pub async fn run(self: Arc<Self>, values: &[u8], results: &mut [u8], first: A) -> Result<()> {
        let chunks = values.chunks(self.value_bytes).zip(results.chunks_mut(self.result_bytes));
        let chunks = Vec::from_iter(chunks);
        match chunks.first() {
            Some((values, _)) if !self.needs.alignment && self.device.can_work_in(values) => {
                self.in_place(chunks, first).await
            }
            _ => self.overlapped(chunks, first).await,
        }
    }

    async fn step(&self, values: Bytes, argument: A, is_last: bool) -> Result<(Bytes, A)> {
        let (mut results, next) = self.actors.send((values, argument, is_last)).await?;
        Ok((results.remove(0), next))
    }

    /// Each chunk's kernels run within one poll, in the slices themselves.
    async fn in_place(&self, chunks: Vec<(&[u8], &mut [u8])>, mut argument: A) -> Result<()> {
        let count = chunks.len();
        for (index, (values, results)) in chunks.into_iter().enumerate() {
            let step = |values| self.step(values, argument, index + 1 == count);
            if self.device.can_work_in(values) {
                // SAFETY: these actors need no more alignment than a lent vector has.
                argument = unsafe { self.device.work_in(values, results, step) }.await?;
            } else {
                let made;
                (made, argument) = step(self.device.upload_slice(values).await?.share()).await?;
                made.read_into(results).await?;
            }
        }
        Ok(())
    }

    /// Several chunks' uploads, kernels and downloads overlap within one poll.
    async fn overlapped<'a>(&self, mut chunks: Vec<(&[u8], &'a mut [u8])>, first: A) -> Result<()> {
        let (mut left, mut argument) = (chunks.len(), Some(first));
        for run in chunks.chunks_mut(CHUNKS_A_POLL) {
            let step = |values: MemRef<u8>, (_, results): &mut (&[u8], &'a mut [u8])| {
                left -= 1;
                let before = argument.take().expect("no chunk follows one that failed");
                let (made, after) = block_on(self.step(values.share(), before, left == 0))?;
                argument = Some(after);
                Ok([(owned(made), std::mem::take(results))])
            };
            let work = |conveyor: &Conveyor| conveyor.each(run.iter_mut(), |chunk| chunk.0, step);
            self.device.convey("slices", work).await?;
        }
        Ok(())
    }
}
