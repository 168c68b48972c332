//! What a memory reference asks of its device. Each is a request of its own.

use std::ops::Range;
use std::sync::Arc;

use super::transfer::{convert, download, in_turn};
use super::{ArrayType, Data, Form, Region, read_back};
use crate::error::Result;
use crate::pipeline::{Pending, pack};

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
            read_back(device, visit, &after, region.checks, Vec::new(), |visit, _| {
                visit.answer(Ok(pack(())))
            });
        });
    })
}

/// `to` is a vector.
pub(super) fn read(region: Region, bytes: Result<Range<usize>>, to: ArrayType) -> Pending {
    let Form::Host(new_vector, _) = to.form else { unreachable!("a read makes a vector") };
    region.device().clone().operation("read", move |_, visit| {
        visit.proceed(bytes, |visit, bytes| {
            download(visit, region, bytes, (new_vector, None), move |visit, data| {
                visit.answer(Ok((to.from_data)(data)))
            });
        });
    })
}

pub(super) fn write(target: Region, offset: usize, values: Data) -> Pending {
    target.device().clone().operation("write", move |device, visit| {
        convert(device, visit, values, Form::Shared, move |visit, data| {
            let source = data.into_region();
            in_turn(&source.device().clone(), visit, target.block.writer(), move |turn| {
                source.copy_to(turn, &target, offset, source.bytes).map(pack)
            });
        });
    })
}

pub(super) fn fill(target: Region, value: Vec<u8>) -> Pending {
    target.device().clone().operation("fill", move |device, visit| {
        in_turn(device, visit, target.block.writer(), move |turn| {
            target.fill(turn, &value).map(pack)
        });
    })
}
