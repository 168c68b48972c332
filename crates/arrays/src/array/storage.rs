//! An array's values, and the ways between the host and the device.

use std::any::Any;
use std::fmt;
use std::sync::Arc;

use cl_actors::{Device, Element, SharedMemRef};
use futures::future::BoxFuture;

use super::outline::{Outline, Preparation};
use crate::context::Context;
use crate::element::{DataType, Scalar, Tensor, Values, Words};
use crate::error::Result;
use crate::offload::offload;
use crate::small_kernels::{Bytes, SmallKernel};
use crate::with_type;

type Attachment = Arc<dyn Any + Send + Sync>;

/// A tensor whose values lie on the host or on a device. Clones share device memory.
#[derive(Clone)]
pub struct Array {
    pub(crate) shape: Vec<usize>,
    pub(crate) data_type: DataType,
    storage: Storage,
    prepared: Option<(Preparation, Attachment)>,
    /// Whatever must live for as long as a call uses the array.
    lease: Option<Attachment>,
}

#[derive(Clone)]
enum Storage {
    Host(Values),
    Device(Bytes),
}

/// An array of a known type, in the form in which a job should get it.
pub(crate) enum Operand<T> {
    Host(Vec<T>),
    Device(SharedMemRef<T>),
}

impl From<Tensor> for Array {
    fn from(Tensor { shape, values }: Tensor) -> Self {
        Self::new(values.data_type(), shape, Storage::Host(values))
    }
}

pub(crate) fn cast<From: Element, To: Element>(memory: SharedMemRef<From>) -> SharedMemRef<To> {
    memory.cast().expect("an array is whole elements of its type")
}

/// Uploads values as they are, whatever their type.
async fn upload(device: &Device, values: Values) -> Result<Bytes> {
    async fn upload_vector<T: Element>(device: &Device, vector: Vec<T>) -> Result<Bytes> {
        Ok(cast(device.upload(vector).await?.share()))
    }
    match values.into_words() {
        Words::Of8(words) => upload_vector(device, words).await,
        Words::Of16(words) => upload_vector(device, words).await,
        Words::Of32(words) => upload_vector(device, words).await,
        Words::Of64(words) => upload_vector(device, words).await,
    }
}

impl Array {
    fn new(data_type: DataType, shape: Vec<usize>, storage: Storage) -> Self {
        Self { shape, data_type, storage, prepared: None, lease: None }
    }

    pub(crate) fn on_host(shape: Vec<usize>, values: impl Into<Values>) -> Self {
        Tensor { shape, values: values.into() }.into()
    }

    pub(crate) fn on_device<T: Scalar>(
        shape: Vec<usize>,
        memory: impl Into<SharedMemRef<T>>,
    ) -> Self {
        Self::of_bytes(T::TYPE, shape, cast(memory.into()))
    }

    /// A vector on the device, as long as its memory is.
    pub(crate) fn vector_on_device<T: Scalar>(memory: impl Into<SharedMemRef<T>>) -> Self {
        let memory = memory.into();
        Self::on_device::<T>(vec![memory.len()], memory)
    }

