//! A job from arrays to arrays, with its ends on the host or on the device.
//!
//! The actors behind it see only bytes, so they are compiled once and not for each element type.

use cl_actors::{Device, Element, MemRef, PinnedVec, Pipeline, Reply, SharedMemRef};

use crate::glue::{arrange, or_route};

/// An array of any element type that a kernel reads, and one that it has written.
pub(crate) type Bytes = SharedMemRef<u8>;
pub(crate) type NewBytes = MemRef<u8>;

/// A job's actors, from its arrays to its results.
pub(crate) type Actors = Pipeline<Vec<Bytes>, Vec<NewBytes>>;

/// A ready select, sort, map or scan by your own operator. `In` and `Out` are its ends as host
/// vectors. Clones share the actors.
#[derive(Debug)]
pub struct Job<In, Out> {
    device: Device,
    actors: Actors,
    on_host: Pipeline<In, Out>,
}

impl<In, Out> Clone for Job<In, Out> {
    fn clone(&self) -> Self {
        let Self { device, actors, on_host } = self;
        Self { device: device.clone(), actors: actors.clone(), on_host: on_host.clone() }
    }
}

impl<In: Arrays, Out: Arrays> Job<In, Out> {
    /// No kernel of `actors` assumes more alignment of an input than 16 bytes or its elements'.
    pub(crate) fn new(device: &Device, actors: Actors) -> Self {
        let on_host = Out::from_device(device) * &actors * In::to_device(device, true);
        Self { device: device.clone(), actors, on_host }
    }

    /// Runs the job from host to host; see [`Pipeline::send`].
    pub fn send(&self, input: In) -> Reply<Out> {
        self.on_host.send(input)
    }

    /// The job as a stage. Each array may be on the host or on the device.
    pub fn pipeline<From: Arrays<OnHost = In>, To: Arrays<OnHost = Out>>(
        &self,
    ) -> Pipeline<From, To> {
        let Self { device, actors, on_host } = self;
        or_route(on_host, || To::from_device(device) * actors * From::to_device(device, false))
    }
}

/// An end of a [`Job`]: a `Vec`, `PinnedVec`, `MemRef` or `SharedMemRef`, or a pair of them.
#[expect(private_bounds)]
pub trait Arrays: Transfers {
    /// The same as host vectors.
    type OnHost;
}

/// This is private, since the jobs' kernels rely on the arrays that it makes, and a loan is not aligned
/// for every kernel.
trait Transfers: Send + Sized + 'static {
    fn to_device(device: &Device, may_lend: bool) -> Pipeline<Self, Vec<Bytes>>;

    fn from_device(device: &Device) -> Pipeline<Vec<NewBytes>, Self>;
}

macro_rules! arrays {
    ($($form:ident)*) => {$(
        impl<T: Element> Arrays for $form<T> {
            type OnHost = Vec<T>;
        }

        impl<T: Element> Transfers for $form<T> {
            fn to_device(device: &Device, may_lend: bool) -> Pipeline<Self, Vec<Bytes>> {
                let upload = if may_lend { lend_or_upload(device) } else { device.transfer() };
                arrange("arrays", |array| vec![bytes_of(array)]) * upload
            }

            fn from_device(device: &Device) -> Pipeline<Vec<NewBytes>, Self> {
                device.transfer() * arrange("arrays", |mut all: Vec<_>| typed::<T>(all.remove(0)))
            }
        }
    )*};
}

arrays!(Vec PinnedVec MemRef SharedMemRef);

impl<A: Arrays<OnHost = Vec<T>>, B: Arrays<OnHost = Vec<U>>, T, U> Arrays for (A, B) {
    type OnHost = (Vec<T>, Vec<U>);
}

impl<A: Transfers, B: Transfers> Transfers for (A, B) {
    fn to_device(device: &Device, may_lend: bool) -> Pipeline<Self, Vec<Bytes>> {
        arrange("arrays", |(first, second)| [first, second].concat())
            * A::to_device(device, may_lend).beside(&B::to_device(device, may_lend))
    }

    fn from_device(device: &Device) -> Pipeline<Vec<NewBytes>, Self> {
        A::from_device(device).beside(&B::from_device(device))
            * arrange("arrays", |mut all: Vec<_>| (vec![all.remove(0)], all))
    }
}

/// For kernels that assume no more alignment than 16 bytes or their elements', and whose results go
/// to the host.
pub(crate) fn lend_or_upload<From: cl_actors::Memory>(
    device: &Device,
) -> Pipeline<From, SharedMemRef<From::Element>> {
    if size_of::<From::Element>().is_multiple_of(32) {
        return device.transfer();
    }
    // SAFETY: a type's alignment divides its size, so this one's is at most 16.
    unsafe { device.lend() }
}

pub(crate) fn bytes_of<T: Element>(array: SharedMemRef<T>) -> Bytes {
    array.cast().expect("any array is whole bytes")
}

pub(crate) fn typed<T: Element>(bytes: NewBytes) -> MemRef<T> {
    bytes.cast().expect("a job's results are whole elements")
}

/// A stage of one array to one array, as a job's actors.
pub(crate) fn single(stage: Pipeline<Bytes, NewBytes>) -> Actors {
    arrange("arrays", |results| vec![results])
        * stage
        * arrange("arrays", |mut arrays: Vec<Bytes>| arrays.remove(0))
}
