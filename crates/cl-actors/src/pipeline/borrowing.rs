//! The caller's end of work that borrows the caller's memory.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use futures::FutureExt;
use futures::future::BoxFuture;

use super::threads::timers;
use super::{Reply, Window};
use crate::error::{Error, Result};

tokio::task_local! {
    /// The deadline of the work that is being polled, which also ends a poll.
    static DEADLINE: Instant;
}

/// A [`Reply`] that borrows slices. Dropping it cancels the work.
///
/// The slices are used only while it is being polled, so dropping or leaking it is safe at any time.
/// A poll therefore lasts while parts of a long slice are copied or worked on, for 20 ms and the part
/// then under way. It never waits for other requests on the device.
#[must_use = "nothing is sent until this is awaited"]
pub struct Borrowing<'a, Out>(BoxFuture<'a, Result<Out>>);

impl<'a, Out: 'a> Borrowing<'a, Out> {
    /// Any future as such a reply.
    pub fn new(work: impl Future<Output = Result<Out>> + Send + 'a) -> Self {
        Self(work.boxed())
    }

    /// A reply whose request uses slices inside this window.
    pub(crate) fn serving(window: Arc<Window>, mut reply: Reply<Out>) -> Self
    where
        Out: 'static,
    {
        struct Caller(Arc<Window>);

        impl Drop for Caller {
            fn drop(&mut self) {
                self.0.end();
            }
        }

        let caller = Caller(window);
        Self::new(std::future::poll_fn(move |context| {
            let (caller, answer) = (&caller, reply.poll_unpin(context));
            if answer.is_pending() {
                caller.0.serve(context.waker(), DEADLINE.try_with(|deadline| *deadline).ok());
            } else {
                caller.0.end();
            }
            answer
        }))
    }

    /// Fails the work with [`Error::Deadline`] if it has not ended by then.
    pub fn deadline(self, deadline: Instant) -> Self {
        let _timers = timers().enter();
        let timed = tokio::time::timeout_at(deadline.into(), DEADLINE.scope(deadline, self.0));
        Self::new(async move {
            if deadline <= Instant::now() {
                return Err(Error::Deadline);
            }
            timed.await.unwrap_or(Err(Error::Deadline))
        })
    }

    /// A [`deadline`](Self::deadline) this long from now.
    pub fn timeout(self, timeout: Duration) -> Self {
        match Instant::now().checked_add(timeout) {
            Some(deadline) => self.deadline(deadline),
            None => self,
        }
    }
}

impl<Out> Future for Borrowing<'_, Out> {
    type Output = Result<Out>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<Out>> {
        self.0.as_mut().poll(context)
    }
}

impl<Out> fmt::Debug for Borrowing<'_, Out> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Borrowing").finish_non_exhaustive()
    }
}
