//! What the Open Inference Protocol means by a request's parts, whether they came as JSON or over gRPC.

use std::time::Duration;

use cl_actors_arrays::{DataType, Parameters, count_of};

use super::frame::LARGEST_HEADER;
use crate::error::{Error, Result, ensure, invalid, quoted};
use crate::model::{Content, Payload, Place, Request};

/// An inference request.
#[derive(Default)]
pub struct Inference {
    /// It has a pipeline's name and version only if the message holds them.
    pub request: Request,
    pub id: Option<String>,
    /// Where the outputs of these names belong in shared memory.
    pub places: Vec<(String, Place)>,
}

/// What is left of the bytes that everything but the tensors' values may take.
pub(super) struct HeaderBudget(usize);

impl Default for HeaderBudget {
    fn default() -> Self {
        Self(LARGEST_HEADER)
    }
}

impl HeaderBudget {
    pub fn spend(&mut self, field: &str, bytes: usize) -> Result<()> {
        self.0 = self.0.checked_sub(bytes).ok_or_else(|| {
            Error::TooLarge(format!(
                "{field}: names, shapes and parameters may take {LARGEST_HEADER} bytes in all"
            ))
        })?;
        Ok(())
    }
}

impl Inference {
    /// Takes a request's parameters, of which the protocol's own do not reach the pipeline. Gives
    /// whether outputs are binary unless they say otherwise.
    pub(super) fn set_parameters(&mut self, mut parameters: Parameters) -> Result<bool> {
        const OWN: [&str; 4] =
            ["binary_data_output", "timeout", "priority", "triton_enable_empty_final_response"];
        let all_binary = parameters.flag("binary_data_output")?;
        let micros = parameters.number::<u64>("timeout")?.filter(|&micros| micros > 0);
        parameters.0.retain(|name, _| !OWN.contains(&name.as_str()));
        (self.request.parameters, self.request.timeout) =
            (parameters, micros.map(Duration::from_micros));
        Ok(all_binary)
    }

    /// Asks for an output. It goes as JSON text if neither its parameters nor `is_binary` say otherwise.
    pub(super) fn add_output(
        &mut self,
        name: String,
        own: &Parameters,
        is_binary: bool,
    ) -> Result<()> {
        let read = || {
            let place = place_in(own, &["binary_data", "classification"])?;
            ensure!(
                own.number::<u64>("classification")?.unwrap_or(0) == 0,
                "classification is not offered"
            );
            let is_binary = if own.0.contains_key("binary_data") {
                own.flag("binary_data")?
            } else {
                is_binary
            };
            Ok((place, is_binary))
        };
        let (place, is_binary) = read()
            .map_err(|error: Error| error.within(format_args!("output {}", quoted(&name))))?;
        self.request.json_outputs.listed.push(!is_binary && place.is_none());
        self.places.extend(place.map(|place| (name.clone(), place)));
        self.request.outputs.push(name);
        Ok(())
    }
}

/// The place in shared memory that a tensor's parameters name. One that is not among the `others` that
/// the caller reads is an error, since it might change what is meant.
fn place_in(parameters: &Parameters, others: &[&str]) -> Result<Option<Place>> {
    const NAMES: [&str; 3] =
        ["shared_memory_region", "shared_memory_byte_size", "shared_memory_offset"];
    for name in parameters.0.keys().map(String::as_str) {
        // MLServer's codecs say by `content_type` which Python class a tensor came from.
        let is_known = NAMES.contains(&name) || others.contains(&name) || name == "content_type";
        ensure!(is_known, "it has an unknown parameter {}", quoted(name));
    }
    let [region, bytes, offset] = NAMES;
    match (
        parameters.text(region, "text", Some)?,
        parameters.number(bytes)?,
        parameters.number(offset)?,
    ) {
        (None, None, None) => Ok(None),
        (Some(region), Some(bytes), offset) => {
            Ok(Some(Place { region: region.to_owned(), offset: offset.unwrap_or(0), bytes }))
        }
        _ => Err(invalid!("shared memory needs both {region} and {bytes}")),
    }
}

/// An input whose values may be yet to come.
pub(super) struct Input {
    pub name: String,
    pub data_type: DataType,
    pub shape: Vec<usize>,
    pub content: Option<Content>,
}

impl Input {
    /// It has content if its parameters name a place in shared memory.
    pub fn new(
        name: String,
        data_type: DataType,
        shape: Vec<usize>,
        own: &Parameters,
    ) -> Result<Self> {
        count_of(&shape)?;
        let mut input = Self { name, data_type, shape, content: None };
        if let Some(size) = own.number("binary_data_size")? {
            input.must_take(size, "binary_data_size is")?;
        }
        if let Some(place) = place_in(own, &["binary_data_size"])? {
            input.must_take(place.bytes, "shared_memory_byte_size is")?;
            input.content = Some(Content::Shared(place));
        }
        Ok(input)
    }

    /// An error unless its values take so many bytes. `given` leads to that number in the message.
    pub fn must_take(&self, bytes: u64, given: &str) -> Result<()> {
        let (shape, needed) = (&self.shape, count_of(&self.shape)? * self.data_type.bytes());
        ensure!(
            bytes == needed as u64,
            "the shape {shape:?} needs {needed} bytes, but {given} {bytes}"
        );
        Ok(())
    }

    pub fn complete(self) -> Result<(String, Payload)> {
        let Self { name, data_type, shape, content } = self;
        let content = content.ok_or_else(|| invalid!("input {} has no values", quoted(&name)))?;
        Ok((name, Payload { data_type, shape, content }))
    }
}

/// The parameters by which an output says where in shared memory it lies.
pub(super) fn parameters_of(place: &Place) -> Parameters {
    Parameters::default()
        .with("shared_memory_region", &*place.region)
        .with("shared_memory_offset", place.offset)
        .with("shared_memory_byte_size", place.bytes)
}
