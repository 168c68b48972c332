//! From the host to a device.

use super::{HostVec, Region, bulk};
use crate::device::{Attempt, Device, LaneGuard, count};
use crate::pipeline::{Visit, spawn_blocking};
use crate::trace::Activity;

/// Enqueues the upload of at most [`SMALL_TRANSFER`](super::SMALL_TRANSFER) bytes.
pub(crate) fn upload_small(guard: &mut LaneGuard, from: &[u8]) -> Attempt<Region> {
    let block = guard.allocate(from.len())?;
    if !from.is_empty() {
        let staging = guard.staging(from.len())?;
        let staged = staging.part(0..from.len());
        // SAFETY: the staging memory is ours alone, and is kept below until the write has ended.
        guard.submit(Activity::Upload, &[], &[&block], |queue, slot| unsafe {
            (*staged).copy_from_slice(from);
            queue.write(staged, block.buffer(), 0, slot)
        })?;
        guard.on_end(move |_| drop(staging));
        count(&guard.device.core().counters.uploads);
    }
    Ok(Region::new(block, from.len()))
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
                let region = bulk::upload(&device, &visit, vector.bytes());
                vector.recycle(&visit.request);
                region
            })
            .collect();
        visit.proceed(regions, then);
    });
}
