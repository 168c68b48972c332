//! Host vectors without their element types, and the two ways to get a new one.

use std::any::{Any, TypeId};
use std::mem::MaybeUninit;

use super::parallel_copy::as_room;
use super::{Element, Room};
use crate::device::{Device, poison};
use crate::error::{Error, Result};
use crate::pipeline::RequestState;

type Overwrite<'a> = &'a mut dyn FnMut(&mut Room) -> Result<()>;

/// A `Vec` or a `PinnedVec` of any element type.
pub(crate) trait HostVec: Any + Send {
    /// A vector of so many zero bytes.
    fn zeros(device: &Device, bytes: usize) -> Result<Self>
    where
        Self: Sized;

    /// A vector of so many bytes, as `overwrite` leaves them.
    ///
    /// # Safety
    /// Unless it fails, `overwrite` initialises every byte; and it writes only initialised bytes.
    unsafe fn written(device: &Device, bytes: usize, overwrite: Overwrite) -> Result<Self>
    where
        Self: Sized,
    {
        let mut vector = Self::zeros(device, bytes)?;
        // SAFETY: see above.
        overwrite(unsafe { as_room(vector.bytes_mut()) }).map(|()| vector)
    }

    fn element_bytes() -> usize
    where
        Self: Sized;

    fn bytes(&self) -> &[u8];
    fn bytes_mut(&mut self) -> &mut [u8];
}

impl<T: Element> HostVec for Vec<T> {
    fn zeros(_: &Device, bytes: usize) -> Result<Self> {
        bytemuck::try_zeroed_vec(bytes / size_of::<T>())
            .map_err(|()| Error::OutOfHostMemory { bytes })
    }

    /// Zeroing would take longer than the copy that follows it.
    unsafe fn written(_: &Device, bytes: usize, overwrite: Overwrite) -> Result<Self> {
        let (mut vector, len) = (Self::new(), bytes / size_of::<T>());
        vector.try_reserve_exact(len).map_err(|_| Error::OutOfHostMemory { bytes })?;
        // SAFETY: the vector has room for the bytes, all of which are written, and any bits are a `T`.
        unsafe {
            overwrite(std::slice::from_raw_parts_mut(
                vector.as_mut_ptr().cast(),
                len * size_of::<T>(),
            ))?;
            vector.set_len(len);
        }
        Ok(vector)
    }

    fn element_bytes() -> usize {
        size_of::<T>()
    }

    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self)
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(self)
    }
}

impl dyn HostVec {
    pub fn vector_type(&self) -> TypeId {
        (self as &dyn Any).type_id()
    }

    /// Leaves an uploaded vector with its request, whose answer may reuse the memory.
    pub fn recycle(self: Box<Self>, request: &RequestState) {
        request.keep_spare(self.bytes().len(), Box::new(self));
    }
}

type Zeros = fn(&Device, usize) -> Result<Box<dyn HostVec>>;
type Written = unsafe fn(&Device, usize, Overwrite) -> Result<Box<dyn HostVec>>;

/// A type of host vector.
#[derive(Clone, Copy)]
pub(crate) struct HostType {
    id: fn() -> TypeId,
    zeros: Zeros,
    written: Written,
    element_bytes: fn() -> usize,
}

impl PartialEq for HostType {
    fn eq(&self, other: &Self) -> bool {
        self.id() == other.id()
    }
}

impl HostType {
    pub const fn of<V: HostVec>() -> Self {
        let zeros: Zeros = |device, bytes| Ok(Box::new(V::zeros(device, bytes)?));
        let written: Written = |device, bytes, overwrite| {
            // SAFETY: the terms are the same.
            Ok(Box::new(unsafe { V::written(device, bytes, overwrite) }?))
        };
        Self { id: TypeId::of::<V>, zeros, written, element_bytes: V::element_bytes }
    }

    pub fn id(self) -> TypeId {
        (self.id)()
    }

    fn must_fit(self, bytes: usize) -> Result<()> {
        let size = (self.element_bytes)();
        if !bytes.is_multiple_of(size) {
            return Err(Error::invalid(format!(
                "{bytes} bytes are no whole number of elements of {size} bytes"
            )));
        }
        Ok(())
    }

    pub fn zeros(self, device: &Device, bytes: usize) -> Result<Box<dyn HostVec>> {
        self.must_fit(bytes)?;
        (self.zeros)(device, bytes)
    }

    /// A vector whose every byte `overwrite` writes. This is the only way to a recycled vector, whose
    /// pages are mapped already; if `overwrite` fails, nobody gets it.
    ///
    /// # Safety
    /// As for [`HostVec::written`].
    pub unsafe fn filled(
        self,
        device: &Device,
        request: &RequestState,
        bytes: usize,
        mut overwrite: impl FnMut(&mut Room) -> Result<()>,
    ) -> Result<Box<dyn HostVec>> {
        self.must_fit(bytes)?;
        let mut overwrite = |room: &mut Room| {
            if device.core().poisons {
                room.fill(MaybeUninit::new(0));
                // SAFETY: the bytes have just been written.
                poison(unsafe { room.assume_init_mut() });
            }
            overwrite(room)
        };
        let recycled = request.take_spare::<Box<dyn HostVec>>(|spare| {
            spare.vector_type() == self.id() && spare.bytes().len() == bytes
        });
        // SAFETY: see above.
        unsafe {
            match recycled {
                Some(mut vector) => overwrite(as_room(vector.bytes_mut())).map(|()| vector),
                None => (self.written)(device, bytes, &mut overwrite),
            }
        }
    }
}
