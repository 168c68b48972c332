//! The forms that an array can take in a message.

use std::any::Any;

use super::{Element, HostType, HostVec, Region};
use crate::pipeline::{Parcel, pack, unpack};

/// An array in a message: a `Vec<T>`, a [`PinnedVec<T>`](crate::PinnedVec), a [`MemRef<T>`](crate::MemRef)
/// or a [`SharedMemRef<T>`](crate::SharedMemRef).
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an array that a kernel can take",
    note = "arrays are `Vec<T>`, `MemRef<T>` and `SharedMemRef<T>`, where `T` is an `Element`"
)]
#[expect(private_bounds)]
pub trait Memory: Erase + Send + 'static {
    /// The type of its elements.
    type Element: Element;

    /// The array of `U` that a job answers this one with: the same kind of vector on the host, and a
    /// [`MemRef`](crate::MemRef) on the device.
    type Like<U: Element>: Memory<Element = U>;

    /// The number of its elements; see [`MemRef::len`](crate::MemRef::len).
    fn len(&self) -> usize;

    /// The most elements that it can have; see [`MemRef::max_len`](crate::MemRef::max_len).
    fn max_len(&self) -> usize {
        self.len()
    }

    /// Whether it has no elements.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The host memory that it holds, which is what admission counts.
    fn host_bytes(&self) -> usize {
        match Self::FORM {
            Form::Host(..) => self.len() * size_of::<Self::Element>(),
            Form::Owned | Form::Shared => 0,
        }
    }
}

/// Erases and restores an array's type. Restoring could turn shared memory into an owned `MemRef`, so
/// the trait is private, which also seals `Memory`.
pub(crate) trait Erase: Sized {
    const FORM: Form;

    fn region(&self) -> Option<&Region> {
        None
    }

    fn into_data(self) -> Data;

    fn from_data(data: Data) -> Self;
}

const WRONG_FORM: &str = "data is brought into its form before it gets its type";

/// An array that its owner may have a kernel write: a `Vec<T>` or a [`MemRef<T>`](crate::MemRef).
#[diagnostic::on_unimplemented(
    message = "a kernel may not write to `{Self}`",
    label = "this argument is written",
    note = "a `SharedMemRef` is read-only: send a `MemRef` or a `Vec`, or declare the argument as an input"
)]
pub trait Writable: Memory {}

impl<T: Element> Writable for Vec<T> {}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Form {
    Host(HostType),
    Owned,
    Shared,
}

/// What the runtime needs to know of a type of array.
#[derive(Clone, Copy)]
pub(crate) struct ArrayType {
    pub form: Form,
    pub into_data: fn(Parcel) -> Data,
    pub from_data: fn(Data) -> Parcel,
    pub host_bytes: fn(&dyn Any) -> usize,
    pub region: fn(&dyn Any) -> Option<&Region>,
}

impl ArrayType {
    pub fn of<M: Memory>() -> Self {
        let host_bytes = |array: &dyn Any| array.downcast_ref().map_or(0, M::host_bytes);
        Self { host_bytes, ..Self::on_device::<M>() }
    }

    /// For a type that holds no host memory.
    pub fn on_device<M: Erase + Send + 'static>() -> Self {
        Self {
            form: M::FORM,
            into_data: |array| unpack::<M>(array).into_data(),
            from_data: |data| pack(M::from_data(data)),
            host_bytes: |_| 0,
            region: |array| array.downcast_ref().and_then(M::region),
        }
    }
}

/// An array without its element type.
pub(crate) enum Data {
    Host(Box<dyn HostVec>),
    Device(Region),
}

impl Data {
    pub fn region(&self) -> Option<&Region> {
        if let Self::Device(region) = self { Some(region) } else { None }
    }

    pub fn into_region(self) -> Region {
        match self {
            Self::Device(region) => region,
            Self::Host(_) => unreachable!("{WRONG_FORM}"),
        }
    }
}

impl<T: Element> Memory for Vec<T> {
    type Element = T;
    type Like<U: Element> = Vec<U>;

    fn len(&self) -> usize {
        self.len()
    }
}

impl<V: HostVec> Erase for V {
    const FORM: Form = Form::Host(HostType::of::<V>());

    fn into_data(self) -> Data {
        Data::Host(Box::new(self))
    }

    fn from_data(data: Data) -> Self {
        let Data::Host(vector) = data else { unreachable!("{WRONG_FORM}") };
        *(vector as Box<dyn Any>).downcast().expect("the vector was made for this type")
    }
}
