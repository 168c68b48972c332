//! A declared argument, and its value for one message.

use std::any::Any;
use std::sync::Arc;

use smallvec::SmallVec;

use super::{NdRange, Program};
use crate::device::Device;
use crate::error::Result;
use crate::memory::{ArrayType, Data, Element, Explain};
use crate::pipeline::Parcel;

/// A function of the message.
pub(super) type Of<T> = Box<dyn Fn(&dyn Any) -> T + Send + Sync>;

pub(super) type Bytes = SmallVec<[u8; 16]>;

/// What a new buffer holds when the kernel starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Start {
    Zeros,
    /// The kernel writes all that it or anyone else will read.
    Anything,
    /// Likewise, and it may be the buffer of the input at this place in the declaration.
    InputAt(usize),
}

pub(super) enum Role {
    Input(ArrayType),
    InOut(ArrayType),
    New(Of<usize>, Start),
    Persistent(Of<usize>),
    Local(Of<usize>),
    Scalar(Of<Bytes>),
    Sent(fn(Parcel) -> Bytes),
    Generation,
    Status(Explain),
    /// These two take a part of the message, and are no parameter of the kernel.
    Carry,
    Skip,
}

impl Role {
    /// A scalar that is the same for every message.
    pub fn constant(value: &[u8]) -> Self {
        let bytes = Bytes::from_slice(value);
        Self::Scalar(Box::new(move |_| bytes.clone()))
    }
}

/// A declaration without its types.
pub(super) struct Declared {
    pub program: Program,
    pub kernel: String,
    pub stage: Arc<str>,
    pub arguments: Vec<Argument>,
    pub range: Option<Of<Result<NdRange>>>,
    pub direct: bool,
}

impl Declared {
    pub fn new(program: Program, kernel: &str) -> Box<Self> {
        Box::new(Self {
            program,
            kernel: kernel.to_owned(),
            stage: kernel.into(),
            arguments: Vec::new(),
            range: None,
            direct: false,
        })
    }

    pub fn add(&mut self, argument: Argument) {
        self.arguments.push(argument);
    }

    /// Where among the arguments one of the kernel's parameters stands.
    pub fn index_of(&self, parameter: usize) -> usize {
        let mut places = (0..self.arguments.len()).filter(|&at| self.arguments[at].is_parameter());
        places.nth(parameter).unwrap_or(usize::MAX)
    }
}

pub(super) struct Argument {
    pub role: Role,
    pub given: Option<ArrayType>,
    pub type_name: &'static str,
    pub element_size: usize,
}

/// An argument's value for one message.
pub(super) enum Value {
    Array(Data),
    /// The size of a buffer that is yet to be made.
    Size(usize),
    Bytes(Bytes),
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

    pub fn takes_part(&self) -> bool {
        matches!(
            self.role,
            Role::Input(_) | Role::InOut(_) | Role::Sent(_) | Role::Carry | Role::Skip
        )
    }

    /// The value, if it is a function of the whole message.
    pub fn compute(&self, message: &dyn Any, device: &Device) -> Result<Value> {
        Ok(match &self.role {
            Role::New(len, _) | Role::Persistent(len) => {
                Value::Size(device.bytes_for(len(message), self.element_size)?)
            }
            Role::Local(len) => Value::Size(len(message).saturating_mul(self.element_size)),
            Role::Scalar(bytes) => Value::Bytes(bytes(message)),
            _ => Value::None,
        })
    }

    /// The value, if it is a part of the message.
    pub fn take(&self, part: Parcel, device: &Device) -> Result<Value> {
        Ok(match &self.role {
            Role::Input(taken) | Role::InOut(taken) => {
                let data = (taken.into_data)(part);
                match &data {
                    Data::Host(vector) => drop(device.bytes_for(vector.bytes().len(), 1)?),
                    Data::Device(region) => region.must_be_on(device)?,
                }
                Value::Array(data)
            }
            Role::Sent(bytes) => Value::Bytes(bytes(part)),
            Role::Carry => Value::Carried(part),
            _ => Value::None,
        })
    }
}

impl Value {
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
