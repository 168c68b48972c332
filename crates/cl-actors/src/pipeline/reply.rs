//! The caller's end of a request.

use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Weak};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures::future::BoxFuture;
use tokio::time::Sleep;

use super::answer::{Answer, Callers};
use super::request::{Progress, RequestState, Visit, fresh_id};
use super::setting::Setting;
use super::threads::{INSIDE_STAGE, timers};
use super::{Parcel, unpack};
use crate::error::{Error, Result};

/// The answer to a request, as a future. Dropping it cancels the request: no further stage runs,
/// and its memory is freed once the device is done with it.
#[must_use = "a request is cancelled when its reply is dropped"]
pub struct Reply<Out> {
    pending: Pending,
    unpack: Box<dyn Fn(Parcel) -> Out + Send>,
}

impl<Out: Send + 'static> Reply<Out> {
    /// The answer is a parcel of `Out`.
    pub(crate) fn new(pending: Pending) -> Self {
        Self { pending, unpack: Box::new(unpack) }
    }

    /// The same request, whose answer the caller's task turns into another type.
    pub fn map_answer<New: 'static>(self, convert: fn(Out) -> New) -> Reply<New> {
        let Self { pending, unpack } = self;
        Reply { pending, unpack: Box::new(move |parcel| convert(unpack(parcel))) }
    }

    /// Fails the request with [`Error::Deadline`] if it has no answer by then. Time spent waiting
    /// for admission counts. A kernel that has been launched runs to its end.
    pub fn deadline(mut self, deadline: Instant) -> Self {
        self.pending.set_deadline(deadline);
        self
    }

    /// A [`deadline`](Self::deadline) this long from now.
    pub fn timeout(self, timeout: Duration) -> Self {
        match Instant::now().checked_add(timeout) {
            Some(deadline) => self.deadline(deadline),
            None => self,
        }
    }
}

impl<Out: 'static> Future for Reply<Out> {
    type Output = Result<Out>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<Out>> {
        Pin::new(&mut self.pending).poll(context).map_ok(&self.unpack)
    }
}

/// A [`Reply`] without its type.
pub(crate) struct Pending {
    answer: BoxFuture<'static, Result<Parcel>>,
    progress: Arc<Progress>,
    deadline: Option<(Instant, Pin<Box<Sleep>>)>,
    started: bool,
}

impl Pending {
    pub(super) fn new<F>(name: &Arc<str>, answer: impl FnOnce(Arc<Progress>) -> F) -> Self
    where
        F: Future<Output = Result<Parcel>> + Send + 'static,
    {
        let progress = Arc::new(Progress::new(name.clone()));
        Self {
            answer: Box::pin(answer(progress.clone())),
            progress,
            deadline: None,
            started: false,
        }
    }

    pub(super) fn already_started(mut self) -> Self {
        self.started = true;
        self
    }

    /// A request that is no pipeline's: an operation on memory. It needs no admission, and is served
    /// after a shutdown too, so that results can still be read.
    pub fn alone(
        name: &str,
        setting: &Setting,
        callers: &Arc<Callers>,
        start: Box<dyn FnOnce(Visit) + Send>,
    ) -> Self {
        let (name, setting, callers) = (Arc::<str>::from(name), setting.clone(), callers.clone());
        let caller = INSIDE_STAGE.try_with(Weak::clone).unwrap_or_default();
        Self::new(&name.clone(), |progress| async move {
            let tokens = setting.systems.iter().map(|system| system.requests.token()).collect();
            let mut request =
                RequestState::new(fresh_id(), progress, &setting.systems, None, tokens);
            let holding = setting.holding(&caller);
            request.caller = caller;
            let (next, answer) = Answer::to(request, setting.poll, &callers);
            let start = move || next.visit(&name).map_or((), start);
            match holding {
                None => start(),
                Some(holding) => holding.then(Box::new(start)),
            }
            answer.await
        })
    }

    fn set_deadline(&mut self, deadline: Instant) {
        let _timers = timers().enter();
        self.deadline = Some((deadline, Box::pin(tokio::time::sleep_until(deadline.into()))));
    }
}

impl Future for Pending {
    type Output = Result<Parcel>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<Parcel>> {
        let this = &mut *self;
        let first = !std::mem::replace(&mut this.started, true);
        let Some((deadline, timer)) = &mut this.deadline else {
            return this.answer.as_mut().poll(context);
        };
        if !(first && *deadline <= Instant::now()) {
            let answer = this.answer.as_mut().poll(context);
            if answer.is_ready() || timer.as_mut().poll(context).is_pending() {
                return answer;
            }
        }
        this.progress.abandon();
        // Stops waiting for admission, even if this reply is kept.
        this.answer = Box::pin(std::future::pending());
        Poll::Ready(Err(Error::Deadline.at(&this.progress.stage.lock())))
    }
}

impl Drop for Pending {
    fn drop(&mut self) {
        self.progress.abandon();
    }
}

impl<Out> fmt::Debug for Reply<Out> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reply")
            .field("stage", &self.pending.progress.stage.lock())
            .finish_non_exhaustive()
    }
}

/// A request that [`Pipeline::try_send`](super::Pipeline::try_send) did not let in.
pub struct Refused<In> {
    /// The input, untouched.
    pub input: In,
    /// Why: the pipeline is full, or has shut down.
    pub error: Error,
}

impl<In> fmt::Debug for Refused<In> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Refused").field("error", &self.error).finish_non_exhaustive()
    }
}

impl<In> fmt::Display for Refused<In> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl<In> std::error::Error for Refused<In> {}

impl<In> From<Refused<In>> for Error {
    fn from(refused: Refused<In>) -> Self {
        refused.error
    }
}
