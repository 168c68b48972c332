//! Writes and removes objects in the layout of NATS's object store (its ADR-20).
//!
//! async-nats names an object's chunks at random and tells nobody if the write fails or is cancelled,
//! so those would fill the store until they expire. Here the chunks go by the object's own name.

use async_nats::jetstream::stream::Stream;
use async_nats::{Error, jetstream};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use bytes::Bytes;
use ring::digest;
use serde_json::json;

pub(crate) struct Object<'a> {
    pub bucket: &'a str,
    /// Hexadecimal, so that it is one word of a subject.
    pub name: &'a str,
}

impl Object<'_> {
    fn chunks_subject(&self) -> String {
        format!("$O.{}.C.{}", self.bucket, self.name)
    }

    fn info_subject(&self) -> String {
        format!("$O.{}.M.{}", self.bucket, URL_SAFE.encode(self.name))
    }

    pub async fn write(
        &self,
        jetstream: &jetstream::Context,
        chunks: Box<dyn Iterator<Item = Bytes> + Send>,
    ) -> Result<(), Error> {
        let mut digest = digest::Context::new(&digest::SHA256);
        let (mut count, mut size) = (0, 0);
        for chunk in chunks {
            digest.update(&chunk);
            (count, size) = (count + 1, size + chunk.len());
            jetstream.publish(self.chunks_subject(), chunk).await?.await?;
        }
        let info = json!({
            "bucket": self.bucket,
            "name": self.name,
            "nuid": self.name,
            "chunks": count,
            "size": size,
            "digest": format!("SHA-256={}", URL_SAFE.encode(digest.finish())),
        });
        jetstream.publish(self.info_subject(), info.to_string().into()).await?.await?;
        Ok(())
    }

    /// Removes all of it that has been written. Unlike a deletion, this needs no room in the store.
    pub async fn purge(&self, stream: &Stream) -> Result<(), Error> {
        stream.purge().filter(self.chunks_subject()).await?;
        stream.purge().filter(self.info_subject()).await?;
        Ok(())
    }
}
