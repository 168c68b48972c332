//! Encrypts the frames in the object store.
//!
//! NATS's permissions cannot keep one object from a user who may read others. So each request brings
//! a random key in its message, which only a worker gets, and its stored frames are sealed with that.
//! A frame is cut into records of AES-256-GCM, whose nonces are their numbers.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use bytes::{Buf, Bytes};
use futures::{Stream, stream};
use ring::aead::{AES_256_GCM, Aad, LessSafeKey, Nonce, UnboundKey};
use ring::hmac;
use tokio::io::{AsyncRead, AsyncReadExt};

use super::protocol::unavailable;
use crate::error::{Result, invalid};
use crate::wire::OutgoingBody;

/// The bytes of a whole record, with its tag.
const RECORD: usize = 512 << 10;
const TAG: usize = 16;

#[derive(Clone)]
pub(crate) struct Key([u8; 32]);

impl Key {
    pub fn random() -> Self {
        Self(rand::random())
    }

    pub fn to_header(&self) -> String {
        URL_SAFE.encode(self.0)
    }

    pub fn from_header(text: &str) -> Result<Self> {
        let bytes = URL_SAFE.decode(text).ok().and_then(|bytes| bytes.try_into().ok());
        bytes.map(Self).ok_or_else(|| invalid!("a request's key must be 32 bytes in base64url"))
    }

    /// Each object has a random name, and so a cipher of its own under which no nonce repeats.
    fn cipher(&self, object: &str) -> LessSafeKey {
        let own = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &self.0), object.as_bytes());
        LessSafeKey::new(UnboundKey::new(&AES_256_GCM, own.as_ref()).expect("it has 256 bits"))
    }

    /// The records of a frame, made one at a time.
    pub fn seal(&self, object: &str, frame: &OutgoingBody) -> impl Iterator<Item = Bytes> + use<> {
        let (cipher, mut parts) = (self.cipher(object), frame.on_host());
        (0..frame.len().div_ceil(RECORD - TAG)).map(move |number| {
            let mut record = Vec::with_capacity(RECORD);
            for part in &mut parts {
                let len = part.len().min(RECORD - TAG - record.len());
                record.extend_from_slice(&part[..len]);
                part.advance(len);
            }
            cipher
                .seal_in_place_append_tag(nonce(number), Aad::empty(), &mut record)
                .expect("a record is far below the cipher's limit");
            record.into()
        })
    }

    /// The bytes of the frame in a sealed object of `len` bytes, and their number.
    pub fn open<R: AsyncRead + Unpin>(
        &self,
        object: &str,
        reader: R,
        len: usize,
    ) -> (impl Stream<Item = Result<Bytes>> + use<R>, usize) {
        let next = move |(mut reader, cipher, number): (R, LessSafeKey, usize)| async move {
            let mut record = vec![0; len.saturating_sub(number * RECORD).min(RECORD)];
            if record.is_empty() {
                return Ok(None);
            }
            let read = reader.read_exact(&mut record).await;
            read.map_err(|error| unavailable("cannot read from the object store", &error))?;
            cipher
                .open_in_place(nonce(number), Aad::empty(), &mut record)
                .map_err(|_| invalid!("a stored frame does not open with its request's key"))?;
            record.truncate(record.len() - TAG);
            Ok(Some((record.into(), (reader, cipher, number + 1))))
        };
        let records = stream::try_unfold((reader, self.cipher(object), 0), next);
        (records, len.saturating_sub(len.div_ceil(RECORD) * TAG))
    }
}

fn nonce(record: usize) -> Nonce {
    let mut bytes = [0; 12];
    bytes[..8].copy_from_slice(&(record as u64).to_le_bytes());
    Nonce::assume_unique_for_key(bytes)
}
