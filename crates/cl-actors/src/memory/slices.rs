//! Transfers from and to slices that the caller only lends.

use super::{
    ArrayType, BorrowedSlices, Data, Element, Erase, MemRef, Region, SMALL_TRANSFER, bulk,
    operations,
};
use crate::device::{Device, count};
use crate::error::{Error, Result, guarded};
use crate::pipeline::{AtStage, Borrowing, Reply, pack, spawn_blocking};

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

/// A request that calls `work` on a thread which may block.
fn transfer<Out: Send + 'static>(
    device: &Device,
    name: &str,
    work: impl FnOnce(&Device, &AtStage) -> Result<Out> + Send + 'static,
) -> Reply<Out> {
    Reply::new(device.operation(name, |device, visit| {
        let device = device.clone();
        spawn_blocking(move || {
            let result = guarded(|| {
                let _borrower = device.system().borrower(device.info().index, &visit)?;
                work(&device, &visit)
            });
            visit.answer(result.map(pack));
        });
    }))
}

async fn upload(device: Device, from: &[u8]) -> Result<Region> {
    let len = device.bytes_for(from.len(), 1)?;
    if len <= SMALL_TRANSFER {
        return Ok(device.upload(from.to_vec()).await?.into_data().into_region());
    }
    let send = |slices: BorrowedSlices| {
        transfer(&device, "upload", move |device, at| bulk::upload(device, at, &{ slices }.values))
    };
    BorrowedSlices::send(from, &mut [], send).await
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
    let send = |slices: BorrowedSlices| {
        transfer(&device, "read", move |_, at| bulk::download(at, &region, &{ slices }.results))
    };
    BorrowedSlices::send(&[], to, send).await
}
