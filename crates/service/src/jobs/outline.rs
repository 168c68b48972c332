//! What is known of an array without its values, which is enough to check a call and to size it.

use crate::error::{Result, ensure};
use crate::model::{DataType, Footprint};

/// An array's type, its shape, and where it lies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outline {
    /// The type of its elements.
    pub data_type: DataType,
    /// The size of each dimension.
    pub shape: Vec<usize>,
    /// Whether its values are in device memory.
    pub is_on_device: bool,
    /// Whether it has been prepared for many requests: indexed, or widened for products.
    pub is_prepared: bool,
}

impl Outline {
    /// An array that a step leaves on the device.
    pub fn on_device(data_type: DataType, shape: Vec<usize>) -> Self {
        Self { data_type, shape, is_on_device: true, is_prepared: false }
    }

    /// The number of elements.
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// An error unless it is one row or one column. `name` is what the message calls it.
    pub fn must_be_vector(&self, name: &str) -> Result<()> {
        let is_line = self.shape.iter().filter(|&&size| size != 1).count() <= 1;
        ensure!(is_line, "{name} must be one row or column, but has the shape {:?}", self.shape);
        Ok(())
    }

    /// The further memory that it takes to have its values on the host, as the type `wanted`.
    pub fn host_copy(&self, wanted: DataType) -> Footprint {
        let fetched = if self.is_on_device { self.data_type.size() } else { 0 };
        let converted = if self.data_type == wanted { 0 } else { wanted.size() };
        Footprint::on_host(self.count(), fetched + converted)
    }

    /// The further memory that it takes to have its values on the device, as the type `wanted`.
    pub fn device_copy(&self, wanted: DataType) -> Footprint {
        if self.is_on_device && self.data_type == wanted {
            return Footprint::default();
        }
        self.host_copy(wanted) + Footprint::on_device(self.count(), wanted.size())
    }
}
