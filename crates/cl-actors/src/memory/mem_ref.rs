//! Typed references to device memory.

use std::ffi::c_void;
use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, Range, RangeBounds};

use super::{ArrayType, Checks, Data, Element, Erase, Form, Memory, Region, Writable, operations};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::pipeline::{Borrowing, Reply};

/// An array on a device, like a `Vec<T>` that lives elsewhere. Its owner may write it.
///
/// It can exist before the kernels that fill it have run. Whatever uses it is ordered after them,
/// and fails if one of them does. Dropping it is safe at any time, and returns it to the pool.
pub struct MemRef<T>(pub(super) SharedMemRef<T>);

/// An array on a device that any number of holders may read, like an `Arc<[T]>`.
/// See [`MemRef::share`].
pub struct SharedMemRef<T> {
    pub(super) region: Region,
    element: PhantomData<T>,
}

/// What both kinds of reference can do. A `Deref` from one to the other would let an owner clone a
/// shared handle and go on writing.
macro_rules! reading {
    ($type:ident, $this:ident => $region:expr) => {
        impl<T: Element> $type<T> {
            /// The number of elements.
            ///
            /// A kernel can find an array's length, as a select does. That length stays on the device,
            /// and this call then blocks until the kernel has ended. After [`ready`](Self::ready) it
            /// never blocks. If a kernel has failed, the length means nothing, and `ready` gives the error.
            pub fn len(&self) -> usize {
                self.own_region().true_bytes() / size_of::<T>()
            }

            /// An upper bound on the number of elements, which never blocks. It equals `len`, except
            /// for a select's result and the arrays made from it.
            pub fn max_len(&self) -> usize {
                self.own_region().bytes / size_of::<T>()
            }

            fn own_region(&self) -> &Region {
                let $this = self;
                $region
            }

            /// Whether there are no elements.
            pub fn is_empty(&self) -> bool {
                self.len() == 0
            }

            /// The device that holds it.
            pub fn device(&self) -> &Device {
                self.own_region().device()
            }

            /// Waits until its content is complete. Fails if a kernel that it came from did.
            pub async fn ready(&self) -> Result<()> {
                operations::ready(self.own_region().clone()).await.map(drop)
            }

            /// All of its elements.
            pub async fn read(&self) -> Result<Vec<T>> {
                Reply::new(operations::read(self.own_region().clone(), ArrayType::of::<Vec<T>>()))
                    .await
            }

            /// Copies all of its elements into a slice of the same length. If that fails or is
            /// cancelled, a part of the slice may have been written.
            pub fn read_into<'a>(&'a self, target: &'a mut [T]) -> Borrowing<'a, ()> {
                let (region, bytes) = (self.own_region().clone(), bytemuck::cast_slice_mut(target));
                Borrowing::new(super::slices::download(region, bytes, size_of::<T>()))
            }

            /// Some of its elements.
            pub async fn read_range(&self, range: impl RangeBounds<usize>) -> Result<Vec<T>> {
                operations::measured(self.own_region()).await?;
                SharedMemRef::<T>::new(self.own_region().clone()).slice(range)?.read().await
            }

            /// A copy on the same device.
            pub async fn copy(&self) -> Result<MemRef<T>> {
                self.to_device(self.device()).await
            }

            /// A copy on any device. Drop the original to make it a move.
            pub async fn to_device(&self, device: &Device) -> Result<MemRef<T>> {
                let data = Data::Device(operations::measured(self.own_region()).await?);
                Reply::new(device.bring("copy", data, ArrayType::of::<MemRef<T>>())).await
            }

            /// The `cl_mem`, which belongs to [`Device::raw_context`] and may be longer than the array.
            /// The array begins at [`raw_offset`](Self::raw_offset).
            ///
            /// The library cannot order your commands with its own. Use the handle only after
            /// [`ready`](Self::ready), write only to memory that is yours alone, and finish your
            /// commands before this reference is sent on or dropped.
            pub fn as_raw(&self) -> *mut c_void {
                self.own_region().block.buffer().raw()
            }

            /// The byte of [`as_raw`](Self::as_raw) at which the array begins: 0, except in a view.
            pub fn raw_offset(&self) -> usize {
                self.own_region().offset
            }
        }

        impl<T: Element> Memory for $type<T> {
            type Element = T;
            type Like<U: Element> = MemRef<U>;

            fn len(&self) -> usize {
                self.len()
            }

            fn max_len(&self) -> usize {
                self.max_len()
            }
        }

        impl<T: Element> fmt::Debug for $type<T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let (bound, len) = match self.own_region().is_unmeasured() {
                    true => ("up to ", self.max_len()),
                    false => ("", self.len()),
                };
                write!(
                    f,
                    "{}<{}>({bound}{len} on {})",
                    stringify!($type),
                    T::NAME,
                    self.device().name()
                )
            }
        }
    };
}

reading!(MemRef, this => &this.0.region);
reading!(SharedMemRef, this => &this.region);

fn bytes_of_range(range: impl RangeBounds<usize>, len: usize, size: usize) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&before) => before.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&last) => last.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    within(start, end, len).map(|()| start * size..end * size)
}

fn within(start: usize, end: usize, len: usize) -> Result<()> {
    if start > end || end > len {
        return Err(Error::invalid(format!(
            "the range {start}..{end} is not within an array of {len} elements"
        )));
    }
    Ok(())
}

