//! From a device to the host: the one place where a request waits for its results.

use std::ops::Range;
use std::sync::Arc;

use super::{Checks, HostType, HostVec, Region, SMALL_TRANSFER, bulk};
use crate::device::{Attempt, Device, LaneGuard, Point, Staging, WantedLane, count};
use crate::error::Result;
use crate::pipeline::{AtStage, Visit, spawn_blocking};
use crate::trace::Activity;

/// Bytes of a region that the host wants as a vector.
pub(crate) struct Wanted {
    pub region: Region,
    pub bytes: Range<usize>,
    /// If the region is a vector of this type on loan and has no other holder, that vector is the answer.
    pub vector: HostType,
}

/// Waits for `after`, for the wanted regions and for `checks`, all at once. If no check has failed,
/// goes on with the vectors.
pub(crate) fn read_back(
    device: &Device,
    visit: Visit,
    after: Vec<Point>,
    checks: Checks,
    wanted: Vec<Wanted>,
    then: impl FnOnce(Visit, Vec<Box<dyn HostVec>>) + Send + 'static,
) {
    ReadBack { after, checks, wanted, then: Box::new(then) }.start(device, visit);
}

type Then = Box<dyn FnOnce(Visit, Vec<Box<dyn HostVec>>) + Send>;

struct ReadBack {
    after: Vec<Point>,
    checks: Checks,
    wanted: Vec<Wanted>,
    then: Then,
}

impl ReadBack {
    fn start(self, device: &Device, visit: Visit) {
        let total: usize = self.wanted.iter().map(|wanted| wanted.bytes.len()).sum();
        let staged = if total <= SMALL_TRANSFER { total } else { 0 };
        let (guard, staging) = match self.enqueue(device, &visit, staged) {
            Ok(enqueued) => enqueued,
            Err(stop) => {
                let again = device.clone();
                return device.retry(stop, move |may_go_on| {
                    visit
                        .proceed(may_go_on.map(|()| self), |visit, this| this.start(&again, visit));
                });
            }
        };
        let Self { checks, wanted, then, .. } = self;
        guard.wait_then(move |reached| {
            if let Err(error) = reached.and_then(|()| checks.outcome()) {
                drop(wanted);
                return visit.answer(Err(error));
            }
            drop(checks);
            let finish = move || {
                let vectors = collect(&visit, wanted, staging);
                visit.proceed(vectors, then);
            };
            if staged == total { finish() } else { spawn_blocking(finish) }
        });
    }

    /// Enqueues the reads of the statuses, and of the arrays if `staged` bytes of them go through the lane.
    fn enqueue<'a>(
        &self,
        device: &'a Device,
        at: &AtStage,
        staged: usize,
    ) -> Attempt<(LaneGuard<'a>, Option<Arc<Staging>>)> {
        let Self { after, checks, wanted, .. } = self;
        let writers = || wanted.iter().filter_map(|wanted| wanted.region.block.writer());
        let points = || after.iter().copied().chain(writers());
        let mut guard = device.lock_lane(at, WantedLane::After(points().next()))?;
        let staging = (staged > 0).then(|| guard.staging(staged)).transpose()?.map(Arc::new);
        points().try_for_each(|point| guard.wait_for(point))?;
        checks.fetch(&mut guard, staged == 0)?;
        let Some(staging) = staging else { return Ok((guard, None)) };
        let mut offset = 0;
        for Wanted { region, bytes, .. } in wanted.iter().filter(|wanted| !wanted.bytes.is_empty())
        {
            let to = staging.part(offset..offset + bytes.len());
            offset += bytes.len();
            if offset == staged {
                guard.expect_wait();
            }
            // SAFETY: the lane keeps the staging memory until the read has ended.
            guard.submit(Activity::Download, &[&region.block], &[], |queue, slot| unsafe {
                queue.read(region.block.buffer(), bytes.start, to, slot)
            })?;
            let kept = staging.clone();
            guard.on_end(move |_| drop(kept));
        }
        Ok((guard, Some(staging)))
    }
}

fn collect(
    at: &AtStage,
    wanted: Vec<Wanted>,
    staging: Option<Arc<Staging>>,
) -> Result<Vec<Box<dyn HostVec>>> {
    let mut offset = 0;
    let fetch = |Wanted { region, bytes, vector }| {
        if staging.is_none()
            && bytes.len() == region.block.capacity
            && region.is_sole()
            && let Some(vector) = region.block.give_back(vector.id())?
        {
            return Ok(*vector
                .downcast::<Box<dyn HostVec>>()
                .expect("a block is lent a host vector"));
        }
        let vector = vector.filled(region.device(), &at.request, bytes.len(), |to| {
            let Some(staging) = &staging else {
                return bulk::download(at, &region, bytes.start, to);
            };
            // SAFETY: the reads have ended, and nothing else uses the staging memory.
            to.copy_from_slice(unsafe { &*staging.part(offset..offset + bytes.len()) });
            Ok(())
        })?;
        offset += bytes.len();
        if !bytes.is_empty() {
            count(&region.device().core().counters.downloads);
        }
        Ok(vector)
    };
    wanted.into_iter().map(fetch).collect()
}