    /// On the device, an array is of a number type or of booleans.
    pub(crate) fn of_bytes(data_type: DataType, shape: Vec<usize>, bytes: Bytes) -> Self {
        Self::new(data_type, shape, Storage::Device(bytes))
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
            data_type: self.data_type,
            shape: self.shape.clone(),
            is_on_device: self.is_on_device(),
            preparation: self.prepared.as_ref().map(|(kind, _)| *kind),
        }
    }

    pub(crate) fn is_on_device(&self) -> bool {
        matches!(self.storage, Storage::Device(_))
    }

    /// The array's memory, if it is on the device as this type.
    pub(crate) fn memory<T: Scalar>(&self) -> Option<SharedMemRef<T>> {
        match &self.storage {
            Storage::Device(memory) if self.data_type == T::TYPE => Some(cast(memory.clone())),
            _ => None,
        }
    }

    /// Waits for the kernels that the array came from, and fails if one of them did.
    pub(crate) async fn ready(&self) -> Result<()> {
        match &self.storage {
            Storage::Device(memory) => Ok(memory.ready().await?),
            Storage::Host(_) => Ok(()),
        }
    }

    /// The array on the host. An error of a kernel that it came from shows here.
    pub async fn into_tensor(self) -> Result<Tensor> {
        let values = match self.storage {
            Storage::Host(values) => values,
            Storage::Device(memory) => read(self.data_type, memory).await?,
        };
        Ok(Tensor { shape: self.shape, values })
    }

    /// The array on the device, as the number type `to`. It is an error if a value would change;
    /// `name` is what the message calls the array.
    pub fn uploaded<'a>(
        self,
        context: Context<'a>,
        name: &'a str,
        to: DataType,
    ) -> BoxFuture<'a, Result<Self>> {
        Box::pin(async move {
            let to = to.as_number();
            if self.is_on_device() && self.data_type == to {
                return Ok(self);
            }
            let shape = self.shape.clone();
            Ok(Self::of_bytes(to, shape, self.into_bytes(context, name, to).await?))
        })
    }

    /// The values on the host. It is an error if `T` cannot hold each exactly.
    pub(crate) async fn into_host<T: Scalar>(self, name: &str) -> Result<Vec<T>> {
        match T::unwrap(self.into_tensor().await?.values) {
            Ok(same) => Ok(same),
            Err(other) => {
                offload(other.len(), || other.into_vec()).await.map_err(|error| error.within(name))
            }
        }
    }

    /// The values on the device. If `T` cannot hold each exactly, that is an error now, or once
    /// something that was made from them is read.
    pub(crate) async fn into_device<T: Scalar>(
        self,
        context: Context<'_>,
        name: &str,
    ) -> Result<SharedMemRef<T>> {
        match self.memory() {
            Some(memory) => Ok(memory),
            None => Ok(cast(self.into_bytes(context, name, T::TYPE).await?)),
        }
    }

    /// The values where a job should get them; see [`Outline::is_sent_on_device`].
    pub(crate) async fn into_operand<T: Scalar>(
        self,
        context: Context<'_>,
        name: &str,
    ) -> Result<Operand<T>> {
        let is_plain = !self.is_on_device() && !self.data_type.is_narrow();
        if is_plain || !self.outline().is_sent_on_device(context.device()) {
            return Ok(Operand::Host(self.into_host(name).await?));
        }
        Ok(Operand::Device(self.into_device(context, name).await?))
    }

    /// A byte on the device for each value, which is 0 only where the value is.
    pub(crate) async fn into_flags(self, context: Context<'_>) -> Result<Bytes> {
        let (from, bytes) = (self.data_type, self.into_own_bytes(context.device()).await?);
        if from.size() == 1 {
            return Ok(bytes);
        }
        SmallKernel::Flags.map(context.actors, from, bytes).await
    }

    /// The values on the device as the number type `to`, seen as bytes.
    pub(crate) fn into_bytes<'a>(
        self,
        context: Context<'a>,
        name: &'a str,
        to: DataType,
    ) -> BoxFuture<'a, Result<Bytes>> {
        Box::pin(async move {
            let (from, device) = (self.data_type, context.device());
            if from == to {
                self.into_own_bytes(device).await
            } else if self.outline().is_converted_on_device() {
                let own = self.into_own_bytes(device).await?;
                SmallKernel::Convert(to).map(context.actors, from, own).await
            } else {
                upload(device, with_type!(to, T => self.into_host::<T>(name).await?.into())).await
            }
        })
    }

    async fn into_own_bytes(self, device: &Device) -> Result<Bytes> {
        match self.storage {
            Storage::Device(bytes) => Ok(bytes),
            Storage::Host(values) => upload(device, values).await,
        }
    }
}

fn read(data_type: DataType, memory: Bytes) -> BoxFuture<'static, Result<Values>> {
    Box::pin(async move {
        Ok(match data_type {
            DataType::Bool => Values::Bool(memory.read().await?),
            number => with_type!(number, T => cast::<u8, T>(memory).read().await?.into()),
        })
    })
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Array").field(&self.outline()).finish()
    }
}
