//! Large transfers. They go through queues of their own, from host threads unless a slice is borrowed.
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
use crate::pipeline::{AtStage, yield_now};
use crate::trace::Activity;

/// The bounds on the size of a piece. Other transfers can run between pieces, and a cancelled transfer
/// stops there.
const LEAST_PIECE: usize = 2 << 20;
const MOST_PIECE: usize = 16 << 20;

/// The first and the last piece overlap with nothing, so a transfer has at least this many.
const PIECES: usize = 4;

/// One direction of one request's transfer. Dropping it waits for the pieces under way.
pub(super) struct Transfer<'a> {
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
    pub fn new(
        device: &'a Device,
        at: &'a AtStage,
        activity: Activity,
        on_host: *const [u8],
    ) -> Result<Self> {
        let len = on_host.len();
        let is_direct = len == 0 || device.reaches(on_host);
        let piece = if is_direct {
            MOST_PIECE
        } else {
            (len / PIECES).next_power_of_two().clamp(LEAST_PIECE, MOST_PIECE)
        };
        let slots = (!is_direct).then(|| device.staging(len.min(2 * piece))).transpose()?;
        Ok(Self { device, at, activity, len, piece, slots, under_way: VecDeque::new() })
    }

    pub fn pieces(&self) -> impl Iterator<Item = Range<usize>> + use<> {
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

    /// Starts to upload a piece of `from`. At most one other piece is under way.
    ///
    /// # Safety
    /// Unless the transfer is staged, `from` stays valid and unchanged until the piece has ended.
    pub unsafe fn send(&mut self, from: &[u8], piece: Range<usize>, to: &Block) -> Result<()> {
        let mut source = &from[piece.clone()];
        if let Some(slot) = self.slot(&piece) {
            // SAFETY: the piece that had this slot has ended.
            source = unsafe {
                parallel_copy::copy(source, &mut *(slot as *mut Room));
                &*slot
            };
        }
        // SAFETY: see above; and the transfer keeps its slots until its pieces have ended.
        self.start(|queue, event| unsafe { queue.write(source, to.buffer(), piece.start, event) })
    }

    /// Starts to download a piece. The piece two before it has [landed](Self::land).
    ///
    /// # Safety
    /// Unless the transfer is staged, that piece of `to` stays valid and untouched until it has ended.
    pub unsafe fn fetch(
        &mut self,
        from: &Region,
        piece: Range<usize>,
        to: *mut [u8],
    ) -> Result<()> {
        let target = self.slot(&piece).unwrap_or(part(to, &piece));
        // SAFETY: as in `send`.
        self.start(|queue, event| unsafe {
            queue.read(from.block.buffer(), from.offset + piece.start, target, event)
        })
    }

    /// Copies a staged piece to its place.
    ///
    /// # Safety
    /// The piece has ended, and `to` may be written.
    pub unsafe fn land(&self, piece: Option<Range<usize>>, to: *mut [u8]) {
        if let Some(piece) = piece
            && let Some(slot) = self.slot(&piece)
        {
            // SAFETY: see above.
            unsafe { parallel_copy::copy(&*slot, &mut *(part(to, &piece) as *mut Room)) };
        }
    }

    /// Lets the executor run other work, until at most `left` pieces are under way. Unless the transfer is
    /// staged, its pieces use the caller's memory, so this first blocks until all have ended.
    pub async fn yield_until(&mut self, left: usize) -> Result<()> {
        if self.slots.is_none() {
            self.finish_all_but(0)?;
        }
        yield_now().await;
        while let Some((event, _)) = self.under_way.iter().rev().nth(left)
            && !event.has_ended()?
        {
            yield_now().await;
        }
        self.finish_all_but(left)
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

fn part(memory: *mut [u8], piece: &Range<usize>) -> *mut [u8] {
    assert!(piece.end <= memory.len());
    std::ptr::slice_from_raw_parts_mut(memory.cast::<u8>().wrapping_add(piece.start), piece.len())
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
        // SAFETY: `from` outlives the transfer, which waits for its pieces when it is dropped.
        unsafe { transfer.send(from, piece, &block)? };
    }
    transfer.finish_all_but(0)?;
    count(&device.core().counters.uploads);
    Ok(Region::new(block, from.len()))
}

/// The region's writer has finished. Unless this fails, it writes every byte of `to`.
pub(super) fn download(at: &AtStage, from: &Region, to: &mut Room) -> Result<()> {
    let to = &raw mut *to as *mut [u8];
    let (mut transfer, mut behind) =
        (Transfer::new(from.device(), at, Activity::Download, to)?, None);
    // SAFETY: `to` outlives the transfer, and a piece lands only once it has ended.
    unsafe {
        for piece in transfer.pieces() {
            transfer.fetch(from, piece.clone(), to)?;
            transfer.finish_all_but(1)?;
            transfer.land(behind.replace(piece), to);
        }
        transfer.finish_all_but(0).map(|()| transfer.land(behind, to))
    }
}
