//! Stages that run on the host. None of them needs an OpenCL driver.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use actix::{Message, Recipient};
use futures::FutureExt;
use futures::future::BoxFuture;
use tracing::Instrument;

use super::threads::{INSIDE_STAGE, spawn, spawn_blocking};
use super::{Parcel, Pipeline, Setting, Stage, pack, unpack};
use crate::error::{Error, Result, guarded};

type Function = Arc<dyn Fn(Parcel) -> Result<Parcel> + Send + Sync>;
type HostFunction = BoxFuture<'static, Result<Parcel>>;

impl<In: Send + 'static, Out: Send + 'static> Pipeline<In, Out> {
    /// A function as a stage. It runs on a thread where it may block or take long.
    ///
    /// ```
    /// let count = cl_actors::Pipeline::from_fn("count", |text: String| Ok(text.len()));
    /// assert_eq!(count.send_blocking("four".into()).unwrap(), 4);
    /// ```
    pub fn from_fn(
        name: &str,
        function: impl Fn(In) -> Result<Out> + Send + Sync + 'static,
    ) -> Self {
        Self::new(blocking(name, erased(function)))
    }

    /// An async function as a stage. It runs on the library's own tokio runtime, and its future is
    /// dropped if the request is cancelled.
    pub fn from_async<F>(name: &str, function: impl Fn(In) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Out>> + Send + 'static,
    {
        let start = move |input| -> HostFunction {
            let work = function(unpack(input));
            Box::pin(async { work.await.map(pack) })
        };
        Self::new(asynchronous(name, Arc::new(start)))
    }

    /// A function as a stage that costs no change of thread: for taking tuples apart and the like.
    /// It may run on a device's thread, and holds up all of its actors while it does.
    pub fn inline(
        name: &str,
        function: impl Fn(In) -> Result<Out> + Send + Sync + 'static,
    ) -> Self {
        Self::new(inline(name, erased(function)))
    }

    /// An [`inline`](Self::inline) function that only rearranges a message. It has no name, and does not
    /// show in traces.
    pub fn rearrange(function: impl Fn(In) -> Out + Send + Sync + 'static) -> Self {
        Self::new(Stage::rearranging(Arc::new(move |input| {
            guarded(|| Ok(pack(function(unpack(input)))))
        })))
    }

    /// An actix actor of your own as a stage, by its recipient for the message `In`.
    pub fn from_actor<E>(name: &str, actor: Recipient<In>) -> Self
    where
        In: Message<Result = Result<Out, E>>,
        E: Into<Box<dyn std::error::Error + Send + Sync>> + Send + 'static,
    {
        Self::from_async(name, move |input| {
            let reply = actor.send(input);
            async { reply.await.map_err(Error::custom)?.map_err(Error::custom) }
        })
    }
}

fn erased<In: 'static, Out: Send + 'static>(
    function: impl Fn(In) -> Result<Out> + Send + Sync + 'static,
) -> Function {
    Arc::new(move |input| function(unpack(input)).map(pack))
}

pub(super) fn blocking(name: &str, function: Function) -> Stage {
    Stage::visited(name, Setting::default(), move |input, visit| {
        let function = function.clone();
        spawn_blocking(move || {
            let inside = || visit.inside(|| function(input));
            let result = visit.span.in_scope(|| guarded(inside));
            visit.answer(result);
        });
    })
}

fn asynchronous(name: &str, start: Arc<dyn Fn(Parcel) -> HostFunction + Send + Sync>) -> Stage {
    Stage::visited(name, Setting::default(), move |input, visit| {
        let start = start.clone();
        let work = INSIDE_STAGE
            .scope(Arc::downgrade(&visit.request), async move { start(input).await })
            .instrument(visit.span.clone());
        spawn(async move {
            let result = tokio::select! {
                result = AssertUnwindSafe(work).catch_unwind() => result.unwrap_or_else(|payload| Err(Error::from_panic(payload))),
                () = visit.request.abandoned() => Err(Error::Deadline),
            };
            visit.answer(result);
        });
    })
}

fn inline(name: &str, function: Function) -> Stage {
    Stage::visited(name, Setting::default(), move |input, visit| {
        visit.answer(guarded(|| function(input)))
    })
}
