//! Frames above the message limit, in JetStream's object store.

use std::time::Duration;

use async_nats::connection::State;
use async_nats::jetstream::object_store::{Config, ObjectStore};
use async_nats::jetstream::stream::Stream;
use async_nats::{Client, HeaderMap, Message, jetstream};
use bytes::Bytes;
use futures::{StreamExt, TryFutureExt, TryStreamExt};
use tokio_util::io::ReaderStream;

use super::connect::Connection;
use super::object::Object;
use super::protocol::{OBJECT, header, is_hex, unavailable, with_header};
use super::refusals::Refusals;
use super::seal::Key;
use crate::admission::{AnswerLimit, mib};
use crate::error::{Error, Result, ensure};
use crate::settings::NatsSettings;
use crate::wire::{BodyReader, MinimumRate, OutgoingBody};

/// What a message leaves free for its headers.
const HEADROOM: usize = 512;
const CHUNK: usize = 512 << 10;

const NO_STORE: &str = "a payload above NATS's message limit needs the object store that workers make on `nats-server -js`";

#[derive(Clone)]
pub(crate) struct Store {
    client: Client,
    jetstream: jetstream::Context,
    bucket: String,
    most_bytes: u64,
    expiry: Duration,
    replicas: u32,
    refusals: Refusals,
}

/// A frame as a message: the bytes themselves, or the name of an object.
#[derive(Clone)]
pub(crate) enum NatsPayload {
    Inline(Bytes),
    Stored(String),
}

impl NatsPayload {
    pub fn into_message(self) -> (HeaderMap, Bytes) {
        match self {
            Self::Inline(bytes) => (HeaderMap::new(), bytes),
            Self::Stored(name) => (with_header(OBJECT, &name), Bytes::new()),
        }
    }

    pub fn of(message: &Message) -> Result<Self> {
        let Some(name) = header(message, OBJECT) else {
            return Ok(Self::Inline(message.payload.clone()));
        };
        ensure!(is_hex(name), "the name of a stored frame must be hexadecimal");
        Ok(Self::Stored(name.to_owned()))
    }
}

/// Requests may fill only half of the store, so that there is room for their answers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Direction {
    Request,
    Answer,
}

/// Deletes a stored frame that is given up.
pub(crate) struct DeleteOnDrop<'a> {
    store: &'a Store,
    pub payload: Option<NatsPayload>,
}

impl DeleteOnDrop<'_> {
    /// Deletes it now, and waits for that unless the server is away.
    pub async fn delete(mut self) {
        if self.store.client.connection_state() != State::Connected {
            return;
        }
        if let Some(payload) = &self.payload {
            self.store.delete(payload).await;
        }
        self.payload = None;
    }
}

impl Drop for DeleteOnDrop<'_> {
    fn drop(&mut self) {
        if let (Some(payload @ NatsPayload::Stored(_)), Ok(runtime)) =
            (self.payload.take(), tokio::runtime::Handle::try_current())
        {
            let store = self.store.clone();
            runtime.spawn(async move { store.delete(&payload).await });
        }
    }
}

impl Store {
    pub fn new(Connection { client, refusals, .. }: &Connection, settings: &NatsSettings) -> Self {
        Self {
            client: client.clone(),
            jetstream: jetstream::new(client.clone()),
            bucket: settings.group.clone(),
            most_bytes: mib(settings.store_mib),
            expiry: settings.store_expiry_s,
            replicas: settings.store_replicas,
            refusals: refusals.clone(),
        }
    }

    /// Workers make the store, so its limits are theirs. One that exists is left as it is.
    /// Gives the bytes that the store can hold.
    pub async fn create(&self) -> Result<u64> {
        let config = Config {
            bucket: self.bucket.clone(),
            max_age: self.expiry,
            max_bytes: self.most_bytes as i64,
            num_replicas: self.replicas as usize,
            ..Config::default()
        };
        if self.open().await.is_err() {
            self.jetstream
                .create_object_store(config)
                .await
                .map_err(|error| unavailable("cannot make the object store", &error))?;
        }
        Ok(self.stream().await?.cached_info().config.max_bytes.try_into().unwrap_or(u64::MAX))
    }

    async fn open(&self) -> Result<ObjectStore> {
        self.jetstream
            .get_object_store(&self.bucket)
            .await
            .map_err(|error| unavailable(NO_STORE, &error))
    }

    fn largest_message(&self) -> usize {
        self.client.max_payload().saturating_sub(HEADROOM)
    }

    /// The largest answer that can leave a worker, if a store of `capacity` bytes holds `stored` bytes of
    /// its request. Without a store, the capacity is 0.
    pub fn answer_limit(&self, capacity: u64, stored: u64) -> AnswerLimit {
        // Chunks take a 256th more than their bytes, as `check_room` counts them.
        let in_store = (capacity / 257 * 256).saturating_sub(stored + stored / 128);
        let holder = match capacity {
            0 => {
                "a NATS message; a larger payload needs the object store that workers make on `nats-server -js`"
            }
            _ => "the object store (nats.store_mib)",
        };
        AnswerLimit { bytes: in_store.max(self.largest_message() as u64), per_value: 0, holder }
    }

