//! Large transfers. They block, so they run on host threads, through queues of their own.
//!
//! A card reaches pinned memory at the link's rate, and other memory several times slower. So a
//! transfer goes in pieces through two pinned slots: one is on the link while the other is copied.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Instant;

use super::{Region, crew};
use crate::device::{Device, Staging, count};
use crate::driver::{Event, EventSlot, Queue};
use crate::error::{Error, Result};
use crate::pipeline::Place;
use crate::trace::Activity;

/// Between pieces other transfers get their turn, and a cancelled one ends.
const PIECE: usize = 16 << 20;

/// One direction of one request's transfer. Dropping it waits for the pieces under way.
struct Transfer<'a> {
    device: &'a Device,
    place: &'a Place,
    activity: Activity,
    len: usize,
    /// Absent where staging would only add a copy.
    slots: Option<Staging>,
    under_way: VecDeque<(Event, Instant)>,
}

impl<'a> Transfer<'a> {
    fn new(
        device: &'a Device,
        place: &'a Place,
        activity: Activity,
        on_host: &[u8],
    ) -> Result<Self> {
        let len = on_host.len();
        let is_direct = len == 0 || device.reaches(on_host);
        let slots = (!is_direct).then(|| device.staging(len.min(2 * PIECE))).transpose()?;
        Ok(Self { device, place, activity, len, slots, under_way: VecDeque::new() })
    }

    fn pieces(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let len = self.len;
        (0..len).step_by(PIECE).map(move |start| start..len.min(start + PIECE))
    }

    fn slot(&self, piece: &Range<usize>) -> Option<*mut [u8]> {
        let start = piece.start % (2 * PIECE);
        self.slots.as_ref().map(|slots| slots.part(start..start + piece.len()))
    }

    fn start(&mut self, command: impl FnOnce(&Queue, EventSlot) -> Result<()>) -> Result<()> {
        self.place.request.still_wanted()?;
        let core = self.device.core();
        let queue = if self.activity == Activity::Upload {
            &core.upload_queue
        } else {
            &core.download_queue
        };
        let (mut event, enqueued) = (None, Instant::now());
        command(queue, Some(&mut event))?;
        self.under_way.extend(event.map(|event| (event, enqueued)));
        queue.flush()
    }

    /// Waits until at most `left` pieces are under way.
    fn finish_all_but(&mut self, left: usize) -> Result<()> {
        while self.under_way.len() > left
            && let Some((event, enqueued)) = self.under_way.pop_front()
        {
            event.wait()?;
            if self.place.is_timed() {
                let (waited, ran) = event.times()?;
                self.place.record(
                    self.activity,
                    Some(&self.device.name().into()),
                    enqueued + waited,
                    ran,
                );
            }
        }
        Ok(())
    }
}

impl Drop for Transfer<'_> {
    fn drop(&mut self) {
        self.under_way.iter().for_each(|(event, _)| drop(event.wait()));
    }
}

pub(super) fn upload(device: &Device, place: &Place, from: &[u8]) -> Result<Region> {
    let block = device.allocate(from.len(), None, |buffer| {
        let mut event = None;
        // SAFETY: the bytes are constant.
        unsafe { device.core().upload_queue.write(&[0; 4], buffer, 0, Some(&mut event))? };
        event.iter().try_for_each(Event::wait).map(|()| None)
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
    let mut transfer = Transfer::new(device, place, Activity::Upload, from)?;
    for piece in transfer.pieces() {
        transfer.finish_all_but(1)?;
        let mut source = &from[piece.clone()];
        if let Some(slot) = transfer.slot(&piece) {
            // SAFETY: the piece that had this slot has ended.
            let slot = unsafe { &mut *slot };
            crew::copy(source, slot);
            source = slot;
        }
        // SAFETY: the source is not touched until the piece has ended, which the transfer waits for.
        transfer.start(|queue, event| unsafe {
            queue.write(source, block.buffer(), piece.start, event)
        })?;
    }
    transfer.finish_all_but(0)?;
    count(&device.core().counters.uploads);
    Ok(Region::new(block, from.len()))
}

/// The region's writer has finished.
pub(super) fn download(place: &Place, from: &Region, start: usize, to: &mut [u8]) -> Result<()> {
    let mut transfer = Transfer::new(from.device(), place, Activity::Download, to)?;
    let mut behind: Option<(*mut [u8], &mut [u8])> = None;
    let land = |behind: Option<(*mut [u8], &mut [u8])>| {
        // SAFETY: it is called once the slot's piece has ended.
        behind.into_iter().for_each(|(slot, to)| crew::copy(unsafe { &*slot }, to));
    };
    for (piece, to) in transfer.pieces().zip(to.chunks_mut(PIECE)) {
        let slot = transfer.slot(&piece);
        let target = slot.unwrap_or(&raw mut *to);
        // SAFETY: the target is not touched until the piece has ended, which the transfer waits for.
        transfer.start(|queue, event| unsafe {
            queue.read(from.block.buffer(), start + piece.start, target, event)
        })?;
        transfer.finish_all_but(1)?;
        land(std::mem::replace(&mut behind, slot.map(|slot| (slot, to))));
    }
    transfer.finish_all_but(0)?;
    land(behind);
    Ok(())
}
