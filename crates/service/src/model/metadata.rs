//! What a pipeline takes and gives. Its JSON is the protocol's model metadata, with a few more fields.

use cl_actors_arrays::DataType;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::type_names::{protocol_name, type_named};
use crate::error::{Error, Result, listed, quoted};

/// A pipeline's description.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Metadata {
    /// The pipeline's name.
    pub name: String,
    /// The one version that is served.
    pub versions: [String; 1],
    /// Always `cl-actors`.
    pub platform: String,
    /// The inputs, in their order.
    pub inputs: Vec<TensorMetadata>,
    /// The outputs that a request without parameters gets.
    pub outputs: Vec<TensorMetadata>,
    /// The names of its parameters.
    pub parameter_names: Vec<String>,
}

impl Metadata {
    pub(crate) fn new(
        name: &str,
        version: &str,
        [inputs, outputs]: [Vec<TensorMetadata>; 2],
        parameter_names: Vec<String>,
    ) -> Self {
        let platform = "cl-actors".to_owned();
        Self {
            name: name.to_owned(),
            versions: [version.to_owned()],
            platform,
            inputs,
            outputs,
            parameter_names,
        }
    }

    /// The error for a pipeline that is not among those `known`.
    pub(crate) fn missing<'a>(name: &str, known: impl IntoIterator<Item = &'a String>) -> Error {
        Error::NotFound(format!(
            "there is no pipeline {}; there are: {}",
            quoted(name),
            listed(known)
        ))
    }

    /// An error if a version is wanted, and it is not this pipeline's.
    pub(crate) fn must_have(&self, version: Option<&str>) -> Result<()> {
        match (version, &self.versions) {
            (Some(wanted), [own]) if wanted != own => Err(Error::NotFound(format!(
                "{} has the version {own}, not {}",
                self.name,
                quoted(wanted)
            ))),
            _ => Ok(()),
        }
    }
}

/// An input or an output of a pipeline.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TensorMetadata {
    /// The name of the input or output.
    pub name: String,
    /// The type of its elements.
    #[serde(serialize_with = "write_type", deserialize_with = "read_type")]
    pub datatype: DataType,
    /// Whether the type is only an example, since the job takes any.
    pub any_datatype: bool,
    /// Its sizes, with -1 for one that varies.
    pub shape: Vec<i64>,
}

fn write_type<S: Serializer>(data_type: &DataType, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_str(protocol_name(*data_type))
}

fn read_type<'de, D: Deserializer<'de>>(deserializer: D) -> Result<DataType, D::Error> {
    type_named(&String::deserialize(deserializer)?).map_err(serde::de::Error::custom)
}
