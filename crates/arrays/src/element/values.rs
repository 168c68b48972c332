//! A host vector of any element type.

use std::collections::TryReserveError;

use bytemuck::{Pod, cast_slice, cast_vec};
use cl_actors_kernels::{Bool, DataType, Value, element_types, f16};

use super::dispatch::with_element;
use crate::error::{Error, Result};

/// The Rust type of a [`DataType`]. A `Vec` of it converts to [`Values`] and back.
pub trait ArrayElement: Value {
    #[doc(hidden)]
    fn wrap(vector: Vec<Self>) -> Values;

    #[doc(hidden)]
    fn unwrap(values: Values) -> Result<Vec<Self>, Values>;
}

/// The type in which [`Values`] stores elements.
macro_rules! stored {
    (Bool) => {
        u8
    };
    ($type:ident) => {
        $type
    };
}

macro_rules! values {
    ($($variant:ident: $type:ident, $name:literal, $class:ident, $wide:ident;)*) => {
        /// A host vector of any [`DataType`]. A boolean is a byte, which is true unless it is 0.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Values {
            $(#[doc = concat!("Values of `", $name, "`.")] $variant(Vec<stored!($type)>),)*
        }

        $(impl ArrayElement for $type {
            fn wrap(vector: Vec<Self>) -> Values {
                Values::$variant(cast_vec(vector))
            }

            fn unwrap(values: Values) -> Result<Vec<Self>, Values> {
                if let Values::$variant(vector) = values { Ok(cast_vec(vector)) } else { Err(values) }
            }
        })*

        impl Values {
            /// The type of the elements.
            pub fn data_type(&self) -> DataType {
                match self { $(Self::$variant(_) => DataType::$variant,)* }
            }

            fn vector(&self) -> &dyn AnyVector {
                match self { $(Self::$variant(values) => values,)* }
            }

            fn vector_mut(&mut self) -> &mut dyn AnyVector {
                match self { $(Self::$variant(values) => values,)* }
            }
        }
    };
}

element_types!(values);

/// What a vector can do whatever its element type is.
trait AnyVector {
    fn bytes(&self) -> &[u8];
    fn bytes_mut(&mut self) -> &mut [u8];
    fn make_room(&mut self, len: usize) -> Result<(), TryReserveError>;
    fn fill_up(&mut self, len: usize);
}

impl<T: Pod> AnyVector for Vec<T> {
    fn bytes(&self) -> &[u8] {
        cast_slice(self)
    }

    fn bytes_mut(&mut self) -> &mut [u8] {
        bytemuck::cast_slice_mut(self)
    }

    fn make_room(&mut self, len: usize) -> Result<(), TryReserveError> {
        self.try_reserve_exact(len)
    }

    fn fill_up(&mut self, len: usize) {
        self.resize(len, T::zeroed());
    }
}

impl<T: ArrayElement> From<Vec<T>> for Values {
    fn from(vector: Vec<T>) -> Self {
        T::wrap(vector)
    }
}

impl Values {
    /// `len` zeros of this type.
    pub fn zeros(data_type: DataType, len: usize) -> Self {
        with_element!(data_type, T => bytemuck::zeroed_vec::<T>(len).into())
    }

    /// An empty vector with room for `len` values. The system gives its pages only as they are written.
    pub fn with_capacity(data_type: DataType, len: usize) -> Result<Self> {
        let mut values = Self::zeros(data_type, 0);
        values.vector_mut().make_room(len).map_err(|_| {
            Error::Busy(format!("there is no host memory for {len} values of {data_type}"))
        })?;
        Ok(values)
    }

    /// Appends zeros until there are `len` values.
    pub fn grow(&mut self, len: usize) {
        let len = len.max(self.len());
        self.vector_mut().fill_up(len);
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.bytes().len() / self.data_type().bytes()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.bytes().is_empty()
    }

    /// The elements as they lie in memory.
    pub fn bytes(&self) -> &[u8] {
        self.vector().bytes()
    }

    /// The elements as they lie in memory, to be written.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        self.vector_mut().bytes_mut()
    }
}
