//! Conversions between element types on the host. None changes a value in silence.

use std::fmt::Debug;

use bytemuck::cast_slice;
use cl_actors_kernels::{Bool, DataType, Value, f16};

use super::dispatch::{with_element, with_type};
use super::scalar::Scalar;
use super::values::{ArrayElement, Values};
use crate::error::{Error, Result};
use crate::message::invalid;

impl Values {
    /// A copy of the values in their [wide](DataType::wide) type.
    #[must_use]
    pub fn widened(&self) -> Self {
        fn widen<T: Value>(bytes: &[u8]) -> Vec<T::Wide> {
            cast_slice::<u8, T>(bytes).iter().map(|&value| value.into()).collect()
        }
        with_element!(self.data_type(), T => widen::<T>(self.bytes()).into())
    }

    /// The values as another type, with no copy if they have it. It is an error if any would change.
    pub fn into_type(self, to: DataType) -> Result<Self> {
        if self.data_type() == to {
            return Ok(self);
        }
        let wide = with_type!(to, T => Self::from(self.convert::<T>(0, None)?));
        match (wide, to) {
            (Self::U32(wide), DataType::Bool) => {
                narrow(&wide, |x| (x <= 1).then(|| Bool::from(x == 1)))
            }
            (Self::U32(wide), DataType::U8) => narrow(&wide, |x| u8::try_from(x).ok()),
            (Self::U32(wide), DataType::U16) => narrow(&wide, |x| u16::try_from(x).ok()),
            (Self::I32(wide), DataType::I8) => narrow(&wide, |x| i8::try_from(x).ok()),
            (Self::I32(wide), DataType::I16) => narrow(&wide, |x| i16::try_from(x).ok()),
            (Self::F32(wide), DataType::F16) => narrow(&wide, |x| {
                Some(f16::from_f32(x)).filter(|half| x.is_nan() || half.to_f32() == x)
            }),
            (wide, _) if wide.data_type() == to => Ok(wide),
            _ => Err(invalid!("values of other types are not converted to {to}")),
        }
    }

    /// As [`into_type`](Self::into_type), for a type that is known at compile time.
    pub fn into_vec<T: ArrayElement>(self) -> Result<Vec<T>> {
        let converted = T::unwrap(self.into_type(T::TYPE)?);
        Ok(converted.unwrap_or_else(|_| unreachable!("the values have just got this type")))
    }

    /// As [`into_vec`](Self::into_vec), for a part of an array that begins at the index `first`. If
    /// `rounded` is given, values may be rounded to a float, and it counts those that were.
    pub fn convert<T: Scalar>(
        self,
        first: usize,
        mut rounded: Option<&mut usize>,
    ) -> Result<Vec<T>> {
        let other =
            match T::unwrap(if self.data_type().is_narrow() { self.widened() } else { self }) {
                Ok(same) => return Ok(same),
                Err(other) => other,
            };
        let mut converted = Vec::with_capacity(other.len());
        with_type!(other.data_type(), Own => {
            for (index, value) in (first..).zip(cast_slice::<u8, Own>(other.bytes())) {
                match (T::nearest(value.exact()), &mut rounded) {
                    (Some(near), _) if near.exact() == value.exact() => converted.push(near),
                    (Some(near), Some(rounded)) => {
                        **rounded += 1;
                        converted.push(near);
                    }
                    _ => return Err(misfit(T::TYPE, value, index)),
                }
            }
        });
        Ok(converted)
    }
}

fn misfit(to: DataType, value: &dyn Debug, index: usize) -> Error {
    invalid!("{to} cannot hold the value {value:?} at index {index}")
}

/// `equal` gives the narrow value that equals a wide one, if there is one.
fn narrow<Wide: Copy + Debug, T: ArrayElement>(
    wide: &[Wide],
    equal: impl Fn(Wide) -> Option<T>,
) -> Result<Values> {
    let mut narrow = Vec::with_capacity(wide.len());
    for (index, value) in wide.iter().enumerate() {
        narrow.push(equal(*value).ok_or_else(|| misfit(T::TYPE, value, index))?);
    }
    Ok(narrow.into())
}
