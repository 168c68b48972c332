//! A device's compute queues. A pipeline keeps a lane while it has work there, so one pipeline's
//! backlog never stands in front of another's.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use super::lane::{Lane, MarkerRead, Point, Waiter};
use crate::driver::Event;
use crate::error::{Error, Result, guarded};
use crate::pipeline::RequestState;

/// If more pipelines than this are busy, some share a lane. Traced requests have a second set of
/// lanes of the same size.
const MAX_LANES: usize = 16;

/// How many commands each lane is known to have finished. Any thread may ask.
#[derive(Debug, Default)]
pub(super) struct Finished([AtomicU64; 2 * MAX_LANES]);

impl Finished {
    pub fn has_reached(&self, point: Point) -> bool {
        self.of(point.lane) >= point.count
    }

    pub fn of(&self, lane: usize) -> u64 {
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
    marker_read: Option<MarkerRead>,
}

/// The callbacks that a poll found ready. They run after the lanes are unlocked.
#[derive(Default)]
pub(super) struct Due {
    pub progressed: bool,
    pub busy: bool,
    requests: Vec<Arc<RequestState>>,
    waiters: Vec<Waiter>,
    failure: Option<Error>,
}

impl Due {
    pub fn settle(&mut self) {
        self.requests.clear();
        for waiter in self.waiters.drain(..) {
            // A waiter continues its request and may drop a user's value, either of which can panic.
            let _ = guarded(|| {
                waiter(self.failure.clone().map_or(Ok(()), Err));
                Ok(())
            });
        }
    }
}

impl Lanes {
    pub fn new(marker_read: Option<MarkerRead>) -> Self {
        Self { all: Vec::new(), failure: None, busy: Duration::ZERO, busy_since: None, marker_read }
    }

    /// The lane for a pipeline's next commands; `None` if it should get a new one. See [`choose`].
    pub fn choose(
        &self,
        finished: &Finished,
        pipeline: u64,
        timed: bool,
        after: Option<Point>,
    ) -> Option<usize> {
        let suitable = self.all.iter().enumerate().filter(|(_, lane)| lane.timed == timed);
        let loads = suitable.map(|(index, lane)| Load {
            end: Point { lane: index, count: lane.submitted },
            backlog: lane.submitted - finished.of(index),
            pipeline: lane.pipeline,
        });
        choose(loads, pipeline, after)
    }

    /// Assigns a lane to the pipeline that is about to enqueue commands on it.
    pub fn assign(&mut self, finished: &Finished, index: usize, pipeline: u64) -> Result<()> {
        let end = Point { lane: index, count: self.all[index].submitted };
        if self.all[index].pipeline != pipeline && !finished.has_reached(end) {
            // Mark the end of the previous pipeline's commands, so that its callers do not wait for
            // the new pipeline's commands.
            self.event_for(finished, end)?;
        }
        self.all
            .iter_mut()
            .filter(|lane| lane.pipeline == pipeline)
            .for_each(|lane| lane.pipeline = 0);
        self.all[index].pipeline = pipeline;
        let since = *self.all[index].waiting_since.get_or_insert_with(Instant::now);
        self.busy_since.get_or_insert(since);
        Ok(())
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
    pub fn event_for(&mut self, finished: &Finished, point: Point) -> Result<Event> {
        let crowded = self.is_crowded(finished);
        self.all[point.lane].event_for(point.count, self.marker_read.as_ref().filter(|_| crowded))
    }

    /// Learns how far the lanes have come. While commands keep coming and nobody waits, senders drop
    /// the finished requests: memory that another thread frees is slow to use again.
    pub fn poll(&mut self, finished: &Finished, quiet: bool, awaited: bool, due: &mut Due) {
        let crowded = self.is_crowded(finished);
        let marker_read = self.marker_read.as_ref().filter(|_| crowded);
        (due.progressed, due.busy) = (false, false);
        for (index, lane) in self.all.iter_mut().enumerate() {
            let before = finished.of(index);
            let polled = self
                .failure
                .clone()
                .map_or_else(|| lane.poll(before, quiet, marker_read, &mut due.waiters), Err);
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
            lane.full_launches.retain(|(count, _)| *count > now);
            let has_sender = std::mem::replace(&mut lane.polled, lane.submitted) < lane.submitted;
            if quiet || awaited || !has_sender || now == lane.submitted {
                due.requests.extend(std::iter::from_fn(|| lane.take_finished_request(now)));
            }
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

/// The state of a lane that `choose` looks at.
#[derive(Clone, Copy)]
struct Load {
    end: Point,
    /// The commands that are not known to be finished.
    backlog: u64,
    pipeline: u64,
}

/// The lane for a pipeline's commands, which must in any case wait for `after`: the busy one that
/// ends there, else the pipeline's own, else an idle one. If all are busy, the pipeline gets a new
/// lane, or the least busy one when there are [`MAX_LANES`].
fn choose(
    lanes: impl Iterator<Item = Load> + Clone,
    pipeline: u64,
    after: Option<Point>,
) -> Option<usize> {
    let least_busy = || lanes.clone().min_by_key(|lane| lane.backlog);
    let chosen = (lanes.clone().find(|lane| lane.backlog > 0 && after == Some(lane.end)))
        .or_else(|| lanes.clone().find(|lane| lane.pipeline == pipeline))
        .or_else(|| {
            least_busy().filter(|lane| lane.backlog == 0 || lanes.clone().count() == MAX_LANES)
        });
    chosen.map(|lane| lane.end.lane)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Lane `i` serves pipeline `i + 1`, has got 10 commands, and has the `i`th backlog.
    fn chosen(backlogs: &[u64], pipeline: u64, after: Option<(usize, u64)>) -> Option<usize> {
        let loads = backlogs.iter().enumerate().map(|(lane, &backlog)| Load {
            end: Point { lane, count: 10 },
            backlog,
            pipeline: lane as u64 + 1,
        });
        choose(loads, pipeline, after.map(|(lane, count)| Point { lane, count }))
    }

    #[test]
    fn a_pipeline_keeps_its_lane_unless_its_input_is_the_last_work_of_another() {
        assert_eq!(chosen(&[0, 5, 5], 3, None), Some(2));
        assert_eq!(chosen(&[0, 5, 5], 3, Some((1, 10))), Some(1));
        assert_eq!(chosen(&[0, 5, 5], 3, Some((1, 9))), Some(2));
        assert_eq!(chosen(&[0, 5, 5], 3, Some((0, 10))), Some(2));
    }

    #[test]
    fn a_new_pipeline_shares_a_busy_lane_only_when_there_can_be_no_more() {
        assert_eq!(chosen(&[5, 0], 99, None), Some(1));
        assert_eq!(chosen(&[5, 1], 99, None), None);
        let mut backlogs = [5; MAX_LANES];
        backlogs[7] = 2;
        assert_eq!(chosen(&backlogs, 99, None), Some(7));
    }
}
