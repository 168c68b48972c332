//! Reads gRPC's `ModelInferRequest`.
//!
//! tonic holds a whole message before it decodes it, and two bytes of protobuf can decode to a hundred.
//! So this walks the message's own fields as they arrive. Raw values go straight to their tensors, and
//! prost gets each other field once its size is known to be harmless.

use std::sync::Arc;

use bytes::{Buf, Bytes};
use cl_actors_arrays::{DataType, MOST_TENSORS, Parameter, Parameters, Values, count_of, offload};
use prost::Message;

use super::body_reader::BodyReader;
use super::compression::Compression;
use super::oip::{HeaderBudget, Inference, Input};
use super::proto::{Choice, InferRequestHead, TensorContents, TensorHead, WireParameters};
use crate::admission::{Capacity, Ticket};
use crate::error::{Error, Result, ensure, invalid, quoted};
use crate::model::{Content, protocol_name, type_named};

/// The bytes before a message: whether it is compressed, and its length.
const PREFIX: usize = 5;

const INPUT_FIELD: u64 = 5;
const RAW_FIELD: u64 = 7;

/// The wire type of a field that has a length.
pub(super) const DELIMITED: u8 = 2;

/// Reads the next message of a call, or gives `None` at the call's end. `compression` is the call's
/// `grpc-encoding`. Only a stream may pause before a message.
pub async fn read_next(
    reader: &mut BodyReader,
    compression: Option<Compression>,
    capacity: &Arc<Capacity>,
    is_stream: bool,
) -> Result<Option<(Inference, Ticket)>> {
    if is_stream && !reader.has_more().await? {
        return Ok(None);
    }
    reader.expect(PREFIX as u64);
    let mut prefix = reader.read_bytes(PREFIX).await?;
    let (flag, len) = (prefix.get_u8(), prefix.get_u32());
    ensure!(
        flag <= u8::from(compression.is_some()),
        "the message's compressed flag is {flag}, which its grpc-encoding does not allow"
    );
    reader.expect(len.into());
    let mut ticket = reader.admit(capacity).await?;
    let inference = if flag == 0 {
        read(reader, &ticket).await?
    } else {
        let packed = reader.read_bytes(len as usize).await?;
        let mut unpacked = BodyReader::of_bytes(packed, reader.rate()).decompressed(compression);
        ticket.stop_counting();
        ticket = unpacked.admit(capacity).await?;
        Box::pin(read(&mut unpacked, &ticket)).await?
    };
    reader.release();
    Ok(Some((inference, ticket)))
}

fn decode<M: Message + Default>(bytes: impl Buf) -> Result<M> {
    M::decode(bytes).map_err(|error| invalid!("the message cannot be read: {error}"))
}

/// Reads a variable-length integer, and appends its bytes to `copy`.
async fn read_varint(reader: &mut BodyReader, copy: &mut Vec<u8>) -> Result<u64> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = reader.read_byte().await?;
        copy.push(byte);
        value |= u64::from(byte & 0x7f) << shift;
        if byte < 0x80 {
            return Ok(value);
        }
    }
    Err(invalid!("the message cannot be read: a number has more than ten bytes"))
}

async fn read(reader: &mut BodyReader, ticket: &Ticket) -> Result<Inference> {
    let (mut budget, mut head) = (HeaderBudget::default(), Vec::with_capacity(256));
    let mut inputs = Vec::new();
    // Protobuf allows raw values to come before their inputs, though no known client sends them so.
    let mut early = Vec::new();
    while reader.len() > 0 {
        let start = head.len();
        let key = read_varint(reader, &mut head).await?;
        let (field, wire_type) = (key >> 3, key as u8 & 7);
        let len = match wire_type {
            0 => read_varint(reader, &mut head).await.map(|_| 0)?,
            1 => 8,
            DELIMITED => read_varint(reader, &mut head).await? as usize,
            5 => 4,
            _ => {
                return Err(invalid!(
                    "the message cannot be read: field {field} has the wire type {wire_type}"
                ));
            }
        };
        budget.spend("the message", head.len() - start)?;
        if !matches!(field, INPUT_FIELD | RAW_FIELD) {
            budget.spend("the message", len)?;
            head.extend_from_slice(&reader.read_bytes(len).await?);
            continue;
        }
        head.truncate(start);
        ensure!(wire_type == DELIMITED, "the message cannot be read: field {field} has no length");
        if field == INPUT_FIELD {
            inputs.push(read_input(reader.read_bytes(len).await?, &mut budget, ticket).await?);
        } else if early.is_empty() && inputs.iter().any(|input| input.content.is_none()) {
            read_raw(reader, len, &mut inputs).await?;
        } else {
            early.push(reader.read_bytes(len).await?);
        }
        ensure!(
            inputs.len().max(early.len()) <= MOST_TENSORS,
            "there are more than {MOST_TENSORS} inputs"
        );
    }
    for raw in early {
        let len = raw.len();
        ticket.reserve(len as u64)?;
        Box::pin(read_raw(&mut BodyReader::of_bytes(raw, reader.rate()), len, &mut inputs)).await?;
    }

    let InferRequestHead { model_name, model_version, id, parameters, outputs } =
        decode(&head[..])?;
    let mut inference = Inference { id: Some(id), ..Inference::default() };
    inference.set_parameters(parameters_from(parameters)?)?;
    for output in outputs {
        inference.add_output(output.name, &parameters_from(output.parameters)?, true)?;
    }
    let request = &mut inference.request;
    request.json_outputs = Default::default();
    (request.pipeline, request.version) =
        (model_name, Some(model_version).filter(|own| !own.is_empty()));
    for mut input in inputs {
        // Empty typed contents look as if there were none.
        if input.content.is_none() && input.shape.contains(&0) {
            input.content = Some(Content::Host(Values::zeros(input.data_type, 0)));
        }
        request.inputs.push(input.complete()?);
    }
    Ok(inference)
}

