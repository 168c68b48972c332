//! The table of element types. Everything else about a type is derived from its row.
//!
//! Six types are numbers that the kernels work in. Each of the others is narrow: it is taken as
//! input, and counts as the number type that it is widened to.

use std::collections::TryReserveError;
use std::convert::identity;
use std::fmt;
use std::str::FromStr;

use bytemuck::{Pod, cast_vec};
use half::f16;
use serde::{Deserialize, Serialize};

use crate::error::{Error, Result};
use crate::message::{invalid, listed, quoted};

macro_rules! element_types {
    ($($variant:ident($stored:ty): $name:literal, $protocol:literal, $c:literal, $number:ident, $widen:expr, $narrow:expr;)*) => {
        /// The type of a tensor's elements.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
        #[serde(rename_all = "lowercase")]
        #[non_exhaustive]
        pub enum DataType {
            $(#[doc = concat!("`", $name, "`, which operations take as [`", stringify!($number), "`](Self::", stringify!($number), ").")] $variant,)*
        }

        /// A host vector of any [`DataType`]. A boolean is a byte, with 0 for false.
        #[derive(Clone, Debug, PartialEq)]
        #[non_exhaustive]
        pub enum Values {
            $(#[doc = concat!("Values of `", $name, "`.")] $variant(Vec<$stored>),)*
        }

        impl DataType {
            /// Every type.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The type's name in Rust and in the configuration.
            pub fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The type's name in the Open Inference Protocol.
            pub fn protocol_name(self) -> &'static str {
                match self { $(Self::$variant => $protocol,)* }
            }

            /// The type in OpenCL C that holds one element.
            pub(crate) fn c_name(self) -> &'static str {
                match self { $(Self::$variant => $c,)* }
            }

            /// The number type that operations take this type as.
            pub fn as_number(self) -> Self {
                match self { $(Self::$variant => Self::$number,)* }
            }

            /// The bytes of one element.
            pub fn size(self) -> usize {
                match self { $(Self::$variant => size_of::<$stored>(),)* }
            }
        }

        impl Values {
            /// `len` zeros of this type.
            pub fn zeros(data_type: DataType, len: usize) -> Self {
                match data_type { $(DataType::$variant => Self::$variant(vec![Default::default(); len]),)* }
            }

            /// The type of the elements.
            pub fn data_type(&self) -> DataType {
                match self { $(Self::$variant(_) => DataType::$variant,)* }
            }

            /// The same values in their [number type](DataType::as_number).
            #[must_use]
            pub fn widened(self) -> Self {
                match self {
                    _ if !self.data_type().is_narrow() => self,
                    $(Self::$variant(values) => Self::$number(values.into_iter().map($widen).collect()),)*
                }
            }

            /// The reverse of [`widened`](Self::widened). It is an error if a value does not fit `to`.
            pub fn narrowed(self, to: DataType) -> Result<Self> {
                match (self, to) {
                    (same, _) if same.data_type() == to => Ok(same),
                    $((Self::$number(values), DataType::$variant) => narrow_each(values, to, $narrow).map(Self::$variant),)*
                    (other, _) => Err(invalid!("{to} is not widened to {}", other.data_type())),
                }
            }

            /// The same memory as unsigned integers of the elements' size.
            pub(crate) fn into_words(self) -> Words {
                match self { $(Self::$variant(values) => Words::of(values),)* }
            }

            pub(super) fn vector(&self) -> &dyn AnyVector {
                match self { $(Self::$variant(values) => values,)* }
            }

            pub(super) fn vector_mut(&mut self) -> &mut dyn AnyVector {
                match self { $(Self::$variant(values) => values,)* }
            }
        }
    };
}

