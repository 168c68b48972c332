//! Macros that go from a [`DataType`] to its Rust type.

use cl_actors_kernels::{DataType, element_types};

/// Evaluates `$body` with `$T` standing for the [`Scalar`](crate::Scalar) that kernels compute with
/// for a [`DataType`].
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
        $crate::with_type!(@arms $type.wide(), $T, $body, U32 u32 I32 i32 U64 u64 I64 i64 F32 f32 F64 f64)
    };
    (@arms $type:expr, $T:ident, $body:expr, $($variant:ident $rust:ident)*) => {
        match $type {
            $($crate::DataType::$variant => {
                type $T = $rust;
                $body
            })*
            other => unreachable!("{other} was mapped to one of the listed types"),
        }
    };
}

pub(crate) use with_type;

macro_rules! define_with_element {
    ($($variant:ident: $type:ident, $name:literal, $class:ident, $wide:ident;)*) => {
        /// Evaluates `$body` with `$T` standing for a [`DataType`]'s own Rust type.
        macro_rules! with_element {
            ($data_type:expr, $T:ident => $body:expr) => {{
                use cl_actors_kernels::{Bool, f16};
                match $data_type {
                    $(cl_actors_kernels::DataType::$variant => {
                        type $T = $type;
                        $body
                    })*
                }
            }};
        }
        pub(crate) use with_element;
    };
}

element_types!(define_with_element);

/// The unsigned integer of a type's size. Work that only moves values needs no more than these four.
pub(crate) fn bits_type(data_type: DataType) -> DataType {
    [DataType::U8, DataType::U16, DataType::U32, DataType::U64][data_type.bytes().ilog2() as usize]
}

/// Evaluates `$body` with `$T` standing for the Rust type of [`bits_type`].
macro_rules! with_bits {
    ($type:expr, $T:ident => $body:expr) => {
        $crate::with_type!(@arms $crate::element::bits_type($type), $T, $body, U8 u8 U16 u16 U32 u32 U64 u64)
    };
}
pub(crate) use with_bits;
