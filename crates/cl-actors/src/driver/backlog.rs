//! Commands that wait for a device's thread to give them to the driver.
//!
//! A launch takes NVIDIA's driver as long as all the rest of a request takes us, and each evicts the
//! other from the processor's caches. So while a device's thread is polling anyway, senders only
//! record their commands, and that thread makes the calls. All of a context's backlogged commands
//! are issued in one order.
//!
//! A command does not own the objects that it names. They issue the backlog before they are released.

use std::sync::atomic::{AtomicUsize, Ordering};

use crossbeam_utils::CachePadded;
use parking_lot::Mutex;

use super::command::{Command, Raw};
use crate::error::{Error, Result};

/// Senders that are this far ahead wait, so that a new request stands behind few commands.
const FULL: usize = 16;

#[derive(Debug, Default)]
pub(crate) struct Backlog {
    recording: CachePadded<Recording>,
    /// How many commands the driver has got.
    issued: CachePadded<AtomicUsize>,
    issuing: CachePadded<Mutex<Issuing>>,
    /// How many more commands are known to fit, which spares senders a look at the other threads' lines
    /// of cache.
    room: CachePadded<AtomicUsize>,
}

#[derive(Debug, Default)]
struct Recording {
    waiting: Mutex<Waiting>,
    /// How many commands have been recorded.
    count: AtomicUsize,
}

#[derive(Debug, Default)]
struct Waiting {
    commands: Vec<Command>,
    /// The threads that have promised to issue them soon.
    issuers: usize,
}

#[derive(Debug, Default)]
struct Issuing {
    taken: Vec<Command>,
    /// The addresses of the queues that lost a command after its sender had gone on. Later commands
    /// might rely on what that would have written, so they all fail, and their events say so.
    failed: Vec<(usize, Error)>,
}

/// A thread's promise to call [`Backlog::issue`] again and again, for as long as it holds this.
pub(crate) struct Issuer<'a>(&'a Backlog);

impl Drop for Issuer<'_> {
    fn drop(&mut self) {
        self.0.recording.waiting.lock().issuers -= 1;
        self.0.issue();
    }
}

impl Backlog {
    pub fn issuer(&self) -> Issuer<'_> {
        self.recording.waiting.lock().issuers += 1;
        Issuer(self)
    }

    pub fn is_full(&self) -> bool {
        if self.room.load(Ordering::Relaxed) == 0 {
            self.room.store(FULL.saturating_sub(self.len()), Ordering::Relaxed);
        }
        self.room.load(Ordering::Relaxed) == 0
    }

    fn len(&self) -> usize {
        let issued = self.issued.load(Ordering::Acquire);
        self.recording.count.load(Ordering::Acquire).wrapping_sub(issued)
    }

    /// Records a command if it `may_wait` and a thread will issue it. Otherwise this issues it, after
    /// those that wait, and returns the driver's error.
    ///
    /// # Safety
    /// As for [`Command::issue`].
    pub(super) unsafe fn submit(&self, command: Command, may_wait: bool) -> Result<()> {
        if may_wait {
            let mut waiting = self.recording.waiting.lock();
            if waiting.issuers > 0 {
                waiting.commands.push(command);
                self.recording.count.fetch_add(1, Ordering::Release);
                let room = self.room.load(Ordering::Relaxed);
                self.room.store(room.saturating_sub(1), Ordering::Relaxed);
                return Ok(());
            }
        }
        let mut issuing = self.issuing.lock();
        self.issue_with(&mut issuing);
        // SAFETY: see above.
        unsafe { issue_unless_failed(&issuing.failed, &command) }
    }

    /// Gives the driver every command that has been recorded so far.
    pub fn issue(&self) {
        if self.len() > 0 {
            self.issue_with(&mut self.issuing.lock());
        }
    }

    fn issue_with(&self, Issuing { taken, failed }: &mut Issuing) {
        std::mem::swap(taken, &mut self.recording.waiting.lock().commands);
        let mut issued = self.issued.load(Ordering::Relaxed);
        for command in taken.drain(..) {
            // SAFETY: its sender vouched for it, and what it names has not been released since.
            if let Err(error) = unsafe { issue_unless_failed(failed, &command) }
                && failed.iter().all(|(queue, _)| *queue != command.queue.addr())
            {
                failed.push((command.queue.addr(), error));
            }
            issued = issued.wrapping_add(1);
            self.issued.store(issued, Ordering::Release);
        }
    }

    /// For a queue that is about to be released, since a new one may get its address.
    pub(super) fn forget(&self, queue: Raw) {
        let mut issuing = self.issuing.lock();
        self.issue_with(&mut issuing);
        issuing.failed.retain(|(failed, _)| *failed != queue.addr());
    }
}

/// # Safety
/// As for [`Command::issue`].
unsafe fn issue_unless_failed(failed: &[(usize, Error)], command: &Command) -> Result<()> {
    match failed.iter().find(|(queue, _)| *queue == command.queue.addr()) {
        Some((_, error)) => command.settle(Err(error.clone())),
        // SAFETY: see above.
        None => command.settle(unsafe { command.issue() }),
    }
}