// The native frame numbers the types in this order, so a new one goes at the end. A row has the
// variant and its Rust type; its names in Rust, the protocol and OpenCL C; its number type; and the
// functions to and from that.
element_types! {
    U32(u32): "u32", "UINT32", "uint", U32, identity, Some;
    I32(i32): "i32", "INT32", "int", I32, identity, Some;
    U64(u64): "u64", "UINT64", "ulong", U64, identity, Some;
    I64(i64): "i64", "INT64", "long", I64, identity, Some;
    F32(f32): "f32", "FP32", "float", F32, identity, Some;
    F64(f64): "f64", "FP64", "double", F64, identity, Some;
    Bool(u8): "bool", "BOOL", "uchar", U32, |flag| u32::from(flag != 0), |x| Some(u8::from(x != 0));
    U8(u8): "u8", "UINT8", "uchar", U32, u32::from, |x| x.try_into().ok();
    I8(i8): "i8", "INT8", "char", I32, i32::from, |x| x.try_into().ok();
    U16(u16): "u16", "UINT16", "ushort", U32, u32::from, |x| x.try_into().ok();
    I16(i16): "i16", "INT16", "short", I32, i32::from, |x| x.try_into().ok();
    F16(f16): "f16", "FP16", "half", F32, f32::from, nearest_half;
}

/// A fraction is rounded, but never to zero or an infinity. A whole number is never rounded.
fn nearest_half(value: f32) -> Option<f16> {
    let half = f16::from_f32(value);
    let is_lost = value.fract() == 0.0 || half == f16::ZERO || half.is_infinite();
    (half.to_f32() == value || !is_lost).then_some(half)
}

fn narrow_each<Wide: Copy + fmt::Debug, Narrow>(
    values: Vec<Wide>,
    to: DataType,
    narrow: impl Fn(Wide) -> Option<Narrow>,
) -> Result<Vec<Narrow>> {
    let each = |(index, &value)| {
        narrow(value)
            .ok_or_else(|| invalid!("{to} cannot hold the value {value:?} at index {index}"))
    };
    values.iter().enumerate().map(each).collect()
}

/// A vector that is known only by the size of its elements, which is all that a transfer needs.
pub(crate) enum Words {
    Of8(Vec<u8>),
    Of16(Vec<u16>),
    Of32(Vec<u32>),
    Of64(Vec<u64>),
}

impl Words {
    fn of<T: Pod>(values: Vec<T>) -> Self {
        match size_of::<T>() {
            1 => Self::Of8(cast_vec(values)),
            2 => Self::Of16(cast_vec(values)),
            4 => Self::Of32(cast_vec(values)),
            _ => Self::Of64(cast_vec(values)),
        }
    }
}

/// What a vector can do whatever its element type is.
pub(super) trait AnyVector {
    fn bytes(&self) -> &[u8];
    fn bytes_mut(&mut self) -> &mut [u8];
    fn make_room(&mut self, len: usize) -> Result<(), TryReserveError>;
    fn fill_up(&mut self, len: usize);
}

impl<T: Pod> AnyVector for Vec<T> {
    fn bytes(&self) -> &[u8] {
        bytemuck::cast_slice(self)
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

impl DataType {
    /// The six types that the kernels work in.
    pub const NUMBERS: [Self; 6] =
        [Self::U32, Self::I32, Self::U64, Self::I64, Self::F32, Self::F64];

    /// Whether it is a float of any width.
    pub fn is_float(self) -> bool {
        matches!(self.as_number(), Self::F32 | Self::F64)
    }

    /// Whether it is widened before operations work on it.
    pub fn is_narrow(self) -> bool {
        self != self.as_number()
    }

    /// The type of sums of such values. Integer sums have 64 bits, as in NumPy.
    pub fn of_sums(self) -> Self {
        match self.as_number() {
            Self::U32 => Self::U64,
            Self::I32 => Self::I64,
            wide => wide,
        }
    }

    /// The type that linear algebra works in, for inputs of these types.
    pub fn float_for(types: &[Self]) -> Self {
        if types.iter().all(|own| own.as_number() == Self::F32) { Self::F32 } else { Self::F64 }
    }

    /// The type with this [`protocol_name`](Self::protocol_name).
    pub fn from_protocol_name(name: &str) -> Result<Self> {
        let names = || Self::ALL.iter().map(|known| known.protocol_name());
        let place = names().position(|known| known == name).ok_or_else(|| {
            invalid!("the datatype {} is not one of {}", quoted(name), listed(names()))
        })?;
        Ok(Self::ALL[place])
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// Reads the name of one of the [`NUMBERS`](Self::NUMBERS), in any letter case.
impl FromStr for DataType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::NUMBERS.into_iter().find(|known| known.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| invalid!("{} is not one of {}", quoted(name), listed(Self::NUMBERS)))
    }
}
