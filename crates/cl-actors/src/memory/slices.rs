//! Transfers from and to slices that the caller only lends.
//!
//! A leaked future ends its borrow without a word, so no other thread may be left with the slice. The
//! polling thread itself copies each piece between the slice and pinned memory. Host threads, which
//! own that memory meanwhile, move it over the link.

use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Arc;

use futures::future::{OptionFuture, join};

use super::parallel_copy::{as_room, copy};
use super::{
    ArrayType, Data, Element, Erase, MemRef, Region, Room, SMALL_TRANSFER, bulk, operations,
};
use crate::device::{Block, Device, Staging, count};
use crate::driver::Event;
use crate::error::{Error, Result};
use crate::pipeline::{AtStage, Borrowing, Reply, pack, spawn_blocking, yield_now};
use crate::trace::Activity;

impl Device {
    /// Copies a slice to this device. The only copy on the host is the one into pinned memory.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> cl_actors::Result<()> {
    /// # let device = cl_actors::ComputeSystem::start()?.best_device()?;
    /// let (values, mut back) = ([3, 1, 4], [0; 3]);
    /// device.upload_slice(&values).await?.read_into(&mut back).await?;
    /// assert_eq!(back, values);
    /// # Ok(()) }
    /// ```
    pub fn upload_slice<'a, T: Element>(&self, values: &'a [T]) -> Borrowing<'a, MemRef<T>> {
        let uploaded = upload(self.clone(), bytemuck::cast_slice(values));
        Borrowing::new(async { Ok(MemRef::from_data(Data::Device(uploaded.await?))) })
    }

    /// A request of its own that blocks a host thread.
    fn in_background<T: Send + 'static>(
        &self,
        name: &str,
        work: impl FnOnce(&Device, &AtStage) -> Result<T> + Send + 'static,
    ) -> Reply<T> {
        Reply::new(self.operation(name, |device, visit| {
            let device = device.clone();
            spawn_blocking(move || {
                let result = work(&device, &visit).map(pack);
                visit.answer(result);
            });
        }))
    }
}

fn pieces(len: usize) -> impl Iterator<Item = Range<usize>> {
    let piece = bulk::piece_bytes(len);
    (0..len).step_by(piece).map(move |start| start..len.min(start + piece))
}

/// Pinned memory for the pieces of so many bytes: one slot for the link, and one for the copy.
fn slots(device: &Device, len: usize) -> Result<VecDeque<Staging>> {
    pieces(len).take(2).map(|piece| device.staging(piece.len())).collect()
}

/// Moves a piece between a slot and its place in a block, and gives the slot back.
fn over_link(
    activity: Activity,
    slot: Staging,
    block: &Arc<Block>,
    place: Range<usize>,
) -> Reply<Staging> {
    let (name, kept) =
        (if activity == Activity::Upload { "upload" } else { "read" }, block.clone());
    block.device.in_background(name, move |_, at| {
        // SAFETY: this closure owns the slot.
        unsafe { bulk::move_pinned(at, activity, slot.part(0..place.len()), &kept, place.start)? };
        Ok(slot)
    })
}

async fn upload(device: Device, from: &[u8]) -> Result<Region> {
    let (len, is_direct) = (device.bytes_for(from.len(), 1)?, device.reaches(from));
    if len <= SMALL_TRANSFER {
        return Ok(device.upload(from.to_vec()).await?.into_data().into_region());
    }
    let prepare = move |device: &Device, _: &AtStage| {
        Ok((bulk::idle_block(device, len)?, slots(device, if is_direct { 0 } else { len })?))
    };
    let (block, mut slots) = device.in_background("upload", prepare).await?;
    let (region, mut under_way) = (Region::new(block, len), None);
    for piece in pieces(len) {
        let bytes = &from[piece.clone()];
        let Some(slot) = slots.pop_front() else {
            let (queue, mut event) = (&device.core().upload_queue, None);
            // SAFETY: the write has ended before this poll does.
            unsafe { queue.write(bytes, region.block.buffer(), piece.start, Some(&mut event))? };
            event.iter().try_for_each(Event::wait)?;
            yield_now().await;
            continue;
        };
        let fill = async {
            // SAFETY: no transfer uses this slot.
            copy(bytes, unsafe { &mut *(slot.part(0..bytes.len()) as *mut Room) });
            yield_now().await;
        };
        slots.extend(join(OptionFuture::from(under_way), fill).await.0.transpose()?);
        under_way = Some(over_link(Activity::Upload, slot, &region.block, piece));
    }
    OptionFuture::from(under_way).await.transpose()?;
    count(&device.core().counters.uploads);
    Ok(region)
}

/// Reads a region into a slice of its size, whose elements have so many bytes.
pub(super) async fn download(mut region: Region, to: &mut [u8], element: usize) -> Result<()> {
    let (device, len) = (region.device().clone(), to.len());
    let fits = |bytes: usize| match bytes == len {
        true => Ok(()),
        false => Err(Error::invalid(format!(
            "an array of {} elements cannot be read into a slice of {}",
            bytes / element,
            len / element
        ))),
    };
    if region.bytes <= SMALL_TRANSFER {
        let read: Vec<u8> =
            Reply::new(operations::read(region, ArrayType::of::<Vec<u8>>())).await?;
        return fits(read.len()).map(|()| to.copy_from_slice(&read));
    }
    operations::ready(region.clone()).await?;
    region.settle();
    fits(region.bytes)?;
    count(&device.core().counters.downloads);
    if device.reaches(to) {
        for piece in pieces(len) {
            let (queue, mut event) = (&device.core().download_queue, None);
            let (buffer, start) = (region.block.buffer(), region.offset + piece.start);
            // SAFETY: the read has ended before this poll does.
            unsafe { queue.read(buffer, start, &mut to[piece], Some(&mut event))? };
            event.iter().try_for_each(Event::wait)?;
            yield_now().await;
        }
        return Ok(());
    }
    let mut slots = device.in_background("read", move |device, _| slots(device, len)).await?;
    let mut landed: Option<(Staging, Range<usize>)> = None;
    for piece in pieces(len).map(Some).chain([None]) {
        let fetch = piece.clone().map(|piece| {
            let place = region.offset + piece.start..region.offset + piece.end;
            over_link(
                Activity::Download,
                slots.pop_front().expect("a piece has a slot"),
                &region.block,
                place,
            )
        });
        let empty = async {
            let (slot, piece) = landed?;
            // SAFETY: the slot's transfer has ended, and has initialised these bytes.
            unsafe { copy(&*slot.part(0..piece.len()), as_room(&mut to[piece])) };
            yield_now().await;
            Some(slot)
        };
        let (fetched, emptied) = join(OptionFuture::from(fetch), empty).await;
        slots.extend(emptied);
        landed = fetched.transpose()?.zip(piece);
    }
    Ok(())
}
