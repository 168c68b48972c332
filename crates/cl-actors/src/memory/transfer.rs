//! Brings an array from any form and place to any other.

use std::sync::Arc;

use super::{
    ArrayType, Data, Element, Erase, Form, HostType, HostVec, MemRef, Memory, Region, SharedMemRef,
};
use super::{ReadBack, parallel_copy, upload_large, upload_to_host_buffer, upload_vector};
use crate::device::{Attempt, Device, HOST_BUFFER_BYTES, LaneGuard, Point, WantedLane};
use crate::error::Result;
use crate::pipeline::{
    Parcel, Pending, Pipeline, Reply, Stage, SystemState, Visit, spawn_blocking,
};

/// Transfers up to this size hold no other request up, so they go through a request's lane.
pub(super) const SMALL_TRANSFER: usize = 128 << 10;

/// Up to this size, a copy takes about as long as waking another thread for it would.
const LONE_TRANSFER: usize = 4 << 20;

impl Device {
    /// Whether so many bytes are staged by the thread at hand, and go through the request's lane.
    /// Otherwise they get a thread and a queue of their own, so that other requests go on.
    pub(crate) fn transfers_in_lane(&self, bytes: usize) -> bool {
        let is_alone = || self.system().requests.len() <= 2;
        bytes <= SMALL_TRANSFER
            || (bytes <= LONE_TRANSFER && !self.info().shares_host_memory && is_alone())
    }

    pub(super) fn system(&self) -> &SystemState {
        &self.core().setting.systems[0]
    }

    /// Copies a vector to this device.
    pub fn upload<T: Element>(&self, values: Vec<T>) -> Reply<MemRef<T>> {
        Reply::new(self.bring("upload", values.into_data(), ArrayType::of::<MemRef<T>>()))
    }

    /// `len` zeroed elements on this device.
    pub fn zeros<T: Element>(&self, len: usize) -> Reply<MemRef<T>> {
        Reply::new(self.zeroed(len, size_of::<T>(), ArrayType::of::<MemRef<T>>()))
    }

