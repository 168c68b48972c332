//! Writes gRPC's `ModelInferResponse`, with raw values that are not copied into the message.

use cl_actors_arrays::{Exact, Parameter, Parameters};
use prost::Message;

use super::grpc_request::DELIMITED;
use super::oip;
use super::outgoing::OutgoingBody;
use super::proto::{
    Choice, InferParameter, InferResponseHead, StreamFailure, TensorHead, WireParameters,
};
use crate::admission::{AnswerLimit, Ticket};
use crate::error::{Error, Result};
use crate::model::{Answer, Content, protocol_name};

/// Protobuf's libraries read no longer message.
pub const LIMIT: AnswerLimit = AnswerLimit {
    bytes: i32::MAX as u64,
    per_value: 0,
    holder: "a gRPC message; use HTTP or shared memory",
};

const RAW_FIELD: u8 = 6;

/// The field of a stream's response that holds the answer.
const ANSWER_FIELD: u8 = 2;

fn field_prefix(field: u8, len: usize) -> Vec<u8> {
    let mut prefix = vec![field << 3 | DELIMITED];
    prost::encode_length_delimiter(len, &mut prefix).expect("a vector grows");
    prefix
}

/// The bytes that stand before an uncompressed message.
fn message_prefix(len: usize) -> Result<Vec<u8>> {
    LIMIT.check(len as u64, 0)?;
    let mut prefix = Vec::with_capacity(512);
    prefix.extend([0].into_iter().chain((len as u32).to_be_bytes()));
    Ok(prefix)
}

fn wire_parameters(parameters: Parameters) -> WireParameters {
    let convert = |(name, value)| {
        let choice = match value {
            Parameter::Bool(flag) => Choice::Bool(flag),
            Parameter::Text(text) => Choice::Text(text),
            Parameter::Number(Exact::Float(number)) => Choice::Float(number),
            Parameter::Number(Exact::Integer(number)) => {
                i64::try_from(number).map_or(Choice::Unsigned(number as u64), Choice::Signed)
            }
        };
        (name, InferParameter { choice: Some(choice) })
    };
    parameters.0.into_iter().map(convert).collect()
}

/// An answer as a message of a unary call, or of a stream.
pub fn write(
    model_name: String,
    id: String,
    Answer { outputs, origin, parameters }: Answer,
    is_in_stream: bool,
    ticket: &Ticket,
) -> Result<OutgoingBody> {
    let parameters = parameters.with("worker", &*origin.worker).with("device", &*origin.device);
    let (model_version, parameters) = (origin.version.clone(), wire_parameters(parameters));
    let mut head =
        InferResponseHead { model_name, model_version, id, parameters, outputs: Vec::new() };
    let (mut raw, mut len) = (Vec::new(), 0);
    for (name, payload) in outputs {
        // Clients find an output's values by its place, so one in shared memory has empty ones.
        let (bytes, parameters) = match &payload.content {
            Content::Shared(place) => (0, wire_parameters(oip::parameters_of(place))),
            _ => (payload.bytes(), WireParameters::new()),
        };
        let shape = payload.shape.iter().map(|&size| size as i64).collect();
        let datatype = protocol_name(payload.data_type).to_owned();
        head.outputs.push(TensorHead { name, datatype, shape, parameters });
        let prefix = field_prefix(RAW_FIELD, bytes);
        len += prefix.len() + bytes;
        raw.push((prefix, payload.content));
    }
    len += head.encoded_len();
    let wrapper = if is_in_stream { field_prefix(ANSWER_FIELD, len) } else { Vec::new() };
    let mut bytes = message_prefix(wrapper.len() + len)?;
    bytes.extend(wrapper);
    head.encode(&mut bytes).expect("a vector grows");
    Ok(OutgoingBody::with_prefixes(bytes, raw, ticket))
}

/// The message by which a stream answers a request that has failed.
pub fn write_failure(id: String, error: &Error) -> Result<OutgoingBody> {
    let infer_response = Some(InferResponseHead { id, ..InferResponseHead::default() });
    let failure = StreamFailure { error_message: error.to_string(), infer_response };
    let mut bytes = message_prefix(failure.encoded_len())?;
    failure.encode(&mut bytes).expect("a vector grows");
    Ok(OutgoingBody::new(bytes, [], &Ticket::default()))
}
