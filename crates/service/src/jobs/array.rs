//! A job's input or output, wherever it lies.

use std::any::Any;
use std::sync::Arc;

use cl_actors::{Element, SharedMemRef};

use super::matvec::Widened;
use super::{Context, Outline};
use crate::aside::aside;
use crate::error::Result;
use crate::model::{DataType, Scalar, Tensor, Values};
use crate::with_type;

/// What resident data keeps beside its values, for as long as a request uses it.
type Kept = Arc<dyn Any + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Array {
    pub shape: Vec<usize>,
    pub data_type: DataType,
    place: Place,
    /// The `Sorted` of a resident sorted array.
    pub index: Option<Kept>,
    /// A resident matrix of integers once more, as it is multiplied.
    pub widened: Option<Arc<Widened>>,
    /// Its share of the quota.
    pub share: Option<Kept>,
}

#[derive(Clone)]
enum Place {
    Host(Values),
    Device(SharedMemRef<u8>),
}

impl From<Tensor> for Array {
    fn from(Tensor { shape, values }: Tensor) -> Self {
        Self {
            shape,
            data_type: values.data_type(),
            place: Place::Host(values),
            index: None,
            widened: None,
            share: None,
        }
    }
}

fn cast<From: Element, To: Element>(memory: SharedMemRef<From>) -> SharedMemRef<To> {
    memory.cast().expect("an array is whole elements of its type")
}

impl Array {
    pub fn on_host(shape: Vec<usize>, values: impl Into<Values>) -> Self {
        Tensor { shape, values: values.into() }.into()
    }

    pub fn on_device<T: Scalar>(shape: Vec<usize>, memory: impl Into<SharedMemRef<T>>) -> Self {
        Self {
            shape,
            data_type: T::TYPE,
            place: Place::Device(cast(memory.into())),
            index: None,
            widened: None,
            share: None,
        }
    }

    pub fn len(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn outline(&self) -> Outline {
        Outline {
            data_type: self.data_type,
            shape: self.shape.clone(),
            is_on_device: matches!(self.place, Place::Device(_)),
            is_prepared: self.index.is_some() || self.widened.is_some(),
        }
    }

    /// Its memory, if it is on the device as this type.
    pub fn memory<T: Scalar>(&self) -> Option<SharedMemRef<T>> {
        match &self.place {
            Place::Device(memory) if self.data_type == T::TYPE => Some(cast(memory.clone())),
            _ => None,
        }
    }

    /// An error if a kernel that it came from has failed.
    pub async fn check(&self) -> Result<()> {
        match &self.place {
            Place::Device(memory) => Ok(memory.ready().await?),
            Place::Host(_) => Ok(()),
        }
    }

    pub async fn into_tensor(self) -> Result<Tensor> {
        let values = match self.place {
            Place::Host(values) => values,
            Place::Device(memory) => {
                with_type!(self.data_type, T => cast::<u8, T>(memory).read().await?.into())
            }
        };
        Ok(Tensor { shape: self.shape, values })
    }

    /// Its values on the host. It is an error if `T` cannot hold each exactly.
    pub async fn into_host<T: Scalar>(self, name: &str) -> Result<Vec<T>> {
        let values = match self.place {
            Place::Host(values) => values,
            Place::Device(_) => Box::pin(self.into_tensor()).await?.values,
        };
        match T::unwrap(values) {
            Ok(same) => Ok(same),
            Err(other) => {
                aside(other.len(), || other.into_vec()).await.map_err(|error| error.within(name))
            }
        }
    }

    /// The same on the device.
    pub async fn into_device<T: Scalar>(
        self,
        context: Context<'_>,
        name: &str,
    ) -> Result<SharedMemRef<T>> {
        match self.memory() {
            Some(memory) => Ok(memory),
            None => Ok(context.actors.device.upload(self.into_host(name).await?).await?.share()),
        }
    }

    /// The array on the device, as this type.
    pub async fn uploaded(
        self,
        context: Context<'_>,
        name: &str,
        data_type: DataType,
    ) -> Result<Self> {
        if matches!(self.place, Place::Device(_)) && self.data_type == data_type {
            return Ok(self);
        }
        let shape = self.shape.clone();
        with_type!(data_type, T => Ok(Self::on_device::<T>(shape, Box::pin(self.into_device(context, name)).await?)))
    }
}
