//! Reads an inference request of the Open Inference Protocol, with the binary tensor extension.
//!
//! Each field is first only found in the text, and parsed once its size is known to be harmless.

use std::borrow::Cow;
use std::fmt;
use std::time::Duration;

use cl_actors_arrays::{
    DataType, Exact, MOST_TENSORS, Parameter, Parameters, Tensor, Values, count_of, offload,
};
use serde::de::{Error as _, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::body_reader::BodyReader;
use super::frame::LARGEST_HEADER;
use super::json_data;
use super::oip_response::ResponseFormat;
use crate::admission::Ticket;
use crate::error::{Error, Result, ensure, invalid, quoted};
use crate::model::{JsonOutputs, Request, type_named};

/// A mistyped key must not leave a parameter at its default in silence.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Body<'a> {
    /// KServe's own client repeats these from the URL.
    #[serde(borrow)]
    model_name: Option<&'a RawValue>,
    #[serde(borrow)]
    model_version: Option<&'a RawValue>,
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    #[serde(borrow)]
    parameters: Option<&'a RawValue>,
    #[serde(borrow, deserialize_with = "few")]
    inputs: Vec<&'a RawValue>,
    #[serde(borrow)]
    outputs: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct JsonInput<'a> {
    #[serde(borrow)]
    name: &'a RawValue,
    #[serde(borrow)]
    shape: &'a RawValue,
    #[serde(borrow)]
    datatype: &'a RawValue,
    #[serde(borrow)]
    parameters: Option<&'a RawValue>,
    #[serde(borrow)]
    data: Option<&'a RawValue>,
}

/// Other parameters, as for shared memory or classes, would change what is meant.
#[derive(Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct InputParameters {
    binary_data_size: Option<u64>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Output {
    name: String,
    parameters: Option<OutputParameters>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct OutputParameters {
    binary_data: Option<bool>,
}

/// Reads the array of inputs, and stops at the first that is one too many.
fn few<'de: 'a, 'a, D: Deserializer<'de>>(deserializer: D) -> Result<Vec<&'a RawValue>, D::Error> {
    struct Few;

    impl<'de> Visitor<'de> for Few {
        type Value = Vec<&'de RawValue>;

        fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            f.write_str("an array of inputs")
        }

        fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Self::Value, A::Error> {
            let mut inputs = Vec::new();
            while let Some(input) = items.next_element()? {
                if inputs.len() == MOST_TENSORS {
                    return Err(A::Error::custom(format_args!(
                        "there are more than {MOST_TENSORS} inputs"
                    )));
                }
                inputs.push(input);
            }
            Ok(inputs)
        }

        // serde's default error would quote the whole string, however long it is.
        fn visit_str<E: serde::de::Error>(self, _: &str) -> Result<Self::Value, E> {
            Err(E::custom("inputs must be an array"))
        }
    }
    deserializer.deserialize_any(Few)
}

/// What is left of the bytes that all fields but `data` may take.
struct HeaderBudget(usize);

impl HeaderBudget {
    fn parse<'a, T: Deserialize<'a>>(&mut self, field: &str, raw: &'a RawValue) -> Result<T> {
        self.0 = self.0.checked_sub(raw.get().len()).ok_or_else(|| {
            Error::TooLarge(format!(
                "{field}: names, shapes and parameters may take {LARGEST_HEADER} bytes in all"
            ))
        })?;
        serde_json::from_str(raw.get()).map_err(|error| {
            // Drop serde's line and column: they count from the field's start, and would mislead.
            let text = error.to_string();
            invalid!(
                "{field}: {:.300}",
                text.rsplit_once(" at line ").map_or(&*text, |(cause, _)| cause)
            )
        })
    }

    fn optional<'a, T: Deserialize<'a> + Default>(
        &mut self,
        field: &str,
        raw: Option<&'a RawValue>,
    ) -> Result<T> {
        raw.map_or_else(|| Ok(T::default()), |raw| self.parse(field, raw))
    }
}

/// An input whose values, if they are binary, are yet to come.
type PendingInput = (String, DataType, Vec<usize>, Option<Values>);

/// `json_len` is the header `Inference-Header-Content-Length`. The request has a pipeline's name
/// and version only if the body repeats them.
pub async fn read(
    reader: &mut BodyReader,
    json_len: Option<u64>,
    ticket: &Ticket,
) -> Result<(Request, ResponseFormat)> {
    let json_len = json_len.unwrap_or(reader.len());
    ensure!(
        json_len <= reader.len(),
        "Inference-Header-Content-Length is {json_len}, but the body has {} bytes",
        reader.len()
    );
    let (json, own) = (reader.read_bytes(json_len as usize).await?, ticket.clone());
    let (mut request, format, inputs) = offload(json.len(), move || parse(&json, &own)).await?;

    let binary = inputs.iter().filter(|(.., values)| values.is_none());
    reader.must_hold(binary.map(|(_, data_type, shape, _)| (*data_type, &shape[..])))?;
    for (name, data_type, shape, values) in inputs {
        let tensor = match values {
            Some(values) => Tensor::new(shape, values)?,
            None => reader.read_tensor(data_type, shape).await?,
        };
        request.inputs.push((name, tensor));
    }
    Ok((request, format))
}

