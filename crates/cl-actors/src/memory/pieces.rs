//! Transfers whose bytes the caller brings or takes a piece at a time, as from and to a socket.
//!
//! A piece is pinned memory from the device's pool, so the array never lies on the host as a whole.

use std::collections::VecDeque;
use std::fmt;
use std::mem::MaybeUninit;
use std::ops::Deref;
use std::sync::Arc;

use futures::stream::{self, BoxStream, StreamExt};
use tokio::sync::oneshot;

use super::bulk::idle_block;
use super::{Data, Erase, MemRef, Region, Room, SharedMemRef};
use crate::device::{Block, Device, Staging, count};
use crate::driver::{Event, EventSlot, Queue};
use crate::error::{Error, Result, guarded};
use crate::pipeline::{off_thread, spawn_blocking};

/// So many pieces are on the link at a time, while the caller fills or empties another.
const UNDER_WAY: usize = 2;

/// Up to [`CAPACITY`](Self::CAPACITY) bytes of pinned host memory, which go back to a pool when it is dropped.
pub struct Piece {
    memory: Staging,
    len: usize,
}

impl Piece {
    /// The bytes that a piece can hold.
    pub const CAPACITY: usize = 4 << 20;

    fn new(device: &Device) -> Result<Self> {
        Ok(Self { memory: device.staging(Self::CAPACITY)?, len: 0 })
    }

    /// Appends bytes.
    ///
    /// # Panics
    /// If they do not fit.
    pub fn extend_from_slice(&mut self, bytes: &[u8]) {
        self.spare_capacity_mut()[..bytes.len()].write_copy_of_slice(bytes);
        self.len += bytes.len();
    }

    /// The room behind its bytes, as [`Vec::spare_capacity_mut`] gives it.
    pub fn spare_capacity_mut(&mut self) -> &mut [MaybeUninit<u8>] {
        // SAFETY: the memory is this piece's alone.
        unsafe { &mut *(self.memory.part(self.len..Self::CAPACITY) as *mut Room) }
    }

    /// Sets the number of its bytes.
    ///
    /// # Safety
    /// So many bytes have been written.
    pub unsafe fn set_len(&mut self, len: usize) {
        self.len = len;
    }
}

impl Deref for Piece {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the memory is this piece's alone, and these bytes have been written.
        unsafe { &*self.memory.part(0..self.len) }
    }
}

impl fmt::Debug for Piece {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Piece({} bytes)", self.len)
    }
}

/// An array that is on its way to a device; see [`Device::begin_upload`].
#[derive(Debug)]
pub struct Upload {
    block: Arc<Block>,
    bytes: usize,
    /// The bytes of the pieces that were appended, and of those among them that have arrived.
    sent: usize,
    arrived: usize,
    under_way: VecDeque<oneshot::Receiver<Result<usize>>>,
}

impl Device {
    /// An empty piece, to be filled and appended to an [`Upload`].
    pub async fn piece(&self) -> Result<Piece> {
        if let Some(memory) = self.spare_staging(Piece::CAPACITY) {
            return Ok(Piece { memory, len: 0 });
        }
        let device = self.clone();
        off_thread(move || Piece::new(&device)).await
    }

    /// Begins an array of so many bytes, which the caller brings in pieces.
    ///
    /// ```
    /// # use futures::TryStreamExt;
    /// # #[tokio::main] async fn main() -> cl_actors::Result<()> {
    /// # let device = cl_actors::ComputeSystem::start()?.best_device()?;
    /// let (mut upload, mut piece) = (device.begin_upload(3).await?, device.piece().await?);
    /// piece.extend_from_slice(&[3, 1, 4]);
    /// upload.append(piece).await?;
    /// let mut pieces = upload.finish().await?.share().into_pieces().await?;
    /// assert_eq!(*pieces.try_next().await?.unwrap(), [3, 1, 4]);
    /// # Ok(()) }
    /// ```
    pub async fn begin_upload(&self, bytes: usize) -> Result<Upload> {
        let (device, bytes) = (self.clone(), self.bytes_for(bytes, 1)?);
        let block = Arc::new(off_thread(move || idle_block(&device, bytes)).await?);
        Ok(Upload { block, bytes, sent: 0, arrived: 0, under_way: VecDeque::new() })
    }
}

