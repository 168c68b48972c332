//! A ready reduction, with its types.

use std::marker::PhantomData;
use std::sync::Arc;

use cl_actors::{
    AnyArray, ArrayKind, Borrowing, Device, Element, Error, Input, MemRef, Memory, PinnedVec,
    Pipeline, Reply, Result, SharedMemRef,
};

use super::routes::{ReduceActors, ReduceRoutes};
use crate::route::{JobCall, only, stage};
use crate::slices::{only_slice, zeroed};

/// An array that [`Reducer::send`] takes: any [`Memory`].
pub trait ReduceInput: Memory {
    /// The result `S` for a host vector. For device memory it is a [`MemRef`] of that one element.
    type Answer<S: Element>: Send + 'static;

    #[doc(hidden)]
    fn ends<S: Element>() -> (ArrayKind, Unpack<Self::Answer<S>>);
}

type Unpack<Answer> = fn(Vec<AnyArray>) -> Answer;

macro_rules! inputs {
    ($($input:ident => $answer:ty, $array:ident, $unpack:ident;)*) => {$(
        impl<T: Element> ReduceInput for $input<T> {
            type Answer<S: Element> = $answer;

            fn ends<S: Element>() -> (ArrayKind, Unpack<$answer>) {
                (ArrayKind::of::<$array<S>>(), $unpack)
            }
        }
    )*};
}

inputs! {
    Vec => S, Vec, element;
    PinnedVec => S, Vec, element;
    MemRef => MemRef<S>, MemRef, only;
    SharedMemRef => MemRef<S>, MemRef, only;
}

fn call<Out: Memory>(values: impl Memory) -> JobCall<()> {
    JobCall::to::<Out>(vec![AnyArray::new(values)], ())
}

fn element<S: Element>(results: Vec<AnyArray>) -> S {
    only::<Vec<S>>(results)[0]
}

/// Reduces arrays of `T` to one `S`; see [`Reduce`](super::Reduce) and
/// [`Operator::reduce`](crate::Operator::reduce). Clones share the actors.
#[derive(Clone, Debug)]
pub struct Reducer<T, S = T> {
    routes: Arc<ReduceRoutes>,
    types: PhantomData<(T, S)>,
}

impl<T: Element, S: Element> Reducer<T, S> {
    pub(crate) fn new(device: &Device, actors: ReduceActors) -> Self {
        Self { routes: Arc::new(ReduceRoutes::new(device, actors)), types: PhantomData }
    }

    /// Reduces an array; see [`Pipeline::send`]. A host vector or a slice, which may be larger than the device, is
    /// answered with the result. Device memory is answered with a [`MemRef`] of one element, with no wait.
    pub fn send<In>(&self, values: In) -> In::Reply<<In::Owned as ReduceInput>::Answer<S>>
    where
        In: Input<Owned: ReduceInput<Element = T>>,
    {
        let (kind, unpack) = In::Owned::ends::<S>();
        let call = move |array| JobCall { arrays: vec![array], answers: vec![kind], argument: () };
        let owned = |values| self.routes.whole.send(call(AnyArray::new(values))).map_answer(unpack);
        values.send_by(owned, |arrays| {
            let (routes, values) = (self.routes.clone(), only_slice(&arrays));
            Borrowing::new(async move {
                let tiles = values.len().div_ceil(routes.tile_bytes);
                let mut partials = zeroed::<u8>(tiles * routes.partial_bytes)?;
                routes.slices.run(values, &mut partials, ()).await?;
                routes.total.send(call(AnyArray::new(partials))).await.map(unpack)
            })
        })
    }

    /// A stage from an array on the host or on the device to its result.
    pub fn pipeline<In: Memory<Element = T>>(&self) -> Pipeline<In, S> {
        stage(&self.routes.whole, In::host_bytes, call::<Vec<S>>, element)
    }

    /// The same with the result left on the device, as an array of one element. It does not wait.
    pub fn on_device<In: Memory<Element = T>>(&self) -> Pipeline<In, MemRef<S>> {
        stage(&self.routes.whole, In::host_bytes, call::<MemRef<S>>, only)
    }

    /// One reduction of values that are sent chunk by chunk, as from a file too large for the host.
    pub fn in_chunks(&self) -> ReduceChunks<T, S> {
        ReduceChunks { reducer: self.clone(), partials: Vec::new(), has_ended: false }
    }

    /// The number of values in a tile, each of which has one partial result.
    pub fn tile_len(&self) -> usize {
        self.routes.tile_bytes / size_of::<T>()
    }

    /// The partial results of one chunk, for a caller who keeps them. Each chunk but the last must
    /// be whole tiles.
    pub fn partials(&self, values: Vec<T>) -> Reply<Vec<u8>> {
        self.routes.partials.send(call::<Vec<u8>>(values)).map_answer(only)
    }

    /// The result for the [`partials`](Self::partials) of all chunks, joined in their order.
    pub async fn total(&self, partials: Vec<u8>) -> Result<S> {
        if !partials.len().is_multiple_of(self.routes.partial_bytes) {
            return Err(Error::invalid("these are not the partial results of whole tiles"));
        }
        self.routes.total.send(call::<Vec<S>>(partials)).await.map(element)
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
    reducer: Reducer<T, S>,
    partials: Vec<u8>,
    has_ended: bool,
}

impl<T: Element, S: Element> ReduceChunks<T, S> {
    /// How many values each chunk must have. The last may have fewer.
    pub fn chunk_len(&self) -> usize {
        self.reducer.routes.chunk_bytes / size_of::<T>()
    }

    /// Takes the next chunk. If that fails or is cancelled, the chunk does not count.
    pub async fn send(&mut self, values: Vec<T>) -> Result<()> {
        let (len, wanted) = (values.len(), self.chunk_len());
        if len > wanted || self.has_ended {
            return Err(Error::invalid(format!(
                "each chunk must have {wanted} values, and only the last may have fewer; this one has {len}"
            )));
        }
        self.partials.extend(self.reducer.partials(values).await?);
        self.has_ended = len < wanted;
        Ok(())
    }

    /// The result for all chunks.
    pub async fn finish(self) -> Result<S> {
        self.reducer.total(self.partials).await
    }
}
