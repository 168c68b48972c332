//! A declared argument, and its value for one message.

use std::any::Any;
use std::sync::Arc;

use smallvec::SmallVec;

use crate::device::Device;
use crate::driver::{ImageKind, ImageLayout, Sampler};
use crate::error::Result;
use crate::memory::{ArrayType, Data, Element, Explain, Region, StateCell};
use crate::pipeline::{Parcel, Resource};

/// A function of the message.
pub(super) type Of<T> = Box<dyn Fn(&dyn Any) -> T + Send + Sync>;

pub(super) type ScalarBytes = SmallVec<[u8; 16]>;

/// What a new buffer holds when the kernel starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum InitialContent {
    Zeros,
    /// The kernel writes all that it or anyone else will read.
    Anything,
    /// Likewise, and it may be the buffer of the input at this place in the declaration.
    InputAt(usize),
}

pub(super) enum Role {
    Input(ArrayType),
    /// An input that may be absent, which the kernel sees as a null pointer.
    Optional(fn(Parcel) -> Option<Region>),
    /// These two describe the input at this index in the declaration; see `with_extent`.
    CountOf(usize),
    ExtentOf(usize),
    InOut(ArrayType),
    New(Of<usize>, InitialContent),
    Image(ImageKind, fn(Parcel) -> Region),
    NewImage(ImageKind, Of<ImageLayout>),
    /// It becomes a constant scalar, the driver's handle, at spawn.
    Sampler(Sampler),
    /// Whether the kernel may write it is settled at spawn.
    State {
        cell: Arc<StateCell>,
        is_written: bool,
    },
    Persistent(Of<usize>),
    Local(Of<usize>),
    Scalar(Of<ScalarBytes>),
    Sent(fn(Parcel) -> ScalarBytes),
    Generation,
    Status(Explain),
    /// These two take a part of the message, and are no parameter of the kernel.
    Carry,
    Skip,
}

impl Role {
    /// A scalar that is the same for every message.
    pub fn constant(value: &[u8]) -> Self {
        let bytes = ScalarBytes::from_slice(value);
        Self::Scalar(Box::new(move |_| bytes.clone()))
    }
}

/// Whether the kernel takes the input at `index` with its offset and its length on the device.
pub(super) fn has_extent(arguments: &[Argument], index: usize) -> bool {
    arguments
        .iter()
        .any(|argument| matches!(argument.role, Role::ExtentOf(input) if input == index))
}

pub(super) struct Argument {
    pub role: Role,
    pub given: Option<ArrayType>,
    pub type_name: &'static str,
    pub element_size: usize,
}

/// An argument's value for one message.
pub(super) enum ArgumentValue {
    Array(Data),
    /// The size of a buffer that is yet to be made.
    Size(usize),
    /// The same for an image.
    ImageSize(usize, ImageLayout),
    Scalar(ScalarBytes),
    Carried(Parcel),
    None,
}

impl Argument {
    pub fn new<T: Element>(role: Role, given: Option<ArrayType>) -> Self {
        Self { role, given, type_name: T::NAME, element_size: size_of::<T>() }
    }

    pub fn is_parameter(&self) -> bool {
        !matches!(self.role, Role::Carry | Role::Skip)
    }

    pub fn resource(&self) -> Option<Arc<dyn Resource>> {
        if let Role::State { cell, .. } = &self.role { Some(cell.clone()) } else { None }
    }

    pub fn is_read_only(&self) -> bool {
        matches!(
            self.role,
            Role::Input(_)
                | Role::Optional(_)
                | Role::Image(..)
                | Role::State { is_written: false, .. }
        )
    }

    pub fn takes_part(&self) -> bool {
        matches!(
            self.role,
            Role::Input(_)
                | Role::Optional(_)
                | Role::InOut(_)
                | Role::Image(..)
                | Role::Sent(_)
                | Role::Carry
                | Role::Skip
        )
    }

    /// The value, if it is a function of the whole message.
    pub fn compute(&self, message: &dyn Any, device: &Device) -> Result<ArgumentValue> {
        Ok(match &self.role {
            Role::New(len, _) | Role::Persistent(len) => {
                ArgumentValue::Size(device.bytes_for(len(message), self.element_size)?)
            }
            Role::NewImage(_, layout) => {
                let layout = layout(message);
                ArgumentValue::ImageSize(device.image_bytes(layout)?, layout)
            }
            Role::State { cell, .. } => ArgumentValue::Array(Data::Device(cell.region())),
            Role::Local(len) => ArgumentValue::Size(len(message).saturating_mul(self.element_size)),
            Role::Scalar(bytes) => ArgumentValue::Scalar(bytes(message)),
            _ => ArgumentValue::None,
        })
    }

    /// The value, if it is a part of the message.
    pub fn take(&self, part: Parcel, device: &Device) -> Result<ArgumentValue> {
        Ok(match &self.role {
            Role::Input(taken) | Role::InOut(taken) => {
                let data = (taken.into_data)(part);
                match &data {
                    Data::Host(vector) => drop(device.bytes_for(vector.bytes().len(), 1)?),
                    Data::Device(region) => region.must_be_on(device)?,
                }
                ArgumentValue::Array(data)
            }
            Role::Optional(region) => match region(part) {
                Some(region) => region
                    .must_be_on(device)
                    .map(|()| ArgumentValue::Array(Data::Device(region)))?,
                None => ArgumentValue::None,
            },
            Role::Image(_, region) => {
                let region = region(part);
                region.must_be_on(device)?;
                ArgumentValue::Array(Data::Device(region))
            }
            Role::Sent(bytes) => ArgumentValue::Scalar(bytes(part)),
            Role::Carry => ArgumentValue::Carried(part),
            _ => ArgumentValue::None,
        })
    }
}

impl ArgumentValue {
    pub fn region(&self) -> Option<&Region> {
        if let Self::Array(data) = self { data.region() } else { None }
    }

    pub fn host_bytes(&self) -> usize {
        if let Self::Array(Data::Host(vector)) = self { vector.bytes().len() } else { 0 }
    }

    pub fn array_bytes(&self) -> usize {
        match self {
            Self::Array(Data::Host(vector)) => vector.bytes().len(),
            Self::Array(Data::Device(region)) => region.bytes,
            _ => 0,
        }
    }
}
