//! Brings an array from any form and place to any other.

use std::ops::Range;
use std::sync::Arc;

use super::forms::new_host_vec;
use super::{
    Data, Element, Form, HostVec, MemRef, Memory, NewHostVec, Region, SMALL_TRANSFER, Wanted,
};
use super::{read_back, upload_large, upload_small};
use crate::device::{Device, Point, Turn};
use crate::error::Result;
use crate::pipeline::{Next, Pipeline, Reply, Visit};

impl Device {
    /// Copies a vector to this device.
    pub fn upload<T: Element>(&self, values: Vec<T>) -> Reply<MemRef<T>> {
        self.bring("upload", values)
    }

    /// `len` zeroed elements on this device.
    pub fn zeros<T: Element>(&self, len: usize) -> Reply<MemRef<T>> {
        self.operation("zeros", move |device, visit| {
            in_turn(device, visit, None, move |turn| {
                let bytes = turn.device.bytes_for(len, size_of::<T>())?;
                let block = turn.allocate(bytes)?;
                turn.zero(&block, bytes)?;
                Ok(MemRef::from_data(Data::Device(Region::new(block, bytes))))
            });
        })
    }

    /// A stage that turns one form of an array into another: an upload or a read-back. Device
    /// memory must be on this device. Shared memory becomes owned by a copy, unless the request holds
    /// its only handle.
    ///
    /// ```
    /// # use cl_actors::{ComputeSystem, MemRef};
    /// # let device = ComputeSystem::start()?.best_device()?;
    /// let up = device.transfer::<Vec<u8>, MemRef<u8>>();
    /// let down = device.transfer::<MemRef<u8>, Vec<u8>>();
    /// assert_eq!((down * up).send_blocking(vec![1, 2])?, [1, 2]);
    /// # Ok::<(), cl_actors::Error>(())
    /// ```
    pub fn transfer<From: Memory, To: Memory<Element = From::Element>>(
        &self,
    ) -> Pipeline<From, To> {
        let name: Arc<str> = match (From::FORM, To::FORM) {
            (Form::Host(_), Form::Owned | Form::Shared) => "upload",
            (Form::Owned | Form::Shared, Form::Host(_)) => "read-back",
            _ => "transfer",
        }
        .into();
        let (device, stage) = (self.clone(), name.clone());
        let run = move |from: From, next: Next<To>| {
            let Some(visit) = next.visit(&stage) else { return };
            let data = from.into_data();
            let is_here =
                if let Data::Device(region) = &data { region.must_be_on(&device) } else { Ok(()) };
            visit.proceed(is_here.map(|()| data), |visit, data| {
                convert(&device, visit, data, To::FORM, |visit, data| {
                    visit.answer(Ok(To::from_data(data)))
                });
            });
        };
        Pipeline::new(name, Arc::new(run), Arc::new(From::host_bytes), self.core().setting.clone())
    }

    pub(super) fn bring<From: Memory, To: Memory<Element = From::Element>>(
        &self,
        name: &str,
        from: From,
    ) -> Reply<To> {
        self.operation(name, |device, visit| {
            convert(device, visit, from.into_data(), To::FORM, |visit, data| {
                visit.answer(Ok(To::from_data(data)))
            });
        })
    }

    /// A request of its own for an operation on memory.
    pub(super) fn operation<T: Send + 'static>(
        &self,
        name: &str,
        start: impl FnOnce(&Device, Visit<T>) + Send + 'static,
    ) -> Reply<T> {
        let device = self.clone();
        Reply::alone(name, &self.core().setting, &self.core().callers, move |visit| {
            start(&device, visit)
        })
    }
}

/// Answers with what `work` makes in a turn at the device.
pub(super) fn in_turn<T: 'static>(
    device: &Device,
    visit: Visit<T>,
    after: Option<Point>,
    work: impl FnOnce(&mut Turn) -> Result<T> + Send + 'static,
) {
    enqueue(device, visit, after, work, |visit, value| visit.answer(Ok(value)));
}

fn enqueue<T: 'static, U>(
    device: &Device,
    visit: Visit<T>,
    after: Option<Point>,
    work: impl FnOnce(&mut Turn) -> Result<U> + Send + 'static,
    then: impl FnOnce(Visit<T>, U) + Send + 'static,
) {
    device.on_thread(move |device| {
        // A caller that has given up may already be using the memory for something else.
        let result = device
            .turn(&visit, after)
            .and_then(|mut turn| visit.request.still_wanted().and_then(|()| work(&mut turn)));
        visit.proceed(result, then);
    });
}

/// Goes on with `bytes` of a region as a vector, once they are ready and no check has failed.
pub(super) fn download<T: 'static>(
    visit: Visit<T>,
    region: Region,
    bytes: Range<usize>,
    new_vector: NewHostVec,
    then: impl FnOnce(Visit<T>, Data) + Send + 'static,
) {
    region.device().clone().on_thread(move |device| {
        let checks = region.checks.clone();
        read_back(
            device,
            visit,
            &[],
            checks,
            vec![Wanted { region, bytes, new_vector }],
            |visit, mut vectors| {
                then(visit, Data::Host(vectors.remove(0)));
            },
        );
    });
}

/// Goes on with `data` in the given form, on `device` unless the form is the host's.
pub(super) fn convert<T: 'static>(
    device: &Device,
    visit: Visit<T>,
    data: Data,
    form: Form,
    then: impl FnOnce(Visit<T>, Data) + Send + 'static,
) {
    match (data, form) {
        (data @ Data::Host(_), Form::Host(_)) => then(visit, data),
        (Data::Host(vector), _) => upload(device, visit, vector, then),
        (Data::Device(region), Form::Host(new_vector)) => {
            let all = 0..region.bytes;
            download(visit, region, all, new_vector, then);
        }
        (Data::Device(region), _) if region.device() != device => {
            let (device, all) = (device.clone(), 0..region.bytes);
            download(visit, region, all, new_host_vec::<u8>, move |visit, data| {
                if let Data::Host(vector) = data {
                    upload(&device, visit, vector, then);
                }
            });
        }
        (Data::Device(region), Form::Owned) if !region.is_sole() => {
            enqueue(
                device,
                visit,
                region.block.writer(),
                move |turn| region.duplicate(turn).map(Data::Device),
                then,
            );
        }
        (data, _) => then(visit, data),
    }
}

fn upload<T: 'static>(
    device: &Device,
    visit: Visit<T>,
    vector: Box<dyn HostVec>,
    then: impl FnOnce(Visit<T>, Data) + Send + 'static,
) {
    visit.proceed(device.bytes_for(vector.bytes().len(), 1), |visit, bytes| {
        if bytes <= SMALL_TRANSFER {
            enqueue(
                device,
                visit,
                None,
                move |turn| upload_small(turn, vector.bytes()).map(Data::Device),
                then,
            );
        } else {
            upload_large(device, visit, vec![vector], |visit, mut regions| {
                then(visit, Data::Device(regions.remove(0)))
            });
        }
    });
}