    fn zeroed(&self, len: usize, element_size: usize, to: ArrayType) -> Pending {
        self.operation("zeros", move |device, visit| {
            enqueue_and_answer(device, visit, None, move |guard| {
                let bytes = guard.device.bytes_for(len, element_size)?;
                let block = guard.allocate(bytes)?;
                guard.zero(&block, bytes)?;
                Ok((to.from_data)(Data::Device(Region::new(block, bytes))))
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
        Pipeline::new(self.transfer_with(ArrayType::of::<From>(), ArrayType::of::<To>(), false))
    }

    /// A [`transfer`](Self::transfer) to this device that copies nothing where the device shares the
    /// host's memory: a large vector that is aligned as the driver needs then becomes the device's array as it lies, and a later transfer
    /// of that array to the host gives the vector back. With [`host_buffers`](crate::Config::host_buffers), a short
    /// vector stays in host memory, and so does what short launches make from it.
    ///
    /// # Safety
    /// Such an array is aligned to 16 bytes only. No kernel that gets it may assume more.
    pub unsafe fn lend<From: Memory>(&self) -> Pipeline<From, SharedMemRef<From::Element>> {
        let (from, to) = (ArrayType::of::<From>(), ArrayType::of::<SharedMemRef<From::Element>>());
        Pipeline::new(self.transfer_with(from, to, true))
    }

    fn transfer_with(&self, from: ArrayType, to: ArrayType, lends: bool) -> Stage {
        let name = match (from.form, to.form) {
            (Form::Host(..), Form::Owned | Form::Shared) => "upload",
            (Form::Owned | Form::Shared, Form::Host(..)) => "read-back",
            _ => "transfer",
        };
        let device = self.clone();
        let transfer = Stage::visited(name, self.core().setting.clone(), move |array, visit| {
            let data = (from.into_data)(array);
            let is_here = data.region().map_or(Ok(()), |region| region.must_be_on(&device));
            let answer = move |visit: Visit, data| visit.answer(Ok((to.from_data)(data)));
            visit.proceed(is_here, |visit, ()| match lends {
                true => lend_or_convert(&device, visit, data, answer),
                false => convert(&device, visit, data, to.form, answer),
            });
        });
        transfer.weighed(Arc::new(from.host_bytes))
    }

    pub(super) fn bring(&self, name: &str, data: Data, to: ArrayType) -> Pending {
        self.operation(name, move |device, visit| {
            convert(device, visit, data, to.form, move |visit, data| {
                visit.answer(Ok((to.from_data)(data)))
            });
        })
    }

    /// A request of its own for an operation on memory.
    pub(super) fn operation(
        &self,
        name: &str,
        start: impl FnOnce(&Device, Visit) + Send + 'static,
    ) -> Pending {
        let device = self.clone();
        let start = Box::new(move |visit| start(&device, visit));
        Pending::alone(name, &self.core().setting, &self.core().callers, start)
    }
}

/// Runs `work` with a lane locked, and answers the request with its result.
pub(super) fn enqueue_and_answer(
    device: &Device,
    visit: Visit,
    after: Option<Point>,
    work: impl FnMut(&mut LaneGuard) -> Attempt<Parcel> + Send + 'static,
) {
    enqueue(device, visit, after, work, |visit, value| visit.answer(Ok(value)));
}

/// Runs `work` with a lane locked, retrying after each `Stop`, and continues the request with its
/// result.
fn enqueue<U>(
    device: &Device,
    visit: Visit,
    after: Option<Point>,
    mut work: impl FnMut(&mut LaneGuard) -> Attempt<U> + Send + 'static,
    then: impl FnOnce(Visit, U) + Send + 'static,
) {
    let guard = device.lock_lane(&visit, WantedLane::After(after));
    match guard.and_then(|mut guard| work(&mut guard)) {
        Ok(made) => {
            // Drop `work` first: it may hold a reference to an array that the next stage wants to
            // overwrite.
            drop(work);
            then(visit, made);
        }
        Err(stop) => {
            let again = device.clone();
            device.retry(stop, move |may_go_on| {
                visit.proceed(may_go_on.map(|()| work), |visit, work| {
                    enqueue(&again, visit, after, work, then);
                });
            });
        }
    }
}

/// Goes on with a region as a vector, once it is ready and no check has failed.
fn download(
    visit: Visit,
    region: Region,
    vector: HostType,
    then: impl FnOnce(Visit, Data) + Send + 'static,
) {
    let (device, mut read_back) = (region.device().clone(), ReadBack::default());
    read_back.want(region, vector);
    read_back.then(&device, visit, |visit, mut vectors| then(visit, Data::Host(vectors.remove(0))));
}

/// Continues with `data` as shared memory on `device`. Where possible, the device uses a large host
/// vector's memory with no copy.
pub(super) fn lend_or_convert(
    device: &Device,
    visit: Visit,
    data: Data,
    then: impl FnOnce(Visit, Data) + Send + 'static,
) {
    match data {
        Data::Host(vector)
            if vector.bytes().len() > SMALL_TRANSFER
                && device.info().can_borrow(vector.bytes()) =>
        {
            visit.proceed(lend(device, vector).map(Data::Device), then);
        }
        Data::Host(vector)
            if device.has_host_buffers() && vector.bytes().len() <= HOST_BUFFER_BYTES =>
        {
            let upload = move |guard: &mut LaneGuard| {
                upload_to_host_buffer(guard, vector.bytes(), true).map(Data::Device)
            };
            enqueue(device, visit, None, upload, then);
        }
        data => convert(device, visit, data, Form::Shared, then),
    }
}

/// Goes on with `data` in the given form, on `device` unless the form is the host's.
pub(super) fn convert(
    device: &Device,
    visit: Visit,
    data: Data,
    form: Form,
    then: impl FnOnce(Visit, Data) + Send + 'static,
) {
    match (data, form) {
        (Data::Host(vector), Form::Host(wanted)) if vector.vector_type() == wanted.id() => {
            then(visit, Data::Host(vector))
        }
        (Data::Host(from), Form::Host(wanted)) => {
            let device = device.clone();
            spawn_blocking(move || {
                // SAFETY: the copy writes every byte.
                let made = unsafe {
                    wanted.filled(&device, &visit.request, from.bytes().len(), |to| {
                        parallel_copy::copy(from.bytes(), to);
                        Ok(())
                    })
                };
                visit.proceed(made.map(Data::Host), then);
            });
        }
        (Data::Host(vector), _) => upload(device, visit, vector, then),
        (Data::Device(region), Form::Host(wanted)) => download(visit, region, wanted, then),
        (Data::Device(region), _) if region.device() != device => {
            let device = device.clone();
            download(visit, region, HostType::of::<Vec<u8>>(), move |visit, data| {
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
                move |guard| region.duplicate(guard).map(Data::Device),
                then,
            );
        }
        (data, _) => then(visit, data),
    }
}

fn upload(
    device: &Device,
    visit: Visit,
    mut vector: Box<dyn HostVec>,
    then: impl FnOnce(Visit, Data) + Send + 'static,
) {
    visit.proceed(device.bytes_for(vector.bytes().len(), 1), |visit, bytes| {
        if device.transfers_in_lane(bytes) {
            enqueue(
                device,
                visit,
                None,
                move |guard| upload_vector(guard, &mut vector).map(Data::Device),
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
    let (memory, vector_type) = (&raw mut *vector.bytes_mut(), vector.vector_type());
    // SAFETY: the memory is the vector's, which does not move with its box.
    Ok(Region::new(unsafe { device.block_over(memory, Box::new(vector), vector_type)? }, bytes))
}