/// Runs a transfer's command to its end.
fn complete(queue: &Queue, command: impl FnOnce(&Queue, EventSlot) -> Result<()>) -> Result<()> {
    let mut event = None;
    command(queue, Some(&mut event))?;
    event.iter().try_for_each(Event::wait)
}

impl Upload {
    /// Starts to upload the array's next bytes. It waits only while earlier pieces are under way.
    pub async fn append(&mut self, piece: Piece) -> Result<()> {
        if piece.len() > self.bytes - self.sent {
            return Err(self.mismatch(self.sent + piece.len()));
        }
        self.finish_all_but(UNDER_WAY - 1).await?;
        let (block, offset, (sender, receiver)) =
            (self.block.clone(), self.sent, oneshot::channel());
        self.sent += piece.len();
        self.under_way.push_back(receiver);
        let write = move || match piece.len() {
            0 => Ok(0),
            // SAFETY: the piece lives until the command has ended.
            len => complete(&block.device.core().upload_queue, |queue, event| unsafe {
                queue.write(&*piece, block.buffer(), offset, event)
            })
            .map(|()| len),
        };
        spawn_blocking(move || drop(sender.send(guarded(write))));
        Ok(())
    }

    /// The array. It is an error unless all of its bytes have arrived.
    pub async fn finish(mut self) -> Result<MemRef<u8>> {
        self.finish_all_but(0).await?;
        if self.arrived != self.bytes {
            return Err(self.mismatch(self.arrived));
        }
        count(&self.block.device.core().counters.uploads);
        Ok(MemRef::from_data(Data::Device(Region::of(self.block, self.bytes))))
    }

    async fn finish_all_but(&mut self, left: usize) -> Result<()> {
        while self.under_way.len() > left {
            let outcome = (&mut self.under_way[0]).await;
            self.under_way.pop_front();
            self.arrived += outcome.unwrap_or_else(|_| Err(Error::unanswered()))?;
        }
        Ok(())
    }

    fn mismatch(&self, given: usize) -> Error {
        Error::invalid(format!("an upload of {} bytes was given {given}", self.bytes))
    }
}

impl SharedMemRef<u8> {
    /// Waits until the array is [`ready`](Self::ready), and gives its bytes in order. All pieces but the
    /// last are full, and the next ones are read while the caller works on one.
    pub async fn into_pieces(self) -> Result<BoxStream<'static, Result<Piece>>> {
        self.ready().await?;
        let mut region = self.region;
        region.settle();
        count(&region.device().core().counters.downloads);
        let starts = stream::iter((0..region.bytes).step_by(Piece::CAPACITY));
        let fetch = move |start| {
            let region = region.clone();
            off_thread(move || read(&region, start))
        };
        Ok(starts.map(fetch).buffered(UNDER_WAY).boxed())
    }
}

fn read(from: &Region, start: usize) -> Result<Piece> {
    let (mut piece, len) = (Piece::new(from.device())?, Piece::CAPACITY.min(from.bytes - start));
    let (offset, to) = (from.offset + start, piece.memory.part(0..len));
    // SAFETY: the region's writer has ended, and the piece lives until the command has.
    unsafe {
        match from.block.in_host() {
            Some(memory) => piece.extend_from_slice(&(&*memory)[offset..][..len]),
            None => complete(&from.device().core().download_queue, |queue, event| {
                queue.read(from.block.buffer(), offset, to, event)
            })?,
        }
    }
    Ok(Piece { len, ..piece })
}
