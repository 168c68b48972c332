//! Stages, their composition, and a request's way in and out.

mod admission;
mod answer;
mod batch;
mod borrowing;
mod combinators;
mod compose;
mod holding;
mod host;
mod keeping;
mod parcel;
mod recipient;
mod replicas;
mod reply;
mod request;
mod setting;
mod stage;
mod threads;
mod transaction;
mod turns;
mod window;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use futures::{Stream, StreamExt};

pub(crate) use admission::Admission;
pub use admission::Limits;
pub(crate) use answer::Callers;
pub use borrowing::Borrowing;
pub(crate) use holding::Hold;
pub use keeping::keeping;
pub(crate) use parcel::{Parcel, pack, peek, unpack};
pub use recipient::Call;
pub(crate) use reply::Pending;
pub use reply::{Refused, Reply};
pub(crate) use request::{AtStage, Next, RequestState, Visit, fresh_id};
pub(crate) use setting::{BatchCounts, SIZE_CLASSES, Setting, SystemState};
pub(crate) use stage::Stage;
pub use threads::block_on;
pub(crate) use threads::{DEVICE_THREAD, off_thread, spawn_blocking};
pub(crate) use transaction::{Queue, Resource, Resources};
pub(crate) use window::{Inside, Window};

use crate::error::Result;

/// A handle to a stage from `In` to `Out`: a kernel actor, a host function, an actix actor of your
/// own, or any composition of them.
///
/// `second * first` and `first.then(&second)` compose. A stage hands its result straight to the
/// next, and only the last answers the caller. A stage can be part of several pipelines.
///
/// Clones share their [`Limits`]. A composition counts its own requests.
pub struct Pipeline<In, Out> {
    pub(crate) stage: Stage,
    ends: PhantomData<fn(In) -> Out>,
}

impl<In, Out> Pipeline<In, Out> {
    /// The stage takes parcels of `In`, and answers with parcels of `Out`.
    pub(crate) fn new(stage: Stage) -> Self {
        Self { stage, ends: PhantomData }
    }
}

impl<In, Out> Clone for Pipeline<In, Out> {
    fn clone(&self) -> Self {
        Self::new(self.stage.clone())
    }
}

impl<In, Out> fmt::Debug for Pipeline<In, Out> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pipeline").field(&self.stage.name()).finish()
    }
}

impl<In: Send + 'static, Out: Send + 'static> Pipeline<In, Out> {
    /// The stage's name, or the formula of a composition.
    pub fn name(&self) -> &str {
        self.stage.name()
    }

    /// Sends a request once the reply is awaited, waiting while the pipeline is at its limits.
    ///
    /// Device memory in the answer may come before the device has filled it. Whoever uses that
    /// memory waits for it, and meets any failure of the kernels that made it.
    pub fn send(&self, input: In) -> Reply<Out> {
        Reply::new(self.stage.send(pack(input)))
    }

    /// Sends a request at once, or gives the input back if the pipeline is at its limits.
    pub fn try_send(&self, input: In) -> Result<Reply<Out>, Refused<In>> {
        match self.stage.try_admit(&input) {
            Ok(admitted) => Ok(Reply::new(self.stage.send_now(pack(input), admitted))),
            Err(error) => Err(Refused { input, error }),
        }
    }

    /// [`send`](Self::send) for code that is not async.
    pub fn send_blocking(&self, input: In) -> Result<Out> {
        block_on(self.send(input))
    }

    /// Answers a stream of requests in their order, with up to `in_flight` under way at once.
    pub fn stream<S: Stream<Item = In>>(
        &self,
        inputs: S,
        in_flight: usize,
    ) -> impl Stream<Item = Result<Out>> + use<In, Out, S> {
        let this = self.clone();
        inputs.map(move |input| this.send(input)).buffered(in_flight.max(1))
    }

    /// The same stages under other limits. A composition takes the lowest that its parts were given.
    pub fn with_limits(&self, limits: Limits) -> Self {
        Self::new(self.stage.with_limits(limits))
    }

    /// Says how many bytes of host memory an input holds, for [`Limits::input_bytes`]. Kernel actors
    /// know this of their vectors; for a type of your own it is 0 unless you say.
    pub fn weighed(&self, bytes: impl Fn(&In) -> usize + Send + Sync + 'static) -> Self {
        Self::new(self.stage.weighed(Arc::new(move |input| bytes(peek(input)))))
    }
}
