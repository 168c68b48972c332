//! Waiting for the last stage.
//!
//! Waking a sleeping thread takes about as long as a whole short request. So a caller whose recent
//! requests came one at a time, and were answered quickly, polls for the answer before it sleeps.

use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicUsize};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use tokio::sync::oneshot;

use super::Parcel;
use super::request::{Next, RequestState};
use crate::error::{Error, Result};

/// The longest that polling keeps the caller's executor from its other tasks.
const SLICE: Duration = Duration::from_micros(100);

/// Those tasks may be about to send as well. One request in so many lets them run first, to find out.
const YIELD_EVERY: u32 = 64;

/// How a pipeline's callers have behaved lately.
#[derive(Debug, Default)]
pub(crate) struct Callers {
    waiting: AtomicUsize,
    /// How many requests in a row were alone and quick.
    streak: AtomicU32,
}

pub(super) struct Answer {
    receiver: oneshot::Receiver<Result<Parcel>>,
    callers: Arc<Callers>,
    quick_until: Instant,
    was_alone: bool,
    polls: bool,
    yields_first: bool,
}

impl Answer {
    /// An answer within `poll` counts as quick.
    pub fn to(request: RequestState, poll: Duration, callers: &Arc<Callers>) -> (Next, Self) {
        let (sender, receiver) = oneshot::channel();
        let next = Next::new(Arc::new(request), |result, request| {
            // Whoever has the answer finds the permit free.
            drop(request);
            let _ = sender.send(result);
        });
        let was_alone = callers.waiting.fetch_add(1, Relaxed) == 0;
        let streak = callers.streak.load(Relaxed);
        let (polls, yields_first) = (was_alone && streak > 0, streak % YIELD_EVERY == 1);
        (
            next,
            Self {
                receiver,
                callers: callers.clone(),
                quick_until: Instant::now() + poll,
                was_alone,
                polls,
                yields_first,
            },
        )
    }
}

impl Future for Answer {
    type Output = Result<Parcel>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<Parcel>> {
        let slice_end = Instant::now()
            + if std::mem::take(&mut self.yields_first) { Duration::ZERO } else { SLICE };
        while self.polls && self.receiver.is_empty() && self.callers.waiting.load(Relaxed) == 1 {
            let now = Instant::now();
            if now >= self.quick_until {
                break;
            } else if now >= slice_end {
                context.waker().wake_by_ref();
                return Poll::Pending;
            }
            std::hint::spin_loop();
        }
        Pin::new(&mut self.receiver)
            .poll(context)
            .map(|answer| answer.unwrap_or_else(|_| Err(Error::unanswered())))
    }
}

impl Drop for Answer {
    fn drop(&mut self) {
        let alone = self.callers.waiting.fetch_sub(1, Relaxed) == 1 && self.was_alone;
        if alone && Instant::now() < self.quick_until {
            self.callers.streak.fetch_add(1, Relaxed);
        } else {
            self.callers.streak.store(0, Relaxed);
        }
    }
}
