//! The one table of element types.

use std::fmt::{self, Debug, Display};
use std::ops::{Add, RangeInclusive, Sub};
use std::str::FromStr;

use cl_actors::bytemuck::{Pod, Zeroable};
use cl_actors::{Device, Element, Error, Result, f16};

/// Calls a macro with the table of element types. A row is `Variant: type, "name", Class, wide type;`,
/// and the types are in scope if `Bool` and `f16` are.
#[macro_export]
macro_rules! element_types {
    ($callback:ident) => {
        $callback! {
            Bool: Bool, "bool", Boolean, u32;
            U8: u8, "u8", Unsigned, u32;
            I8: i8, "i8", Signed, i32;
            U16: u16, "u16", Unsigned, u32;
            I16: i16, "i16", Signed, i32;
            U32: u32, "u32", Unsigned, u32;
            I32: i32, "i32", Signed, i32;
            U64: u64, "u64", Unsigned, u64;
            I64: i64, "i64", Signed, i64;
            F16: f16, "f16", Float, f32;
            F32: f32, "f32", Float, f32;
            F64: f64, "f64", Float, f64;
        }
    };
}

/// What an element's bits mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Class {
    /// A truth value, which counts as 0 or 1.
    Boolean,
    /// An integer without a sign.
    Unsigned,
    /// An integer in two's complement.
    Signed,
    /// An IEEE 754 float.
    Float,
}

/// A type that the jobs take as input: an integer of 8 to 64 bits, `f16`, `f32`, `f64` or [`Bool`].
#[expect(private_bounds)]
pub trait Value: Element + PartialOrd + Default + Debug + Display + Sealed {
    /// Its row in the table.
    const TYPE: DataType;

    /// The type that kernels compute with: itself, or for a type below 32 bits the one that holds it.
    type Wide: Holds<Self>;
}

trait Sealed {}

macro_rules! table {
    ($($variant:ident: $type:ident, $name:literal, $class:ident, $wide:ident;)*) => {
        /// A [`Value`] type, known at run time.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize, serde::Deserialize)]
        #[serde(rename_all = "lowercase")]
        pub enum DataType {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl DataType {
            /// Every type.
            pub const ALL: &[Self] = &[$(Self::$variant),*];

            /// The type's name, as Rust has it.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The size of an element.
            pub const fn bytes(self) -> usize {
                match self { $(Self::$variant => size_of::<$type>(),)* }
            }

            /// What its bits mean.
            pub const fn class(self) -> Class {
                match self { $(Self::$variant => Class::$class,)* }
            }

            /// See [`Value::Wide`].
            pub const fn wide(self) -> Self {
                match self { $(Self::$variant => $wide::TYPE,)* }
            }

            /// The type that holds its bits in OpenCL C. A device need not have variables of `half`.
            pub const fn in_kernels(self) -> &'static str {
                match self.as_stored() { $(Self::$variant => <$type as Element>::NAME,)* }
            }
        }

        $(
            impl Sealed for $type {}

            impl Value for $type {
                const TYPE: DataType = DataType::$variant;
                type Wide = $wide;
            }
        )*
    };
}

element_types!(table);

impl DataType {
    /// The types that results can have; see [`Number`].
    pub const NUMBERS: [Self; 6] =
        [Self::U32, Self::I32, Self::U64, Self::I64, Self::F32, Self::F64];

    /// Whether it is a float of any width.
    pub fn is_float(self) -> bool {
        self.class() == Class::Float
    }

    /// Whether it has fewer than 32 bits, so that kernels widen it as they load it.
    pub fn is_narrow(self) -> bool {
        self != self.wide()
    }

    /// The values of an integer type, or 0 and 1 for booleans. `None` for a float.
    pub fn integers(self) -> Option<RangeInclusive<i128>> {
        let count = 1i128 << (8 * self.bytes());
        match self.class() {
            Class::Boolean => Some(0..=1),
            Class::Unsigned => Some(0..=count - 1),
            Class::Signed => Some(-count / 2..=count / 2 - 1),
            Class::Float => None,
        }
    }

    /// The type of sums of such values. Integer sums have 64 bits, as in NumPy.
    pub fn of_sums(self) -> Self {
        match self.wide() {
            Self::U32 => Self::U64,
            Self::I32 => Self::I64,
            wide => wide,
        }
    }

    /// The type that linear algebra works in, for inputs of these types. As in NumPy, integers of up
    /// to 16 bits do not widen an `f32`, and integers alone give `f64`.
    pub fn float_for(types: &[Self]) -> Self {
        let fits_f32 = types.iter().all(|&own| own.is_narrow() || own == Self::F32);
        if fits_f32 && types.iter().any(|own| own.is_float()) { Self::F32 } else { Self::F64 }
    }

