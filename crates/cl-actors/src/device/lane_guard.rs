//! A lane that one stage has locked. It enqueues commands in order with every other use of their buffers.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use parking_lot::MutexGuard;

use super::lane::{Lane, Point, Waiter};
use super::lanes::Lanes;
use super::{Attempt, Block, Core, Device, Staging, Stop, count};
use crate::driver::{EventSlot, Queue};
use crate::error::Result;
use crate::pipeline::{AtStage, RequestState};
use crate::trace::Activity;

/// How often a sender tries for the lanes' lock, and for room in the backlog, before it leaves its work
/// to the device's thread. That thread holds the lock for microseconds each time that it polls, and
/// makes room as often.
const TRIES: usize = 512;

/// The work of a full launch, as [`LaneGuard::launch`] counts it. A job sizes its full launches to
/// take well under a second.
pub(crate) const FULL_LAUNCH: u64 = 1024;

/// Which lane a stage wants.
#[derive(Clone, Copy)]
pub(crate) enum WantedLane {
    /// The best lane for commands that depend on this point.
    After(Option<Point>),
    /// The one that holds the earlier slices of a long launch.
    Same(usize),
}

/// Holds the lanes locked, so it must be dropped before the request moves on.
pub(crate) struct LaneGuard<'a> {
    pub device: &'a Device,
    pub lane: usize,
    // Declared before the lock guard, so it is dropped first. A request that the lane then answers
    // has no other reference to it.
    at: AtStage,
    lanes: MutexGuard<'a, Lanes>,
    /// Requests that the lane has finished. They are dropped once it is unlocked.
    _finished: [Option<Arc<RequestState>>; 2],
    wants_event: bool,
    /// Staging memory that several short reads share, and how much of it they have taken.
    pub(super) for_fetches: Option<(Arc<Staging>, usize)>,
}

impl Device {
    pub(crate) fn lock_lane(&self, at: &AtStage, wanted: WantedLane) -> Attempt<LaneGuard<'_>> {
        let core = self.core();
        let backlog = &core.context.backlog;
        let try_lock = || {
            let lanes = if backlog.is_full() { None } else { core.lanes.try_lock() };
            lanes.ok_or_else(std::hint::spin_loop).ok()
        };
        let mut lanes = match self.is_own_thread() {
            true => {
                if backlog.is_full() {
                    backlog.issue();
                }
                core.lanes.lock()
            }
            false => (0..TRIES).find_map(|_| try_lock()).ok_or(Stop::NeedsDeviceThread)?,
        };
        if let Some(failure) = &lanes.failure {
            return Err(failure.clone().into());
        }
        // A caller that has given up may already be using the request's memory for something else.
        at.request.still_wanted()?;
        let (pipeline, timed) = (at.request.pipeline, at.is_timed());
        let chosen = match wanted {
            WantedLane::After(after) => lanes.choose(&core.finished, pipeline, timed, after),
            WantedLane::Same(lane) => Some(lane),
        };
        let lane = match chosen {
            Some(lane) => lane,
            None => {
                self.may_block()?;
                let mut queue = Queue::new(&core.context, timed)?;
                if core.defers {
                    queue.use_backlog(&core.context);
                }
                lanes.all.push(Lane::new(queue, timed));
                lanes.all.len() - 1
            }
        };
        lanes.assign(&core.finished, lane, pipeline)?;
        core.wake_thread();
        Ok(LaneGuard {
            device: self,
            lane,
            at: at.clone(),
            _finished: [(); 2]
                .map(|()| lanes.all[lane].take_finished_request(core.finished.of(lane))),
            lanes,
            wants_event: false,
            for_fetches: None,
        })
    }
}

impl Core {
    /// The lanes are locked, so the thread's next poll sees what the caller does to them.
    fn wake_thread(&self) {
        if !self.has_news.load(Ordering::SeqCst) {
            self.has_news.store(true, Ordering::SeqCst);
            self.wake.notify_one();
        }
    }

    /// Has the device's thread call `then` once the device has reached `point`.
    pub(super) fn when_reached(&self, lanes: &mut Lanes, point: Point, then: Waiter) {
        if !self.finished.has_reached(point) {
            // An error is ignored here: the device's thread meets it at its next poll, and reports it
            // to the waiters.
            let _ = lanes.event_for(&self.finished, point);
        }
        lanes.all[point.lane].waiters.push((point.count, then));
        count(&self.counters.waits);
        self.awaited.store(true, Ordering::Relaxed);
        self.wake_thread();
    }
}

