//! The way from a caller's borrowed slices to a job's actors and back.

use std::cell::Cell;

use cl_actors::{
    AnyArray, BorrowedSlices, Borrowing, CallArrays, Device, Element, Error, Input, Memory,
    Pipeline, Result,
};

use crate::chunks::ChunkActors;
use crate::route::{JobCall, Needs, Route};

/// The chunks of a slice that the device holds at once, on their way up, at work and on their way down.
const CHUNKS_UNDER_WAY: usize = 6;

/// The array of `U` that a job answers an input with.
pub(crate) type Like<In, U> = <<In as Input>::Owned as Memory>::Like<U>;

/// A vector for results, or an error if the host has no room for it.
pub(crate) fn zeroed<T: Element>(len: usize) -> Result<Vec<T>> {
    let bytes = len.saturating_mul(size_of::<T>());
    cl_actors::bytemuck::try_zeroed_vec(len).map_err(|()| Error::OutOfHostMemory { bytes })
}

/// The slice of an input that is a single one.
pub(crate) fn only_slice<'a>(arrays: &CallArrays<'a>) -> &'a [u8] {
    arrays.slices().next().expect("only an input with a long slice comes this way")
}

/// Sends an input through a route, in the call that `call` makes of its arrays. `erased` lists them,
/// unless there are long slices among them, which are uploaded whole.
pub(crate) fn send_input<In: Input, A: Send + 'static, Out: Send + 'static>(
    device: &Device,
    route: &Route<A>,
    input: In,
    erased: fn(In::Owned) -> Vec<AnyArray>,
    call: impl FnOnce(Vec<AnyArray>) -> JobCall<A> + Send + 'static,
    answer: fn(Vec<AnyArray>) -> Out,
) -> In::Reply<Out> {
    let call = Cell::new(Some(call));
    let take_call = || call.take().expect("an input goes one way");
    input.send_by(
        |arrays| route.send(take_call()(erased(arrays))).map_answer(answer),
        |arrays| {
            let (route, call) = (route.clone(), take_call());
            arrays.send(device, move |arrays| route.send(call(arrays)).map_answer(answer))
        },
    )
}

/// The same for one array or slice.
pub(crate) fn send_one<In: Input<Owned: Memory>, A: Send + 'static, Out: Send + 'static>(
    device: &Device,
    route: &Route<A>,
    input: In,
    call: impl FnOnce(AnyArray) -> JobCall<A> + Send + 'static,
    answer: fn(Vec<AnyArray>) -> Out,
) -> In::Reply<Out> {
    let call = |mut arrays: Vec<AnyArray>| call(arrays.remove(0));
    send_input(device, route, input, |array| vec![AnyArray::new(array)], call, answer)
}

/// Lists a pair's arrays.
pub(crate) fn both((first, second): (impl Memory, impl Memory)) -> Vec<AnyArray> {
    vec![AnyArray::new(first), AnyArray::new(second)]
}

/// Takes a slice of any size through a job's actors for chunks, and leaves their one result in another.
#[derive(Debug)]
pub(crate) struct SliceChunks<A>(Pipeline<(BorrowedSlices, A), ()>);

impl<A: Send + 'static> SliceChunks<A> {
    /// `chunk_bytes` are the sizes of a whole chunk's values, and of its results.
    pub fn new(
        device: &Device,
        name: &str,
        actors: ChunkActors<A>,
        chunk_bytes: [usize; 2],
        needs: Needs,
    ) -> Self {
        let stage = device.conveyor(name, move |(slices, first), conveyor| {
            let mut argument = Some(first);
            let step = |values, is_last| {
                let before = argument.take().expect("no chunk follows one that failed");
                let (mut results, after) = conveyor.run(&actors, (values, before, is_last))?;
                argument = Some(after);
                Ok(results.remove(0))
            };
            match needs.alignment {
                true => conveyor.each_borrowed(slices, chunk_bytes, step),
                // SAFETY: these actors need no more alignment than a lent vector has.
                false => unsafe { conveyor.each_in_place(slices, chunk_bytes, step) },
            }
        });
        let most_bytes = CHUNKS_UNDER_WAY * chunk_bytes[0];
        Self(
            stage.weighed(move |(slices, _): &(BorrowedSlices, A)| {
                slices.value_bytes().min(most_bytes)
            }),
        )
    }

    pub fn run<'a>(&self, values: &'a [u8], results: &'a mut [u8], first: A) -> Borrowing<'a, ()> {
        BorrowedSlices::send(values, results, |slices| self.0.send((slices, first)))
    }
}
