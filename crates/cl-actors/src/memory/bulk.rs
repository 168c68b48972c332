//! Large transfers. They block, so they run on host threads, through queues of their own.
//!
//! A card reads and writes pinned memory at the link's rate, and other memory several times slower
//! than even one thread copies it. So a crew of threads shares a transfer: each takes a piece
//! through its own pinned slot, and one's copy overlaps another's time on the link.

use std::sync::LazyLock;
use std::time::Instant;

use rayon::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use super::Region;
use crate::device::{Device, count};
use crate::driver::{Event, EventSlot, Queue};
use crate::error::{Error, Result};
use crate::pipeline::Place;
use crate::trace::Activity;

/// More threads than this copy no faster.
const MAX_CREW: usize = 12;

const SMALLEST_PIECE: usize = 256 << 10;
const LARGEST_PIECE: usize = 2 << 20;

/// Between rounds of so many pieces, other transfers get their turn.
const ROUND: usize = 4 * MAX_CREW;

/// A piece for a device whose memory is the host's, where staging would only add a copy.
const DIRECT_PIECE: usize = 16 << 20;

static CREW: LazyLock<ThreadPool> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).min(MAX_CREW);
    let builder =
        ThreadPoolBuilder::new().num_threads(threads).thread_name(|_| "cl-actors-copy".to_owned());
    builder.build().expect("the operating system grants a few threads")
});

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

/// One direction of one request's transfer.
struct Transfer<'a> {
    device: &'a Device,
    place: &'a Place,
    activity: Activity,
}

impl Transfer<'_> {
    fn piece(&self, command: impl FnOnce(&Queue, EventSlot) -> Result<()>) -> Result<()> {
        self.place.request.still_wanted()?;
        let core = self.device.core();
        let queue = if self.activity == Activity::Upload {
            &core.upload_queue
        } else {
            &core.download_queue
        };
        let enqueued = Instant::now();
        if let Some(event) = complete(queue, command)?
            && self.place.is_timed()
        {
            let (waited, ran) = event.times()?;
            self.place.record(
                self.activity,
                Some(&self.device.name().into()),
                enqueued + waited,
                ran,
            );
        }
        Ok(())
    }

    fn piece_len(&self, total: usize) -> usize {
        if self.device.info().shares_host_memory {
            return DIRECT_PIECE;
        }
        (total / CREW.current_num_threads())
            .next_multiple_of(4096)
            .clamp(SMALLEST_PIECE, LARGEST_PIECE)
    }

    /// Calls `each` with every piece, its offset, and a pinned slot of its length where that helps.
    fn in_pieces<P: Send + AsRef<[u8]>>(
        &self,
        pieces: impl Iterator<Item = P>,
        each: impl Fn(P, usize, Option<&mut [u8]>) -> Result<()> + Sync,
    ) -> Result<()> {
        let mut end = 0;
        let mut placed = pieces.map(|piece| {
            end += piece.as_ref().len();
            (end - piece.as_ref().len(), piece)
        });
        if self.device.info().shares_host_memory {
            return placed.try_for_each(|(offset, piece)| each(piece, offset, None));
        }
        let slots = self.device.crew_staging(CREW.current_num_threads() * LARGEST_PIECE)?;
        loop {
            let round: Vec<_> = placed.by_ref().take(ROUND).collect();
            if round.is_empty() {
                return Ok(());
            }
            CREW.install(|| {
                round.into_par_iter().with_max_len(1).try_for_each(|(offset, piece)| {
                    let start = CREW.current_thread_index().unwrap_or_default() * LARGEST_PIECE;
                    // SAFETY: a slot belongs to one thread of the crew, which has one piece at a time.
                    let slot = unsafe { &mut *slots.part(start..start + piece.as_ref().len()) };
                    each(piece, offset, Some(slot))
                })
            })?;
        }
    }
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
    let transfer = Transfer { device, place, activity: Activity::Upload };
    transfer.in_pieces(from.chunks(transfer.piece_len(from.len())), |piece, offset, slot| {
        let source = slot.map_or(piece, |slot| {
            slot.copy_from_slice(piece);
            slot
        });
        // SAFETY: `piece` returns once the command has ended.
        transfer.piece(|queue, event| unsafe { queue.write(source, block.buffer(), offset, event) })
    })?;
    count(&device.core().counters.uploads);
    Ok(Region::new(block, from.len()))
}

/// The region's writer has finished.
pub(super) fn download(place: &Place, from: &Region, start: usize, to: &mut [u8]) -> Result<()> {
    let transfer = Transfer { device: from.device(), place, activity: Activity::Download };
    let piece_len = transfer.piece_len(to.len());
    transfer.in_pieces(to.chunks_mut(piece_len), |piece, offset, slot| {
        // SAFETY: `piece` returns once the command has ended.
        let read = |to: &mut [u8]| {
            transfer.piece(|queue, event| unsafe {
                queue.read(from.block.buffer(), start + offset, to, event)
            })
        };
        match slot {
            Some(slot) => read(slot).map(|()| piece.copy_from_slice(slot)),
            None => read(piece),
        }
    })
}
