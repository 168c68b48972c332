//! The host's end of a large transfer: memory that the request has, or a slice that its caller lends.

use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use super::Room;
use crate::device::Device;
use crate::error::Result;
use crate::pipeline::{AtStage, Borrowing, Hold, Inside, Reply, Window};

/// Bytes that are valid for `'a`, or if they have a window, only inside that.
#[derive(Debug)]
pub(super) struct OnHost<'a, const IS_WRITTEN: bool> {
    memory: *mut [u8],
    window: Option<Arc<Window>>,
    borrow: PhantomData<&'a mut [u8]>,
}

pub(super) type Source<'a> = OnHost<'a, false>;
pub(super) type Target<'a> = OnHost<'a, true>;

// SAFETY: it stands for a `&[u8]` or a `&mut [u8]`.
unsafe impl<const IS_WRITTEN: bool> Send for OnHost<'_, IS_WRITTEN> {}

impl<'a> Source<'a> {
    pub fn of(bytes: &'a [u8]) -> Self {
        Self { memory: std::ptr::from_ref(bytes).cast_mut(), window: None, borrow: PhantomData }
    }
}

impl<'a> Target<'a> {
    pub fn of(room: &'a mut Room) -> Self {
        Self { memory: &raw mut *room as *mut [u8], window: None, borrow: PhantomData }
    }
}

/// Leave for the device to work in a borrowed slice. Its commands must end before this is dropped.
pub(super) struct Alone<'a> {
    // The window is left first, since the end of a hold starts other requests.
    _inside: Inside<'a>,
    _hold: Hold<'a>,
}

impl<const IS_WRITTEN: bool> OnHost<'_, IS_WRITTEN> {
    pub fn len(&self) -> usize {
        self.memory.len()
    }

    pub fn is_borrowed(&self) -> bool {
        self.window.is_some()
    }

    /// Borrowed memory may be used only after [`enter`](Self::enter) or [`enter_alone`](Self::enter_alone).
    pub fn memory(&self) -> *mut [u8] {
        self.memory
    }

    /// Some of that memory.
    pub fn part(&self, bytes: &Range<usize>) -> *mut [u8] {
        assert!(bytes.start <= bytes.end && bytes.end <= self.len());
        let start = self.memory.cast::<u8>().wrapping_add(bytes.start);
        std::ptr::slice_from_raw_parts_mut(start, bytes.len())
    }

    /// Takes off the first so many bytes, or all that are left.
    pub fn split_off(&mut self, bytes: usize) -> Self {
        let middle = bytes.min(self.len());
        let memory = self.part(&(0..middle));
        self.memory = self.part(&(middle..self.len()));
        Self { memory, window: self.window.clone(), borrow: PhantomData }
    }

    /// Waits until a host thread may use the memory.
    pub fn enter(&self, device: &Device, at: &AtStage) -> Result<Option<Inside<'_>>> {
        self.window.as_ref().map(|window| window.enter(device.system(), &at.request)).transpose()
    }

    /// The same for the device, if the memory is borrowed and no other request could keep it waiting.
    pub fn enter_alone<'a>(
        &'a self,
        device: &'a Device,
        at: &AtStage,
    ) -> Result<Option<Alone<'a>>> {
        if !device.system().has_only_borrowers() {
            return Ok(None);
        }
        let Some(inside) = self.enter(device, at)? else { return Ok(None) };
        Ok(device.system().hold().map(|hold| Alone { _inside: inside, _hold: hold }))
    }
}

/// A caller's slices of values and for results, as a message. A [conveyor](Device::conveyor) can
/// [work on them](super::Conveyor::each_borrowed).
#[derive(Debug)]
pub struct BorrowedSlices {
    pub(super) values: Source<'static>,
    pub(super) results: Target<'static>,
    window: Arc<Window>,
}

impl BorrowedSlices {
    /// Lends the slices to the request that `send` makes.
    pub fn send<'a, Out: 'static>(
        values: &'a [u8],
        results: &'a mut [u8],
        send: impl FnOnce(Self) -> Reply<Out>,
    ) -> Borrowing<'a, Out> {
        let window = Arc::<Window>::default();
        let (values, results) = (std::ptr::from_ref(values).cast_mut(), &raw mut *results);
        let values = OnHost { memory: values, window: Some(window.clone()), borrow: PhantomData };
        let results = OnHost { memory: results, window: Some(window.clone()), borrow: PhantomData };
        // Only this future opens the window, and it cannot be polled once the borrows have ended.
        Borrowing::serving(window.clone(), send(Self { values, results, window }))
    }

    /// The size of the values.
    pub fn value_bytes(&self) -> usize {
        self.values.len()
    }
}

impl Drop for BorrowedSlices {
    fn drop(&mut self) {
        self.window.end();
    }
}
