//! The element types of the ready-made jobs.

use std::fmt::{Debug, Display};
use std::ops::{Add, Sub};

use cl_actors::{Device, Element, Error, Result};

mod sealed {
    pub trait Sealed {}
}

/// `u32`, `i32`, `u64`, `i64`, `f32` or `f64`.
pub trait Number: Element + PartialOrd + Default + Debug + Display + sealed::Sealed {
    /// The unsigned integer of the same size.
    type Bits: Number;

    /// The type's name in Rust.
    const RUST_NAME: &'static str;
    /// Whether it is a float.
    const FLOAT: bool;
    /// Whether it has negative values.
    const SIGNED: bool;
    /// The least value; for a float, minus infinity.
    const LEAST: Self;
    /// The greatest value; for a float, infinity.
    const GREATEST: Self;
    /// The value whose addition changes no bits: 0, or for a float -0.0.
    const NOTHING: Self;
}

macro_rules! numbers {
    ($($type:ident: $bits:ty, $float:literal, $least:ident, $greatest:ident, $nothing:expr;)*) => {$(
        impl sealed::Sealed for $type {}

        impl Number for $type {
            type Bits = $bits;

            const RUST_NAME: &'static str = stringify!($type);
            const FLOAT: bool = $float;
            const SIGNED: bool = $type::MIN != $nothing;
            const LEAST: Self = $type::$least;
            const GREATEST: Self = $type::$greatest;
            const NOTHING: Self = $nothing;
        }
    )*};
}

numbers! {
    u32: u32, false, MIN, MAX, 0;
    i32: u32, false, MIN, MAX, 0;
    u64: u64, false, MIN, MAX, 0;
    i64: u64, false, MIN, MAX, 0;
    f32: u32, true, NEG_INFINITY, INFINITY, -0.0;
    f64: u64, true, NEG_INFINITY, INFINITY, -0.0;
}

/// `f32` or `f64`.
pub trait Float: Number + From<f32> + Into<f64> + Add<Output = Self> + Sub<Output = Self> {
    /// The vector type of two.
    type Pair: Element;
}

impl Float for f32 {
    type Pair = [f32; 2];
}

impl Float for f64 {
    type Pair = [f64; 2];
}

/// A type that results can have when the values are `T`: `T` itself, or its 64-bit counterpart.
#[diagnostic::on_unimplemented(
    message = "results of type `{Self}` cannot be made from values of type `{T}`",
    note = "results have the values' type, or are u64 for u32, i64 for i32, or f64 for f32"
)]
pub trait Holds<T: Number>: Number + From<T> {}

impl<T: Number> Holds<T> for T {}
impl Holds<u32> for u64 {}
impl Holds<i32> for i64 {}
impl Holds<f32> for f64 {}

/// Refuses `f64`, and vectors of it, on a device without it.
pub(crate) fn require<T: Element>(device: &Device) -> Result<()> {
    if T::NAME.trim_end_matches(char::is_numeric) == f64::NAME && !device.info().has_f64 {
        return Err(Error::Unsupported(format!(
            "{} has no f64; use f32, or another device",
            device.name()
        )));
    }
    Ok(())
}
