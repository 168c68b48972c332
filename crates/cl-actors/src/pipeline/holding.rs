//! Keeps a system free of other requests while a device works in a borrowed slice.
//!
//! Such a command cannot be called back, and the slice's owner must wait for it. So it is given only
//! when nothing can get ahead of it. Requests are held before their first stage, where they have
//! nothing that the command could need.

use std::collections::VecDeque;
use std::fmt;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;

use super::{AtStage, RequestState, Setting, SystemState};
use crate::error::Result;

/// With so many cancelled borrowers waiting for a device, a new one waits for them to end.
const MOST_CANCELLED: usize = 3;

type Start = Box<dyn FnOnce() + Send>;

#[derive(Default)]
pub(crate) struct Holding {
    /// The requests that work on borrowed slices. Their commands are short, so they hold nobody up.
    /// Each stands with its device's index.
    borrowers: Mutex<Vec<(usize, Arc<RequestState>)>>,
    is_held: AtomicBool,
    /// The number of holds, and the requests that wait for their end.
    held: Mutex<(usize, VecDeque<Start>)>,
    /// One thread at a time starts those requests, so that they keep their order.
    starting: Mutex<()>,
}

impl fmt::Debug for Holding {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Holding").field("is_held", &self.is_held).finish_non_exhaustive()
    }
}

/// A request that counts as one on borrowed slices.
pub(crate) struct Borrower<'a>(&'a Holding, u64);

/// While this lives, no new request starts.
pub(crate) struct Hold<'a>(&'a Holding);

impl SystemState {
    /// Blocks while several cancelled borrowers still wait for this device. Callers who give up and try
    /// again would otherwise pile up threads and memory behind a long kernel. A request that a stage has
    /// sent never waits, since a cancelled one may be waiting for it.
    pub fn borrower(&self, device: usize, at: &AtStage) -> Result<Borrower<'_>> {
        loop {
            at.request.still_wanted()?;
            let mut all = self.holding.borrowers.lock();
            let cancelled = all
                .iter()
                .filter(|(own, request)| *own == device && request.still_wanted().is_err());
            if at.request.is_nested() || cancelled.count() < MOST_CANCELLED {
                all.push((device, at.request.clone()));
                return Ok(Borrower(&self.holding, at.request.id));
            }
            drop(all);
            std::thread::sleep(Duration::from_micros(200));
        }
    }

    pub fn has_only_borrowers(&self) -> bool {
        self.requests.len() <= self.holding.borrowers.lock().len()
    }

    /// `None` if other requests are under way.
    pub fn hold(&self) -> Option<Hold<'_>> {
        let hold = self.has_only_borrowers().then(|| {
            let mut held = self.holding.held.lock();
            held.0 += 1;
            self.holding.is_held.store(true, SeqCst);
            Hold(&self.holding)
        });
        // A request is counted before it looks for a hold, so one of the two sees the other.
        hold.filter(|_| self.has_only_borrowers())
    }
}

impl Setting {
    /// The hold that a new request must wait for, if any. `caller` is the request whose stage sends it.
    pub(super) fn holding(&self, caller: &Weak<RequestState>) -> Option<&Holding> {
        let mut all = self.systems.iter().map(|system| &system.holding);
        all.find(|holding| holding.is_held.load(SeqCst) && !holding.serves_a_borrower(caller))
    }
}

impl Holding {
    /// Whether a borrower may be waiting for this request, so that it must not be held.
    fn serves_a_borrower(&self, request: &Weak<RequestState>) -> bool {
        let mut chain = std::iter::successors(request.upgrade(), |own| own.caller.upgrade());
        chain.any(|own| self.borrowers.lock().iter().any(|(_, borrower)| borrower.id == own.id))
    }

    /// Calls `start` once the holds have ended.
    pub(super) fn then(&self, start: Start) {
        let mut held = self.held.lock();
        if self.is_held.load(SeqCst) {
            return held.1.push_back(start);
        }
        drop(held);
        start();
    }

    fn next_to_start(&self) -> Option<Start> {
        let (holds, waiting) = &mut *self.held.lock();
        let next = waiting.pop_front_if(|_| *holds == 0);
        self.is_held.store(*holds > 0 || next.is_some(), SeqCst);
        next
    }
}

impl Drop for Borrower<'_> {
    fn drop(&mut self) {
        self.0.borrowers.lock().retain(|(_, request)| request.id != self.1);
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        self.0.held.lock().0 -= 1;
        let _starting = self.0.starting.lock();
        std::iter::from_fn(|| self.0.next_to_start()).for_each(|start| start());
    }
}