/// Reads the values of the first input that has none.
async fn read_raw(reader: &mut BodyReader, len: usize, inputs: &mut [Input]) -> Result<()> {
    let input = inputs.iter_mut().find(|input| input.content.is_none());
    let input = input
        .ok_or_else(|| invalid!("there are more raw_input_contents than inputs that need them"))?;
    let fits = input.must_take(len as u64, "its raw_input_contents have");
    fits.map_err(|error| error.within(format_args!("input {}", quoted(&input.name))))?;
    input.content = Some(reader.read_tensor(input.data_type, input.shape.clone()).await?.content);
    Ok(())
}

async fn read_input(bytes: Bytes, budget: &mut HeaderBudget, ticket: &Ticket) -> Result<Input> {
    let own = bytes.clone();
    let TensorContents { contents } = offload(own.len(), || decode(own)).await?;
    budget.spend("an input", bytes.len() - contents.len())?;
    let TensorHead { name, datatype, shape, parameters } = decode(bytes)?;
    let rest = async {
        let sizes = shape.iter().map(|&size| usize::try_from(size)).collect::<Result<_, _>>();
        let sizes = sizes.map_err(|_| invalid!("its shape has a negative size"))?;
        let data_type = type_named(&datatype)?;
        let mut input = Input::new(name.clone(), data_type, sizes, &parameters_from(parameters)?)?;
        if !contents.is_empty() {
            ensure!(input.content.is_none(), "it has both contents and a place in shared memory");
            // An integer of one byte decodes to four or eight, in a vector that doubles as it grows.
            let growth = if data_type.is_float() { 2 } else { 3 * data_type.wide().bytes() };
            ticket.reserve((growth * contents.len()) as u64)?;
            let values = offload(contents.len(), move || typed_values(data_type, contents)).await?;
            let (needed, given) = (count_of(&input.shape)?, values.len());
            ensure!(
                needed == given,
                "the shape {:?} has {needed} values, but its contents have {given} of {datatype}",
                input.shape
            );
            input.content = Some(Content::Host(values));
        }
        Ok(input)
    };
    rest.await.map_err(|error: Error| error.within(format_args!("input {}", quoted(&name))))
}

/// Reads the one field of `InferTensorContents` that holds values of this type.
fn typed_values(data_type: DataType, contents: Bytes) -> Result<Values> {
    macro_rules! field {
        ($tag:literal, $kind:ident, $type:ty) => {{
            #[derive(prost::Message)]
            struct Contents {
                #[prost($kind, repeated, tag = $tag)]
                values: Vec<$type>,
            }
            decode::<Contents>(contents)?.values
        }};
    }
    let wide = match data_type {
        DataType::Bool => Values::Bool(field!(1, bool, bool).into_iter().map(u8::from).collect()),
        DataType::I8 | DataType::I16 | DataType::I32 => field!(2, int32, i32).into(),
        DataType::I64 => field!(3, int64, i64).into(),
        DataType::U8 | DataType::U16 | DataType::U32 => field!(4, uint32, u32).into(),
        DataType::U64 => field!(5, uint64, u64).into(),
        DataType::F32 => field!(6, float, f32).into(),
        DataType::F64 => field!(7, double, f64).into(),
        _ => return Err(invalid!("{} must come in raw_input_contents", protocol_name(data_type))),
    };
    wide.into_type(data_type)
}

fn parameters_from(parameters: WireParameters) -> Result<Parameters> {
    let convert = |(name, value): (String, super::proto::InferParameter)| {
        let value: Parameter = match value.choice {
            Some(Choice::Bool(flag)) => flag.into(),
            Some(Choice::Signed(number)) => number.into(),
            Some(Choice::Unsigned(number)) => number.into(),
            // As JSON would bring it, so that 0.1 may stand for the nearest `f32`.
            Some(Choice::Float(number)) => format!("{number:?}").into(),
            Some(Choice::Text(text)) => text.into(),
            None => return Err(invalid!("the parameter {} has no value", quoted(&name))),
        };
        Ok((name, value))
    };
    parameters.into_iter().map(convert).collect::<Result<_>>().map(Parameters)
}
