//! Frames above the message limit, in JetStream's object store.

use std::io;
use std::time::Duration;

use async_nats::jetstream::object_store::{Config, ObjectMetadata, ObjectStore};
use async_nats::{Client, HeaderMap, Message, jetstream};
use bytes::Bytes;
use futures::{StreamExt, TryStreamExt, stream};
use tokio_util::io::{ReaderStream, StreamReader};

use super::{OBJECT, header, is_hex, unavailable, with_header};
use crate::admission::mib;
use crate::error::{Error, Result, ensure, with_causes};
use crate::settings::NatsSettings;
use crate::wire::{Pace, Parts, Source};

/// What a message leaves free for its headers.
const HEADROOM: usize = 512;
const CHUNK: usize = 512 << 10;

#[derive(Clone)]
pub(super) struct Store {
    client: Client,
    jetstream: jetstream::Context,
    bucket: String,
    most_bytes: u64,
    expiry: Duration,
}

/// A frame as a message: the bytes themselves, or the name of an object.
#[derive(Clone)]
pub(super) enum Payload {
    Inline(Bytes),
    Stored(String),
}

impl Payload {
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

impl Store {
    pub fn new(client: &Client, settings: &NatsSettings) -> Self {
        Self {
            client: client.clone(),
            jetstream: jetstream::new(client.clone()),
            bucket: settings.group.clone(),
            most_bytes: mib(settings.store_mib),
            expiry: settings.store_expiry_s,
        }
    }

    /// Workers make the store, so its limits are theirs. One that exists is left as it is.
    pub async fn create(&self) -> Result<()> {
        let config = Config {
            bucket: self.bucket.clone(),
            max_age: self.expiry,
            max_bytes: self.most_bytes as i64,
            num_replicas: 1,
            ..Config::default()
        };
        if self.open().await.is_err() {
            self.jetstream
                .create_object_store(config)
                .await
                .map_err(|error| unavailable("cannot make the object store", &error))?;
        }
        Ok(())
    }

    async fn open(&self) -> Result<ObjectStore> {
        let what = "a payload above NATS's message limit needs the object store that workers make on `nats-server -js`";
        self.jetstream
            .get_object_store(&self.bucket)
            .await
            .map_err(|error| unavailable(what, &error))
    }

    fn largest_message(&self) -> usize {
        self.client.max_payload().saturating_sub(HEADROOM)
    }

    pub fn is_needed_for(&self, frame: &Parts) -> bool {
        frame.len() > self.largest_message()
    }

    pub async fn put(&self, frame: Parts) -> Result<Payload> {
        let (len, largest) = (frame.len(), self.largest_message());
        if !self.is_needed_for(&frame) {
            return Ok(Payload::Inline(frame.joined()));
        }
        let store = self.open().await?;
        let stream = self
            .jetstream
            .get_stream(format!("OBJ_{}", self.bucket))
            .await
            .map_err(|error| unavailable("the object store", &error))?;
        let info = stream.cached_info();
        // Chunks that do not add up to an object would lie there until they expire.
        if let Ok(most) = u64::try_from(info.config.max_bytes) {
            let needed = len as u64 + len as u64 / 256;
            let words = format!(
                "a payload of {len} bytes does not fit the object store, of {most} bytes (nats.store_mib)"
            );
            if needed > most {
                return Err(Error::TooLarge(words));
            } else if needed + info.state.bytes > most {
                return Err(Error::Busy(format!("{words}, at present")));
            }
        }
        let name = format!("{:032x}", rand::random::<u128>());
        let metadata = ObjectMetadata {
            name: name.clone(),
            chunk_size: Some(CHUNK.min(largest)),
            ..ObjectMetadata::default()
        };
        let mut reader = StreamReader::new(stream::iter(frame.0).map(Ok::<_, io::Error>));
        store
            .put(metadata, &mut reader)
            .await
            .map_err(|error| unavailable("cannot write to the object store", &error))?;
        Ok(Payload::Stored(name))
    }

    /// No stored byte is fetched until the source is read.
    pub async fn get(&self, payload: &Payload, pace: Pace) -> Result<Source> {
        let name = match payload {
            Payload::Inline(bytes) => return Ok(Source::of_bytes(bytes.clone(), pace)),
            Payload::Stored(name) => name,
        };
        let what = "cannot read from the object store";
        let object =
            self.open().await?.get(name).await.map_err(|error| unavailable(what, &error))?;
        let len = object.info().size as u64;
        let chunks = ReaderStream::with_capacity(object, CHUNK)
            .map_err(move |error| unavailable(what, &error));
        Ok(Source::new(chunks.boxed(), Some(len), pace))
    }

    /// What this misses expires.
    pub async fn delete(&self, payload: &Payload) {
        if let Payload::Stored(name) = payload
            && let Ok(store) = self.open().await
            && let Err(error) = store.delete(name).await
        {
            tracing::debug!(error = with_causes(&error), "cannot delete from the object store");
        }
    }
}
