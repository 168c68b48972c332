//! Values on the host or on a device, without a shape.

use cl_actors::{Device, Element, MemRef, SharedMemRef};
use futures::future::BoxFuture;

use crate::element::{ArrayElement, DataType, Values, with_element};
use crate::error::Result;
use crate::small_kernels::Bytes;

/// Values of any element type. Device memory does not know its type; its holder does.
#[derive(Clone)]
pub(crate) enum Storage {
    Host(Values),
    Device(Bytes),
}

/// A [`Storage`] with its element type, as a job takes it.
pub(crate) enum Operand<T> {
    Host(Vec<T>),
    Device(SharedMemRef<T>),
}

/// Evaluates `$body` with `$array` as the host vector or the device memory of an [`Operand`].
macro_rules! in_kind {
    ($operand:expr, $array:ident => $body:expr) => {
        match $operand {
            $crate::array::Operand::Host($array) => $body,
            $crate::array::Operand::Device($array) => $body,
        }
    };
}
pub(crate) use in_kind;

pub(crate) fn cast<From: Element, To: Element>(memory: SharedMemRef<From>) -> SharedMemRef<To> {
    memory.cast().expect("an array is whole elements of its type")
}

impl<T: ArrayElement> From<Vec<T>> for Storage {
    fn from(vector: Vec<T>) -> Self {
        Self::Host(vector.into())
    }
}

impl<T: Element> From<MemRef<T>> for Storage {
    fn from(memory: MemRef<T>) -> Self {
        Self::Device(cast(memory.share()))
    }
}

impl Storage {
    /// Gives the values their type, which must be `T`.
    pub fn typed<T: ArrayElement>(self) -> Operand<T> {
        match self {
            Self::Device(bytes) => Operand::Device(cast(bytes)),
            Self::Host(values) => Operand::Host(
                T::unwrap(values).unwrap_or_else(|_| unreachable!("a job is chosen by its type")),
            ),
        }
    }

    /// The values on the device, as they are.
    pub fn upload(self, device: &Device) -> BoxFuture<'_, Result<Bytes>> {
        async fn upload<T: ArrayElement>(values: Values, device: &Device) -> Result<Bytes> {
            Ok(cast(device.upload(values.into_vec::<T>()?).await?.share()))
        }
        match self {
            Self::Device(bytes) => Box::pin(std::future::ready(Ok(bytes))),
            Self::Host(values) => {
                with_element!(values.data_type(), T => Box::pin(upload::<T>(values, device)))
            }
        }
    }

    /// The values on the host. An error of a kernel that they came from shows here.
    pub async fn download(self, data_type: DataType) -> Result<Values> {
        match self {
            Self::Host(values) => Ok(values),
            Self::Device(bytes) => read(bytes, data_type).await,
        }
    }
}

fn read(bytes: Bytes, data_type: DataType) -> BoxFuture<'static, Result<Values>> {
    async fn read<T: ArrayElement>(bytes: Bytes) -> Result<Values> {
        Ok(cast::<u8, T>(bytes).read().await?.into())
    }
    with_element!(data_type, T => Box::pin(read::<T>(bytes)))
}
