//! From a device to the host: the one place where a request waits for the device.

use std::any::TypeId;
use std::ops::Range;
use std::sync::Arc;

use super::{Checks, HostVec, NewHostVec, Region, SMALL_TRANSFER, bulk};
use crate::device::{Device, Point, Staging, count};
use crate::error::Result;
use crate::pipeline::{Place, Visit, spawn_blocking};
use crate::trace::Activity;

/// Bytes of a region that the host wants as a vector.
pub(crate) struct Wanted {
    pub region: Region,
    pub bytes: Range<usize>,
    pub new_vector: NewHostVec,
    /// If the region is a vector of this type on loan, that vector is the answer.
    pub vector_type: Option<TypeId>,
}

/// Waits for `after`, for the wanted regions and for `checks`, all at once. If no check has failed,
/// goes on with the vectors.
pub(crate) fn read_back(
    device: &Device,
    visit: Visit,
    after: &[Point],
    checks: Checks,
    wanted: Vec<Wanted>,
    then: impl FnOnce(Visit, Vec<Box<dyn HostVec>>) + Send + 'static,
) {
    let total: usize = wanted.iter().map(|wanted| wanted.bytes.len()).sum();
    let staged = if total <= SMALL_TRANSFER { total } else { 0 };
    let enqueued = enqueue(device, &visit, after, &checks, &wanted, staged);
    visit.proceed(enqueued, |visit, (end, staging)| {
        device.when_reached(end, move |reached| {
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
    });
}

/// Enqueues the reads of the statuses, and of the arrays if they are `staged`.
fn enqueue(
    device: &Device,
    place: &Place,
    after: &[Point],
    checks: &Checks,
    wanted: &[Wanted],
    staged: usize,
) -> Result<(Point, Option<Arc<Staging>>)> {
    let points = || {
        after.iter().copied().chain(wanted.iter().filter_map(|wanted| wanted.region.block.writer()))
    };
    let mut turn = device.turn(place, points().next())?;
    points().try_for_each(|point| turn.wait_for(point))?;
    checks.fetch(&mut turn, staged == 0)?;
    if staged == 0 {
        return Ok((turn.end(), None));
    }
    let staging = Arc::new(device.staging(staged)?);
    let mut offset = 0;
    for Wanted { region, bytes, .. } in wanted.iter().filter(|wanted| !wanted.bytes.is_empty()) {
        let to = staging.part(offset..offset + bytes.len());
        offset += bytes.len();
        if offset == staged {
            turn.expect_wait();
        }
        // SAFETY: the lane keeps the staging memory until the read has ended.
        turn.submit(Activity::Download, &[&region.block], &[], |queue, slot| unsafe {
            queue.read(region.block.buffer(), bytes.start, to, slot)
        })?;
        let kept = staging.clone();
        turn.on_end(move |_| drop(kept));
    }
    Ok((turn.end(), Some(staging)))
}

fn collect(
    place: &Place,
    wanted: Vec<Wanted>,
    staging: Option<Arc<Staging>>,
) -> Result<Vec<Box<dyn HostVec>>> {
    let mut offset = 0;
    let fetch = |Wanted { region, bytes, new_vector, vector_type }| {
        if staging.is_none()
            && bytes.len() == region.block.capacity
            && region.is_sole()
            && let Some(vector) = region.block.give_back(vector_type)?
        {
            return Ok(*vector
                .downcast::<Box<dyn HostVec>>()
                .expect("a block is lent a host vector"));
        }
        let mut vector = new_vector(region.device(), &place.request, bytes.len())?;
        match &staging {
            // SAFETY: the reads have ended, and nothing else uses the staging memory.
            Some(staging) => vector
                .bytes_mut()
                .copy_from_slice(unsafe { &*staging.part(offset..offset + bytes.len()) }),
            None => bulk::download(place, &region, bytes.start, vector.bytes_mut())?,
        }
        offset += bytes.len();
        if !bytes.is_empty() {
            count(&region.device().core().counters.downloads);
        }
        Ok(vector)
    };
    wanted.into_iter().map(fetch).collect()
}