impl LaneGuard<'_> {
    pub(super) fn own_lane(&mut self) -> &mut Lane {
        &mut self.lanes.all[self.lane]
    }

    pub fn request(&self) -> &RequestState {
        &self.at.request
    }

    /// The point when everything in this lane so far is done.
    pub fn end(&self) -> Point {
        Point { lane: self.lane, count: self.lanes.all[self.lane].submitted }
    }

    /// Holds the following commands back until `point`.
    pub fn wait_for(&mut self, point: Point) -> Result<()> {
        if point.lane != self.lane && !self.device.core().finished.has_reached(point) {
            let event = self.lanes.event_for(&self.device.core().finished, point)?;
            let lane = self.own_lane();
            lane.queue.wait_for(&event, None)?;
            lane.submitted += 1;
        }
        Ok(())
    }

    /// Gives the next command an event, which saves a marker when the host will wait for it.
    pub fn expect_wait(&mut self) {
        self.wants_event = true;
    }

    /// Enqueues a command after the last writer of what it reads and every user of what it writes.
    pub fn submit(
        &mut self,
        activity: Activity,
        reads: &[&Block],
        writes: &[&Block],
        command: impl FnOnce(&Queue, EventSlot) -> Result<()>,
    ) -> Result<Point> {
        for point in reads
            .iter()
            .filter_map(|block| block.writer())
            .chain(writes.iter().flat_map(|block| block.users()))
        {
            self.wait_for(point)?;
        }
        let (at, lane) = (&self.at, &mut self.lanes.all[self.lane]);
        let enqueued = at.is_timed().then(Instant::now);
        let wants_event = std::mem::take(&mut self.wants_event);
        let mut event = None;
        command(&lane.queue, (wants_event || enqueued.is_some()).then_some(&mut event))?;
        lane.submitted += 1;

        match lane.requests.back_mut() {
            Some((count, request)) if Arc::ptr_eq(request, &at.request) => *count = lane.submitted,
            _ => lane.requests.push_back((lane.submitted, at.request.clone())),
        }
        if let Some(event) = event {
            lane.events.extend(wants_event.then(|| (lane.submitted, event.clone())));
            if let Some(enqueued) = enqueued {
                let (at, name, timed) =
                    (at.clone(), self.device.core().name.clone(), event.clone());
                let record = move |_| {
                    if let Ok((waited, ran)) = timed.times() {
                        at.record(activity, Some(&name), enqueued + waited, ran);
                    }
                };
                lane.timers.push_back((event, Box::new(record)));
            }
        }
        let end = self.end();
        reads.iter().for_each(|block| block.note_read(end));
        writes.iter().for_each(|block| block.note_write(end));
        Ok(end)
    }

    /// Enqueues a kernel that does so much `work`, unless the request has the work of two full
    /// launches in the lane already: one that runs, and one that keeps the device busy after it.
    /// That bounds how long a cancelled request goes on, and how long another one waits behind it.
    pub fn launch(
        &mut self,
        work: u64,
        reads: &[&Block],
        writes: &[&Block],
        command: impl FnOnce(&Queue, EventSlot) -> Result<()>,
    ) -> Attempt<()> {
        let (lane, id) = (self.lane, self.at.request.id);
        let mut under_way = self.own_lane().full_launches.iter().filter(|(_, owner)| *owner == id);
        if work > 0
            && let (Some(&(count, _)), Some(_)) = (under_way.next(), under_way.next())
        {
            return Err(Stop::Until(Point { lane, count }));
        }
        let before = self.at.request.work.fetch_add(work, Ordering::Relaxed);
        let completes_one = before % FULL_LAUNCH + work >= FULL_LAUNCH;
        // The event also shows that a long job makes progress, so that it is not taken for a hang.
        self.wants_event |= completes_one;
        let end = self.submit(Activity::Kernel, reads, writes, command)?;
        self.own_lane().full_launches.extend(completes_one.then_some((end.count, id)));
        count(&self.device.core().counters.launches);
        Ok(())
    }

    /// Calls `then` at some time after the commands so far have ended, and before any later waiter.
    pub fn on_end(&mut self, then: impl FnOnce(Result<()>) + Send + 'static) {
        let lane = self.own_lane();
        lane.waiters.push((lane.submitted, Box::new(then)));
    }

    /// Unlocks the lane, and has the device's thread call `then` as soon as its commands have ended.
    pub fn wait_then(mut self, then: impl FnOnce(Result<()>) + Send + 'static) {
        let end = self.end();
        self.device.core().when_reached(&mut self.lanes, end, Box::new(then));
    }
}
