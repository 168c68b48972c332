//! The native frame, for requests and responses alike. No other module knows bincode.
//!
//! | Bytes | Content |
//! |---|---|
//! | 4 | `CLAC` |
//! | 4 | The frame's version, little-endian |
//! | 4 | The header's length, little-endian |
//! | | The header, in bincode |
//! | | Each tensor's values, little-endian, with nothing between or after them |

use std::sync::Arc;
use std::time::Duration;

use bincode::config::{self, Config};
use bytes::{Buf, Bytes};
use cl_actors_arrays::{DataType, MOST_TENSORS, Parameters};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::body_reader::BodyReader;
use super::outgoing::OutgoingBody;
use crate::admission::Ticket;
use crate::error::{Error, Result, ensure, invalid};
use crate::model::{Answer, Origin, Payload, Request};

pub const PATH: &str = "/frame";
pub const CONTENT_TYPE: &str = "application/x-cl-actors-frame";

/// The most bytes that the names, shapes and parameters of a request or a response may take.
pub(super) const LARGEST_HEADER: usize = 256 << 10;

const MAGIC: &[u8; 4] = b"CLAC";
const VERSION: u32 = 1;
const PREFIX: usize = 12;

/// A type's number in a frame is its place here, so a new type goes at the end.
const TYPES: [DataType; DataType::ALL.len()] = {
    use DataType::*;
    [U32, I32, U64, I64, F32, F64, Bool, U8, I8, U16, I16, F16]
};

/// An element type as its number.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(into = "u32", try_from = "u32")]
struct TypeNumber(DataType);

impl From<TypeNumber> for u32 {
    fn from(TypeNumber(data_type): TypeNumber) -> Self {
        TYPES.iter().position(|&known| known == data_type).expect("every type has a number") as u32
    }
}

impl TryFrom<u32> for TypeNumber {
    type Error = Error;

    fn try_from(number: u32) -> Result<Self> {
        let known = TYPES.get(number as usize).copied();
        known.map(Self).ok_or_else(|| invalid!("no element type has the number {number}"))
    }
}

/// Without a limit, a few bytes that claim a huge string would abort the process. It counts decoded
/// sizes, in which a number of one byte takes up to sixteen.
fn encoding() -> impl Config {
    config::standard().with_limit::<{ 16 * LARGEST_HEADER }>()
}

#[derive(Serialize, Deserialize)]
struct Header<Fields> {
    fields: Fields,
    parameters: Parameters,
    tensors: Vec<(String, TypeNumber, Vec<usize>)>,
}

#[derive(Serialize, Deserialize)]
struct RequestFields {
    pipeline: String,
    version: Option<String>,
    outputs: Vec<String>,
    timeout: Option<Duration>,
}

type Named = Vec<(String, Payload)>;

fn write(
    fields: impl Serialize,
    parameters: Parameters,
    named: Named,
    ticket: &Ticket,
) -> Result<OutgoingBody> {
    let (tensors, values): (_, Vec<_>) = named
        .into_iter()
        .map(|(name, own)| ((name, TypeNumber(own.data_type), own.shape), own.content))
        .unzip();
    let mut bytes = Vec::with_capacity(512);
    bytes.extend(MAGIC.iter().copied().chain(VERSION.to_le_bytes()).chain([0; 4]));
    let len = bincode::serde::encode_into_std_write(
        Header { fields, parameters, tensors },
        &mut bytes,
        encoding(),
    )
    .map_err(|error| invalid!("the frame's header cannot be written: {error}"))?;
    check_header(len)?;
    bytes[PREFIX - 4..PREFIX].copy_from_slice(&(len as u32).to_le_bytes());
    Ok(OutgoingBody::new(bytes, values, ticket))
}

fn check_header(len: usize) -> Result<()> {
    if len > LARGEST_HEADER {
        return Err(Error::TooLarge(format!(
            "the frame's header has {len} bytes, and the most is {LARGEST_HEADER}"
        )));
    }
    Ok(())
}

async fn read<Fields: DeserializeOwned>(
    reader: &mut BodyReader,
) -> Result<(Fields, Parameters, Named)> {
    let mut prefix = reader.read_bytes(PREFIX).await?;
    ensure!(
        prefix.split_to(4) == MAGIC[..],
        "it is no frame of cl-actors: it does not begin with CLAC"
    );
    let (version, len) = (prefix.get_u32_le(), prefix.get_u32_le() as usize);
    ensure!(
        version == VERSION,
        "the frame has version {version}, and this end knows only {VERSION}"
    );
    check_header(len)?;
    let (Header { fields, parameters, tensors }, used) =
        bincode::serde::decode_from_slice(&reader.read_bytes(len).await?, encoding())
            .map_err(|error| invalid!("the frame's header cannot be read: {error}"))?;
    ensure!(used == len, "the frame's header has {} bytes too many", len - used);
    ensure!(
        tensors.len() <= MOST_TENSORS,
        "the frame has {} tensors, and the most is {MOST_TENSORS}",
        tensors.len()
    );
    reader.must_hold(
        tensors.iter().map(|(_, TypeNumber(data_type), shape)| (*data_type, &shape[..])),
    )?;
    let mut named = Vec::with_capacity(tensors.len());
    for (name, TypeNumber(data_type), shape) in tensors {
        named.push((name, reader.read_tensor(data_type, shape).await?));
    }
    Ok((fields, parameters, named))
}

pub fn write_request(
    Request { pipeline, version, parameters, inputs, outputs, timeout, .. }: Request,
) -> Result<OutgoingBody> {
    write(
        RequestFields { pipeline, version, outputs, timeout },
        parameters,
        inputs,
        &Ticket::default(),
    )
}

pub async fn read_request(reader: &mut BodyReader) -> Result<Request> {
    let (RequestFields { pipeline, version, outputs, timeout }, parameters, inputs) =
        read(reader).await?;
    Ok(Request { pipeline, version, parameters, inputs, outputs, timeout, ..Request::default() })
}

pub fn write_response(
    Answer { outputs, origin, parameters }: Answer,
    ticket: &Ticket,
) -> Result<OutgoingBody> {
    write(origin, parameters, outputs, ticket)
}

pub async fn read_response(mut reader: BodyReader, ticket: &Ticket) -> Result<Answer> {
    reader.make_room(ticket).await?;
    let (origin, parameters, outputs) =
        read::<Arc<Origin>>(&mut reader).await.map_err(|error| error.within("the answer"))?;
    Ok(Answer { outputs, origin, parameters })
}

impl Request {
    /// The request as a native frame, for a transport of your own: the body of a `POST /frame`, or a NATS message.
    pub fn into_frame(self) -> Result<Bytes> {
        Ok(write_request(self)?.joined())
    }
}
