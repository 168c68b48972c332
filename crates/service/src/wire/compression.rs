//! The two ways in which clients compress bodies and gRPC messages.

use std::io;

use async_compression::Level;
use async_compression::tokio::bufread::{GzipDecoder, GzipEncoder, ZlibDecoder, ZlibEncoder};
use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use hyper::header::HeaderValue;
use tokio::io::AsyncRead;
use tokio_util::io::{ReaderStream, StreamReader};

use crate::error::{Error, Result, invalid, quoted};

/// Other requests of the same thread run after each so many bytes of output.
const STEP: usize = 64 << 10;

type Chunks = BoxStream<'static, Result<Bytes>>;

#[derive(Clone, Copy)]
pub enum Compression {
    Gzip,
    /// HTTP and gRPC both mean zlib's format by this name.
    Deflate,
}

impl Compression {
    pub fn name(self) -> &'static str {
        match self {
            Self::Gzip => "gzip",
            Self::Deflate => "deflate",
        }
    }

    /// The compression that a header names, if it names one alone.
    pub fn of_header(value: Option<&HeaderValue>) -> Result<Option<Self>> {
        let name = String::from_utf8_lossy(value.map_or(b"identity", HeaderValue::as_bytes));
        let is = |known: &str| name.trim().eq_ignore_ascii_case(known);
        match [Self::Gzip, Self::Deflate].into_iter().find(|known| is(known.name())) {
            None if !is("identity") => {
                Err(invalid!("the compression {} is not one of gzip, deflate", quoted(&name)))
            }
            found => Ok(found),
        }
    }

    pub fn decode(self, chunks: Chunks) -> Chunks {
        let bytes = StreamReader::new(chunks.map_err(io::Error::other));
        match self {
            Self::Gzip => {
                let mut decoder = GzipDecoder::new(bytes);
                decoder.multiple_members(true);
                self.in_steps(decoder)
            }
            Self::Deflate => self.in_steps(ZlibDecoder::new(bytes)),
        }
    }

    pub fn encode(self, chunks: Chunks) -> Chunks {
        let bytes = StreamReader::new(chunks.map_err(io::Error::other));
        match self {
            Self::Gzip => self.in_steps(GzipEncoder::with_quality(bytes, Level::Fastest)),
            Self::Deflate => self.in_steps(ZlibEncoder::with_quality(bytes, Level::Fastest)),
        }
    }

    fn in_steps(self, coder: impl AsyncRead + Send + 'static) -> Chunks {
        let step = async move |chunk: io::Result<Bytes>| {
            tokio::task::yield_now().await;
            chunk.map_err(|error| match error.downcast::<Error>() {
                Ok(own) => own,
                Err(error) => invalid!("the body cannot be read as {}: {error}", self.name()),
            })
        };
        ReaderStream::with_capacity(coder, STEP)
            .then(move |chunk| async move { step(chunk).await })
            .boxed()
    }
}
