//! Ties each of the six number types in Rust to its [`DataType`].

use std::str::FromStr;

use cl_actors_kernels::Number;

use super::exact::{EXACT_INTEGERS, Exact};
use super::table::{DataType, Values};
use crate::error::Result;
use crate::message::invalid;

/// Evaluates `$body` with `$T` standing for the [`Scalar`] that operations take a [`DataType`] as.
///
/// ```
/// use cl_actors_arrays::{DataType, with_type};
///
/// assert_eq!(with_type!(DataType::F64, T => size_of::<T>()), 8);
/// assert_eq!(with_type!(DataType::U8, T => size_of::<T>()), 4);
/// ```
#[macro_export]
macro_rules! with_type {
    ($type:expr, $T:ident => $body:expr) => {
        $crate::with_type!(@arms $type, $T, $body, U32 u32 I32 i32 U64 u64 I64 i64 F32 f32 F64 f64)
    };
    (@arms $type:expr, $T:ident, $body:expr, $($variant:ident $rust:ident)*) => {
        match $type.as_number() {
            $($crate::DataType::$variant => {
                type $T = $rust;
                $body
            })*
            _ => unreachable!("every type is taken as one of the six numbers"),
        }
    };
}

impl Exact {
    /// The value as a `T`. Only a float may be rounded, only to a float, and never to zero. A float from 2^53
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

/// One of the six types of numbers.
pub trait Scalar: Number + FromStr {
    /// The type as a value.
    const TYPE: DataType;

    /// The number, without rounding.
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
