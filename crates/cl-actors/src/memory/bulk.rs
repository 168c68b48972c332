//! Large transfers. They block, so they run on host threads, through queues of their own.

use std::time::Instant;

use super::Region;
use crate::device::{Device, count};
use crate::driver::{Event, EventSlot, Queue};
use crate::error::{Error, Result};
use crate::pipeline::Place;
use crate::trace::Activity;

/// A transfer goes in pieces, so that others get their turn and a cancelled one ends soon.
const PIECE: usize = 16 << 20;

/// Enqueues a command and waits for its end.
fn complete(
    queue: &Queue,
    command: impl FnOnce(&Queue, EventSlot) -> Result<()>,
) -> Result<Option<Event>> {
    let mut event = None;
    command(queue, Some(&mut event))?;
    event.iter().try_for_each(|event| event.wait())?;
    Ok(event)
}

fn piece(
    device: &Device,
    place: &Place,
    activity: Activity,
    command: impl FnOnce(&Queue, EventSlot) -> Result<()>,
) -> Result<()> {
    place.request.still_wanted()?;
    let core = device.core();
    let queue =
        if activity == Activity::Upload { &core.upload_queue } else { &core.download_queue };
    let enqueued = Instant::now();
    if let Some(event) = complete(queue, command)?
        && place.is_timed()
    {
        let (waited, ran) = event.times()?;
        place.record(activity, Some(&device.name().into()), enqueued + waited, ran);
    }
    Ok(())
}

pub(super) fn upload(device: &Device, place: &Place, from: &[u8]) -> Result<Region> {
    let block = device.allocate(from.len(), None, |buffer| {
        complete(&device.core().upload_queue, |queue, slot| queue.fill(buffer, &[0; 4], 4, slot))
            .map(|_| None)
    })?;
    if !block.is_idle() {
        for point in block.users() {
            let (sender, receiver) = tokio::sync::oneshot::channel();
            device.on_thread(move |device| {
                device.when_reached(point, |reached| drop(sender.send(reached)))
            });
            receiver.blocking_recv().unwrap_or(Err(Error::ShutDown))?;
        }
    }
    for (index, from) in from.chunks(PIECE).enumerate() {
        // SAFETY: `piece` returns once the command has ended.
        piece(device, place, Activity::Upload, |queue, slot| unsafe {
            queue.write(from, block.buffer(), index * PIECE, slot)
        })?;
    }
    count(&device.core().counters.uploads);
    Ok(Region::new(block, from.len()))
}

/// The region's writer has finished.
pub(super) fn download(place: &Place, from: &Region, offset: usize, to: &mut [u8]) -> Result<()> {
    to.chunks_mut(PIECE).enumerate().try_for_each(|(index, to)| {
        // SAFETY: `piece` returns once the command has ended.
        piece(from.device(), place, Activity::Download, |queue, slot| unsafe {
            queue.read(from.block.buffer(), offset + index * PIECE, to, slot)
        })
    })
}
