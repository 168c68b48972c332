//! The forms that an array can take in a message.

use std::any::{Any, TypeId};

use super::{Element, MemRef, Region, SharedMemRef};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::pipeline::{Parcel, Request, pack, unpack};

/// An array in a message: a `Vec<T>`, a [`PinnedVec<T>`](crate::PinnedVec), a [`MemRef<T>`] or a [`SharedMemRef<T>`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not an array that a kernel can take",
    note = "arrays are `Vec<T>`, `MemRef<T>` and `SharedMemRef<T>`, where `T` is an `Element`"
)]
pub trait Memory: Send + Sized + 'static {
    /// The type of its elements.
    type Element: Element;

    /// The number of its elements.
    fn len(&self) -> usize;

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

    // The types below cannot be named outside this crate, which seals the trait.
    #[doc(hidden)]
    const FORM: Form;

    #[doc(hidden)]
    fn into_data(self) -> Data;

    #[doc(hidden)]
    fn from_data(data: Data) -> Self;
}

/// An array that its owner may have a kernel write: a `Vec<T>` or a [`MemRef<T>`].
#[diagnostic::on_unimplemented(
    message = "a kernel may not write to `{Self}`",
    label = "this argument is written",
    note = "a `SharedMemRef` is read-only: send a `MemRef` or a `Vec`, or declare the argument as an input"
)]
pub trait Writable: Memory {}

impl<T: Element> Writable for Vec<T> {}
impl<T: Element> Writable for MemRef<T> {}

/// A `Vec` of any element type.
pub trait HostVec: Any + Send {
    fn bytes(&self) -> &[u8];
    fn bytes_mut(&mut self) -> &mut [u8];
}

impl<T: Element> HostVec for Vec<T> {
    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self)
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(self)
    }
}

/// Finds a vector of so many bytes for a request to overwrite.
pub type NewHostVec = fn(&Device, &Request, usize) -> Result<Box<dyn HostVec>>;

#[derive(Clone, Copy)]
pub enum Form {
    /// With the vector's type.
    Host(NewHostVec, fn() -> TypeId),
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
}

impl ArrayType {
    pub fn of<M: Memory>() -> Self {
        Self {
            form: M::FORM,
            into_data: |array| unpack::<M>(array).into_data(),
            from_data: |data| pack(M::from_data(data)),
            host_bytes: |array| array.downcast_ref().map_or(0, M::host_bytes),
        }
    }
}

/// An array without its element type.
pub enum Data {
    Host(Box<dyn HostVec>),
    Device(Region),
}

impl Data {
    pub fn into_host<V: HostVec>(self) -> V {
        let Self::Host(vector) = self else {
            unreachable!("data is brought into its form before it gets its type")
        };
        *(vector as Box<dyn Any>).downcast().expect("the vector was made for this type")
    }

    pub fn into_region(self) -> Region {
        match self {
            Self::Device(region) => region,
            Self::Host(_) => unreachable!("data is brought into its form before it gets its type"),
        }
    }
}

pub(super) fn new_host_vec<T: Element>(
    _: &Device,
    request: &Request,
    bytes: usize,
) -> Result<Box<dyn HostVec>> {
    if let Some(spare) = request.take_spare(|spare: &Vec<T>| spare.bytes().len() == bytes) {
        return Ok(Box::new(spare));
    }
    match bytemuck::try_zeroed_vec::<T>(bytes / size_of::<T>()) {
        Ok(vector) => Ok(Box::new(vector)),
        Err(()) => Err(Error::OutOfHostMemory { bytes }),
    }
}

impl<T: Element> Memory for Vec<T> {
    type Element = T;
    const FORM: Form = Form::Host(new_host_vec::<T>, TypeId::of::<Self>);

    fn len(&self) -> usize {
        self.len()
    }

    fn into_data(self) -> Data {
        Data::Host(Box::new(self))
    }

    fn from_data(data: Data) -> Self {
        data.into_host()
    }
}

impl<T: Element> Memory for SharedMemRef<T> {
    type Element = T;
    const FORM: Form = Form::Shared;

    fn len(&self) -> usize {
        self.len()
    }

    fn into_data(self) -> Data {
        Data::Device(self.region)
    }

    fn from_data(data: Data) -> Self {
        Self::new(data.into_region())
    }
}

impl<T: Element> Memory for MemRef<T> {
    type Element = T;
    const FORM: Form = Form::Owned;

    fn len(&self) -> usize {
        self.0.len()
    }

    fn into_data(self) -> Data {
        self.0.into_data()
    }

    fn from_data(data: Data) -> Self {
        Self(SharedMemRef::from_data(data))
    }
}