fn parse(json: &[u8], ticket: &Ticket) -> Result<(Request, ResponseFormat, Vec<PendingInput>)> {
    ensure!(json.trim_ascii_start().starts_with(b"{"), "the request must be a JSON object");
    let body: Body = match serde_json::from_slice(json) {
        Ok(body) => body,
        Err(error) => {
            return match json_data::with_quoted_floats(json, ticket)? {
                Some(mended) => parse(&mended, ticket),
                None => {
                    Err(invalid!("the request's JSON cannot be read: {:.300}", error.to_string()))
                }
            };
        }
    };
    let mut budget = HeaderBudget(LARGEST_HEADER);
    let JsonParameters(mut parameters) = budget.optional("parameters", body.parameters)?;
    let outputs: Vec<Output> = budget.optional("outputs", body.outputs)?;
    let all_binary = parameters.flag("binary_data_output")?;
    let timeout = parameters
        .number::<u64>("timeout")?
        .filter(|&micros| micros > 0)
        .map(Duration::from_micros);
    parameters
        .0
        .retain(|name, _| !["binary_data_output", "timeout", "priority"].contains(&name.as_str()));

    let is_json = |output: &Output| {
        !output.parameters.as_ref().and_then(|own| own.binary_data).unwrap_or(all_binary)
    };
    let json_outputs =
        JsonOutputs { listed: outputs.iter().map(is_json).collect(), unlisted: !all_binary };
    let format =
        ResponseFormat { id: budget.optional("id", body.id)?, json_outputs: json_outputs.clone() };
    let outputs = outputs.into_iter().map(|output| output.name).collect();
    let inputs = body
        .inputs
        .into_iter()
        .map(|input| parse_input(input, &mut budget, ticket))
        .collect::<Result<_>>()?;
    let pipeline = budget.optional("model_name", body.model_name)?;
    let version: String = budget.optional("model_version", body.model_version)?;
    let version = Some(version).filter(|version| !version.is_empty());
    let request = Request {
        pipeline,
        version,
        parameters,
        inputs: Vec::new(),
        outputs,
        timeout,
        json_outputs,
    };
    Ok((request, format, inputs))
}

/// A request's parameters. A name that comes twice is an error, since one value would be lost.
#[derive(Default)]
struct JsonParameters(Parameters);

impl<'de> Deserialize<'de> for JsonParameters {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self::default())
    }
}

impl<'de> Visitor<'de> for JsonParameters {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<Self, A::Error> {
        let Self(mut parameters) = self;
        while let Some((name, raw)) = entries.next_entry::<String, &RawValue>()? {
            let refuse = |cause| A::Error::custom(format_args!("{} {cause}", quoted(&name)));
            let value = parse_parameter(raw.get())
                .ok_or_else(|| refuse("must be a string, a number or a boolean"))?;
            if parameters.0.insert(name.clone(), value).is_some() {
                return Err(refuse("is given twice"));
            }
        }
        Ok(Self(parameters))
    }
}

/// A number with a point or an exponent stays text until the type that it must fit is known.
fn parse_parameter(json: &str) -> Option<Parameter> {
    (json.parse().map(Parameter::Bool).ok())
        .or_else(|| json.parse().map(|integer| Parameter::Number(Exact::Integer(integer))).ok())
        .or_else(|| json.parse::<f64>().map(|_| json.into()).ok())
        .or_else(|| serde_json::from_str(json).map(Parameter::Text).ok())
}

fn parse_input(raw: &RawValue, budget: &mut HeaderBudget, ticket: &Ticket) -> Result<PendingInput> {
    ensure!(raw.get().starts_with('{'), "each input must be a JSON object");
    let input: JsonInput = serde_json::from_str(raw.get())
        .map_err(|error| invalid!("an input: {:.300}", error.to_string()))?;
    let name: String = budget.parse("an input's name", input.name)?;
    let mut rest = || {
        let data_type = type_named(&budget.parse::<Cow<str>>("datatype", input.datatype)?)?;
        let shape: Vec<usize> = budget.parse("shape", input.shape)?;
        let InputParameters { binary_data_size } =
            budget.optional("parameters", input.parameters)?;
        let values = match (input.data, binary_data_size) {
            (Some(data), None) => Some(json_data::read(data.get(), data_type, &shape, ticket)?),
            (None, Some(size)) => {
                let needed = count_of(&shape)? * data_type.bytes();
                ensure!(
                    size == needed as u64,
                    "the shape {shape:?} needs {needed} bytes, but binary_data_size is {size}"
                );
                None
            }
            _ => {
                return Err(invalid!("it must have either data or the parameter binary_data_size"));
            }
        };
        Ok((data_type, shape, values))
    };
    let (data_type, shape, values) =
        rest().map_err(|error| error.within(format_args!("input {}", quoted(&name))))?;
    Ok((name, data_type, shape, values))
}
