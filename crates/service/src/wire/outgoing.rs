//! A request's or a response's bytes on their way out. Large tensors are not copied.

use std::collections::VecDeque;
use std::convert::Infallible;
use std::pin::Pin;
use std::task::{Context, Poll};

use bytes::Bytes;
use cl_actors_arrays::Values;
use hyper::body::{Body, Frame, SizeHint};

use crate::admission::Ticket;

/// Tensors up to this size in all are copied behind the header, which saves allocations.
const SMALL: usize = 16 << 10;

#[derive(Clone, Debug, Default)]
pub struct OutgoingBody(pub VecDeque<Bytes>);

/// Memory that counts against the limits until it has been sent.
struct Counted {
    values: Values,
    _ticket: Ticket,
}

impl AsRef<[u8]> for Counted {
    fn as_ref(&self) -> &[u8] {
        self.values.bytes()
    }
}

pub(super) fn into_bytes(values: Values, ticket: &Ticket) -> Bytes {
    Bytes::from_owner(Counted { values, _ticket: ticket.clone() })
}

impl OutgoingBody {
    pub fn new(mut header: Vec<u8>, mut tensors: Vec<Values>, ticket: &Ticket) -> Self {
        if tensors.iter().map(|values| values.bytes().len()).sum::<usize>() <= SMALL {
            tensors.drain(..).for_each(|values| header.extend_from_slice(values.bytes()));
        }
        let all = [Values::U8(header)].into_iter().chain(tensors);
        Self(
            all.filter(|values| !values.is_empty())
                .map(|values| into_bytes(values, ticket))
                .collect(),
        )
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(Bytes::len).sum()
    }

    pub fn joined(&self) -> Bytes {
        match (self.0.front(), self.0.len()) {
            (Some(only), 1) => only.clone(),
            _ => self.0.iter().map(|part| &part[..]).collect::<Vec<_>>().concat().into(),
        }
    }
}

impl Body for OutgoingBody {
    type Data = Bytes;
    type Error = Infallible;

    fn poll_frame(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
    ) -> Poll<Option<Result<Frame<Bytes>, Infallible>>> {
        Poll::Ready(self.0.pop_front().map(|part| Ok(Frame::data(part))))
    }

    fn is_end_stream(&self) -> bool {
        self.0.is_empty()
    }

    fn size_hint(&self) -> SizeHint {
        SizeHint::with_exact(self.len() as u64)
    }
}