    pub fn is_needed_for(&self, frame: &OutgoingBody) -> bool {
        frame.len() > self.largest_message()
    }

    async fn stream(&self) -> Result<Stream> {
        let stream = self.jetstream.get_stream(format!("OBJ_{}", self.bucket)).await;
        stream.map_err(|error| unavailable(NO_STORE, &error))
    }

    pub fn delete_on_drop(&self, payload: Option<NatsPayload>) -> DeleteOnDrop<'_> {
        DeleteOnDrop { store: self, payload }
    }

    /// Runs work that uses the store, and fails at once if NATS refuses a permission for it.
    pub async fn permitted<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let is_store = |subject: &str| subject.starts_with("$JS.") || subject.starts_with("$O.");
        self.refusals.or_run(is_store, work).await
    }

    /// Runs work that reads a payload, and so uses the store if that is where the payload lies.
    pub async fn reading<T>(
        &self,
        payload: &NatsPayload,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        match payload {
            NatsPayload::Inline(_) => work.await,
            NatsPayload::Stored(_) => Box::pin(self.permitted(work)).await,
        }
    }

    /// A stored frame is sealed with the key, if there is one.
    pub async fn put(
        &self,
        frame: &OutgoingBody,
        direction: Direction,
        key: Option<&Key>,
    ) -> Result<NatsPayload> {
        if !self.is_needed_for(frame) {
            return Ok(NatsPayload::Inline(frame.joined()));
        }
        self.permitted(self.check_room(frame.len() as u64, direction)).await?;
        let (name, chunk_len) =
            (format!("{:032x}", rand::random::<u128>()), CHUNK.min(self.largest_message()));
        let pieces: Box<dyn Iterator<Item = Bytes> + Send> = match key {
            Some(key) => Box::new(key.seal(&name, frame)),
            None => Box::new(frame.on_host().into_iter()),
        };
        let chunks = pieces.flat_map(move |mut piece| {
            std::iter::from_fn(move || {
                (!piece.is_empty()).then(|| piece.split_to(chunk_len.min(piece.len())))
            })
        });
        let payload = NatsPayload::Stored(name.clone());
        let mut unfinished = self.delete_on_drop(Some(payload.clone()));
        let object = Object { bucket: &self.bucket, name: &name };
        let write = object.write(&self.jetstream, Box::new(chunks)).map_err(|error| {
            let failure = unavailable("cannot write to the object store", &*error);
            // Writers that found room at the same time can still meet a full store.
            match failure.to_string() {
                text if text.contains("maximum bytes exceeded") => Error::Busy(text),
                _ => failure,
            }
        });
        if let Err(error) = self.permitted(write).await {
            unfinished.delete().await;
            return Err(error);
        }
        unfinished.payload = None;
        Ok(payload)
    }

    async fn check_room(&self, len: u64, direction: Direction) -> Result<()> {
        let stream = self.stream().await?;
        let info = stream.cached_info();
        let Ok(whole) = u64::try_from(info.config.max_bytes) else { return Ok(()) };
        let (needed, most) =
            (len + len / 256, if direction == Direction::Request { whole / 2 } else { whole });
        let words = format!(
            "a payload of {len} bytes does not fit the object store, of {whole} bytes (nats.store_mib), half of which is kept for answers"
        );
        if needed > most {
            return Err(Error::TooLarge(words));
        } else if needed + info.state.bytes > most {
            return Err(Error::Busy(format!("{words}; it is full at present")));
        }
        Ok(())
    }

    /// A reader of the payload's frame. No stored byte is fetched before it is read.
    pub async fn get(
        &self,
        payload: &NatsPayload,
        key: Option<&Key>,
        rate: MinimumRate,
    ) -> Result<BodyReader> {
        let name = match payload {
            NatsPayload::Inline(bytes) => return Ok(BodyReader::of_bytes(bytes.clone(), rate)),
            NatsPayload::Stored(name) => name,
        };
        let what = "cannot read from the object store";
        let object =
            self.open().await?.get(name).await.map_err(|error| unavailable(what, &error))?;
        let len = object.info().size;
        let (chunks, len) = match key {
            Some(key) => {
                let (records, len) = key.open(name, object, len);
                (records.boxed(), len)
            }
            None => {
                let chunks = ReaderStream::with_capacity(object, CHUNK);
                (chunks.map_err(move |error| unavailable(what, &error)).boxed(), len)
            }
        };
        Ok(BodyReader::new(chunks, Some(len as u64), rate))
    }

    /// Deletes a stored frame. If that fails, the frame is left to expire.
    pub async fn delete(&self, payload: &NatsPayload) {
        let NatsPayload::Stored(name) = payload else { return };
        let purge = async {
            let (object, stream) = (Object { bucket: &self.bucket, name }, self.stream().await?);
            object.purge(&stream).await.map_err(|error| unavailable("NATS", &*error))
        };
        if let Err(error) = self.permitted(purge).await {
            tracing::debug!(%error, "cannot delete from the object store");
        }
    }
}
