//! Writes an inference response of the Open Inference Protocol, with the binary tensor extension.

use cl_actors_arrays::{Parameter, Parameters, offload};
use serde::Serialize;

use super::outgoing::OutgoingBody;
use super::{json_data, oip};
use crate::admission::Ticket;
use crate::error::Result;
use crate::model::{Answer, Content, JsonOutputs, protocol_name};

/// What a request says about its response.
pub struct ResponseFormat {
    pub id: Option<String>,
    pub json_outputs: JsonOutputs,
}

/// The body, and the length of its JSON if binary data follows.
pub async fn write(
    model: String,
    answer: Answer,
    format: ResponseFormat,
    ticket: Ticket,
) -> Result<(OutgoingBody, Option<usize>)> {
    let in_json =
        answer.outputs.iter().enumerate().filter(|(place, _)| format.json_outputs.contains(*place));
    let count: usize = in_json.map(|(_, (_, payload))| payload.count()).sum();
    ticket.settle(answer.bytes() + (count * JsonOutputs::LONGEST_VALUE) as u64).await;
    offload(count, move || Ok(assemble(&model, answer, &format, count, &ticket))).await
}

/// Appends literal JSON text, such as a key and its colon, and then a value.
fn put(json: &mut Vec<u8>, marks: &str, value: &(impl Serialize + ?Sized)) {
    json.extend_from_slice(marks.as_bytes());
    serde_json::to_writer(json, value).expect("strings and numbers can be written to a vector");
}

/// Appends the members of an object, and its closing brace. `before` is what stands before the first.
fn put_members(json: &mut Vec<u8>, before: &str, parameters: &Parameters) {
    for (place, (name, value)) in parameters.0.iter().enumerate() {
        put(json, if place == 0 { before } else { "," }, name);
        json.push(b':');
        match value {
            Parameter::Bool(flag) => put(json, "", flag),
            Parameter::Number(number) => json_data::write_number(json, *number),
            Parameter::Text(text) => put(json, "", text),
        }
    }
    json.push(b'}');
}

fn assemble(
    model: &str,
    answer: Answer,
    format: &ResponseFormat,
    count: usize,
    ticket: &Ticket,
) -> (OutgoingBody, Option<usize>) {
    let Answer { outputs, origin, parameters } = answer;
    let (mut text, mut binary) =
        (Vec::with_capacity(768 + count * JsonOutputs::LONGEST_VALUE), Vec::new());
    let json = &mut text;
    put(json, r#"{"model_name":"#, model);
    put(json, r#","model_version":"#, &origin.version);
    if let Some(id) = &format.id {
        put(json, r#","id":"#, id);
    }
    put(json, r#","parameters":{"worker":"#, &origin.worker);
    put(json, r#","device":"#, &origin.device);
    put_members(json, ",", &parameters);
    json.extend_from_slice(br#","outputs":["#);
    for (place, (name, payload)) in outputs.into_iter().enumerate() {
        put(json, if place == 0 { r#"{"name":"# } else { r#",{"name":"# }, &name);
        put(json, r#","datatype":"#, protocol_name(payload.data_type));
        put(json, r#","shape":"#, &payload.shape);
        match &payload.content {
            Content::Shared(place) => {
                put_members(json, r#","parameters":{"#, &oip::parameters_of(place));
            }
            Content::Host(values) if format.json_outputs.contains(place) => {
                json.extend_from_slice(br#","data":"#);
                json_data::write(json, values);
            }
            _ => {
                put(json, r#","parameters":{"binary_data_size":"#, &payload.bytes());
                json.push(b'}');
                binary.push(payload.content);
            }
        }
        json.push(b'}');
    }
    json.extend_from_slice(b"]}");
    let json_len = (!binary.is_empty()).then_some(text.len());
    (OutgoingBody::new(text, binary, ticket), json_len)
}
