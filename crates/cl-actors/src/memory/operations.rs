//! What a memory reference asks of its device. Each is a request of its own.

use std::sync::Arc;

use super::transfer::{convert, enqueue_and_answer};
use super::{ArrayType, Data, Form, ReadBack, Region, measure};
use crate::device::Device;
use crate::error::Result;
use crate::pipeline::{Pending, Visit, pack};

pub(super) fn ready(region: Region) -> Pending {
    region.device().clone().operation("ready", |device, visit| {
        let Region { block, length, checks, .. } = region;
        // If the caller is the only holder, it may write through the raw handle next, so wait for the
        // readers too.
        let only_holder = Arc::strong_count(&block) == 2;
        let after =
            if only_holder { block.users().collect() } else { Vec::from_iter(block.writer()) };
        drop(block);
        let waits_for =
            ReadBack { after, checks, lengths: Vec::from_iter(length), wanted: Vec::new() };
        waits_for.then(device, visit, |visit, _| visit.answer(Ok(pack(()))));
    })
}

/// The same region with its true size, for which this waits if it must.
pub(super) async fn measured(region: &Region) -> Result<Region> {
    let mut region = region.clone();
    if let Some(length) = region.length().filter(|_| region.is_unmeasured()) {
        let start = |device: &Device, visit| {
            measure(device, visit, vec![length], |visit| visit.answer(Ok(pack(()))));
        };
        region.device().operation("length", start).await?;
    }
    region.settle();
    Ok(region)
}

/// `to` is a vector.
pub(super) fn read(region: Region, to: ArrayType) -> Pending {
    region.device().clone().bring("read", Data::Device(region), to)
}

pub(super) async fn write(array: &mut Region, offset: usize, values: Data) -> Result<()> {
    let start = move |device: &Device, visit, target: Region| {
        convert(device, visit, values, Form::Shared, move |visit, data| {
            let source = data.into_region();
            let (device, after) = (source.device().clone(), target.block.writer());
            enqueue_and_answer(&device, visit, after, move |guard| {
                target.checks.fetch_if_many(guard)?;
                Ok(source.copy_to(guard, &target, offset, source.bytes).map(pack)?)
            });
        });
    };
    change(array, "write", start).await
}

pub(super) async fn fill(array: &mut Region, value: Vec<u8>) -> Result<()> {
    let start = move |device: &Device, visit, target: Region| {
        enqueue_and_answer(device, visit, target.block.writer(), move |guard| {
            target.fill(guard, &value).map(pack)
        });
    };
    change(array, "fill", start).await
}

/// Runs a request that writes to a borrowed array.
///
/// The request runs on other threads, and a leaked future would end the borrow without cancelling it.
/// The array could then change under a kernel that relies on its content. So the array is empty until
/// the request is done or cancelled.
async fn change(
    array: &mut Region,
    name: &str,
    start: impl FnOnce(&Device, Visit, Region) + Send + 'static,
) -> Result<()> {
    struct Emptied<'a>(&'a mut Region, usize);

    impl Drop for Emptied<'_> {
        fn drop(&mut self) {
            self.0.bytes = self.1;
        }
    }

    let target = array.clone();
    let bytes = std::mem::take(&mut array.bytes);
    let emptied = Emptied(array, bytes);
    // This is declared later, so it is dropped first.
    let request = emptied.0.device().operation(name, |device, visit| start(device, visit, target));
    request.await.map(drop)
}