impl<T: Element> MemRef<T> {
    /// Gives up writing, so that it can be cloned and read by several stages at once.
    pub fn share(self) -> SharedMemRef<T> {
        self.0
    }

    /// Overwrites the elements from `start` on with `values`, which pass through a buffer of their
    /// own size on the device.
    ///
    /// If the future is dropped early, all of the values are written or none. If it is leaked while
    /// it runs, the array is left empty.
    pub async fn write(&mut self, start: usize, values: Vec<T>) -> Result<()> {
        self.overwrite(start, values.len(), values.into_data()).await
    }

    /// The same with the elements of an array or a [view](SharedMemRef::slice) on this device. They do
    /// not pass through the host.
    pub async fn copy_from(&mut self, start: usize, source: &SharedMemRef<T>) -> Result<()> {
        source.region.must_be_on(self.device())?;
        let source = operations::measured(&source.region).await?;
        self.overwrite(start, source.bytes / size_of::<T>(), Data::Device(source)).await
    }

    async fn overwrite(&mut self, start: usize, count: usize, values: Data) -> Result<()> {
        self.0.region = operations::measured(&self.0.region).await?;
        within(start, start.saturating_add(count), self.len())?;
        // The array inherits the source's statuses now, since the write may happen even if this
        // future is dropped.
        let checks = values.region().map_or_else(Checks::default, |source| source.checks.clone());
        self.0.region.checks.inherit(&checks);
        operations::write(&mut self.0.region, start * size_of::<T>(), values).await?;
        if count == self.len() {
            self.0.region.checks.overwrite_with(checks);
        }
        Ok(())
    }

    /// Sets every element to `value`. Dropping or leaking the future acts as in [`write`](Self::write).
    pub async fn fill(&mut self, value: T) -> Result<()> {
        operations::fill(&mut self.0.region, bytemuck::bytes_of(&value).to_vec()).await?;
        self.0.region.checks.overwrite_with(Checks::default());
        Ok(())
    }

    /// Keeps the first `len` elements, as `Vec::truncate` does. It holds as much memory as before;
    /// a [`copy`](Self::copy) holds only what it needs.
    pub fn truncate(&mut self, len: usize) {
        self.0.region.settle();
        self.0.region.bytes = len.min(self.len()) * size_of::<T>();
    }

    /// The same bytes as another element type: `f32` as `[f32; 4]`, say. Gives itself back if its
    /// size, or a view's offset, does not suit that type. It can block as [`len`](Self::len) does.
    pub fn cast<U: Element>(self) -> Result<MemRef<U>, Self> {
        self.0.cast().map(MemRef).map_err(Self)
    }
}

impl<T: Element> SharedMemRef<T> {
    pub(super) fn new(region: Region) -> Self {
        const { assert!(size_of::<T>() > 0, "an element must have a size") };
        Self { region, element: PhantomData }
    }

    /// A view: a range of the elements as an array of its own. It shares this array's memory, and keeps
    /// all of it alive.
    ///
    /// ```
    /// # #[tokio::main] async fn main() -> cl_actors::Result<()> {
    /// # let device = cl_actors::ComputeSystem::start()?.best_device()?;
    /// let values = device.upload(vec![3, 1, 4, 1, 5]).await?.share();
    /// assert_eq!(values.slice(1..4)?.read().await?, [1, 4, 1]);
    /// # Ok(()) }
    /// ```
    pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<Self> {
        let bytes = bytes_of_range(range, self.len(), size_of::<T>())?;
        let (offset, bytes) = (self.region.offset + bytes.start, bytes.len());
        Ok(Self::new(Region { offset, bytes, length: None, ..self.region.clone() }))
    }

    /// The bytes of device memory that it keeps alive. A view's, or a select's result's, can be far more
    /// than its own.
    pub fn held_bytes(&self) -> usize {
        self.region.block.capacity
    }

    /// See [`MemRef::cast`].
    pub fn cast<U: Element>(mut self) -> Result<SharedMemRef<U>, Self> {
        if self.region.fit_to::<U>() { Ok(SharedMemRef::new(self.region)) } else { Err(self) }
    }

    /// Converts back to a writable `MemRef` if this is the only handle and it is not a view at an
    /// offset. Otherwise gives itself back.
    pub fn try_unshare(self) -> Result<MemRef<T>, Self> {
        if self.region.is_sole() { Ok(MemRef(self)) } else { Err(self) }
    }
}

impl<T> Clone for SharedMemRef<T> {
    fn clone(&self) -> Self {
        Self { region: self.region.clone(), element: PhantomData }
    }
}

impl<T> From<MemRef<T>> for SharedMemRef<T> {
    fn from(owned: MemRef<T>) -> Self {
        owned.0
    }
}

impl<T: Element> Erase for SharedMemRef<T> {
    const FORM: Form = Form::Shared;

    fn region(&self) -> Option<&Region> {
        Some(&self.region)
    }

    fn into_data(self) -> Data {
        Data::Device(self.region)
    }

    fn from_data(data: Data) -> Self {
        Self::new(data.into_region())
    }
}

impl<T: Element> Writable for MemRef<T> {}

impl<T: Element> Erase for MemRef<T> {
    const FORM: Form = Form::Owned;

    fn region(&self) -> Option<&Region> {
        self.0.region()
    }

    fn into_data(self) -> Data {
        self.0.into_data()
    }

    fn from_data(data: Data) -> Self {
        Self(SharedMemRef::from_data(data))
    }
}