    /// The unsigned integer of the same size.
    pub(crate) const fn unsigned(self) -> Self {
        [Self::U8, Self::U16, Self::U32, Self::U64][self.bytes().ilog2() as usize]
    }

    /// The type that kernels use to copy such values without changing their bits.
    pub(crate) const fn as_stored(self) -> Self {
        if matches!(self, Self::Bool | Self::F16) { self.unsigned() } else { self }
    }
}

impl Display for DataType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Reads a type's [`name`](DataType::name), in any letter case.
impl FromStr for DataType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.iter().find(|known| known.name().eq_ignore_ascii_case(name));
        found.copied().ok_or_else(|| {
            let known = Vec::from_iter(Self::ALL.iter().map(|known| known.name())).join(", ");
            Error::invalid(format!("{name:?} is not one of {known}"))
        })
    }
}

/// A boolean as NumPy stores it: a byte, which is true unless it is 0. Rust's `bool` cannot be an
/// element, since not every byte is one.
#[derive(Clone, Copy, Debug, Default, Pod, Zeroable)]
#[bytemuck(crate = "cl_actors::bytemuck")]
#[repr(transparent)]
pub struct Bool(u8);

impl Element for Bool {
    const NAME: &'static str = "uchar";
}

impl From<bool> for Bool {
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

macro_rules! from_bool {
    ($($type:ty),*) => {$(
        impl From<Bool> for $type {
            fn from(value: Bool) -> Self {
                (value.0 != 0).into()
            }
        }
    )*};
}

from_bool!(bool, u32, u64, i64);

impl PartialEq for Bool {
    fn eq(&self, other: &Self) -> bool {
        bool::from(*self) == bool::from(*other)
    }
}

impl PartialOrd for Bool {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        bool::from(*self).partial_cmp(&bool::from(*other))
    }
}

impl Display for Bool {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(&bool::from(*self), f)
    }
}

/// A type that sums and other results can have: `u32`, `i32`, `u64`, `i64`, `f32` or `f64`.
pub trait Number: Value<Wide = Self> {
    /// The type's name in Rust.
    const RUST_NAME: &'static str = Self::TYPE.name();
    /// Whether it is a float.
    const FLOAT: bool = matches!(Self::TYPE.class(), Class::Float);
    /// Whether it has negative values.
    const SIGNED: bool = !matches!(Self::TYPE.class(), Class::Unsigned);
    /// The least value; for a float, minus infinity.
    const LEAST: Self;
    /// The greatest value; for a float, infinity.
    const GREATEST: Self;
    /// The value whose addition changes no bits: 0, or for a float -0.0.
    const NOTHING: Self;
}

macro_rules! numbers {
    ($($type:ident),*: $least:ident, $greatest:ident, $nothing:expr) => {$(
        impl Number for $type {
            const LEAST: Self = $type::$least;
            const GREATEST: Self = $type::$greatest;
            const NOTHING: Self = $nothing;
        }
    )*};
}

numbers!(u32, i32, u64, i64: MIN, MAX, 0);
numbers!(f32, f64: NEG_INFINITY, INFINITY, -0.0);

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

/// A type that results can have when the values are `T`: its [`Wide`](Value::Wide) type, or the 64-bit
/// counterpart of that. Booleans, `u8` and `u16` also go into `i64`.
#[diagnostic::on_unimplemented(
    message = "results of type `{Self}` cannot be made from values of type `{T}`",
    note = "results have 32 or 64 bits, at least as many as the values, and are of the same class: unsigned, signed or float"
)]
pub trait Holds<T: Value>: Number + From<T> {}

impl<T: Number> Holds<T> for T {}

macro_rules! holds {
    ($($result:ty: $($value:ty),*;)*) => {$($(impl Holds<$value> for $result {})*)*};
}

holds! {
    u32: Bool, u8, u16;
    u64: Bool, u8, u16, u32;
    i32: i8, i16;
    i64: Bool, u8, u16, i8, i16, i32;
    f32: f16;
    f64: f16, f32;
}

/// A number's bits, as a kernel's `ulong` argument.
pub(crate) fn bits_of<T: Number>(value: T) -> u64 {
    use cl_actors::bytemuck::try_cast;
    try_cast(value).or_else(|_| try_cast::<T, u32>(value).map(u64::from)).unwrap_or_default()
}

/// Refuses `double`, and vectors of it, on a device without it.
pub(crate) fn require(opencl_type: &str, device: &Device) -> Result<()> {
    if opencl_type.trim_end_matches(char::is_numeric) == f64::NAME && !device.info().has_f64 {
        return Err(Error::Unsupported(format!(
            "{} has no f64; use f32, or another device",
            device.name()
        )));
    }
    Ok(())
}
