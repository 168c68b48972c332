//! Large transfers. They block, so they run on host threads, through queues of their own.
//!
//! A card reaches pinned memory at the link's rate, and other memory several times slower. So a
//! transfer goes in pieces through two pinned slots: one is on the link while the other is copied.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Instant;

use super::{Region, Room, parallel_copy};
use crate::device::{Block, Device, POISON, Staging, Stop, count};
use crate::driver::{Buffer, Event, EventSlot, Queue};
use crate::error::Result;
use crate::pipeline::AtStage;
use crate::trace::Activity;

/// The bounds on the size of a piece. Other transfers can run between pieces, and a cancelled transfer
/// stops there.
const LEAST_PIECE: usize = 2 << 20;
const MOST_PIECE: usize = 16 << 20;

/// The first and the last piece overlap with nothing, so a transfer has at least this many.
const PIECES: usize = 4;

/// The size of the pieces in which so many bytes are staged.
pub(super) fn piece_bytes(len: usize) -> usize {
    (len / PIECES).next_power_of_two().clamp(LEAST_PIECE, MOST_PIECE)
}

/// One direction of one request's transfer. Dropping it waits for the pieces under way.
struct Transfer<'a> {
    device: &'a Device,
    at: &'a AtStage,
    activity: Activity,
    len: usize,
    piece: usize,
    /// Absent where staging would only add a copy.
    slots: Option<Staging>,
    under_way: VecDeque<(Event, Instant)>,
}

impl<'a> Transfer<'a> {
    fn new(
        device: &'a Device,
        at: &'a AtStage,
        activity: Activity,
        on_host: *const [u8],
    ) -> Result<Self> {
        let len = on_host.len();
        let is_direct = len == 0 || device.reaches(on_host);
        let piece = if is_direct { MOST_PIECE } else { piece_bytes(len) };
        let slots = (!is_direct).then(|| device.staging(len.min(2 * piece))).transpose()?;
        Ok(Self { device, at, activity, len, piece, slots, under_way: VecDeque::new() })
    }

    fn pieces(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let Self { len, piece, .. } = *self;
        (0..len).step_by(piece).map(move |start| start..len.min(start + piece))
    }

    fn slot(&self, piece: &Range<usize>) -> Option<*mut [u8]> {
        let start = piece.start % (2 * self.piece);
        self.slots.as_ref().map(|slots| slots.part(start..start + piece.len()))
    }

    fn start(&mut self, command: impl FnOnce(&Queue, EventSlot) -> Result<()>) -> Result<()> {
        self.at.request.still_wanted()?;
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
            if self.at.is_timed() {
                let (waited, ran) = event.times()?;
                self.at.record(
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

/// A block that no command uses any more.
pub(super) fn idle_block(device: &Device, bytes: usize) -> Result<Block> {
    let queue = &device.core().upload_queue;
    let finish = |command: &dyn Fn(EventSlot) -> Result<()>| {
        let mut event = None;
        command(Some(&mut event))?;
        event.iter().try_for_each(Event::wait)
    };
    let touch = |buffer: &Buffer| {
        // SAFETY: the bytes are constant.
        finish(&|slot| unsafe { queue.write(&[0; 4], buffer, 0, slot) }).map(|()| None)
    };
    let block = loop {
        match device
            .spare_block(bytes, None, None)
            .map_or_else(|| device.allocate(bytes, None, touch), Ok)
        {
            Ok(block) => break block,
            Err(Stop::Until(point)) => device.block_until(point)?,
            Err(Stop::Failed(error)) => return Err(error),
            Err(Stop::NeedsDeviceThread) => unreachable!("any thread that may block can allocate"),
        }
    };
    if !block.is_idle() {
        block.users().try_for_each(|point| device.block_until(point))?;
    }
    if device.core().poisons {
        finish(&|slot| queue.fill(block.buffer(), &POISON, block.capacity, slot))?;
    }
    Ok(block)
}

pub(super) fn upload(device: &Device, at: &AtStage, from: &[u8]) -> Result<Region> {
    let block = idle_block(device, from.len())?;
    let mut transfer = Transfer::new(device, at, Activity::Upload, from)?;
    for piece in transfer.pieces() {
        transfer.finish_all_but(1)?;
        let mut source = &from[piece.clone()];
        if let Some(slot) = transfer.slot(&piece) {
            // SAFETY: the piece that had this slot has ended.
            source = unsafe {
                parallel_copy::copy(source, &mut *(slot as *mut Room));
                &*slot
            };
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

/// Uploads or downloads one piece of pinned memory. No other command uses that part of the block.
///
/// # Safety
/// Nothing else touches the memory meanwhile.
pub(super) unsafe fn move_pinned(
    at: &AtStage,
    activity: Activity,
    memory: *mut [u8],
    block: &Block,
    offset: usize,
) -> Result<()> {
    let mut transfer = Transfer::new(&block.device, at, activity, &[])?;
    // SAFETY: the transfer waits for the piece.
    transfer.start(|queue, event| unsafe {
        match activity {
            Activity::Upload => queue.write(memory, block.buffer(), offset, event),
            _ => queue.read(block.buffer(), offset, memory, event),
        }
    })?;
    transfer.finish_all_but(0)
}

/// The region's writer has finished. Unless this fails, it writes every byte of `to`.
pub(super) fn download(at: &AtStage, from: &Region, to: &mut Room) -> Result<()> {
    let mut transfer =
        Transfer::new(from.device(), at, Activity::Download, &raw const *to as *const [u8])?;
    let mut behind: Option<(*mut [u8], &mut Room)> = None;
    let land = |behind: Option<(*mut [u8], &mut Room)>| {
        // SAFETY: it is called once the slot's piece has ended.
        behind.into_iter().for_each(|(slot, to)| parallel_copy::copy(unsafe { &*slot }, to));
    };
    for (piece, to) in transfer.pieces().zip(to.chunks_mut(transfer.piece)) {
        let slot = transfer.slot(&piece);
        let target = slot.unwrap_or(&raw mut *to as *mut [u8]);
        // SAFETY: the target is not touched until the piece has ended, which the transfer waits for.
        transfer.start(|queue, event| unsafe {
            queue.read(from.block.buffer(), from.offset + piece.start, target, event)
        })?;
        transfer.finish_all_but(1)?;
        land(std::mem::replace(&mut behind, slot.map(|slot| (slot, to))));
    }
    transfer.finish_all_but(0)?;
    land(behind);
    Ok(())
}
