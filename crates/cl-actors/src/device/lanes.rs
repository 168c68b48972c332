//! The compute queues, and how far each has come.
//!
//! A pipeline keeps a lane while it has work there, so one pipeline's backlog never stands in front
//! of another's. A lane is in order, so a count of commands says all there is to know about its
//! progress. That spares most commands an event, which on NVIDIA costs as much as a launch.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use crate::driver::{Context, Event, Queue};
use crate::error::{Error, Result};
use crate::pipeline::Request;

/// With more pipelines busy at once than this, some share a lane. Timed requests have as many again.
const MAX_LANES: usize = 16;

/// A lane that never falls quiet still gets an event after this many commands.
const COMMANDS_PER_EVENT: u64 = 64;

/// The moment when a lane has finished its first `count` commands.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Point {
    pub lane: usize,
    pub(super) count: u64,
}

/// How many commands each lane is known to have finished. Any thread may ask.
#[derive(Debug, Default)]
pub(super) struct Finished([AtomicU64; 2 * MAX_LANES]);

impl Finished {
    pub fn has_reached(&self, point: Point) -> bool {
        self.of(point.lane) >= point.count
    }

    fn of(&self, lane: usize) -> u64 {
        self.0[lane].load(Ordering::Acquire)
    }
}

pub(super) type Waiter = Box<dyn FnOnce(Result<()>) + Send>;

pub(super) struct Lane {
    pub queue: Queue,
    pub submitted: u64,
    /// Each entry stands with the count at which it falls due.
    pub events: VecDeque<(u64, Arc<Event>)>,
    pub requests: VecDeque<(u64, Arc<Request>)>,
    pub waiters: Vec<(u64, Waiter)>,
    timed: bool,
    pipeline: u64,
    flushed: u64,
    watched: u64,
}

impl Lane {
    /// An event that ends no sooner than the first `count` commands. The queue is flushed.
    pub fn event_for(&mut self, count: u64) -> Result<Arc<Event>> {
        if self.events.back().is_none_or(|(last, _)| *last < count) {
            let mut marker = None;
            self.queue.mark(Some(&mut marker))?;
            self.events.extend(marker.map(|marker| (self.submitted, Arc::new(marker))));
        }
        let (at, event) = &self.events[self.events.partition_point(|(at, _)| *at < count)];
        if self.flushed < *at {
            self.queue.flush()?;
            self.flushed = self.submitted;
        }
        Ok(event.clone())
    }

    /// How many commands have finished, given that `finished` had before.
    fn poll(&mut self, mut finished: u64, quiet: bool) -> Result<u64> {
        let covered = self.events.back().map_or(finished, |(last, _)| *last);
        if quiet || self.submitted - covered >= COMMANDS_PER_EVENT {
            self.event_for(self.submitted)?;
        }
        while let Some((count, event)) = self.events.front()
            && event.is_complete()?
        {
            finished = *count;
            self.events.pop_front();
        }
        Ok(finished)
    }
}

#[derive(Default)]
pub(super) struct Lanes {
    pub all: Vec<Lane>,
    /// Once a command is aborted, what the device holds can no longer be trusted.
    pub failure: Option<Error>,
}

/// What a poll found due. It is settled after the lanes are unlocked.
#[derive(Default)]
pub(super) struct Due {
    pub progressed: bool,
    pub busy: bool,
    requests: Vec<Arc<Request>>,
    waiters: Vec<Waiter>,
    failure: Option<Error>,
}

impl Due {
    pub fn settle(&mut self) {
        self.requests.clear();
        for waiter in self.waiters.drain(..) {
            waiter(self.failure.clone().map_or(Ok(()), Err));
        }
    }
}

impl Lanes {
    /// The lane for a pipeline's next commands, which must in any case wait for `after`.
    pub fn choose(
        &mut self,
        context: &Context,
        finished: &Finished,
        pipeline: u64,
        timed: bool,
        after: Option<Point>,
    ) -> Result<usize> {
        let suitable = || self.all.iter().enumerate().filter(|(_, lane)| lane.timed == timed);
        let backlog = |(index, lane): &(usize, &Lane)| lane.submitted - finished.of(*index);
        let chosen = suitable()
            .find(|entry @ (index, lane)| {
                backlog(entry) > 0 && after == Some(Point { lane: *index, count: lane.submitted })
            })
            .or_else(|| suitable().find(|(_, lane)| lane.pipeline == pipeline))
            .or_else(|| {
                suitable()
                    .min_by_key(backlog)
                    .filter(|entry| backlog(entry) == 0 || suitable().count() == MAX_LANES)
            })
            .map(|(index, _)| index);
        let index = match chosen {
            Some(index) => index,
            None => {
                self.all.push(Lane {
                    queue: Queue::new(context, timed)?,
                    submitted: 0,
                    events: VecDeque::new(),
                    requests: VecDeque::new(),
                    waiters: Vec::new(),
                    timed,
                    pipeline,
                    flushed: 0,
                    watched: 0,
                });
                self.all.len() - 1
            }
        };
        self.all
            .iter_mut()
            .filter(|lane| lane.pipeline == pipeline)
            .for_each(|lane| lane.pipeline = 0);
        self.all[index].pipeline = pipeline;
        Ok(index)
    }

    /// Learns how far the lanes have come. When `quiet`, sees to it that each has an event at its end.
    pub fn poll(&mut self, finished: &Finished, quiet: bool, due: &mut Due) {
        (due.progressed, due.busy) = (false, false);
        for (index, lane) in self.all.iter_mut().enumerate() {
            let before = finished.of(index);
            if before == lane.submitted && lane.waiters.is_empty() && lane.requests.is_empty() {
                continue;
            }
            let polled = if before < lane.submitted && self.failure.is_none() {
                lane.poll(before, quiet)
            } else {
                Ok(lane.submitted)
            };
            let now = polled.unwrap_or_else(|error| {
                tracing::error!(%error, "the device has failed");
                due.failure = Some(error.clone());
                self.failure = Some(error);
                lane.submitted
            });
            due.busy |= now < lane.submitted;
            if now > before || now == lane.submitted {
                due.progressed = true;
                finished.0[index].store(now, Ordering::Release);
                let done = lane.requests.partition_point(|(count, _)| *count <= now);
                due.requests.extend(lane.requests.drain(..done).map(|(_, request)| request));
                due.waiters.extend(
                    lane.waiters
                        .extract_if(.., |(count, _)| *count <= now)
                        .map(|(_, waiter)| waiter),
                );
            }
        }
    }

    /// The events that tell when any lane moves on, but for those that were given out before.
    pub fn unwatched_events(&mut self) -> Vec<Arc<Event>> {
        let mut events = Vec::new();
        for lane in &mut self.all {
            if let Some((count, event)) =
                lane.events.front().filter(|(count, _)| lane.watched < *count)
            {
                lane.watched = *count;
                events.push(event.clone());
            }
        }
        events
    }
}
