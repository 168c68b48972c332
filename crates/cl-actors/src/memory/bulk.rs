//! Large transfers. They go through queues of their own, from host threads.
//!
//! A card reaches pinned memory at the link's rate, and other memory several times slower. So a
//! transfer goes in pieces through two pinned slots: one is on the link while the other is copied.

use std::collections::VecDeque;
use std::ops::Range;
use std::time::Instant;

use super::on_host::OnHost;
use super::{Region, Room, Source, Target, parallel_copy};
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

/// One direction of one request's transfer. Dropping it waits for the pieces under way.
struct Transfer<'a> {
    device: &'a Device,
    at: &'a AtStage,
    activity: Activity,
    len: usize,
    piece: usize,
    /// Whether the device reaches the host's memory, so that staging would only add a copy.
    is_direct: bool,
    slots: Option<Staging>,
    under_way: VecDeque<(Event, Instant)>,
}

impl<'a> Transfer<'a> {
    fn new(device: &'a Device, at: &'a AtStage, activity: Activity, on_host: *const [u8]) -> Self {
        let (len, is_direct) = (on_host.len(), device.reaches(on_host));
        let piece = if is_direct {
            MOST_PIECE
        } else {
            (len / PIECES).next_power_of_two().clamp(LEAST_PIECE, MOST_PIECE)
        };
        Self {
            device,
            at,
            activity,
            len,
            piece,
            is_direct,
            slots: None,
            under_way: VecDeque::new(),
        }
    }

    fn pieces(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let Self { len, piece, .. } = *self;
        (0..len).step_by(piece).map(move |start| start..len.min(start + piece))
    }

    fn slot(&mut self, piece: &Range<usize>) -> Result<*mut [u8]> {
        let slots = match self.slots.take() {
            Some(slots) => slots,
            None => self.device.staging(self.len.min(2 * self.piece))?,
        };
        let start = piece.start % (2 * self.piece);
        Ok(self.slots.insert(slots).part(start..start + piece.len()))
    }

    /// Starts a command that uses the host's memory itself, and tells whether it could. One on a borrowed
    /// slice has also ended on return.
    fn start_directly<const IS_WRITTEN: bool>(
        &mut self,
        on_host: &OnHost<IS_WRITTEN>,
        command: impl FnOnce(&Queue, EventSlot) -> Result<()>,
    ) -> Result<bool> {
        if !self.is_direct {
            return Ok(false);
        } else if !on_host.is_borrowed() {
            return self.start(command).map(|()| true);
        }
        let Some(_alone) = on_host.enter_alone(self.device, self.at)? else { return Ok(false) };
        let ended = self.start(command).and_then(|()| self.finish_all_but(0));
        self.abandon();
        ended.map(|()| true)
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

    /// Waits for the pieces under way, whatever becomes of them.
    fn abandon(&mut self) {
        self.under_way.drain(..).for_each(|(event, _)| drop(event.wait()));
    }
}

impl Drop for Transfer<'_> {
    fn drop(&mut self) {
        self.abandon();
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

pub(super) fn upload(device: &Device, at: &AtStage, from: &Source) -> Result<Region> {
    let block = idle_block(device, from.len())?;
    let mut transfer = Transfer::new(device, at, Activity::Upload, from.memory());
    for piece in transfer.pieces() {
        transfer.finish_all_but(1)?;
        let (buffer, start) = (block.buffer(), piece.start);
        let write = |memory: *mut [u8]| {
            // SAFETY: the memory outlives the command, since the transfer waits for that when it is dropped.
            move |queue: &Queue, event: EventSlot| unsafe {
                queue.write(memory, buffer, start, event)
            }
        };
        if !transfer.start_directly(from, write(from.part(&piece)))? {
            let slot = transfer.slot(&piece)?;
            let inside = from.enter(device, at)?;
            // SAFETY: the source was entered, and the piece that had this slot has ended.
            unsafe { parallel_copy::copy(&*from.part(&piece), &mut *(slot as *mut Room)) };
            drop(inside);
            transfer.start(write(slot))?;
        }
    }
    transfer.finish_all_but(0)?;
    count(&device.core().counters.uploads);
    Ok(Region::new(block, from.len()))
}

/// The region's writer has finished. Unless this fails, it writes every byte of `to`.
pub(super) fn download(at: &AtStage, from: &Region, to: &Target) -> Result<()> {
    let land = |(slot, piece): (*mut [u8], Range<usize>)| {
        // SAFETY: the target was entered, and the piece has ended.
        to.enter(from.device(), at).map(|_inside| unsafe {
            parallel_copy::copy(&*slot, &mut *(to.part(&piece) as *mut Room));
        })
    };
    let mut transfer = Transfer::new(from.device(), at, Activity::Download, to.memory());
    let mut behind = None;
    for piece in transfer.pieces() {
        let (buffer, start) = (from.block.buffer(), from.offset + piece.start);
        let read = |memory: *mut [u8]| {
            // SAFETY: as for an upload; and the piece that had this slot has landed.
            move |queue: &Queue, event: EventSlot| unsafe {
                queue.read(buffer, start, memory, event)
            }
        };
        let mut staged = None;
        if !transfer.start_directly(to, read(to.part(&piece)))? {
            let slot = transfer.slot(&piece)?;
            transfer.start(read(slot))?;
            staged = Some((slot, piece));
        }
        transfer.finish_all_but(1)?;
        std::mem::replace(&mut behind, staged).map_or(Ok(()), land)?;
    }
    transfer.finish_all_but(0)?;
    behind.map_or(Ok(()), land)
}
