//! One request at a time for each piece of state, and all of its changes or none.
//!
//! A request queues for every state of its pipeline as it starts, so requests take their turns in the
//! order in which they were sent, however long their earlier stages take. It waits for its turn at the
//! first stage with state, and ends it after the last.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use futures::FutureExt;
use futures::future::{BoxFuture, Shared, join_all};
use parking_lot::Mutex;
use tokio::sync::OwnedMutexGuard;

/// Tokio's mutex serves those who wait for it in their order.
pub(crate) type Queue = Arc<tokio::sync::Mutex<()>>;

/// A place in each of several queues. It is ready once it is first in all, and leaves them when dropped.
pub(super) type Ticket = Shared<BoxFuture<'static, Arc<Vec<OwnedMutexGuard<()>>>>>;

pub(super) fn ticket<'a>(queues: impl IntoIterator<Item = &'a Queue>) -> Ticket {
    // Two tickets stand in the same order in all queues, so they cannot wait for each other.
    static JOINING: Mutex<()> = Mutex::new(());
    let locks = join_all(queues.into_iter().map(|queue| queue.clone().lock_owned()));
    let ticket = tokio::task::unconstrained(locks).map(Arc::new).boxed().shared();
    let _joining = JOINING.lock();
    is_first(&ticket);
    ticket
}

pub(super) fn is_first(ticket: &Ticket) -> bool {
    ticket.clone().now_or_never().is_some()
}

/// What requests change in turns.
pub(crate) trait Resource: fmt::Debug + Send + Sync {
    fn queue(&self) -> &Queue;

    /// Keeps or undoes the changes of the request whose turn ends.
    fn end_turn(&self, keep: bool);
}

/// The state that a pipeline's stages use.
#[derive(Clone, Debug, Default)]
pub(crate) struct Resources {
    all: Vec<Arc<dyn Resource>>,
    /// The most visits that one request pays to stages with state.
    pub(super) visits: usize,
}

impl Resources {
    /// Those of one stage.
    pub fn of(resources: impl IntoIterator<Item = Arc<dyn Resource>>) -> Self {
        let mut all = Vec::from_iter(resources);
        all.sort_by_key(address);
        all.dedup_by_key(|resource| address(resource));
        Self { visits: all.len().min(1), all }
    }

    pub(super) fn with(&self, other: &Self) -> Self {
        let all = Self::of(self.all.iter().chain(&other.all).cloned()).all;
        Self { all, visits: self.visits.saturating_add(other.visits) }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }
}

fn address(resource: &Arc<dyn Resource>) -> usize {
    Arc::as_ptr(resource).addr()
}

/// A request's use of its pipeline's state.
pub(crate) struct Transaction {
    uses: Resources,
    /// Absent once the transaction has ended.
    pub(super) ticket: Mutex<Option<Ticket>>,
    visits_left: AtomicUsize,
}

impl Transaction {
    /// Joins the queues of all that state.
    pub(super) fn queued_for(uses: &Resources) -> Self {
        Self {
            ticket: Mutex::new(Some(ticket(uses.all.iter().map(|resource| resource.queue())))),
            visits_left: uses.visits.into(),
            uses: uses.clone(),
        }
    }

    /// Whether no other stage with state follows or runs beside the one that asks.
    pub fn is_at_last_visit(&self) -> bool {
        self.visits_left.load(Ordering::Acquire) == 1
    }

    /// Notes that a stage has made its changes, and that none of its kernels can fail the request.
    pub fn end_visit(&self) {
        if self.visits_left.fetch_sub(1, Ordering::AcqRel) == 1 {
            self.end(true);
        }
    }

    pub(super) fn end(&self, keep: bool) {
        let ticket = self.ticket.lock().take();
        if ticket.as_ref().is_some_and(|ticket| ticket.peek().is_some()) {
            self.uses.all.iter().for_each(|resource| resource.end_turn(keep));
        }
    }
}

impl Drop for Transaction {
    fn drop(&mut self) {
        self.end(false);
    }
}
