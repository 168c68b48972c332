//! The six types that kernels compute with, and their values as exact numbers.

use std::str::FromStr;

use cl_actors_kernels::{Number, f16};

use super::exact::{EXACT_INTEGERS, Exact};
use super::values::ArrayElement;
use crate::error::Result;
use crate::message::invalid;

impl Exact {
    /// Converts the value to `T`. Only a float-to-float conversion may round, and never to zero. A
    /// float of 2^53 or more is refused as an integer, since it may already have been rounded.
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

    /// Converts the value to `f16`. Only a float may round, and never to zero or an infinity.
    pub fn to_half(self) -> Result<f16> {
        let half = f16::from_f64(self.float());
        let may_round = matches!(self, Self::Float(_)) && half != f16::ZERO && !half.is_infinite();
        let is_faithful = may_round || Self::Float(half.to_f64()) == self;
        is_faithful.then_some(half).ok_or_else(|| invalid!("f16 cannot hold {self}"))
    }
}

/// `u32`, `i32`, `u64`, `i64`, `f32` or `f64`: a type that parameters and sums can have.
pub trait Scalar: Number + ArrayElement + FromStr {
    /// The number, without rounding.
    fn exact(self) -> Exact;

    /// The nearest value. `None` if that is out of range or, for an integer, not the same.
    fn nearest(value: Exact) -> Option<Self>;
}

macro_rules! scalars {
    ($($type:ident $form:ident, |$value:ident| $nearest:expr;)*) => {$(
        impl Scalar for $type {
            fn exact(self) -> Exact {
                Exact::$form(self.into())
            }

            fn nearest($value: Exact) -> Option<Self> {
                $nearest
            }
        }
    )*};
}

scalars! {
    u32 Integer, |value| value.integer()?.try_into().ok();
    i32 Integer, |value| value.integer()?.try_into().ok();
    u64 Integer, |value| value.integer()?.try_into().ok();
    i64 Integer, |value| value.integer()?.try_into().ok();
    f32 Float, |value| match value {
        Exact::Integer(integer) => Some(integer as f32),
        Exact::Float(float) => Some(float as f32).filter(|near| near.is_finite() == float.is_finite()),
    };
    f64 Float, |value| Some(value.float());
}
