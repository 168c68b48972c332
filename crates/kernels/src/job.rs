//! The typed ends of a job from arrays to arrays.

use std::marker::PhantomData;

use cl_actors::{
    AnyArray, ArrayKind, Device, Element, Input, MemRef, Memory, PinnedVec, Pipeline, SharedMemRef,
};

use crate::route::{JobCall, Route, next, stage};
use crate::slices::send_input;

/// A ready select, sort, map or scan by your own operator. `In` and `Out` are its ends as host
/// vectors. Clones share the actors.
#[derive(Debug)]
pub struct Job<In, Out> {
    device: Device,
    route: Route<()>,
    ends: PhantomData<fn(In) -> Out>,
}

impl<In, Out> Clone for Job<In, Out> {
    fn clone(&self) -> Self {
        Self::new(&self.device, self.route.clone())
    }
}

impl<In, Out> Job<In, Out> {
    pub(crate) fn new(device: &Device, route: Route<()>) -> Self {
        Self { device: device.clone(), route, ends: PhantomData }
    }
}

impl<In: Arrays, Out: Arrays> Job<In, Out> {
    /// Runs the job; see [`Pipeline::send`]. It answers in kind: host vectors with the same sort of
    /// vector, slices with a `Vec`, and device memory with a [`MemRef`]. Of a pair, the first array decides.
    pub fn send<From: Input<Owned: Arrays<OnHost = In>>>(
        &self,
        input: From,
    ) -> From::Reply<Out::Answering<From::Owned>> {
        send_arrays::<From, Out, ()>(&self.device, &self.route, input, ())
    }

    /// The job as a stage. Each array may be on the host or on the device.
    pub fn pipeline<From: Arrays<OnHost = In>, To: Arrays<OnHost = Out>>(
        &self,
    ) -> Pipeline<From, To> {
        stage(&self.route, From::host_bytes, |input| call::<From, To, _>(input, ()), answer)
    }
}

/// Sends arrays or slices to a job whose results are `Out` on the host, and answers in kind.
pub(crate) fn send_arrays<From: Input<Owned: Arrays>, Out: Arrays, A: Send + 'static>(
    device: &Device,
    route: &Route<A>,
    input: From,
    argument: A,
) -> From::Reply<Out::Answering<From::Owned>> {
    let answers = Out::Answering::<From::Owned>::kinds();
    let call = |arrays| JobCall { arrays, answers, argument };
    send_input(device, route, input, List::erased, call, answer)
}

pub(crate) fn call<From: Arrays, To: Arrays, A>(input: From, argument: A) -> JobCall<A> {
    JobCall { arrays: input.erased(), answers: To::kinds(), argument }
}

pub(crate) fn answer<To: Arrays>(mut results: Vec<AnyArray>) -> To {
    To::take(&mut results)
}

/// An end of a [`Job`]: a `Vec`, `PinnedVec`, `MemRef` or `SharedMemRef`, or a pair of them.
#[expect(private_bounds)]
pub trait Arrays: List + Input<Owned = Self> {
    /// The same as host vectors.
    type OnHost;
    /// The array of `U` that a job returns for this input form: the same kind of host vector, or a
    /// `MemRef`.
    type Alike<U: Element>: Arrays<OnHost = Vec<U>> + Memory;
    /// These element types, as the arrays that a job returns for an input `A`.
    type Answering<A: Arrays>: Arrays;
}

/// This is private, since the jobs' kernels rely on getting the arrays that the types promise.
pub(crate) trait List: Send + Sized + 'static {
    fn kinds() -> Vec<ArrayKind>;
    fn host_bytes(&self) -> usize;
    fn erased(self) -> Vec<AnyArray>;
    fn take(results: &mut Vec<AnyArray>) -> Self;
}

macro_rules! arrays {
    ($($form:ident)*) => {$(
        impl<T: Element> Arrays for $form<T> {
            type OnHost = Vec<T>;
            type Alike<U: Element> = <Self as Memory>::Like<U>;
            type Answering<A: Arrays> = A::Alike<T>;
        }

        impl<T: Element> List for $form<T> {
            fn kinds() -> Vec<ArrayKind> {
                vec![ArrayKind::of::<Self>()]
            }

            fn host_bytes(&self) -> usize {
                Memory::host_bytes(self)
            }

            fn erased(self) -> Vec<AnyArray> {
                vec![AnyArray::new(self)]
            }

            fn take(results: &mut Vec<AnyArray>) -> Self {
                next(results)
            }
        }
    )*};
}

arrays!(Vec PinnedVec MemRef SharedMemRef);

impl<A, B, T: Element, U: Element> Arrays for (A, B)
where
    A: Arrays<OnHost = Vec<T>> + Memory,
    B: Arrays<OnHost = Vec<U>> + Memory,
{
    type OnHost = (Vec<T>, Vec<U>);
    type Alike<V: Element> = A::Alike<V>;
    type Answering<C: Arrays> = (C::Alike<T>, C::Alike<U>);
}

impl<A: List, B: List> List for (A, B) {
    fn kinds() -> Vec<ArrayKind> {
        [A::kinds(), B::kinds()].concat()
    }

    fn host_bytes(&self) -> usize {
        self.0.host_bytes() + self.1.host_bytes()
    }

    fn erased(self) -> Vec<AnyArray> {
        self.0.erased().into_iter().chain(self.1.erased()).collect()
    }

    fn take(results: &mut Vec<AnyArray>) -> Self {
        (A::take(results), B::take(results))
    }
}
