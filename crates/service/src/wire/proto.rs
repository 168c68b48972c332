//! The protocol's gRPC messages, with the fields that the service uses. Those that HTTP has too are also
//! its JSON. They are declared here, so that building needs no `protoc`.

use std::collections::BTreeMap;

use bytes::Bytes;
use cl_actors_arrays::DataType;
use serde::{Deserialize, Serialize, Serializer};

use crate::model::protocol_name;

/// Declares messages, each field with its number and its type in the notation of prost.
macro_rules! messages {
    ($($(#[$doc:meta])* $name:ident {
        $($(#[$attribute:meta])* $tag:literal $field:ident: $type:ty = ($($kind:tt)*),)*
    })*) => {$(
        #[derive(Clone, PartialEq, prost::Message)]
        $(#[$doc])*
        pub struct $name {
            $($(#[$attribute])* #[prost($($kind)*, tag = $tag)] pub $field: $type,)*
        }
    )*};
}

pub type WireParameters = BTreeMap<String, InferParameter>;

#[derive(Clone, PartialEq, prost::Message)]
pub struct InferParameter {
    #[prost(oneof = "Choice", tags = "1, 2, 3, 4, 5")]
    pub choice: Option<Choice>,
}

#[derive(Clone, PartialEq, prost::Oneof)]
pub enum Choice {
    #[prost(bool, tag = 1)]
    Bool(bool),
    #[prost(int64, tag = 2)]
    Signed(i64),
    #[prost(string, tag = 3)]
    Text(String),
    #[prost(double, tag = 4)]
    Float(f64),
    #[prost(uint64, tag = 5)]
    Unsigned(u64),
}

messages! {
    /// The answer to whether the server is live or ready, or a model is ready.
    Flag {
        1 is_set: bool = (bool),
    }
    /// A request about a model, or about a region of shared memory.
    Named {
        1 name: String = (string),
        2 version: String = (string),
    }
    #[derive(Serialize)]
    ServerMetadata {
        1 name: String = (string),
        2 version: String = (string),
        3 extensions: Vec<String> = (string, repeated),
    }
    ModelMetadata {
        1 name: String = (string),
        2 versions: Vec<String> = (string, repeated),
        3 platform: String = (string),
        4 inputs: Vec<TensorHead> = (message, repeated),
        5 outputs: Vec<TensorHead> = (message, repeated),
    }
    /// An input, an output, or the metadata of one, without any values.
    TensorHead {
        1 name: String = (string),
        2 datatype: String = (string),
        3 shape: Vec<i64> = (int64, repeated),
        4 parameters: WireParameters = (btree_map = "string, message"),
    }
    /// The one field of an input that may be large.
    TensorContents {
        5 contents: Bytes = (bytes = "bytes"),
    }
    RequestedOutput {
        1 name: String = (string),
        2 parameters: WireParameters = (btree_map = "string, message"),
    }
    /// An inference request without its inputs (field 5) and their raw values (field 7).
    InferRequestHead {
        1 model_name: String = (string),
        2 model_version: String = (string),
        3 id: String = (string),
        4 parameters: WireParameters = (btree_map = "string, message"),
        6 outputs: Vec<RequestedOutput> = (message, repeated),
    }
    /// An inference response without its outputs' raw values (field 6).
    InferResponseHead {
        1 model_name: String = (string),
        2 model_version: String = (string),
        3 id: String = (string),
        4 parameters: WireParameters = (btree_map = "string, message"),
        5 outputs: Vec<TensorHead> = (message, repeated),
    }
    /// The response to a request of a stream that has failed.
    StreamFailure {
        1 error_message: String = (string),
        2 infer_response: Option<InferResponseHead> = (message, optional),
    }

    ModelConfigResponse {
        1 config: Option<ModelConfig> = (message, optional),
    }
    #[derive(Serialize)]
    ModelConfig {
        1 name: String = (string),
        2 platform: String = (string),
        4 max_batch_size: i32 = (int32),
        5 input: Vec<ConfigInput> = (message, repeated),
        6 output: Vec<ConfigOutput> = (message, repeated),
        17 backend: String = (string),
    }
    #[derive(Serialize)]
    ConfigInput {
        1 name: String = (string),
        #[serde(serialize_with = "write_config_type")]
        2 data_type: i32 = (int32),
        4 dims: Vec<i64> = (int64, repeated),
        8 optional: bool = (bool),
    }
    #[derive(Serialize)]
    ConfigOutput {
        1 name: String = (string),
        #[serde(serialize_with = "write_config_type")]
        2 data_type: i32 = (int32),
        3 dims: Vec<i64> = (int64, repeated),
    }

    #[derive(Serialize)]
    Statistics {
        1 model_stats: Vec<ModelStatistics> = (message, repeated),
    }
    #[derive(Serialize)]
    ModelStatistics {
        1 name: String = (string),
        2 version: String = (string),
        3 last_inference: u64 = (uint64),
        4 inference_count: u64 = (uint64),
        5 execution_count: u64 = (uint64),
        6 inference_stats: InferStatistics = (message, required),
        7 batch_stats: Vec<()> = (message, repeated),
    }
    #[derive(Serialize)]
    InferStatistics {
        1 success: Total = (message, required),
        2 fail: Total = (message, required),
        3 queue: Total = (message, required),
        4 compute_input: Total = (message, required),
        5 compute_infer: Total = (message, required),
        6 compute_output: Total = (message, required),
        7 cache_hit: Total = (message, required),
        8 cache_miss: Total = (message, required),
    }
    /// How often something happened, and the nanoseconds that it took in all.
    #[derive(Copy, Serialize)]
    Total {
        1 count: u64 = (uint64),
        2 ns: u64 = (uint64),
    }

    RepositoryIndex {
        1 models: Vec<ModelIndex> = (message, repeated),
    }
    #[derive(Serialize)]
    ModelIndex {
        1 name: String = (string),
        2 version: String = (string),
        3 state: String = (string),
    }

    /// A region of shared memory, as it is registered and as its status shows it.
    #[derive(Serialize, Deserialize)]
    #[serde(deny_unknown_fields)]
    RegionStatus {
        #[serde(skip_deserializing)]
        1 name: String = (string),
        2 key: String = (string),
        #[serde(default)]
        3 offset: u64 = (uint64),
        4 byte_size: u64 = (uint64),
    }
    RegionStatuses {
        1 regions: BTreeMap<String, RegionStatus> = (btree_map = "string, message"),
    }
}

/// A type's number in a model's configuration is its place here, counted from 1.
const CONFIG_TYPES: [DataType; DataType::ALL.len()] = {
    use DataType::*;
    [Bool, U8, U16, U32, U64, I8, I16, I32, I64, F16, F32, F64]
};

pub fn config_type(data_type: DataType) -> i32 {
    let place = CONFIG_TYPES.iter().position(|&known| known == data_type);
    place.expect("every type has a number") as i32 + 1
}

fn write_config_type<S: Serializer>(number: &i32, serializer: S) -> Result<S::Ok, S::Error> {
    let name = protocol_name(CONFIG_TYPES[*number as usize - 1]);
    serializer.collect_str(&format_args!("TYPE_{name}"))
}
