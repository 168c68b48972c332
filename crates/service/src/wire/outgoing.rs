//! A request's or a response's bytes on their way out. Large tensors are not copied, and those on the
//! device are read as the socket takes them.

use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use cl_actors::SharedMemRef;
use cl_actors_arrays::Values;
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use hyper::body::{Body, Frame, SizeHint};

use crate::admission::Ticket;
use crate::error::{Error, Result};
use crate::model::Content;

/// Tensors up to this size are copied behind what stands before them, which saves allocations and writes.
const SMALL: usize = 16 << 10;

#[derive(Clone, Debug)]
pub struct OutgoingBody {
    parts: Vec<Part>,
    ticket: Ticket,
}

#[derive(Clone, Debug)]
enum Part {
    Host(Bytes),
    Device(SharedMemRef<u8>),
}

/// Memory that counts against the limits until it has been sent.
struct Counted<T> {
    memory: T,
    bytes_of: fn(&T) -> &[u8],
    _ticket: Ticket,
}

impl<T> AsRef<[u8]> for Counted<T> {
    fn as_ref(&self) -> &[u8] {
        (self.bytes_of)(&self.memory)
    }
}

pub(super) fn into_bytes(values: Values, ticket: &Ticket) -> Bytes {
    Bytes::from_owner(Counted { memory: values, bytes_of: Values::bytes, _ticket: ticket.clone() })
}

impl OutgoingBody {
    /// A header and the tensors behind it. Those in shared memory add no bytes.
    pub fn new(
        header: Vec<u8>,
        tensors: impl IntoIterator<Item = Content>,
        ticket: &Ticket,
    ) -> Self {
        Self::with_prefixes(header, tensors.into_iter().map(|own| (Vec::new(), own)), ticket)
    }

    /// The same with some bytes before each tensor.
    pub fn with_prefixes(
        mut text: Vec<u8>,
        tensors: impl IntoIterator<Item = (Vec<u8>, Content)>,
        ticket: &Ticket,
    ) -> Self {
        let mut parts = Vec::new();
        let of_text = |text: Vec<u8>| {
            (!text.is_empty()).then(|| Part::Host(into_bytes(Values::U8(text), ticket)))
        };
        for (prefix, content) in tensors {
            text.extend(prefix);
            let large = match content {
                Content::Host(values) if values.bytes().len() <= SMALL && text.len() <= SMALL => {
                    text.extend_from_slice(values.bytes());
                    continue;
                }
                Content::Host(values) if !values.is_empty() => {
                    Part::Host(into_bytes(values, ticket))
                }
                Content::Device(bytes) => Part::Device(bytes),
                Content::Host(_) | Content::Shared(_) => continue,
            };
            parts.extend(of_text(std::mem::take(&mut text)).into_iter().chain([large]));
        }
        parts.extend(of_text(text));
        Self { parts, ticket: ticket.clone() }
    }

    pub fn len(&self) -> usize {
        let len = |part: &Part| match part {
            Part::Host(bytes) => bytes.len(),
            Part::Device(bytes) => bytes.len(),
        };
        self.parts.iter().map(len).sum()
    }

    /// The same bytes, all on the host.
    #[cfg(feature = "nats")]
    pub async fn fetched(mut self) -> Result<Self> {
        for part in &mut self.parts {
            if let Part::Device(bytes) = part {
                *part = Part::Host(into_bytes(Values::U8(bytes.read().await?), &self.ticket));
            }
        }
        Ok(self)
    }

    /// The parts of a request, or of an answer that has been fetched from the device.
    pub fn on_host(&self) -> Vec<Bytes> {
        let on_host = |part: &Part| match part {
            Part::Host(bytes) => bytes.clone(),
            Part::Device(_) => unreachable!("an answer is fetched before its parts are taken"),
        };
        self.parts.iter().map(on_host).collect()
    }

    /// The parts that [`on_host`](Self::on_host) gives, as one.
    pub fn joined(&self) -> Bytes {
        match &self.on_host()[..] {
            [only] => only.clone(),
            all => all.concat().into(),
        }
    }

    pub fn into_stream(self) -> BoxStream<'static, Result<Bytes>> {
        let Self { parts, ticket } = self;
        let chunks = move |part| match part {
            Part::Host(bytes) => stream::iter([Ok(bytes)]).left_stream(),
            Part::Device(bytes) => {
                let ticket = ticket.clone();
                let counted = move |memory: cl_actors::Piece| {
                    Bytes::from_owner(Counted {
                        memory,
                        bytes_of: |own| own,
                        _ticket: ticket.clone(),
                    })
                };
                let pieces = bytes.into_pieces().try_flatten_stream();
                pieces.map_ok(counted).map_err(Error::from).boxed().right_stream()
            }
        };
        stream::iter(parts).flat_map(chunks).boxed()
    }

    pub fn into_body(self) -> axum::body::Body {
        match &self.parts[..] {
            [Part::Host(only)] => only.clone().into(),
            _ => axum::body::Body::new(Measured { left: self.len(), chunks: self.into_stream() }),
        }
    }
}

/// A stream whose length is known.
struct Measured {
    chunks: BoxStream<'static, Result<Bytes>>,
    left: usize,
}

impl Body for Measured {
    type Data = Bytes;
    type Error = Error;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>>>> {
        let next = ready!(self.chunks.poll_next_unpin(context));
        self.left -= next.iter().flatten().map(Bytes::len).sum::<usize>();
        Poll::Ready(next.map(|chunk| chunk.map(Frame::data)))
    }

    fn is_end_stream(&self) -> bool {
        self.left == 0
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.left as u64)
    }
}
