//! A request's or a response's bytes as they arrive.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::{Buf, Bytes};
use cl_actors::{Device, Piece};
use cl_actors_arrays::{DataType, Values, count_of};
use futures::stream::BoxStream;
use futures::{FutureExt, StreamExt, TryStreamExt};
use http_body_util::BodyExt;
use hyper::body::Body;

use super::compression::Compression;
use super::minimum_rate::MinimumRate;
use crate::admission::{Capacity, STALL, Ticket};
use crate::error::{Error, Result, ensure, invalid, with_causes};
use crate::model::{Content, Payload};

pub struct BodyReader {
    chunks: Option<BoxStream<'static, Result<Bytes>>>,
    current: Bytes,
    /// How many bytes are still to be read, if the sender has said.
    left: Option<u64>,
    /// How many bytes are still to arrive, if the sender has said.
    awaited: Option<u64>,
    rate: MinimumRate,
    /// Each chunk counts against this as it arrives.
    ticket: Ticket,
}

impl BodyReader {
    pub fn new(
        chunks: BoxStream<'static, Result<Bytes>>,
        len: Option<u64>,
        rate: MinimumRate,
    ) -> Self {
        Self {
            chunks: Some(chunks),
            current: Bytes::new(),
            left: len,
            awaited: len,
            rate,
            ticket: Ticket::default(),
        }
    }

    pub fn of_bytes(bytes: Bytes, rate: MinimumRate) -> Self {
        let len = Some(bytes.len() as u64);
        Self::new(futures::stream::iter([Ok(bytes)]).boxed(), len, rate)
    }

    /// A reader for a request's body. If that breaks off, the error blames the request.
    pub fn of_request(
        body: impl Body<Data = Bytes, Error: std::error::Error + 'static> + Send + 'static,
        rate: MinimumRate,
    ) -> Self {
        Self::of_body(body, rate, Error::Invalid)
    }

    pub fn of_body<B>(body: B, rate: MinimumRate, kind: fn(String) -> Error) -> Self
    where
        B: Body<Data = Bytes, Error: std::error::Error + 'static> + Send + 'static,
    {
        let len = body.size_hint().exact();
        let broken =
            move |error: B::Error| kind(format!("the body broke off: {}", with_causes(&error)));
        Self::new(body.into_data_stream().map_err(broken).boxed(), len, rate)
    }

    /// A reader of what the unread body decompresses to. The limits count those bytes.
    pub fn decompressed(self, compression: Option<Compression>) -> Self {
        match (compression, self.chunks) {
            (Some(compression), Some(chunks)) => {
                Self::new(compression.decode(chunks), None, self.rate)
            }
            (_, chunks) => Self { chunks, ..self },
        }
    }

    /// The rule for slow senders that it applies.
    pub fn rate(&self) -> MinimumRate {
        self.rate
    }

    /// For a body of several messages: waits without limit until the next one begins or the body ends.
    pub async fn has_more(&mut self) -> Result<bool> {
        while self.current.is_empty() {
            let Some(chunks) = &mut self.chunks else { return Ok(false) };
            let Some(chunk) = chunks.next().await else { return Ok(false) };
            self.current = chunk?;
        }
        Ok(true)
    }

    /// Treats the next `len` bytes as the whole body.
    pub fn expect(&mut self, len: u64) {
        (self.left, self.awaited) =
            (Some(len), Some(len.saturating_sub(self.current.len() as u64)));
    }

    /// Lets go of the request that was read, so that its share of the limits can end before the body does.
    pub fn release(&mut self) {
        self.ticket = Ticket::default();
    }

    /// The bytes that are left; 0 while that is not known.
    pub fn len(&self) -> u64 {
        self.left.unwrap_or(0)
    }

    /// Admits the request, and claims its bytes as they arrive.
    pub async fn admit(&mut self, capacity: &Arc<Capacity>) -> Result<Ticket> {
        let ticket = Ticket::admit(capacity, self.left)?;
        self.ticket = ticket.clone();
        if self.left.is_none() {
            self.measure(|_| std::future::ready(())).await?;
            ticket.finish_arriving()?;
            // Without a length the body is held twice, since the tensors are copied out of it.
            ticket.reserve(self.len())?;
        } else if !self.current.is_empty() {
            self.claim(self.len().min(self.current.len() as u64))?;
        }
        Ok(ticket)
    }

    /// Claims the bytes of an answer. Its work has been done, so this waits for room.
    pub async fn make_room(&mut self, ticket: &Ticket) -> Result<()> {
        ticket.extend(self.len()).await;
        self.measure(|bytes| ticket.extend(2 * bytes)).await
    }

    /// If the sender gave no length, reads to the end to learn it. `claim` gets each chunk's size.
    async fn measure<F: Future<Output = ()>>(&mut self, claim: impl Fn(u64) -> F) -> Result<()> {
        if self.left.is_none() {
            // Copied, since a chunk of one byte can keep a whole buffer alive.
            let mut all = Vec::new();
            while let Some(chunk) = self.next_chunk().await? {
                claim(chunk.len() as u64).await;
                all.extend_from_slice(&chunk);
            }
            (self.left, self.current) = (Some(all.len() as u64), all.into());
        }
        Ok(())
    }

