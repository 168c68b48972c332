//! Element types, and values of any of them.

use std::fmt;
use std::str::FromStr;

use cl_actors_kernels::Number;
use serde::{Deserialize, Serialize};

use super::Values;
use crate::error::{Error, Result, invalid, listed, quoted};

/// Below this, `f64` holds every integer.
pub(crate) const EXACT_INTEGERS: f64 = (1u64 << 53) as f64;

/// The type of a tensor's elements.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum DataType {
    /// `u32`
    U32,
    /// `i32`
    I32,
    /// `u64`
    U64,
    /// `i64`
    I64,
    /// `f32`
    F32,
    /// `f64`
    F64,
    /// A byte of 0 or 1. Jobs take it as a `u32`.
    Bool,
}

/// Evaluates `$body` with `$T` standing for the [`Scalar`] that holds a [`DataType`].
///
/// ```
/// use cl_actors_service::{DataType, with_type};
///
/// assert_eq!(with_type!(DataType::F64, T => size_of::<T>()), 8);
/// ```
#[macro_export]
macro_rules! with_type {
    ($type:expr, $T:ident => $body:expr) => {
        $crate::with_type!(@arms $type, $T, $body, [U32 Bool] u32 [I32] i32 [U64] u64 [I64] i64 [F32] f32 [F64] f64)
    };
    (@arms $type:expr, $T:ident, $body:expr, $([$($variant:ident)*] $rust:ident)*) => {
        match $type {
            $($($crate::DataType::$variant)|* => {
                type $T = $rust;
                $body
            })*
        }
    };
}

impl DataType {
    /// The six types of numbers.
    pub const NUMBERS: [Self; 6] =
        [Self::U32, Self::I32, Self::U64, Self::I64, Self::F32, Self::F64];

    /// Whether it is `f32` or `f64`.
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }

    /// The type of its sums: integers have 64 bits, as in NumPy.
    pub fn of_sums(self) -> Self {
        match self {
            Self::U32 | Self::Bool => Self::U64,
            Self::I32 => Self::I64,
            wide => wide,
        }
    }

    /// The type that the jobs of linear algebra work in, for inputs of these types.
    pub fn float_for(types: &[Self]) -> Self {
        if types.iter().all(|&own| own == Self::F32) { Self::F32 } else { Self::F64 }
    }

    /// Its name in Rust, and in the configuration.
    pub fn name(self) -> &'static str {
        if self == Self::Bool { "bool" } else { with_type!(self, T => T::RUST_NAME) }
    }

    /// Its name in the Open Inference Protocol.
    pub(crate) fn protocol_name(self) -> &'static str {
        ["UINT32", "INT32", "UINT64", "INT64", "FP32", "FP64", "BOOL"][self as usize]
    }

    pub(crate) fn from_protocol_name(name: &str) -> Result<Self> {
        let all = || Self::NUMBERS.into_iter().chain([Self::Bool]);
        all().find(|known| known.protocol_name() == name).ok_or_else(|| {
            invalid!(
                "the datatype {} is not one of {}",
                quoted(name),
                listed(all().map(Self::protocol_name))
            )
        })
    }

    /// The number type that jobs take it as.
    pub(crate) fn as_number(self) -> Self {
        with_type!(self, T => T::TYPE)
    }

    pub(crate) fn size(self) -> usize {
        if self == Self::Bool { 1 } else { with_type!(self, T => size_of::<T>()) }
    }
}

impl fmt::Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl FromStr for DataType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::NUMBERS.into_iter().find(|known| known.name().eq_ignore_ascii_case(name));
        found.ok_or_else(|| invalid!("{} is not one of {}", quoted(name), listed(Self::NUMBERS)))
    }
}

/// A value of any [`Scalar`], exactly. Equal values are equal whatever their forms, and so are NaNs.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Exact {
    /// An integer.
    Integer(i128),
    /// A float.
    Float(f64),
}

impl Exact {
    pub(crate) fn integer(self) -> Option<i128> {
        match self {
            Self::Integer(integer) => Some(integer),
            Self::Float(float) => {
                (float.fract() == 0.0 && float.abs() < 1e38).then_some(float as i128)
            }
        }
    }

    pub(crate) fn float(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Float(float) => float,
        }
    }

    /// As a `T`. Only a float may be rounded, only to a float, and never to zero. A float from 2^53
    /// on is refused as an integer, since it may stand for any of several.
    pub(crate) fn to<T: Scalar>(self) -> Result<T> {
        let is_faithful = |near: &T| match self {
            Self::Integer(_) => near.exact() == self,
            Self::Float(float) if T::FLOAT => float == 0.0 || *near != T::default(),
            Self::Float(float) => float.abs() < EXACT_INTEGERS,
        };
        T::nearest(self)
            .filter(is_faithful)
            .ok_or_else(|| invalid!("{} cannot hold {self}", T::TYPE))
    }
}

impl PartialEq for Exact {
    fn eq(&self, other: &Self) -> bool {
        match (*self, *other) {
            (Self::Float(a), Self::Float(b)) => a == b || (a.is_nan() && b.is_nan()),
            _ => self.integer() == other.integer(),
        }
    }
}

impl fmt::Display for Exact {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(integer) => write!(f, "{integer}"),
            Self::Float(float) => write!(f, "{float:?}"),
        }
    }
}

/// One of the six types of numbers.
pub trait Scalar: Number + FromStr {
    /// Which.
    const TYPE: DataType;

    /// Its value.
    fn exact(self) -> Exact;

    /// The nearest value. `None` if that is out of range or, for an integer, not the same.
    fn nearest(value: Exact) -> Option<Self>;

    #[doc(hidden)]
    fn wrap(vector: Vec<Self>) -> Values;

    #[doc(hidden)]
    fn unwrap(values: Values) -> Result<Vec<Self>, Values>;
}

macro_rules! scalars {
    ($($type:ident $variant:ident $form:ident, |$value:ident| $nearest:expr;)*) => {$(
        impl Scalar for $type {
            const TYPE: DataType = DataType::$variant;

            fn exact(self) -> Exact {
                Exact::$form(self.into())
            }

            fn nearest($value: Exact) -> Option<Self> {
                $nearest
            }

            fn wrap(vector: Vec<Self>) -> Values {
                Values::$variant(vector)
            }

            fn unwrap(values: Values) -> Result<Vec<Self>, Values> {
                if let Values::$variant(vector) = values { Ok(vector) } else { Err(values) }
            }
        }
    )*};
}

scalars! {
    u32 U32 Integer, |value| value.integer()?.try_into().ok();
    i32 I32 Integer, |value| value.integer()?.try_into().ok();
    u64 U64 Integer, |value| value.integer()?.try_into().ok();
    i64 I64 Integer, |value| value.integer()?.try_into().ok();
    f32 F32 Float, |value| match value {
        Exact::Integer(integer) => Some(integer as f32),
        Exact::Float(float) => Some(float as f32).filter(|near| near.is_finite() == float.is_finite()),
    };
    f64 F64 Float, |value| Some(value.float());
}
