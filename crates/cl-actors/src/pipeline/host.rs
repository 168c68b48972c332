//! Stages that run on the host. None of them needs an OpenCL driver.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use actix::{Message, Recipient};
use futures::FutureExt;
use tracing::Instrument;

use super::threads::{INSIDE_STAGE, spawn, spawn_blocking};
use super::{Next, Pipeline, Setting, Visit};
use crate::error::{Error, Result, guarded};

impl<In: Send + 'static, Out: Send + 'static> Pipeline<In, Out> {
    fn on_host(name: &str, work: impl Fn(In, Visit<Out>) + Send + Sync + 'static) -> Self {
        let stage = Arc::<str>::from(name);
        let run = move |input, next: Next<Out>| {
            if let Some(visit) = next.visit(&stage) {
                work(input, visit);
            }
        };
        Self::new(name, Arc::new(run), Arc::new(|_| 0), Setting::default())
    }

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
        let function = Arc::new(function);
        Self::on_host(name, move |input, visit| {
            let function = function.clone();
            spawn_blocking(move || {
                let result = visit
                    .span
                    .in_scope(|| guarded(|| INSIDE_STAGE.sync_scope((), || function(input))));
                visit.answer(result);
            });
        })
    }

    /// An async function as a stage. It runs on the library's own tokio runtime, and its future is
    /// dropped if the request is cancelled.
    pub fn from_async<F>(name: &str, function: impl Fn(In) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Out>> + Send + 'static,
    {
        let function = Arc::new(function);
        Self::on_host(name, move |input, visit| {
            let function = function.clone();
            let work = INSIDE_STAGE
                .scope((), async move { function(input).await })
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

    /// A function as a stage that costs no change of thread: for taking tuples apart and the like.
    /// It may run on a device's thread, and holds up all of its actors while it does.
    pub fn inline(
        name: &str,
        function: impl Fn(In) -> Result<Out> + Send + Sync + 'static,
    ) -> Self {
        Self::on_host(name, move |input, visit| visit.answer(guarded(|| function(input))))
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