    async fn next_chunk(&mut self) -> Result<Option<Bytes>> {
        let Some(chunks) = &mut self.chunks else { return Ok(None) };
        let (next, waited) = match chunks.next().now_or_never() {
            Some(next) => (next, Duration::ZERO),
            None => {
                let (start, MinimumRate { left, most, kib_per_s }) = (Instant::now(), self.rate);
                let evicted = async {
                    tokio::time::sleep(STALL.saturating_sub(most - left)).await;
                    self.ticket.stall().await
                };
                let next = tokio::select! {
                    next = tokio::time::timeout(left, chunks.next()) => next.map_err(|_| {
                        format!("the sender fell {most:?} behind {kib_per_s} KiB/s (limits.slow_s)")
                    }),
                    () = evicted => Err(format!(
                        "the sender fell {STALL:?} behind {kib_per_s} KiB/s, and other requests need its memory (limits.in_flight_mib)"
                    )),
                };
                (next.unwrap_or_else(|slow| Some(Err(Error::Slow(slow)))), start.elapsed())
            }
        };
        match &next {
            Some(Ok(chunk)) => {
                self.rate.note(waited, chunk.len());
                // The rest of a longer chunk belongs to the next message.
                let own = self.awaited.unwrap_or(u64::MAX).min(chunk.len() as u64);
                self.awaited = self.awaited.map(|awaited| awaited - own);
                self.claim(own)?;
            }
            _ => self.chunks = None,
        }
        next.transpose()
    }

    /// Counts bytes that have arrived against the limits.
    fn claim(&self, bytes: u64) -> Result<()> {
        if self.awaited == Some(0) {
            self.ticket.finish_arriving()?;
        }
        self.ticket.receive(bytes)
    }

    /// An error unless so many bytes are left.
    fn count_as_read(&mut self, count: usize) -> Result<()> {
        ensure!(
            count as u64 <= self.len(),
            "it is cut short: {count} more bytes are needed, and {} are left",
            self.len()
        );
        self.left = Some(self.len() - count as u64);
        Ok(())
    }

    async fn refill(&mut self) -> Result<()> {
        while self.current.is_empty() {
            self.current = self
                .next_chunk()
                .await?
                .ok_or_else(|| invalid!("it ends before the length that it gave"))?;
        }
        Ok(())
    }

    async fn read_values(&mut self, data_type: DataType, count: usize) -> Result<Values> {
        let (mut done, len) = (0, count * data_type.bytes());
        self.count_as_read(len)?;
        let mut values = Values::with_capacity(data_type, count)?;
        while done < len {
            self.refill().await?;
            let end = len.min(done + self.current.len());
            values.grow(end.div_ceil(data_type.bytes()));
            self.current.copy_to_slice(&mut values.bytes_mut()[done..end]);
            done = end;
        }
        Ok(values)
    }

    /// Sends so many bytes on to the device as they arrive.
    async fn read_to(&mut self, device: &Device, len: usize) -> Result<Content> {
        self.count_as_read(len)?;
        let mut upload = device.begin_upload(len).await?;
        for start in (0..len).step_by(Piece::CAPACITY) {
            let (mut piece, wanted) = (device.piece().await?, Piece::CAPACITY.min(len - start));
            while piece.len() < wanted {
                self.refill().await?;
                let count = self.current.len().min(wanted - piece.len());
                piece.extend_from_slice(&self.current.split_to(count));
            }
            upload.append(piece).await?;
        }
        Ok(Content::Device(upload.finish().await?.share()))
    }

    pub async fn read_byte(&mut self) -> Result<u8> {
        self.count_as_read(1)?;
        self.refill().await?;
        Ok(self.current.get_u8())
    }

    pub async fn read_bytes(&mut self, count: usize) -> Result<Bytes> {
        if count > 0 && count as u64 <= self.len() {
            self.refill().await?;
        }
        if count <= self.current.len() {
            self.count_as_read(count)?;
            return Ok(self.current.split_to(count));
        }
        Ok(super::outgoing::into_bytes(
            self.read_values(DataType::U8, count).await?,
            &Ticket::default(),
        ))
    }

    /// An error unless all that is left is the values of these tensors.
    pub fn must_hold<'a>(
        &self,
        tensors: impl Iterator<Item = (DataType, &'a [usize])>,
    ) -> Result<()> {
        let mut needed = 0u128;
        for (data_type, shape) in tensors {
            needed += (count_of(shape)? * data_type.bytes()) as u128;
        }
        ensure!(
            needed == self.len().into(),
            "the shapes need {needed} bytes of tensor data, but {} follow the header",
            self.len()
        );
        Ok(())
    }

    /// Reads straight into the vector that the job will get, or a large tensor to the device.
    pub async fn read_tensor(&mut self, data_type: DataType, shape: Vec<usize>) -> Result<Payload> {
        let count = count_of(&shape)?;
        let content = match self.ticket.streams_to(data_type, count, self.len()) {
            Some(device) => Box::pin(self.read_to(&device, count * data_type.bytes())).await?,
            None => Content::Host(self.read_values(data_type, count).await?),
        };
        Ok(Payload { data_type, shape, content })
    }

    /// Throws the rest away for a while. Many clients read no answer until they have sent all, and
    /// would see a broken connection instead of the refusal.
    pub fn discard(self) {
        if let Some(chunks) = self.chunks.filter(|_| self.awaited != Some(0)) {
            let rest = chunks.try_for_each(|_| async { Ok(()) });
            tokio::spawn(tokio::time::timeout(self.rate.most, rest));
        }
    }
}
