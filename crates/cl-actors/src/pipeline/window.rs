//! The times at which other threads may touch a caller's borrowed slices.
//!
//! A leaked future ends its borrow without a word, so the slices are safe to use only while the caller's
//! task is inside a poll. The poll opens the window, and returns once it is closed and empty. Work goes
//! in only for a copy or a short kernel, and waits for a busy device outside.

use std::task::Waker;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::{RequestState, SystemState};
use crate::error::{Error, Result};

/// How long a poll lets work in, before the executor gets its thread back.
const LONGEST_POLL: Duration = Duration::from_millis(20);

/// How long a poll waits for more work. Waking its task for each piece of a transfer would leave gaps.
const LINGER: Duration = Duration::from_millis(1);

/// How long other requests and a shutdown wait for a future that nobody polls.
const PATIENCE: Duration = Duration::from_secs(1);

#[derive(Debug, Default)]
pub(crate) struct Window {
    state: Mutex<WindowState>,
    changed: Condvar,
}

#[derive(Debug, Default)]
struct WindowState {
    is_open: bool,
    /// The caller has left, or the work has no more use for the slices.
    has_ended: bool,
    was_served: bool,
    inside: usize,
    waiting: usize,
    caller: Option<Waker>,
}

/// While this lives, the caller's poll does not return.
pub(crate) struct Inside<'a>(&'a Window);

impl Window {
    /// Waits until the caller polls.
    pub fn enter(&self, system: &SystemState, request: &RequestState) -> Result<Inside<'_>> {
        let mut state = self.state.lock();
        state.waiting += 1;
        let entered = loop {
            if state.has_ended {
                break Err(Error::Deadline);
            } else if state.is_open {
                break Ok(());
            } else if let Some(caller) = state.caller.take() {
                MutexGuard::unlocked(&mut state, || caller.wake());
            } else if self.changed.wait_for(&mut state, PATIENCE).timed_out() {
                MutexGuard::unlocked(&mut state, || request.give_up_permit());
                if system.requests.is_closed() {
                    break Err(Error::ShutDown);
                }
            }
        };
        state.waiting -= 1;
        state.inside += usize::from(entered.is_ok());
        entered.map(|()| Inside(self))
    }

    /// The caller's part of a poll: lets work in for as long as some comes, but not past `deadline`.
    pub(super) fn serve(&self, caller: &Waker, deadline: Option<Instant>) {
        let latest = Instant::now() + LONGEST_POLL;
        let (end, caller) = (deadline.map_or(latest, |own| own.min(latest)), caller.clone());
        let mut state = self.state.lock();
        state.is_open = !std::mem::replace(&mut state.was_served, true) || state.waiting > 0;
        self.changed.notify_all();
        let is_idle = |state: &WindowState| state.inside + state.waiting == 0;
        while state.is_open && !state.has_ended && Instant::now() < end {
            let until = if is_idle(&state) { end.min(Instant::now() + LINGER) } else { end };
            if self.changed.wait_until(&mut state, until).timed_out() && is_idle(&state) {
                break;
            }
        }
        state.is_open = false;
        self.changed.wait_while(&mut state, |state| state.inside > 0);
        if state.waiting > 0 {
            drop(state);
            caller.wake();
        } else {
            state.caller = Some(caller);
        }
    }

    /// Nothing enters from now on.
    pub fn end(&self) {
        self.state.lock().has_ended = true;
        self.changed.notify_all();
    }
}

impl Drop for Inside<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state.lock();
        state.inside -= 1;
        if state.inside == 0 {
            self.0.changed.notify_all();
        }
    }
}
