//! What is known of an array without its values, which is enough to check a call and to size it.

use cl_actors::Device;

use crate::element::DataType;
use crate::error::Result;
use crate::footprint::Footprint;
use crate::message::ensure;

/// Up to so many narrow values are widened on the host, where that costs less than a launch.
const MOST_WIDENED_ON_HOST: usize = 8192;

/// What has been made beside an array that many calls will use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Preparation {
    /// An index to search it by.
    Index,
    /// A copy of its integers in `f64`, to multiply.
    Floats,
}

/// An array's type, its shape, and where it lies.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Outline {
    /// The type of the elements.
    pub data_type: DataType,
    /// The size of each dimension.
    pub shape: Vec<usize>,
    /// Whether the values are in device memory.
    pub is_on_device: bool,
    /// What has been made beside the values.
    pub preparation: Option<Preparation>,
}

impl Outline {
    /// The outline of an array that lies on the device.
    pub fn on_device(data_type: DataType, shape: Vec<usize>) -> Self {
        Self { data_type, shape, is_on_device: true, preparation: None }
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
        ensure!(len == other_len, "there are {len} {name}, but {other_len} {other_name}");
        Ok(())
    }

    /// Whether a change of type happens on the device. Long narrow arrays are uploaded as they are,
    /// which spares the host a pass and the link most of its bytes.
    pub(crate) fn is_converted_on_device(&self) -> bool {
        self.is_on_device || (self.data_type.is_narrow() && self.count() > MOST_WIDENED_ON_HOST)
    }

    /// Whether a job gets the array as device memory. Otherwise it gets a host vector, which it can
    /// batch with others, or take in chunks.
    pub(crate) fn is_sent_on_device(&self, device: &Device) -> bool {
        let fits = || !device.is_too_small_for(self.count() * size_of::<u64>());
        self.is_on_device || (self.is_converted_on_device() && fits())
    }

    /// The further memory that it takes to have the values on the host, as the type `wanted`.
    pub fn host_copy(&self, wanted: DataType) -> Footprint {
        let (own, number) = (self.data_type, self.data_type.as_number());
        let fetched = if self.is_on_device { own.size() } else { 0 };
        let widened =
            if wanted == own || wanted == number || own == number { 0 } else { number.size() };
        let converted = if wanted == own { 0 } else { wanted.size() };
        Footprint::on_host(self.count(), fetched + widened + converted)
    }

    /// The further memory that it takes to have the values on the device, as the type `wanted`.
    pub(crate) fn device_copy(&self, wanted: DataType) -> Footprint {
        let copy = |data_type: DataType| Footprint::on_device(self.count(), data_type.size());
        match (self.is_on_device, self.is_converted_on_device()) {
            (true, _) if self.data_type == wanted => Footprint::default(),
            (true, _) => copy(wanted),
            (false, true) => copy(self.data_type) + copy(wanted),
            (false, false) => self.host_copy(wanted) + copy(wanted),
        }
    }

    /// The further memory that [`Array::into_operand`](super::Array::into_operand) takes.
    pub(crate) fn operand_copy(&self, device: &Device, wanted: DataType) -> Footprint {
        if self.is_sent_on_device(device) {
            self.device_copy(wanted)
        } else {
            self.host_copy(wanted)
        }
    }
}
