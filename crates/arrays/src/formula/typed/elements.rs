//! What the compiler knows of element types and ranks.

use cl_actors_kernels::{Bool, element_types, f16};

use crate::element::ArrayElement;

/// A type that a formula's values can have: an integer of 8 to 64 bits, `f16`, `f32`, `f64` or [`Bool`].
pub trait Element: ArrayElement {
    /// The type of a sum, as in NumPy: `u64` for unsigned integers, `i64` for other integers and for
    /// booleans, and for a float itself.
    type Sum: Element;
    /// The type of a mean: for a float itself, and else `f64`.
    type Mean: Real;
}

/// An element type with arithmetic, which is any but [`Bool`].
pub trait Numeric: Element {}

/// An integer type.
pub trait Integer: Numeric + Logical {}

/// A float type.
#[diagnostic::on_unimplemented(
    message = "this needs floats, but the elements are `{Self}`",
    note = "cast them with `.cast::<f64>()`, or divide integers with `floor_div`"
)]
pub trait Real: Numeric {}

/// An element type with `&`, `|`, `^` and `!`: an integer or [`Bool`].
pub trait Logical: Element {}

macro_rules! element {
    ($type:ident Boolean) => { element!($type i64 f64: Logical); };
    ($type:ident Unsigned) => { element!($type u64 f64: Numeric Logical Integer); };
    ($type:ident Signed) => { element!($type i64 f64: Numeric Logical Integer); };
    ($type:ident Float) => { element!($type $type $type: Numeric Real); };
    ($type:ident $sum:ident $mean:ident: $($class:ident)*) => {
        impl Element for $type {
            type Sum = $sum;
            type Mean = $mean;
        }
        $(impl $class for $type {})*
    };
}

macro_rules! elements {
    ($($variant:ident: $type:ident, $name:literal, $class:ident, $wide:ident;)*) => {
        $(element!($type $class);)*
    };
}

element_types!(elements);

/// Whether a value is [`One`] number or an array of [`Many`].
pub trait Rank: Copy + 'static {
    /// The rank of a function of values of this rank and of the rank `R`.
    type With<R: Rank>: Rank;
}

/// The rank of a [`Scalar`](super::Scalar).
#[derive(Clone, Copy, Debug)]
pub enum One {}

/// The rank of an [`Array`](super::Array).
#[derive(Clone, Copy, Debug)]
pub enum Many {}

impl Rank for One {
    type With<R: Rank> = R;
}

impl Rank for Many {
    type With<R: Rank> = Many;
}
