//! A number of any element type, held without rounding.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Below this, `f64` holds every integer.
pub(crate) const EXACT_INTEGERS: f64 = (1u64 << 53) as f64;

/// A value of any [`Scalar`](crate::Scalar), held exactly. Equal values are equal whatever their forms, and so are NaNs.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub enum Exact {
    /// An integer.
    Integer(i128),
    /// A float.
    Float(f64),
}

impl Exact {
    /// The value as an integer, if it is a whole number.
    pub fn integer(self) -> Option<i128> {
        match self {
            Self::Integer(integer) => Some(integer),
            Self::Float(float) => {
                (float.fract() == 0.0 && float.abs() < 1e38).then_some(float as i128)
            }
        }
    }

    /// The nearest `f64`.
    pub fn float(self) -> f64 {
        match self {
            Self::Integer(integer) => integer as f64,
            Self::Float(float) => float,
        }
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
