//! What a memory reference asks of its device. Each is a request of its own.

use std::ops::Range;
use std::sync::Arc;

use super::transfer::{convert, download, enqueue_and_answer};
use super::{ArrayType, Data, Form, Region, read_back};
use crate::device::Device;
use crate::error::Result;
use crate::pipeline::{Pending, Visit, pack};

pub(super) fn ready(region: Region) -> Pending {
    region.device().clone().operation("ready", |device, visit| {
        device.on_thread(move |device| {
            // The only holder may go on to write through the raw handle.
            let only_holder = Arc::strong_count(&region.block) == 2;
            let after: Vec<_> = if only_holder {
                region.block.users().collect()
            } else {
                region.block.writer().into_iter().collect()
            };
            drop(region.block);
            read_back(device, visit, after, region.checks, Vec::new(), |visit, _| {
                visit.answer(Ok(pack(())))
            });
        });
    })
}

/// `to` is a vector.
pub(super) fn read(region: Region, bytes: Result<Range<usize>>, to: ArrayType) -> Pending {
    let Form::Host(vector) = to.form else { unreachable!("a read makes a vector") };
    region.device().clone().operation("read", move |_, visit| {
        visit.proceed(bytes, |visit, bytes| {
            download(visit, region, bytes, vector, move |visit, data| {
                visit.answer(Ok((to.from_data)(data)))
            });
        });
    })
}

pub(super) async fn write(array: &mut Region, offset: usize, values: Data) -> Result<()> {
    let start = move |device: &Device, visit, target: Region| {
        convert(device, visit, values, Form::Shared, move |visit, data| {
            let source = data.into_region();
            let (device, after) = (source.device().clone(), target.block.writer());
            enqueue_and_answer(&device, visit, after, move |guard| {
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
