//! A host vector that a device reaches directly.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use super::{Element, HostVec, Memory, Writable};
use crate::device::{Device, Staging};
use crate::error::Result;
use crate::pipeline::off_thread;

/// A vector of fixed length in page-locked host memory. The device that made it transfers it at the
/// link's full rate, with no staging; to any other it is ordinary memory.
///
/// Pinning takes about half a second a GiB, so keep one and use it again: a stage that answers with
/// a pinned vector of the same type and length gives back the one that it was sent.
pub struct PinnedVec<T> {
    memory: Staging,
    bytes: usize,
    element: PhantomData<T>,
}

impl Device {
    /// `len` zeroed elements of pinned host memory. They must fit one of the device's buffers.
    pub async fn pinned<T: Element>(&self, len: usize) -> Result<PinnedVec<T>> {
        let (device, bytes) = (self.clone(), self.bytes_for(len, size_of::<T>())?);
        off_thread(move || PinnedVec::zeros(&device, bytes)).await
    }
}

impl<T: Element> HostVec for PinnedVec<T> {
    fn zeros(device: &Device, bytes: usize) -> Result<Self> {
        let bytes = bytes - bytes % size_of::<T>();
        let memory = device.pinned_for_user(bytes)?;
        // SAFETY: the memory is ours alone.
        unsafe { memory.part(0..bytes).cast::<u8>().write_bytes(0, bytes) };
        Ok(Self { memory, bytes, element: PhantomData })
    }

    fn element_bytes() -> usize {
        size_of::<T>()
    }

    fn bytes(&self) -> &[u8] {
        // SAFETY: the memory is ours alone, and initialised.
        unsafe { &*self.memory.part(0..self.bytes) }
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: as above.
        unsafe { &mut *self.memory.part(0..self.bytes) }
    }
}

impl<T: Element> Deref for PinnedVec<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(self.bytes())
    }
}

impl<T: Element> DerefMut for PinnedVec<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(self.bytes_mut())
    }
}

impl<T: Element + fmt::Debug> fmt::Debug for PinnedVec<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(f)
    }
}

impl<T: Element> Memory for PinnedVec<T> {
    type Element = T;
    type Like<U: Element> = PinnedVec<U>;

    fn len(&self) -> usize {
        self.bytes / size_of::<T>()
    }
}

impl<T: Element> Writable for PinnedVec<T> {}
