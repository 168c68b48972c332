//! `Array`, and its conversions to the element type and the location that a job needs.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use cl_actors::{Device, SharedMemRef};
use futures::future::BoxFuture;

use super::outline::{Outline, Preparation};
use super::storage::{Storage, cast};
use crate::context::CallContext;
use crate::element::{ArrayElement, DataType, Tensor, Values, count_of};
use crate::error::Result;
use crate::message::ensure;
use crate::offload::offload;
use crate::small_kernels::{Bytes, SmallKernel};

type Attachment = Arc<dyn Any + Send + Sync>;

/// A tensor whose values lie on the host or on a device. Clones share device memory.
#[derive(Clone)]
pub struct Array {
    pub(crate) shape: Vec<usize>,
    pub(crate) data_type: DataType,
    pub(crate) storage: Storage,
    prepared: Option<(Preparation, Attachment)>,
    /// Whatever must live for as long as a call uses the array.
    lease: Option<Attachment>,
}

impl From<Tensor> for Array {
    fn from(Tensor { shape, values }: Tensor) -> Self {
        Self::new(values.data_type(), shape, Storage::Host(values))
    }
}

impl Array {
    pub(crate) fn new(data_type: DataType, shape: Vec<usize>, storage: impl Into<Storage>) -> Self {
        Self { shape, data_type, storage: storage.into(), prepared: None, lease: None }
    }

    /// An array whose values lie on a device, in row-major order. It is an error unless they fill the shape.
    pub fn from_bytes(
        data_type: DataType,
        shape: Vec<usize>,
        bytes: SharedMemRef<u8>,
    ) -> Result<Self> {
        let (needed, given) = (count_of(&shape)? * data_type.bytes(), bytes.len());
        ensure!(needed == given, "the shape {shape:?} needs {needed} bytes, but {given} are given");
        ensure!(
            bytes.raw_offset().is_multiple_of(data_type.bytes()),
            "the bytes are not aligned for {data_type}"
        );
        Ok(Self::on_device(data_type, shape, bytes))
    }

    pub(crate) fn on_host(shape: Vec<usize>, values: impl Into<Values>) -> Self {
        Tensor { shape, values: values.into() }.into()
    }

    pub(crate) fn on_device(data_type: DataType, shape: Vec<usize>, bytes: Bytes) -> Self {
        Self::new(data_type, shape, Storage::Device(bytes))
    }

    /// A vector whose length a kernel has computed. For device memory, this waits until the length
    /// is known.
    pub(crate) async fn measured(data_type: DataType, storage: Storage) -> Result<Self> {
        let len = match &storage {
            Storage::Host(values) => values.len(),
            Storage::Device(bytes) => {
                bytes.ready().await.map(|()| bytes.len() / data_type.bytes())?
            }
        };
        Ok(Self::new(data_type, vec![len], storage))
    }

    /// The array as resident data, which keeps `lease` alive until its last clone is dropped.
    #[must_use]
    pub fn resident(self, lease: Arc<dyn Any + Send + Sync>) -> Self {
        Self { lease: Some(lease), ..self }
    }

    pub(crate) fn is_resident(&self) -> bool {
        self.lease.is_some()
    }

    pub(crate) fn prepared_with(self, kind: Preparation, made: impl Any + Send + Sync) -> Self {
        Self { prepared: Some((kind, Arc::new(made))), ..self }
    }

    /// What [`prepared_with`](Self::prepared_with) was given, if that is a `P`.
    pub(crate) fn preparation<P: Any>(&self) -> Option<&P> {
        self.prepared.as_ref()?.1.downcast_ref()
    }

    /// The type of the elements.
    pub fn data_type(&self) -> DataType {
        self.data_type
    }

    /// The array's type and shape, and where it lies.
    pub fn outline(&self) -> Outline {
        Outline {
            is_on_device: self.is_on_device(),
            preparation: self.prepared.as_ref().map(|(kind, _)| *kind),
            ..Outline::on_device(self.data_type, self.shape.clone())
        }
    }

    /// The outline of each array, as a forecast takes them.
    pub fn outlines(arrays: &[Self]) -> Vec<Outline> {
        arrays.iter().map(Self::outline).collect()
    }

    pub(crate) fn is_on_device(&self) -> bool {
        matches!(self.storage, Storage::Device(_))
    }

