//! Arrays whose element type is known only at run time.

use bytemuck::{cast_slice, cast_slice_mut};

use super::{DataType, Scalar};
use crate::error::{Error, Result, ensure, invalid};
use crate::with_type;

pub(crate) const MOST_DIMENSIONS: usize = 8;

/// A vector of any [`DataType`].
#[derive(Clone, Debug, PartialEq)]
pub enum Values {
    /// Of `u32`.
    U32(Vec<u32>),
    /// Of `i32`.
    I32(Vec<i32>),
    /// Of `u64`.
    U64(Vec<u64>),
    /// Of `i64`.
    I64(Vec<i64>),
    /// Of `f32`.
    F32(Vec<f32>),
    /// Of `f64`.
    F64(Vec<f64>),
    /// Of booleans, with 0 for false.
    Bool(Vec<u8>),
}

macro_rules! with_vector {
    ($values:expr, $vector:ident => $body:expr) => {
        with_vector!(@arms $values, $vector, $body, U32 I32 U64 I64 F32 F64 Bool)
    };
    (@arms $values:expr, $vector:ident, $body:expr, $($variant:ident)*) => {
        match $values { $(Values::$variant($vector) => $body,)* }
    };
}

impl<T: Scalar> From<Vec<T>> for Values {
    fn from(vector: Vec<T>) -> Self {
        T::wrap(vector)
    }
}

impl Values {
    pub(crate) fn zeros(data_type: DataType, len: usize) -> Self {
        match data_type {
            DataType::Bool => Self::Bool(vec![0; len]),
            number => with_type!(number, T => vec![T::default(); len].into()),
        }
    }

    /// An empty vector with room for `len` values. The system gives its pages only as they are written.
    pub(crate) fn with_capacity(data_type: DataType, len: usize) -> Result<Self> {
        let mut values = Self::zeros(data_type, 0);
        with_vector!(&mut values, vector => vector.try_reserve_exact(len)).map_err(|_| {
            Error::Busy(format!("there is no host memory for {len} values of {data_type}"))
        })?;
        Ok(values)
    }

    /// Appends zeros until there are `len` values.
    pub(crate) fn grow(&mut self, len: usize) {
        with_vector!(self, vector => vector.resize(len, Default::default()));
    }

    /// The type of the elements.
    pub fn data_type(&self) -> DataType {
        match self {
            Self::U32(_) => DataType::U32,
            Self::I32(_) => DataType::I32,
            Self::U64(_) => DataType::U64,
            Self::I64(_) => DataType::I64,
            Self::F32(_) => DataType::F32,
            Self::F64(_) => DataType::F64,
            Self::Bool(_) => DataType::Bool,
        }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        with_vector!(self, vector => vector.len())
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        with_vector!(self, vector => cast_slice(vector))
    }

    pub(crate) fn bytes_mut(&mut self) -> &mut [u8] {
        with_vector!(self, vector => cast_slice_mut(vector))
    }

    /// The values as `T`, with no copy if that is their type. It is an error if any would change.
    pub fn into_vec<T: Scalar>(self) -> Result<Vec<T>> {
        self.convert(0, None)
    }

    /// The same for a part of an array that begins at index `first`. If `rounded` is there to count
    /// them, values may be rounded to a float.
    pub fn convert<T: Scalar>(
        self,
        first: usize,
        mut rounded: Option<&mut usize>,
    ) -> Result<Vec<T>> {
        let other = match T::unwrap(self) {
            Ok(same) => return Ok(same),
            Err(Self::Bool(flags)) => {
                let one = T::nearest(1u32.exact()).expect("every type holds 1");
                let number = |flag| if flag == 0 { T::default() } else { one };
                return Ok(flags.into_iter().map(number).collect());
            }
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

/// Values in row-major order, and their shape. A `Vec` converts to one of one dimension.
#[derive(Clone, Debug, PartialEq)]
pub struct Tensor {
    pub(crate) shape: Vec<usize>,
    pub(crate) values: Values,
}

impl Tensor {
    /// An error unless the shape has that many values.
    pub fn new(shape: impl Into<Vec<usize>>, values: impl Into<Values>) -> Result<Self> {
        let (shape, values) = (shape.into(), values.into());
        let count = count_of(&shape)?;
        ensure!(
            count == values.len(),
            "the shape {shape:?} has {count} values, but {} are given",
            values.len()
        );
        Ok(Self { shape, values })
    }

    /// The size of each dimension.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The values.
    pub fn values(&self) -> &Values {
        &self.values
    }

    /// Gives up the shape.
    pub fn into_values(self) -> Values {
        self.values
    }
}

impl From<Values> for Tensor {
    fn from(values: Values) -> Self {
        Self { shape: vec![values.len()], values }
    }
}

impl<T: Scalar> From<Vec<T>> for Tensor {
    fn from(vector: Vec<T>) -> Self {
        Values::from(vector).into()
    }
}

/// The number of values in a shape. Any of its sizes multiply, also by an element's, without overflow.
pub(crate) fn count_of(shape: &[usize]) -> Result<usize> {
    ensure!(
        shape.len() <= MOST_DIMENSIONS,
        "a shape has {} dimensions, and the most is {MOST_DIMENSIONS}",
        shape.len()
    );
    let bound = shape.iter().try_fold(16usize, |bytes, &size| bytes.checked_mul(size.max(1)));
    ensure!(bound.is_some(), "no memory can hold the shape {shape:?}");
    Ok(shape.iter().product())
}
