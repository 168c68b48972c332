//! Requests and responses.

use std::sync::Arc;
use std::time::Duration;

use cl_actors_arrays::{Parameter, Parameters, Tensor};
use serde::{Deserialize, Serialize};

use super::handle::worker_of;
use super::payload::Payload;
use crate::error::{Result, invalid, listed};

/// A request for this name gets every pipeline's metadata, as JSON in a parameter of the same name.
/// No pipeline can have it as its own.
pub(crate) const DESCRIBE: &str = "$metadata";

/// The parameter of `eval` that holds its text.
pub(crate) const FORMULA: &str = "formula";

/// The flag that asks `eval` for its actors in place of its results, and the parameter that then has them.
pub(crate) const EXPLAIN: &str = "explain";

/// The flag that leaves a request's outputs on the device.
pub(crate) const KEEP: &str = "keep";

/// A call of a pipeline.
///
/// ```
/// use cl_actors_service::Request;
///
/// let request = Request::new("scan").input("values", vec![3, 1, 4]).parameter("op", "max");
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Request {
    pub(crate) pipeline: String,
    pub(crate) version: Option<String>,
    pub(crate) parameters: Parameters,
    pub(crate) inputs: Vec<(String, Payload)>,
    /// The outputs that are asked for. An empty list asks for all.
    pub(crate) outputs: Vec<String>,
    pub(crate) timeout: Option<Duration>,
    pub(crate) json_outputs: JsonOutputs,
}

/// Which outputs will be sent as JSON text, which takes far more memory than their values do.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct JsonOutputs {
    /// A flag for each output that the request lists.
    pub listed: Vec<bool>,
    /// The flag for all outputs of a request that lists none.
    pub unlisted: bool,
}

impl JsonOutputs {
    /// The most bytes that a value and its comma take.
    pub const LONGEST_VALUE: usize = 25;

    /// What each value of the answer may take as text, if any output is sent so.
    pub fn bytes_per_value(&self) -> u64 {
        let has_json =
            if self.listed.is_empty() { self.unlisted } else { self.listed.contains(&true) };
        if has_json { Self::LONGEST_VALUE as u64 } else { 0 }
    }

    /// Whether the output at this place in the answer is among them.
    pub fn contains(&self, place: usize) -> bool {
        self.listed.get(place).copied().unwrap_or(self.unlisted)
    }
}

impl Request {
    /// A request for the pipeline of this name.
    pub fn new(pipeline: impl Into<String>) -> Self {
        Self { pipeline: pipeline.into(), ..Self::default() }
    }

    /// Adds an input.
    pub fn input(mut self, name: impl Into<String>, tensor: impl Into<Tensor>) -> Self {
        self.inputs.push((name.into(), tensor.into().into()));
        self
    }

    /// Sets a parameter. One that is named as an input gives that as resident data, by its handle or name.
    pub fn parameter(mut self, name: impl Into<String>, value: impl Into<Parameter>) -> Self {
        self.parameters.0.insert(name.into(), value.into());
        self
    }

    /// Asks for an output. Without this, all come back.
    pub fn output(mut self, name: impl Into<String>) -> Self {
        self.outputs.push(name.into());
        self
    }

    /// Leaves the outputs on the device. The response then has [their handles](Response::kept) in their place.
    pub fn keep(self) -> Self {
        self.parameter(KEEP, true)
    }

    /// Fails the request unless the pipeline has this version.
    pub fn version(self, version: impl Into<String>) -> Self {
        Self { version: Some(version.into()), ..self }
    }

    /// The pipeline that it calls, or whose metadata it asks for.
    pub(crate) fn wanted_pipeline(&self) -> &str {
        match self.parameters.0.get("pipeline") {
            Some(Parameter::Text(name)) if self.pipeline == DESCRIBE => name,
            _ => &self.pipeline,
        }
    }

    /// A deadline other than `service.timeout_s`, counted from when it is sent.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }
}

/// The worker and the pipeline's version that gave an answer.
#[derive(Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Origin {
    /// The worker's id, which is new at each start.
    pub worker: String,
    /// The name of its device.
    pub device: String,
    /// The pipeline's version.
    pub version: String,
}

/// A pipeline's answer.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Response {
    /// The outputs by name, in the order asked for, else in the pipeline's.
    pub outputs: Vec<(String, Tensor)>,
    /// The worker that answered.
    pub origin: Arc<Origin>,
    pub(crate) parameters: Parameters,
}

impl Response {
    /// The handle, if this answers an `upload`.
    pub fn handle(&self) -> Option<&str> {
        self.kept("handle")
    }

    /// The handle of the output of this name, if the request asked to [`keep`](Request::keep) its outputs.
    pub fn kept(&self, output: &str) -> Option<&str> {
        self.parameters.0.get(output).and_then(as_handle)
    }

    /// A line for each of the formula's actors, if this answers an `eval` with `explain` set.
    pub fn explanation(&self) -> Option<&str> {
        self.parameters.text(EXPLAIN, "text", Some).ok().flatten()
    }

    /// Removes the output of this name from the response, and returns it.
    pub fn take(&mut self, name: &str) -> Result<Tensor> {
        let names = || self.outputs.iter().map(|(name, _)| name);
        let place = names().position(|known| known == name).ok_or_else(|| {
            invalid!("the answer has no output {name:?}; it has: {}", listed(names()))
        })?;
        Ok(self.outputs.remove(place).1)
    }
}

fn as_handle(parameter: &Parameter) -> Option<&str> {
    if let Parameter::Text(text) = parameter { worker_of(text).map(|_| &**text) } else { None }
}

/// A [`Response`] whose large outputs may still lie on the device.
pub(crate) struct Answer {
    pub outputs: Vec<(String, Payload)>,
    pub origin: Arc<Origin>,
    pub parameters: Parameters,
}

impl Answer {
    /// The memory that its outputs hold.
    pub fn bytes(&self) -> u64 {
        self.outputs.iter().map(|(_, payload)| payload.bytes() as u64).sum()
    }

    /// The handles of the data that its request has left on the device.
    pub fn handles(&self) -> Vec<String> {
        self.parameters.0.values().filter_map(as_handle).map(str::to_owned).collect()
    }

    pub async fn into_response(self) -> Result<Response> {
        let mut outputs = Vec::with_capacity(self.outputs.len());
        for (name, payload) in self.outputs {
            outputs.push((name, payload.into_array()?.into_tensor().await?));
        }
        Ok(Response { outputs, origin: self.origin, parameters: self.parameters })
    }
}
