//! How a kernel fails its request: a status that follows the data until the host reads it.

use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use smallvec::SmallVec;

use crate::device::{Attempt, LaneGuard, Point, STATUS_BYTES, Slot};
use crate::error::{Error, Result, guarded};
use crate::pipeline::fresh_id;
use crate::trace::Activity;

/// The four words behind a kernel's `global uint* status` argument. They start as zeros. The
/// request fails if the first is not zero afterwards; the others are free for details.
pub type Status = [u32; 4];

pub(crate) type Explain = Arc<dyn Fn(Status) -> Error + Send + Sync>;

/// Data that has passed this many launches unread gets their statuses fetched in the background.
/// That bounds what a long loop on the device holds.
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
pub(crate) struct Checks(SmallVec<[Arc<Check>; 2]>);

impl Checks {
    pub fn add(&mut self, slot: Slot, written: Point, stage: &Arc<str>, explain: &Explain) {
        let (stage, explain, state) =
            (stage.clone(), explain.clone(), Mutex::new(State::Unread(slot)));
        self.0.push(Arc::new(Check { order: fresh_id(), stage, explain, written, state }));
    }

    /// Takes on `other`'s statuses, and forgets those that are known to be good.
    pub fn inherit(&mut self, other: &Self) {
        self.0.extend(other.0.iter().cloned());
        self.0.retain(|check| !matches!(*check.state.lock(), State::Known(Ok(()))));
        self.0.sort_by_key(|check| check.order);
        self.0.dedup_by_key(|check| check.order);
    }

    /// The oldest failure that is known so far.
    pub fn outcome(&self) -> Result<()> {
        self.0.iter().try_for_each(|check| match &*check.state.lock() {
            State::Known(outcome) => outcome.clone(),
            _ => Ok(()),
        })
    }

    pub fn fetch_if_many(&self, guard: &mut LaneGuard) -> Attempt<()> {
        if self.0.len() >= MOST_UNREAD {
            let unread =
                self.0.iter().filter(|check| matches!(*check.state.lock(), State::Unread(_)));
            let unread = Self(unread.cloned().collect());
            if unread.0.len() >= MOST_UNREAD {
                unread.fetch(guard, false)?;
            }
        }
        Ok(())
    }

    /// Enqueues the reads after which, if the device has not failed, [`outcome`](Self::outcome) is
    /// final. `last` says that the host will wait for them.
    pub fn fetch(&self, guard: &mut LaneGuard, last: bool) -> Attempt<()> {
        let mut staging = None;
        for (index, check) in self.0.iter().enumerate() {
            let slot = match &*check.state.lock() {
                State::Unread(slot) | State::Fetching(slot) => slot.clone(),
                State::Known(_) => continue,
            };
            let staging = match &staging {
                Some(staging) => Arc::clone(staging),
                None => {
                    staging.insert(Arc::new(guard.staging(self.0.len() * STATUS_BYTES)?)).clone()
                }
            };
            let bytes = index * STATUS_BYTES..(index + 1) * STATUS_BYTES;
            guard.wait_for(check.written)?;
            if last && index + 1 == self.0.len() {
                guard.expect_wait();
            }
            // SAFETY: the closure below keeps the staging memory until the read has ended.
            guard.submit(Activity::Download, &[], &[], |queue, event| unsafe {
                queue.read(slot.buffer(), 0, staging.part(bytes.clone()), event)
            })?;
            *check.state.lock() = State::Fetching(slot.clone());
            let check = check.clone();
            guard.on_end(move |ended| {
                if ended.is_ok() {
                    // SAFETY: the read has ended, and nothing else uses these bytes.
                    check.learn(bytemuck::pod_read_unaligned(unsafe { &*staging.part(bytes) }));
                }
                drop(slot);
            });
        }
        Ok(())
    }
}

impl fmt::Debug for Checks {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.0.iter().map(|check| &check.stage)).finish()
    }
}
