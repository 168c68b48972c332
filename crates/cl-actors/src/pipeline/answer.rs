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

use tokio::sync::oneshot::{self, error::TryRecvError};

use super::Parcel;
use super::request::{Next, RequestState};
use crate::error::{Error, Result};

/// The longest that polling keeps the caller's executor from its other tasks.
const SLICE: Duration = Duration::from_micros(100);

/// Polling would keep the executor's other tasks from sending their requests. So once in this many
/// requests the caller yields first, to see whether they do.
const YIELD_EVERY: u32 = 64;

/// How a pipeline's callers have behaved lately.
#[derive(Debug, Default)]
pub(crate) struct Callers {
    waiting: AtomicUsize,
    /// How many consecutive requests had no concurrent request and were answered quickly.
    streak: AtomicU32,
}

pub(super) struct Answer {
    receiver: oneshot::Receiver<Result<Parcel>>,
    callers: Arc<Callers>,
    patience: Duration,
    /// Set when the caller first finds no answer.
    quick_until: Option<Instant>,
    was_alone: bool,
    polls: bool,
    yields_first: bool,
}

impl Answer {
    /// An answer within `poll` counts as quick.
    pub fn to(request: RequestState, poll: Duration, callers: &Arc<Callers>) -> (Next, Self) {
        let (sender, receiver) = oneshot::channel();
        let next = Next::new(Arc::new(request), |result, request| {
            // Release the permit before sending the answer, so that the caller's next request is
            // admitted at once.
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
                patience: poll,
                quick_until: None,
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
        match self.receiver.try_recv() {
            Err(TryRecvError::Empty) => {}
            ended => return Poll::Ready(ended.unwrap_or_else(|_| Err(Error::unanswered()))),
        }
        let (start, patience) = (Instant::now(), self.patience);
        let quick_until = *self.quick_until.get_or_insert(start + patience);
        let slice_end =
            start + if std::mem::take(&mut self.yields_first) { Duration::ZERO } else { SLICE };
        while self.polls && self.receiver.is_empty() && self.callers.waiting.load(Relaxed) == 1 {
            let now = Instant::now();
            if now >= quick_until {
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
        if alone && self.quick_until.is_none_or(|until| Instant::now() < until) {
            self.callers.streak.fetch_add(1, Relaxed);
        } else {
            self.callers.streak.store(0, Relaxed);
        }
    }
}
