//! A device's compute queues. A pipeline keeps a lane while it has work there, so one pipeline's
//! backlog never stands in front of another's.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::lane::{Beacon, Lane, Point, Waiter};
use crate::driver::{Context, Event, Queue};
use crate::error::{Error, Result, guarded};
use crate::pipeline::Request;

/// With more pipelines busy at once than this, some share a lane. Timed requests have as many again.
const MAX_LANES: usize = 16;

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

pub(super) struct Lanes {
    pub all: Vec<Lane>,
    /// Once a command is aborted, what the device holds can no longer be trusted.
    pub failure: Option<Error>,
    /// The time for which any lane had work, up to `busy_since`.
    pub busy: Duration,
    busy_since: Option<Instant>,
    beacon: Option<Beacon>,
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
            // A waiter goes on with its request, and may drop a user's value.
            let _ = guarded(|| {
                waiter(self.failure.clone().map_or(Ok(()), Err));
                Ok(())
            });
        }
    }
}

impl Lanes {
    pub fn new(beacon: Option<Beacon>) -> Self {
        Self { all: Vec::new(), failure: None, busy: Duration::ZERO, busy_since: None, beacon }
    }

    /// The lane for a pipeline's next commands, which must in any case wait for `after`: the one
    /// that ends there, else the pipeline's own, else an idle or a new one.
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
            });
        let index = chosen.map_or(self.all.len(), |(index, _)| index);
        if index == self.all.len() {
            self.all.push(Lane::new(Queue::new(context, timed)?, timed));
        }
        let end = Point { lane: index, count: self.all[index].submitted };
        if self.all[index].pipeline != pipeline && !finished.has_reached(end) {
            // Whoever needs the earlier pipeline's results must not have to wait for this one's.
            self.event_for(finished, end)?;
        }
        self.all
            .iter_mut()
            .filter(|lane| lane.pipeline == pipeline)
            .for_each(|lane| lane.pipeline = 0);
        self.all[index].pipeline = pipeline;
        let since = *self.all[index].waiting_since.get_or_insert_with(Instant::now);
        self.busy_since.get_or_insert(since);
        Ok(index)
    }

    fn is_crowded(&self, finished: &Finished) -> bool {
        self.all
            .iter()
            .enumerate()
            .filter(|(index, lane)| finished.of(*index) < lane.submitted)
            .count()
            > 1
    }

    /// An event that ends no sooner than `point`, which is not known to be reached.
    pub fn event_for(&mut self, finished: &Finished, point: Point) -> Result<Arc<Event>> {
        let crowded = self.is_crowded(finished);
        self.all[point.lane].event_for(point.count, self.beacon.as_ref().filter(|_| crowded))
    }

    /// Learns how far the lanes have come.
    pub fn poll(&mut self, finished: &Finished, quiet: bool, due: &mut Due) {
        let crowded = self.is_crowded(finished);
        let beacon = self.beacon.as_ref().filter(|_| crowded);
        (due.progressed, due.busy) = (false, false);
        for (index, lane) in self.all.iter_mut().enumerate() {
            let before = finished.of(index);
            let polled = self
                .failure
                .clone()
                .map_or_else(|| lane.poll(before, quiet, beacon, &mut due.waiters), Err);
            let now = polled.unwrap_or_else(|error| {
                due.waiters.extend(lane.timers.drain(..).map(|(_, timer)| timer));
                due.failure = Some(self.failure.insert(error).clone());
                lane.submitted
            });
            due.busy |= now < lane.submitted || !lane.timers.is_empty();
            due.progressed |= now > before;
            if now == lane.submitted {
                lane.waiting_since = None;
            } else if now > before {
                lane.waiting_since = Some(Instant::now());
            }
            finished.0[index].store(now, Ordering::Release);
            let done = lane.requests.partition_point(|(count, _)| *count <= now);
            due.requests.extend(lane.requests.drain(..done).map(|(_, request)| request));
            due.waiters.extend(
                lane.waiters.extract_if(.., |(count, _)| *count <= now).map(|(_, waiter)| waiter),
            );
        }
        due.progressed |= !due.waiters.is_empty();
        if let Some(since) = self.busy_since.filter(|_| due.progressed || !due.busy) {
            let now = Instant::now();
            self.busy += now - since;
            self.busy_since = due.busy.then_some(now);
        }
    }
}
