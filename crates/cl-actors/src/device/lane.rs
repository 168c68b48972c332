//! One compute queue, and how far it has come.
//!
//! A lane is in order, so a count of commands says all there is to know about its progress. That
//! spares most commands an event, which on NVIDIA costs a good part of a launch.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::Instant;

use super::slab::Slabs;
use crate::driver::{Buffer, Event, Pinned, Queue};
use crate::error::Result;
use crate::pipeline::RequestState;

/// A lane that is never idle still gets an event after this many commands.
const COMMANDS_PER_EVENT: u64 = 128;

/// The moment when a lane has finished its first `count` commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Point {
    pub lane: usize,
    pub(super) count: u64,
}

pub(super) type Waiter = Box<dyn FnOnce(Result<()>) + Send>;

/// The source and destination of a 4-byte read that serves as a marker. NVIDIA reports the end of a
/// kernel or a marker only once every earlier kernel of every queue has ended, but the end of a read
/// at once. So while several lanes are busy there, a read stands in for the marker.
pub(super) struct MarkerRead(pub Buffer, pub Pinned);

pub(super) struct Lane {
    pub queue: Queue,
    pub timed: bool,
    /// The pipeline that it serves at present.
    pub pipeline: u64,
    pub submitted: u64,
    /// When it last made progress or got work, if it has any.
    pub waiting_since: Option<Instant>,
    /// Each entry is paired with the command count at which it is ready.
    pub events: VecDeque<(u64, Event)>,
    pub requests: VecDeque<(u64, Arc<RequestState>)>,
    /// For pacing: the command counts at which a full launch's amount of work ends, each with its
    /// request's id.
    pub full_launches: VecDeque<(u64, u64)>,
    pub waiters: Vec<(u64, Waiter)>,
    /// A traced request waits for its command's own event, which holds the timings.
    pub timers: VecDeque<(Event, Waiter)>,
    pub slabs: Slabs,
    /// What `submitted` was at the last poll.
    pub polled: u64,
    flushed: u64,
    watched: Option<Event>,
}

impl Lane {
    pub fn new(queue: Queue, timed: bool) -> Self {
        Self {
            queue,
            timed,
            pipeline: 0,
            submitted: 0,
            waiting_since: None,
            events: VecDeque::new(),
            requests: VecDeque::new(),
            full_launches: VecDeque::new(),
            waiters: Vec::new(),
            timers: VecDeque::new(),
            slabs: Slabs::default(),
            polled: 0,
            flushed: 0,
            watched: None,
        }
    }

    /// An event that ends no sooner than the first `count` commands. The queue is flushed.
    pub fn event_for(&mut self, count: u64, marker_read: Option<&MarkerRead>) -> Result<Event> {
        if self.events.back().is_none_or(|(last, _)| *last < count) {
            let mut event = None;
            match marker_read {
                // SAFETY: nobody looks at the pinned word, and it outlives every lane's work.
                Some(MarkerRead(from, to)) => unsafe {
                    self.queue.read(
                        from,
                        0,
                        std::ptr::slice_from_raw_parts_mut(to.start(), to.len()),
                        Some(&mut event),
                    )?
                },
                None => self.queue.mark(Some(&mut event))?,
            }
            self.events.extend(event.map(|event| (self.submitted, event)));
        }
        let (at, event) = &self.events[self.events.partition_point(|(at, _)| *at < count)];
        if self.flushed < *at {
            self.queue.flush()?;
            self.flushed = self.submitted;
        }
        Ok(event.clone())
    }

    /// Returns how many commands have finished; `finished` is the previous answer. If `quiet`, also
    /// makes sure that the last command has an event.
    pub fn poll(
        &mut self,
        mut finished: u64,
        quiet: bool,
        marker_read: Option<&MarkerRead>,
        due: &mut Vec<Waiter>,
    ) -> Result<u64> {
        let covered = self.events.back().map_or(finished, |(last, _)| *last);
        if finished < self.submitted && (quiet || self.submitted - covered >= COMMANDS_PER_EVENT) {
            self.event_for(self.submitted, marker_read)?;
        }
        while let Some((count, event)) = self.events.front()
            && event.has_ended()?
        {
            finished = *count;
            self.events.pop_front();
        }
        while let Some((event, _)) = self.timers.front()
            && event.has_ended()?
        {
            due.extend(self.timers.pop_front().map(|(_, timer)| timer));
        }
        Ok(finished)
    }

    /// Takes out the oldest request, if the lane has `finished` its commands.
    pub fn take_finished_request(&mut self, finished: u64) -> Option<Arc<RequestState>> {
        self.requests.pop_front_if(|(count, _)| *count <= finished).map(|(_, request)| request)
    }

    /// The next event to wait for on this lane, or `None` if an earlier call has returned it.
    pub fn unwatched_event(&mut self) -> Option<Event> {
        let next = self
            .events
            .front()
            .map(|(_, event)| event)
            .or(self.timers.front().map(|(event, _)| event))?;
        let is_new = self.watched.as_ref().is_none_or(|watched| watched != next);
        is_new.then(|| self.watched.insert(next.clone()).clone())
    }
}
