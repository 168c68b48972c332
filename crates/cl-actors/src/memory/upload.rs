//! From the host to a device.

use super::{HostVec, Region, Room, SMALL_TRANSFER, Source, bulk, parallel_copy};
use crate::device::{Attempt, Device, LaneGuard, count};
use crate::pipeline::{Visit, spawn_blocking};
use crate::trace::Activity;

/// Enqueues an upload; see [`Device::transfers_in_lane`].
pub(crate) fn upload_small(guard: &mut LaneGuard, from: &[u8]) -> Attempt<Region> {
    let block = guard.allocate(from.len())?;
    if !from.is_empty() {
        let staging = guard.staging(from.len())?;
        let staged = staging.part(0..from.len());
        // SAFETY: the staging memory is ours alone, and is kept below until the write has ended.
        guard.submit(Activity::Upload, &[], &[&block], |queue, slot| unsafe {
            parallel_copy::copy(from, &mut *(staged as *mut Room));
            queue.write(staged, block.buffer(), 0, slot)
        })?;
        guard.on_end(move |_| drop(staging));
        count(&guard.device.core().counters.uploads);
    }
    Ok(Region::new(block, from.len()))
}

/// The same for a vector, which is of no use afterwards. The request keeps a long one, so that its
/// answer can reuse the memory.
pub(crate) fn upload_vector(
    guard: &mut LaneGuard,
    vector: &mut Box<dyn HostVec>,
) -> Attempt<Region> {
    let region = upload_small(guard, vector.bytes())?;
    if region.bytes > SMALL_TRANSFER {
        std::mem::replace(vector, Box::new(Vec::<u8>::new())).recycle(guard.request());
    }
    Ok(region)
}

/// The same into a host buffer, with no command, if there is one to spare.
pub(crate) fn upload_to_host_buffer(
    guard: &mut LaneGuard,
    from: &[u8],
    leads_to_host: bool,
) -> Attempt<Region> {
    let Some(mut block) = guard.device.host_block(from.len(), |to| to.copy_from_slice(from))?
    else {
        return upload_small(guard, from);
    };
    block.leads_to_host = leads_to_host;
    if !from.is_empty() {
        count(&guard.device.core().counters.uploads);
    }
    Ok(Region::new(block, from.len()))
}

/// Uploads on a host thread, and continues the request on that thread. The request keeps the vectors,
/// so that its answer can reuse their memory.
pub(crate) fn upload_large(
    device: &Device,
    visit: Visit,
    vectors: Vec<Box<dyn HostVec>>,
    then: impl FnOnce(Visit, Vec<Region>) + Send + 'static,
) {
    let device = device.clone();
    spawn_blocking(move || {
        let regions = vectors
            .into_iter()
            .map(|vector| {
                let region = bulk::upload(&device, &visit, &Source::of(vector.bytes()));
                vector.recycle(&visit.request);
                region
            })
            .collect();
        visit.proceed(regions, then);
    });
}
