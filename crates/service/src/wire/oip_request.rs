//! Reads an inference request of the Open Inference Protocol, with the binary tensor extension.
//!
//! Each field is first only found in the text, and parsed once its size is known to be harmless.

use std::borrow::Cow;
use std::fmt;

use cl_actors_arrays::{Exact, MOST_TENSORS, Parameter, Parameters, offload};
use serde::de::{Error as _, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::body_reader::BodyReader;
use super::json_data;
use super::oip::{HeaderBudget, Inference, Input};
use crate::admission::Ticket;
use crate::error::{Error, Result, ensure, invalid, quoted};
use crate::model::{Content, type_named};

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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Output {
    name: String,
    parameters: Option<JsonParameters>,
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

impl HeaderBudget {
    fn parse<'a, T: Deserialize<'a>>(&mut self, field: &str, raw: &'a RawValue) -> Result<T> {
        self.spend(field, raw.get().len())?;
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

/// `json_len` is the header `Inference-Header-Content-Length`.
pub async fn read(
    reader: &mut BodyReader,
    json_len: Option<u64>,
    ticket: &Ticket,
) -> Result<Inference> {
    let json_len = json_len.unwrap_or(reader.len());
    ensure!(
        json_len <= reader.len(),
        "Inference-Header-Content-Length is {json_len}, but the body has {} bytes",
        reader.len()
    );
    let (json, own) = (reader.read_bytes(json_len as usize).await?, ticket.clone());
    let (mut inference, inputs) = offload(json.len(), move || parse(&json, &own)).await?;

    let binary = inputs.iter().filter(|input| input.content.is_none());
    reader.must_hold(binary.map(|input| (input.data_type, &input.shape[..])))?;
    for input in inputs {
        inference.request.inputs.push(match input.content {
            Some(_) => input.complete()?,
            None => (input.name, reader.read_tensor(input.data_type, input.shape).await?),
        });
    }
    Ok(inference)
}

fn parse(json: &[u8], ticket: &Ticket) -> Result<(Inference, Vec<Input>)> {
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
    let (mut budget, mut inference) = (HeaderBudget::default(), Inference::default());
    let JsonParameters(parameters) = budget.optional("parameters", body.parameters)?;
    let all_binary = inference.set_parameters(parameters)?;
    inference.request.json_outputs.unlisted = !all_binary;
    for Output { name, parameters } in budget.optional::<Vec<_>>("outputs", body.outputs)? {
        inference.add_output(name, &parameters.unwrap_or_default().0, all_binary)?;
    }
    inference.id = budget.optional("id", body.id)?;
    let inputs = body
        .inputs
        .into_iter()
        .map(|input| parse_input(input, &mut budget, ticket))
        .collect::<Result<_>>()?;
    inference.request.pipeline = budget.optional("model_name", body.model_name)?;
    let version: String = budget.optional("model_version", body.model_version)?;
    inference.request.version = Some(version).filter(|version| !version.is_empty());
    Ok((inference, inputs))
}

/// A request's or a tensor's parameters. A name that comes twice is an error, since one value would be lost.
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
            // MLServer's types write out these two even if they are not set, and `headers` as an object.
            let is_unset = name == "content_type" && raw.get() == "null";
            if is_unset || (name == "headers" && raw.get().starts_with(['{', 'n'])) {
                continue;
            }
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

fn parse_input(raw: &RawValue, budget: &mut HeaderBudget, ticket: &Ticket) -> Result<Input> {
    ensure!(raw.get().starts_with('{'), "each input must be a JSON object");
    let input: JsonInput = serde_json::from_str(raw.get())
        .map_err(|error| invalid!("an input: {:.300}", error.to_string()))?;
    let name: String = budget.parse("an input's name", input.name)?;
    let mut rest = || {
        let data_type = type_named(&budget.parse::<Cow<str>>("datatype", input.datatype)?)?;
        let shape: Vec<usize> = budget.parse("shape", input.shape)?;
        let JsonParameters(own) = budget.optional("parameters", input.parameters)?;
        let mut made = Input::new(name.clone(), data_type, shape, &own)?;
        let ways =
            [input.data.is_some(), own.0.contains_key("binary_data_size"), made.content.is_some()];
        ensure!(
            ways.into_iter().filter(|&is_given| is_given).count() == 1,
            "it must have either data or the parameter binary_data_size, or else a place in shared memory"
        );
        if let Some(data) = input.data {
            let values = json_data::read(data.get(), data_type, &made.shape, ticket)?;
            made.content = Some(Content::Host(values));
        }
        Ok(made)
    };
    rest().map_err(|error: Error| error.within(format_args!("input {}", quoted(&name))))
}
