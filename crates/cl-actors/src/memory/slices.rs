//! Transfers from and to slices that the caller only lends.
//!
//! A leaked future ends its borrow without a word, so neither another thread nor the device may be left
//! with the slice. The polling thread itself copies each piece, and only pinned memory of the
//! transfer's own is in use between polls.

use super::bulk::{Transfer, idle_block};
use super::{ArrayType, Data, Element, Erase, MemRef, Region, SMALL_TRANSFER, operations};
use crate::device::{Device, count};
use crate::error::{Error, Result};
use crate::pipeline::{AtStage, Borrowing, Reply, off_thread, pack};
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
}

/// A request for work that the caller's own task does. It is wanted for as long as the reply is kept.
pub(super) async fn own_request(device: &Device, name: &str) -> Result<(AtStage, Reply<AtStage>)> {
    let mut reply = Reply::new(device.operation(name, |_, visit| {
        let at = AtStage::clone(&visit);
        visit.answer(Ok(pack(at)));
    }));
    Ok(((&mut reply).await?, reply))
}

async fn upload(device: Device, from: &[u8]) -> Result<Region> {
    let len = device.bytes_for(from.len(), 1)?;
    if len <= SMALL_TRANSFER {
        return Ok(device.upload(from.to_vec()).await?.into_data().into_region());
    }
    let (at, _wanted) = own_request(&device, "upload").await?;
    let block = match device.spare_block(len, None, None).filter(|_| !device.core().poisons) {
        Some(block) => block,
        None => {
            let device = device.clone();
            off_thread(move || idle_block(&device, len)).await?
        }
    };
    let mut transfer = Transfer::new(&device, &at, Activity::Upload, from)?;
    for piece in transfer.pieces() {
        // SAFETY: no piece that uses the slice is under way when this yields.
        unsafe { transfer.send(from, piece, &block)? };
        transfer.yield_until(1).await?;
    }
    transfer.yield_until(0).await?;
    count(&device.core().counters.uploads);
    Ok(Region::new(block, len))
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
    let (at, _wanted) = own_request(&device, "read").await?;
    let (mut transfer, mut behind) = (Transfer::new(&device, &at, Activity::Download, to)?, None);
    // SAFETY: no piece that uses the slice is under way when this yields, and each lands once it has ended.
    unsafe {
        for piece in transfer.pieces() {
            transfer.fetch(&region, piece.clone(), to)?;
            transfer.yield_until(1).await?;
            transfer.land(behind.replace(piece), to);
        }
        transfer.yield_until(0).await.map(|()| transfer.land(behind, to))
    }
}
