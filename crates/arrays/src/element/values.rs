//! What can be done with a host vector of any element type.

use bytemuck::cast_slice;

use super::scalar::Scalar;
use super::table::{DataType, Values};
use crate::error::{Error, Result};
use crate::message::invalid;
use crate::with_type;

impl<T: Scalar> From<Vec<T>> for Values {
    fn from(vector: Vec<T>) -> Self {
        T::wrap(vector)
    }
}

impl Values {
    /// An empty vector with room for `len` values. The system gives its pages only as they are written.
    pub fn with_capacity(data_type: DataType, len: usize) -> Result<Self> {
        let mut values = Self::zeros(data_type, 0);
        values.vector_mut().make_room(len).map_err(|_| {
            Error::Busy(format!("there is no host memory for {len} values of {data_type}"))
        })?;
        Ok(values)
    }

    /// Appends zeros until there are `len` values.
    pub fn grow(&mut self, len: usize) {
        let len = len.max(self.len());
        self.vector_mut().fill_up(len);
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.bytes().len() / self.data_type().size()
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.bytes().is_empty()
    }

    /// The elements as they lie in memory.
    pub fn bytes(&self) -> &[u8] {
        self.vector().bytes()
    }

    /// The elements as they lie in memory, to be written.
    pub fn bytes_mut(&mut self) -> &mut [u8] {
        self.vector_mut().bytes_mut()
    }

    /// The values as `T`, with no copy if that is their type. It is an error if any would change.
    pub fn into_vec<T: Scalar>(self) -> Result<Vec<T>> {
        self.convert(0, None)
    }

    /// As [`into_vec`](Self::into_vec), for a part of an array that begins at the index `first`. If
    /// `rounded` is given, values may be rounded to a float, and it counts those that were.
    pub fn convert<T: Scalar>(
        self,
        first: usize,
        mut rounded: Option<&mut usize>,
    ) -> Result<Vec<T>> {
        let other = match T::unwrap(self.widened()) {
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
                    _ => return Err(invalid!("{} cannot hold the value {value:?} at index {index}", T::TYPE)),
                }
            }
        });
        Ok(converted)
    }
}
