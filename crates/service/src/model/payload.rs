//! A request's or an answer's tensor, wherever its values lie.

use std::fmt;

use cl_actors::SharedMemRef;
use cl_actors_arrays::{Array, DataType, Outline, Tensor, Values};

use crate::error::{Error, Result};

/// From this size on, a tensor passes the host in pieces on its way between a caller and the device.
pub(crate) const STREAMED_BYTES: usize = 8 << 20;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Payload {
    pub data_type: DataType,
    pub shape: Vec<usize>,
    pub content: Content,
}

#[derive(Clone, Debug)]
pub(crate) enum Content {
    Host(Values),
    Device(SharedMemRef<u8>),
    /// Only the protocol's messages hold this. The server copies the values from there, or to there.
    Shared(Place),
}

/// Some bytes of a registered region of shared memory.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Place {
    pub region: String,
    pub offset: u64,
    pub bytes: u64,
}

/// Requests can be compared, and those that users make have their values on the host.
impl PartialEq for Content {
    fn eq(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Host(own), Self::Host(other)) if own == other)
    }
}

impl From<Tensor> for Payload {
    fn from(tensor: Tensor) -> Self {
        let (shape, values) = tensor.into_parts();
        Self { data_type: values.data_type(), shape, content: Content::Host(values) }
    }
}

impl Payload {
    /// A result for a caller. A large one stays on the device if it `may_stream`. Either way, an
    /// error of the kernels that it came from shows here.
    pub async fn of_result(array: Array, may_stream: bool) -> Result<Self> {
        match array.bytes() {
            Some(bytes) if may_stream && bytes.max_len() >= STREAMED_BYTES => {
                bytes.ready().await?;
                let Outline { data_type, shape, .. } = array.outline();
                Ok(Self { data_type, shape, content: Content::Device(bytes.clone()) })
            }
            _ => array.into_tensor().await.map(Self::from),
        }
    }

    pub fn count(&self) -> usize {
        self.shape.iter().product()
    }

    pub fn bytes(&self) -> usize {
        self.count() * self.data_type.bytes()
    }

    pub fn into_array(self) -> Result<Array> {
        match self.content {
            Content::Host(values) => Tensor::new(self.shape, values).map(Array::from),
            Content::Device(bytes) => Array::from_bytes(self.data_type, self.shape, bytes),
            Content::Shared(place) => Err(Error::Internal(format!("{place} was not read"))),
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the shared memory region {}", crate::error::quoted(&self.region))
    }
}
