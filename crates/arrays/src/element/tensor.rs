//! Host values with a shape.

use super::values::{ArrayElement, Values};
use crate::error::Result;
use crate::message::ensure;

/// The most dimensions that a shape may have.
pub const MOST_DIMENSIONS: usize = 8;

/// Values in row-major order, and their shape. A `Vec` converts to a tensor of one dimension.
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

    /// The shape and the values.
    pub fn into_parts(self) -> (Vec<usize>, Values) {
        (self.shape, self.values)
    }

    /// The values without their shape.
    pub fn into_values(self) -> Values {
        self.values
    }
}

impl From<Values> for Tensor {
    fn from(values: Values) -> Self {
        Self { shape: vec![values.len()], values }
    }
}

impl<T: ArrayElement> From<Vec<T>> for Tensor {
    fn from(vector: Vec<T>) -> Self {
        Values::from(vector).into()
    }
}

/// The number of values in a shape. It is an error unless all of its sizes, and an element's, can
/// be multiplied without overflow.
pub fn count_of(shape: &[usize]) -> Result<usize> {
    ensure!(
        shape.len() <= MOST_DIMENSIONS,
        "a shape has {} dimensions, and the most is {MOST_DIMENSIONS}",
        shape.len()
    );
    let bound = shape.iter().try_fold(16usize, |bytes, &size| bytes.checked_mul(size.max(1)));
    ensure!(bound.is_some(), "no memory can hold the shape {shape:?}");
    Ok(shape.iter().product())
}
