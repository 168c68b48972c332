//! Host vectors without their element types, and the two ways to get a new one.

use std::any::{Any, TypeId};

use super::Element;
use crate::device::{Device, poison};
use crate::error::{Error, Result};
use crate::pipeline::RequestState;

/// A `Vec` or a `PinnedVec` of any element type.
pub(crate) trait HostVec: Any + Send {
    /// A vector of so many zero bytes.
    fn zeros(device: &Device, bytes: usize) -> Result<Self>
    where
        Self: Sized;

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
        request.keep_spare(Box::new(self));
    }
}

type Zeros = fn(&Device, usize) -> Result<Box<dyn HostVec>>;

/// A type of host vector.
#[derive(Clone, Copy)]
pub(crate) struct HostType {
    id: fn() -> TypeId,
    zeros: Zeros,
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
        Self { id: TypeId::of::<V>, zeros, element_bytes: V::element_bytes }
    }

    pub fn id(self) -> TypeId {
        (self.id)()
    }

    pub fn zeros(self, device: &Device, bytes: usize) -> Result<Box<dyn HostVec>> {
        let size = (self.element_bytes)();
        if !bytes.is_multiple_of(size) {
            return Err(Error::invalid(format!(
                "{bytes} bytes are no whole number of elements of {size} bytes"
            )));
        }
        (self.zeros)(device, bytes)
    }

    /// A vector whose every byte `overwrite` writes. This is the only way to a recycled vector, whose
    /// pages are mapped already; if `overwrite` fails, nobody gets it.
    pub fn filled(
        self,
        device: &Device,
        request: &RequestState,
        bytes: usize,
        overwrite: impl FnOnce(&mut [u8]) -> Result<()>,
    ) -> Result<Box<dyn HostVec>> {
        let recycled = request.take_spare::<Box<dyn HostVec>>(|spare| {
            spare.vector_type() == self.id() && spare.bytes().len() == bytes
        });
        let mut vector = recycled.map_or_else(|| self.zeros(device, bytes), Ok)?;
        if device.core().poisons {
            poison(vector.bytes_mut());
        }
        overwrite(vector.bytes_mut()).map(|()| vector)
    }
}
