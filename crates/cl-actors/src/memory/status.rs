//! How a kernel fails its request: a status that follows the data until the host reads it.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::device::{Attempt, LaneGuard, Point, STATUS_BYTES, Slot};
use crate::error::{Error, Result, guarded};
use crate::pipeline::fresh_id;

/// The four words behind a kernel's `global uint* status` argument. They start as zeros. The
/// request fails if the first is not zero afterwards; the others are free for details.
pub type Status = [u32; 4];

pub(crate) type Explain = Arc<dyn Fn(Status) -> Error + Send + Sync>;

/// Once an array carries this many unread statuses, they are read in the background. That limits the
/// memory that a long loop on the device holds.
const MOST_UNREAD: usize = 64;

enum State {
    Unread(Slot),
    Fetching(Slot),
    Known(Result<()>),
}

/// One launch's status.
struct Check {
    order: u64,
    stage: Arc<str>,
    explain: Explain,
    written: Point,
    state: Mutex<State>,
}

impl Check {
    fn learn(&self, status: Status) {
        let outcome = match status {
            [0, ..] => Ok(()),
            _ => guarded(|| Err((self.explain)(status))).map_err(|error| error.at(&self.stage)),
        };
        *self.state.lock() = State::Known(outcome);
    }
}

/// The statuses that some data depends on, oldest first.
#[derive(Clone, Default)]
pub(crate) struct Checks {
    all: SmallVec<[Arc<Check>; 2]>,
    /// Whether the array's length depends on them too, and not only its content.
    pub decide_length: bool,
}

impl Checks {
    pub fn add(&mut self, slot: Slot, written: Point, stage: &Arc<str>, explain: &Explain) {
        let (stage, explain, state) =
            (stage.clone(), explain.clone(), Mutex::new(State::Unread(slot)));
        self.all.push(Arc::new(Check { order: fresh_id(), stage, explain, written, state }));
    }

    /// Takes on `other`'s statuses, and forgets those that are known to be good.
    pub fn inherit(&mut self, other: &Self) {
        self.all.extend(other.all.iter().cloned());
        self.all.retain(|check| !matches!(*check.state.lock(), State::Known(Ok(()))));
        self.all.sort_by_key(|check| check.order);
        self.all.dedup_by_key(|check| check.order);
        self.decide_length = (self.decide_length || other.decide_length) && !self.all.is_empty();
    }

    /// For an array whose whole content is replaced by one with the `new` statuses. Its length stays.
    pub fn overwrite_with(&mut self, new: Self) {
        if self.decide_length { self.inherit(&new) } else { *self = new }
    }

    pub fn is_empty(&self) -> bool {
        self.all.is_empty()
    }

    /// The oldest failure that is known so far.
    pub fn outcome(&self) -> Result<()> {
        self.all.iter().try_for_each(|check| match &*check.state.lock() {
            State::Known(outcome) => outcome.clone(),
            _ => Ok(()),
        })
    }

    pub fn fetch_if_many(&self, guard: &mut LaneGuard) -> Attempt<()> {
        if self.all.len() >= MOST_UNREAD {
            let unread =
                self.all.iter().filter(|check| matches!(*check.state.lock(), State::Unread(_)));
            let unread = Self { all: unread.cloned().collect(), decide_length: false };
            if unread.all.len() >= MOST_UNREAD {
                unread.fetch(guard, false)?;
            }
        }
        Ok(())
    }

    /// Enqueues the reads after which, if the device has not failed, [`outcome`](Self::outcome) is
    /// final. `last` says that the host will wait for them.
    pub fn fetch(&self, guard: &mut LaneGuard, last: bool) -> Attempt<()> {
        for (index, check) in self.all.iter().enumerate() {
            let slot = match &*check.state.lock() {
                State::Unread(slot) | State::Fetching(slot) => slot.clone(),
                State::Known(_) => continue,
            };
            guard.wait_for(check.written)?;
            if last && index + 1 == self.all.len() && slot.host_block().is_none() {
                guard.expect_wait();
            }
            let (learner, kept) = (check.clone(), slot.clone());
            guard.fetch_bytes::<STATUS_BYTES>(slot.buffer(), slot.host_block(), move |bytes| {
                learner.learn(bytemuck::cast(bytes));
                drop(kept);
            })?;
            *check.state.lock() = State::Fetching(slot);
        }
        Ok(())
    }
}

impl fmt::Debug for Checks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.all.iter().map(|check| &check.stage)).finish()
    }
}