    /// The array's memory, if it is on the device.
    pub fn bytes(&self) -> Option<&SharedMemRef<u8>> {
        if let Storage::Device(bytes) = &self.storage { Some(bytes) } else { None }
    }

    /// Waits until the values are computed. An error of a kernel that they came from shows here.
    pub(crate) async fn ready(&self) -> Result<()> {
        if let Some(bytes) = self.bytes() {
            bytes.ready().await?;
        }
        Ok(())
    }

    /// The array on the host. An error of a kernel that it came from shows here.
    pub async fn into_tensor(self) -> Result<Tensor> {
        Ok(Tensor { values: self.storage.download(self.data_type).await?, shape: self.shape })
    }

    /// The array on the device, as the type `to`. If a value would change, that is an error now, or
    /// once something that was made from it is read. `name` is what the message calls the array.
    pub fn uploaded<'a>(
        self,
        context: CallContext<'a>,
        name: &'a str,
        to: DataType,
    ) -> BoxFuture<'a, Result<Self>> {
        Box::pin(async move {
            if self.is_on_device() && self.data_type == to {
                return Ok(self);
            }
            let shape = self.shape.clone();
            Ok(Self::on_device(to, shape, self.into_bytes(context, name, to).await?))
        })
    }

    /// The array on the device and computed, in memory of about its own size, as suits data that stays.
    pub fn compacted(self, device: &Device) -> BoxFuture<'_, Result<Self>> {
        /// A short result may lie in one of the few buffers that short requests depend on.
        const ALWAYS_COPIED: usize = 64 << 10;
        Box::pin(async move {
            let mut bytes = self.storage.upload(device).await?;
            bytes.ready().await?;
            if bytes.len() <= ALWAYS_COPIED || bytes.held_bytes() > bytes.len() + bytes.len() / 8 {
                bytes = bytes.copy().await?.share();
            }
            Ok(Self::on_device(self.data_type, self.shape, bytes))
        })
    }

    /// Converts the array to the type `to`, on the host or the device as
    /// [`Outline::is_sent_on_device`] decides.
    pub(crate) async fn into_operand(
        self,
        context: CallContext<'_>,
        name: &str,
        to: DataType,
    ) -> Result<Storage> {
        if self.data_type == to {
            Ok(self.storage)
        } else if self.outline().is_sent_on_device(context.device(), to) {
            self.into_bytes(context, name, to).await.map(Storage::Device)
        } else {
            self.into_values(name, to).await.map(Storage::Host)
        }
    }

    /// The values on the host. It is an error if the type `to` cannot hold each exactly.
    pub(crate) async fn into_values(self, name: &str, to: DataType) -> Result<Values> {
        let values = self.into_tensor().await?.values;
        if values.data_type() == to {
            return Ok(values);
        }
        let converted = offload(values.len(), move || values.into_type(to)).await;
        converted.map_err(|error| error.within(name))
    }

    /// As [`into_values`](Self::into_values), for a type that is known at compile time.
    pub(crate) async fn into_vec<T: ArrayElement>(self, name: &str) -> Result<Vec<T>> {
        self.into_values(name, T::TYPE).await?.into_vec()
    }

    /// As [`uploaded`](Self::uploaded), without the shape.
    pub(crate) fn into_bytes<'a>(
        self,
        context: CallContext<'a>,
        name: &'a str,
        to: DataType,
    ) -> BoxFuture<'a, Result<Bytes>> {
        Box::pin(async move {
            let (mut from, device) = (self.data_type, context.device());
            if from != to && !self.outline().is_converted_on_device() {
                return Storage::Host(self.into_values(name, to).await?).upload(device).await;
            }
            let mut bytes = self.storage.upload(device).await?;
            while from != to {
                let needs_f32 = to == DataType::F16 && from != DataType::F32;
                let next = if needs_f32 { DataType::F32 } else { to };
                bytes = SmallKernel::Convert(next).map(context.actors, from, bytes).await?;
                from = next;
            }
            Ok(bytes)
        })
    }

    /// As [`into_bytes`](Self::into_bytes), for a type that is known at compile time.
    pub(crate) async fn into_memory<T: ArrayElement>(
        self,
        context: CallContext<'_>,
        name: &str,
    ) -> Result<SharedMemRef<T>> {
        self.into_bytes(context, name, T::TYPE).await.map(cast)
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Array").field(&self.outline()).finish()
    }
}
