//! How a request begins its transaction, and waits for its turn.

use std::sync::Arc;

use super::request::{Next, RequestState, Visit};
use super::threads::spawn;
use super::transaction::{Resources, Transaction, is_first};
use crate::error::{Error, Result};

impl Resources {
    /// Queues a request for all of them. Its answer ends the transaction, if no stage has by then.
    pub(super) fn begin(&self, next: Next) -> Result<Next, (Next, Error)> {
        let request = next.request().clone();
        let mut callers =
            std::iter::successors(Some(request.clone()), |inner| inner.caller.upgrade());
        // Even other state could be held by a request that waits for this one's.
        if callers.any(|caller| caller.transaction().is_some()) {
            let problem = "a stage cannot call state while its own request has yet to finish with any, \
                since requests could wait for each other; compose the stages instead";
            return Err((next, Error::invalid(problem)));
        }
        let transaction = Arc::new(Transaction::queued_for(self));
        *request.transaction.lock() = Arc::downgrade(&transaction);
        Ok(next.inspect_outcome(move |is_ok| transaction.end(is_ok)))
    }
}

impl RequestState {
    /// Its transaction, unless that has ended.
    pub fn transaction(&self) -> Option<Arc<Transaction>> {
        let transaction = self.transaction.lock().upgrade();
        transaction.filter(|transaction| transaction.ticket.lock().is_some())
    }
}

impl Visit {
    /// Goes on once it is the request's turn at its pipeline's state.
    pub fn in_turn(self, then: impl FnOnce(Self) + Send + 'static) {
        let ticket = self.request.transaction().and_then(|open| open.ticket.lock().clone());
        let ticket =
            ticket.expect("a request queues for state as it enters a pipeline that has any");
        if is_first(&ticket) {
            drop(ticket);
            return then(self);
        }
        spawn(async move {
            let waited = tokio::select! {
                _ = ticket => Ok(()),
                () = self.request.abandoned() => Err(Error::Deadline),
            };
            self.proceed(waited, |visit, ()| then(visit));
        });
    }
}
