//! Arrays whose element type is known only at run time.

use std::fmt;

use anyhow::{Result, bail};
use cl_actors_kernels::Number;
use clap::ValueEnum;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Type {
    U32,
    I32,
    U64,
    I64,
    F32,
    F64,
}

/// Evaluates `$body` with `$T` standing for the Rust type of a [`Type`].
macro_rules! with_type {
    ($type:expr, $T:ident => $body:expr) => {
        $crate::array::with_type!(@arms $type, $T, $body, U32 u32 I32 i32 U64 u64 I64 i64 F32 f32 F64 f64)
    };
    (@arms $type:expr, $T:ident, $body:expr, $($variant:ident $rust:ident)*) => {
        match $type {
            $($crate::array::Type::$variant => {
                type $T = $rust;
                $body
            })*
        }
    };
}
pub(crate) use with_type;

impl Type {
    pub fn is_float(self) -> bool {
        matches!(self, Self::F32 | Self::F64)
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(with_type!(self, T => T::RUST_NAME))
    }
}

/// A value of any [`Type`], exactly.
#[derive(Clone, Copy, Debug)]
pub enum Exact {
    Integer(i128),
    Float(f64),
}

impl Exact {
    fn integer(self) -> Option<i128> {
        match self {
            Self::Integer(integer) => Some(integer),
            Self::Float(float) => (float.fract() == 0.0).then_some(float as i128),
        }
    }

    pub fn equals(self, other: Self) -> bool {
        match (self, other) {
            (Self::Float(a), Self::Float(b)) => a == b || (a.is_nan() && b.is_nan()),
            _ => self.integer() == other.integer(),
        }
    }
}

/// An element of a file.
pub trait Scalar: Number + std::str::FromStr + npyz::AutoSerialize {
    const TYPE: Type;

    fn exact(self) -> Exact;

    /// The nearest value. `None` if that is out of range or, for an integer, not the same.
    fn nearest(value: Exact) -> Option<Self>;
}

macro_rules! scalars {
    (integers: $($integer:ident $integer_type:ident),*; floats: $($float:ident $float_type:ident),*) => {
        $(impl Scalar for $integer {
            const TYPE: Type = Type::$integer_type;

            fn exact(self) -> Exact {
                Exact::Integer(self.into())
            }

            fn nearest(value: Exact) -> Option<Self> {
                value.integer()?.try_into().ok()
            }
        })*
        $(impl Scalar for $float {
            const TYPE: Type = Type::$float_type;

            fn exact(self) -> Exact {
                Exact::Float(self.into())
            }

            fn nearest(value: Exact) -> Option<Self> {
                match value {
                    Exact::Integer(integer) => Some(integer as Self),
                    Exact::Float(float) => Some(float as Self).filter(|near| near.is_finite() == float.is_finite()),
                }
            }
        })*
    };
}

scalars!(integers: u32 U32, i32 I32, u64 U64, i64 I64; floats: f32 F32, f64 F64);

/// A vector of one of the six types.
pub struct Values {
    element: Type,
    vector: Box<dyn std::any::Any + Send>,
}

impl<T: Scalar> From<Vec<T>> for Values {
    fn from(vector: Vec<T>) -> Self {
        Self { element: T::TYPE, vector: Box::new(vector) }
    }
}

impl Values {
    pub fn element(&self) -> Type {
        self.element
    }

    /// The values as `T`. They may be rounded to a float only if `rounded` is there to count that.
    /// An error counts places from `first`.
    pub fn convert<T: Scalar>(self, first: usize, rounded: Option<&mut usize>) -> Result<Vec<T>> {
        match self.vector.downcast::<Vec<T>>() {
            Ok(same) => Ok(*same),
            Err(other) => with_type!(self.element, From => {
                convert::<From, T>(other.downcast_ref::<Vec<From>>().expect("the element type describes the vector"), first, rounded)
            }),
        }
    }
}

fn convert<From: Scalar, To: Scalar>(
    values: &[From],
    first: usize,
    mut rounded: Option<&mut usize>,
) -> Result<Vec<To>> {
    let mut converted = Vec::with_capacity(values.len());
    for (index, value) in (first..).zip(values) {
        match (To::nearest(value.exact()), &mut rounded) {
            (Some(near), _) if near.exact().equals(value.exact()) => converted.push(near),
            (Some(near), Some(rounded)) => {
                **rounded += 1;
                converted.push(near);
            }
            _ => bail!(
                "{} cannot hold the value {value:?} at index {index}; choose a type with --type",
                To::TYPE
            ),
        }
    }
    Ok(converted)
}

pub fn note_rounding(name: &str, rounded: usize, element: Type) {
    if rounded > 0 {
        crate::note(format_args!("{name}: rounded {rounded} of the values to {element}"));
    }
}
