//! A stage's turn at a lane: it enqueues commands, in order with every other use of their buffers.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use parking_lot::MutexGuard;

use super::lane::{Lane, Point};
use super::lanes::Lanes;
use super::{Block, Device, count};
use crate::driver::{EventSlot, Queue};
use crate::error::Result;
use crate::pipeline::Place;
use crate::trace::Activity;

/// Holds the lanes locked, so it must end before the request moves on.
pub(crate) struct Turn<'a> {
    pub device: &'a Device,
    pub lane: usize,
    place: &'a Place,
    lanes: MutexGuard<'a, Lanes>,
    wants_event: bool,
}

impl Device {
    /// `after` is a point that the commands must in any case wait for.
    pub(crate) fn turn<'a>(&'a self, place: &'a Place, after: Option<Point>) -> Result<Turn<'a>> {
        let core = self.core();
        let mut lanes = core.lanes.lock();
        if let Some(failure) = &lanes.failure {
            return Err(failure.clone());
        }
        let lane = lanes.choose(
            &core.context,
            &core.finished,
            place.request.pipeline,
            place.is_timed(),
            after,
        )?;
        core.turns.fetch_add(1, Ordering::Relaxed);
        core.wake.notify_one();
        Ok(Turn { device: self, lane, place, lanes, wants_event: false })
    }

    /// Calls `then`, on the device's thread, once the device has reached `point`.
    pub(crate) fn when_reached(
        &self,
        point: Point,
        then: impl FnOnce(Result<()>) + Send + 'static,
    ) {
        let core = self.core();
        let mut lanes = core.lanes.lock();
        if !core.finished.has_reached(point) {
            // If this fails, so will the thread's next try, which tells the waiters.
            let _ = lanes.event_for(&core.finished, point);
        }
        lanes.all[point.lane].waiters.push((point.count, Box::new(then)));
        count(&core.counters.waits);
        core.awaited.store(true, Ordering::Relaxed);
        core.turns.fetch_add(1, Ordering::Relaxed);
        core.wake.notify_one();
    }
}

impl Turn<'_> {
    fn own_lane(&mut self) -> &mut Lane {
        &mut self.lanes.all[self.lane]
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
        let (place, device) = (self.place, self.device);
        let enqueued = place.is_timed().then(Instant::now);
        let wants_event = std::mem::take(&mut self.wants_event);
        let mut event = None;
        let lane = self.own_lane();
        command(&lane.queue, (wants_event || enqueued.is_some()).then_some(&mut event))?;
        lane.submitted += 1;

        match lane.requests.back_mut() {
            Some((count, request)) if Arc::ptr_eq(request, &place.request) => {
                *count = lane.submitted
            }
            _ => lane.requests.push_back((lane.submitted, place.request.clone())),
        }
        if let Some(event) = event.map(Arc::new) {
            lane.events.extend(wants_event.then(|| (lane.submitted, event.clone())));
            if let Some(enqueued) = enqueued {
                let (place, name, timed) =
                    (place.clone(), device.core().name.clone(), event.clone());
                let record = move |_| {
                    if let Ok((waited, ran)) = timed.times() {
                        place.record(activity, Some(&name), enqueued + waited, ran);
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

    /// Calls `then` at some time after the commands so far have ended, and before any later waiter.
    pub fn on_end(&mut self, then: impl FnOnce(Result<()>) + Send + 'static) {
        let lane = self.own_lane();
        lane.waiters.push((lane.submitted, Box::new(then)));
    }

    /// A block that this lane can use without waiting for another.
    pub fn allocate(&mut self, bytes: usize) -> Result<Block> {
        let (device, lane) = (self.device, self.lane);
        device.allocate(bytes, Some(lane), |buffer| {
            self.submit(Activity::Fill, &[], &[], |queue, slot| {
                queue.fill(buffer, &[0; 4], 4, slot)
            })
            .map(Some)
        })
    }

    /// Zeroes the first `bytes` of a block.
    pub fn zero(&mut self, block: &Block, bytes: usize) -> Result<()> {
        if bytes > 0 {
            // Drivers fill whole vectors fastest.
            let pattern = &[0; 16][..1 << bytes.trailing_zeros().min(4)];
            self.submit(Activity::Fill, &[], &[block], |queue, slot| {
                queue.fill(block.buffer(), pattern, bytes, slot)
            })?;
        }
        Ok(())
    }
}
