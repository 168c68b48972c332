//! From a device to the host: the one place where a request waits for its results.

use std::sync::Arc;

use super::{Checks, HostType, HostVec, Length, Region, Room, Target, bulk, parallel_copy};
use crate::device::{Attempt, Block, Device, LaneGuard, Point, Staging, WantedLane, count};
use crate::error::Result;
use crate::pipeline::{AtStage, Visit, spawn_blocking};
use crate::trace::Activity;

/// A region to read back as a vector. If the region wraps a host vector of that type and has no other
/// holder, that vector is returned with no copy.
type WantedRegion = (Region, HostType);

/// What a request waits for, all at once.
#[derive(Default)]
pub(crate) struct ReadBack {
    pub after: Vec<Point>,
    pub checks: Checks,
    /// Lengths that the host wants to know, beside those of the wanted regions.
    pub lengths: Vec<Length>,
    pub wanted: Vec<(Region, HostType)>,
}

type WithVectors = Box<dyn FnOnce(Visit, Vec<Box<dyn HostVec>>) + Send>;

/// Continues the request once these lengths have been read from the device.
pub(crate) fn measure(
    device: &Device,
    visit: Visit,
    lengths: Vec<Length>,
    then: impl FnOnce(Visit) + Send + 'static,
) {
    if lengths.is_empty() {
        return then(visit);
    }
    ReadBack { lengths, ..ReadBack::default() }.then(device, visit, |visit, _| then(visit));
}

impl ReadBack {
    /// Adds a region, and the statuses that it depends on.
    pub fn want(&mut self, region: Region, vector: HostType) {
        self.checks.inherit(&region.checks);
        self.wanted.push((region, vector));
    }

    /// Waits for the device, and then continues the request with the vectors, unless a kernel's
    /// status reports a failure.
    pub fn then(
        self,
        device: &Device,
        visit: Visit,
        then: impl FnOnce(Visit, Vec<Box<dyn HostVec>>) + Send + 'static,
    ) {
        self.start(device, visit, Box::new(then));
    }

    /// The wanted regions that need a transfer.
    fn on_device(&self) -> impl Iterator<Item = &Region> {
        self.wanted
            .iter()
            .map(|(region, _)| region)
            .filter(|region| region.block.in_host().is_none())
    }

    fn start(self, device: &Device, visit: Visit, then: WithVectors) {
        let total: usize = self.on_device().map(|region| region.bytes).sum();
        let staged = if device.transfers_in_lane(total) { total } else { 0 };
        let (guard, staging) = match self.enqueue(device, &visit, staged) {
            Ok(enqueued) => enqueued,
            Err(stop) => {
                let again = device.clone();
                return device.retry(stop, move |may_go_on| {
                    visit.proceed(may_go_on.map(|()| self), |visit, this| {
                        this.start(&again, visit, then)
                    });
                });
            }
        };
        let Self { checks, wanted, .. } = self;
        parallel_copy::expect(total);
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
        let Self { after, checks, lengths, wanted } = self;
        let regions = || wanted.iter().map(|(region, _)| region);
        let lengths =
            || lengths.iter().chain(regions().filter_map(|region| region.length.as_ref()));
        let blocks = || regions().map(|region| &*region.block).chain(lengths().map(Length::block));
        let points = || after.iter().copied().chain(blocks().filter_map(Block::writer));
        let mut guard = device.lock_lane(at, WantedLane::After(points().next()))?;
        let staging = (staged > 0).then(|| guard.staging(staged)).transpose()?.map(Arc::new);
        points().try_for_each(|point| guard.wait_for(point))?;
        for length in lengths().filter(|length| length.known_bytes().is_none()) {
            length.fetch(&mut guard)?;
        }
        checks.fetch(&mut guard, staged == 0)?;
        let Some(staging) = staging else { return Ok((guard, None)) };
        let mut offset = 0;
        for region in self.on_device().filter(|region| region.bytes > 0) {
            let to = staging.part(offset..offset + region.bytes);
            offset += region.bytes;
            if offset == staged {
                guard.expect_wait();
            }
            // SAFETY: the lane keeps the staging memory until the read has ended.
            guard.submit(Activity::Download, &[&region.block], &[], |queue, slot| unsafe {
                queue.read(region.block.buffer(), region.offset, to, slot)
            })?;
            let kept = staging.clone();
            guard.on_end(move |_| drop(kept));
        }
        Ok((guard, Some(staging)))
    }
}

fn collect(
    at: &AtStage,
    wanted: Vec<WantedRegion>,
    staging: Option<Arc<Staging>>,
) -> Result<Vec<Box<dyn HostVec>>> {
    let mut offset = 0;
    let fetch = |(mut region, vector): WantedRegion| {
        let start = offset;
        let in_host = region.block.in_host();
        offset += if in_host.is_some() { 0 } else { region.bytes };
        region.settle();
        if staging.is_none()
            && region.bytes == region.block.capacity
            && region.is_sole()
            && let Some(vector) = region.block.give_back(vector.id())?
        {
            return Ok(*vector
                .downcast::<Box<dyn HostVec>>()
                .expect("a block is lent a host vector"));
        }
        if region.bytes > 0 {
            count(&region.device().core().counters.downloads);
        }
        let overwrite = |to: &mut Room| {
            let (memory, start) = match (in_host, &staging) {
                (Some(memory), _) => (memory, region.offset),
                (None, Some(staging)) => (staging.part(0..start + region.bytes), start),
                (None, None) => return bulk::download(at, &region, &Target::of(to)),
            };
            // SAFETY: the memory's writers have ended, and it has no others while this request holds it.
            parallel_copy::copy(&unsafe { &*memory }[start..][..region.bytes], to);
            Ok(())
        };
        // SAFETY: the download and the copy write every byte.
        unsafe { vector.filled(region.device(), &at.request, region.bytes, overwrite) }
    };
    wanted.into_iter().map(fetch).collect()
}
