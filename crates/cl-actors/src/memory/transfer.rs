//! Brings an array from any form and place to any other.

use std::any::{Any, TypeId};
use std::ops::Range;
use std::sync::Arc;

use super::forms::new_host_vec;
use super::{
    Data, Element, Form, HostVec, MemRef, Memory, NewHostVec, Region, SMALL_TRANSFER, SharedMemRef,
    Wanted,
};
use super::{crew, read_back, upload_large, upload_small};
use crate::device::{Device, Point, Turn};
use crate::error::Result;
use crate::pipeline::{Next, Pipeline, Reply, Visit, spawn_blocking};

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
        self.transfer_with(false)
    }

    /// A [`transfer`](Self::transfer) to this device that copies nothing where the device shares the
    /// host's memory: a large vector then becomes the device's array as it lies, and a later transfer
    /// of that array to the host gives the vector back.
    ///
    /// # Safety
    /// Such an array is aligned to 16 bytes only. No kernel that gets it may assume more.
    pub unsafe fn lend<From: Memory>(&self) -> Pipeline<From, SharedMemRef<From::Element>> {
        self.transfer_with(self.info().shares_host_memory)
    }

    fn transfer_with<From: Memory, To: Memory<Element = From::Element>>(
        &self,
        lends: bool,
    ) -> Pipeline<From, To> {
        let name: Arc<str> = match (From::FORM, To::FORM) {
            (Form::Host(..), Form::Owned | Form::Shared) => "upload",
            (Form::Owned | Form::Shared, Form::Host(..)) => "read-back",
            _ => "transfer",
        }
        .into();
        let (device, stage) = (self.clone(), name.clone());
        let run = move |from: From, next: Next<To>| {
            let Some(visit) = next.visit(&stage) else { return };
            let data = match from.into_data() {
                Data::Host(vector)
                    if lends
                        && vector.bytes().len() > SMALL_TRANSFER
                        && vector.bytes().as_ptr().addr().is_multiple_of(16) =>
                {
                    return visit.answer(
                        lend(&device, vector).map(|region| To::from_data(Data::Device(region))),
                    );
                }
                data => data,
            };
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
    (new_vector, vector_type): (NewHostVec, Option<TypeId>),
    then: impl FnOnce(Visit<T>, Data) + Send + 'static,
) {
    region.device().clone().on_thread(move |device| {
        let checks = region.checks.clone();
        read_back(
            device,
            visit,
            &[],
            checks,
            vec![Wanted { region, bytes, new_vector, vector_type }],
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
        (Data::Host(vector), Form::Host(_, wanted))
            if (&*vector as &dyn Any).type_id() == wanted() =>
        {
            then(visit, Data::Host(vector))
        }
        (Data::Host(from), Form::Host(new_vector, _)) => {
            let device = device.clone();
            spawn_blocking(move || {
                let made = new_vector(&device, &visit.request, from.bytes().len());
                visit.proceed(made, |visit, mut to| {
                    crew::copy(from.bytes(), to.bytes_mut());
                    then(visit, Data::Host(to));
                });
            });
        }
        (Data::Host(vector), _) => upload(device, visit, vector, then),
        (Data::Device(region), Form::Host(new_vector, vector_type)) => {
            let all = 0..region.bytes;
            download(visit, region, all, (new_vector, Some(vector_type())), then);
        }
        (Data::Device(region), _) if region.device() != device => {
            let (device, all) = (device.clone(), 0..region.bytes);
            download(visit, region, all, (new_host_vec::<u8>, None), move |visit, data| {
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

fn lend(device: &Device, mut vector: Box<dyn HostVec>) -> Result<Region> {
    let bytes = device.bytes_for(vector.bytes().len(), 1)?;
    let (memory, vector_type) = (&raw mut *vector.bytes_mut(), (&*vector as &dyn Any).type_id());
    // SAFETY: the memory is the vector's, which does not move with its box.
    Ok(Region::new(unsafe { device.block_over(memory, Box::new(vector), vector_type)? }, bytes))
}
