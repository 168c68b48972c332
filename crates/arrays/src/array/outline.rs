//! What is known of an array without its values, which is enough to check a call and to size it.

use cl_actors::Device;

use crate::element::DataType;
use crate::error::Result;
use crate::footprint::Footprint;
use crate::message::ensure;

/// Up to so many narrow values change their type on the host, where that costs less than a launch.
const MOST_CONVERTED_ON_HOST: usize = 8192;

/// Data precomputed for a resident array, such as a search index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preparation {
    /// An index to search it by.
    Index,
    /// The matrix in the float type that its products are worked out in, and stages that multiply by it.
    Floats,
}

/// An array's type, its shape, and where it lies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outline {
    /// The type of the elements.
    pub data_type: DataType,
    /// The size of each dimension.
    pub shape: Vec<usize>,
    /// Whether the shape is only the largest that it can be, since it depends on values.
    pub is_upper_bound: bool,
    /// Whether the values are in device memory.
    pub is_on_device: bool,
    /// The data precomputed for this array, if it is resident.
    pub preparation: Option<Preparation>,
}

impl Outline {
    /// The outline of an array that lies on the device.
    pub fn on_device(data_type: DataType, shape: Vec<usize>) -> Self {
        Self { data_type, shape, is_upper_bound: false, is_on_device: true, preparation: None }
    }

    /// The number of elements.
    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    /// An error unless the array is one row or one column. `name` is what the message calls it.
    pub(crate) fn must_be_vector(&self, name: &str) -> Result<()> {
        let is_line = self.shape.iter().filter(|&&size| size != 1).count() <= 1;
        ensure!(is_line, "{name} must be one row or column, but has the shape {:?}", self.shape);
        Ok(())
    }

    /// An error unless both are vectors of one length.
    pub(crate) fn must_pair_with(&self, name: &str, other: &Self, other_name: &str) -> Result<()> {
        self.must_be_vector(name)?;
        other.must_be_vector(other_name)?;
        let (len, other_len) = (self.count(), other.count());
        let may_match = len == other_len || self.is_upper_bound || other.is_upper_bound;
        ensure!(may_match, "there are {len} {name}, but {other_len} {other_name}");
        Ok(())
    }

    /// Whether a change of type happens on the device. Long narrow arrays are uploaded as they are,
    /// which spares the host a pass and the link most of its bytes.
    pub(crate) fn is_converted_on_device(&self) -> bool {
        self.is_on_device || (self.data_type.is_narrow() && self.count() > MOST_CONVERTED_ON_HOST)
    }

    /// Whether a job that takes the type `wanted` gets the array as device memory. Otherwise it gets
    /// a host vector, which it can batch with others, or take in chunks.
    pub(crate) fn is_sent_on_device(&self, device: &Device, wanted: DataType) -> bool {
        let fits = || !device.is_too_small_for(self.count() * size_of::<u64>());
        self.is_on_device || (wanted != self.data_type && self.is_converted_on_device() && fits())
    }

    /// The further memory that it takes to have the values on the host, as the type `wanted`.
    pub fn host_copy(&self, wanted: DataType) -> Footprint {
        let fetched = if self.is_on_device { self.data_type.bytes() } else { 0 };
        // A conversion passes through the wide types of both ends.
        let way = [self.data_type, self.data_type.wide(), wanted.wide(), wanted];
        let copies = way.windows(2).filter(|step| step[0] != step[1]).map(|step| step[1].bytes());
        let converted = if wanted == self.data_type { 0 } else { copies.sum() };
        Footprint::on_host(self.count(), fetched + converted)
    }

    /// The further memory that it takes to have the values on the device, as the type `wanted`.
    pub(crate) fn device_copy(&self, wanted: DataType) -> Footprint {
        let copy = |data_type: DataType| Footprint::on_device(self.count(), data_type.bytes());
        let uploaded = if self.is_on_device { Footprint::default() } else { copy(self.data_type) };
        if wanted == self.data_type {
            uploaded
        } else if !self.is_converted_on_device() {
            self.host_copy(wanted) + copy(wanted)
        } else if wanted == DataType::F16 {
            uploaded + copy(DataType::F32) + copy(wanted)
        } else {
            uploaded + copy(wanted)
        }
    }

    /// The further memory that [`Array::into_operand`](super::Array::into_operand) takes.
    pub(crate) fn operand_copy(&self, device: &Device, wanted: DataType) -> Footprint {
        if self.is_sent_on_device(device, wanted) {
            self.device_copy(wanted)
        } else {
            self.host_copy(wanted)
        }
    }
}

/// The number of columns, if an array of this shape stands for several vectors. A single column is one
/// vector, and so is a single row, unless vectors are to have a single value each.
pub fn several_columns(shape: &[usize], takes_single_values: bool) -> Option<usize> {
    match *shape {
        [rows, columns] if columns != 1 && (rows != 1 || takes_single_values) => Some(columns),
        _ => None,
    }
}
