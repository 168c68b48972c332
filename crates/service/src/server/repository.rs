//! What HTTP and gRPC both say about the server and its models.

use std::time::Duration;

use super::dispatcher::Dispatcher;
use crate::error::Result;
use crate::model::{Metadata, TensorMetadata};
use crate::wire::proto::{
    ConfigInput, ConfigOutput, ModelConfig, ModelIndex, ServerMetadata, Statistics, config_type,
};

/// A front is ready if the service behind it answers within this time.
const PROBE_TIMEOUT: Duration = Duration::from_secs(5);

impl Dispatcher {
    pub fn about(&self) -> ServerMetadata {
        let always = ["binary_tensor_data", "model_configuration", "parameters", "statistics"];
        let shared = self.shared_memory.is_on().then_some("system_shared_memory");
        ServerMetadata {
            name: "cl-actors".to_owned(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            extensions: always.into_iter().chain(shared).map(str::to_owned).collect(),
        }
    }

    /// Whether it is ready, and a worker answers.
    pub async fn probe(&self) -> bool {
        self.is_ready()
            && matches!(
                tokio::time::timeout(PROBE_TIMEOUT, self.backend.pipelines()).await,
                Ok(Ok(_))
            )
    }

    pub async fn index(&self) -> Result<Vec<ModelIndex>> {
        let state = if self.is_ready() { "READY" } else { "UNAVAILABLE" };
        let entry = |Metadata { name, versions: [version], .. }| ModelIndex {
            name,
            version,
            state: state.to_owned(),
        };
        Ok(self.backend.pipelines().await?.into_iter().map(entry).collect())
    }

    /// The statistics of one model, or without one of all.
    pub async fn statistics(&self, model: Option<Metadata>) -> Result<Statistics> {
        let models = match model {
            Some(model) => vec![model],
            None => self.backend.pipelines().await?,
        };
        let model_stats = models.into_iter().map(|model| self.metrics.statistics(model.name));
        Ok(Statistics { model_stats: model_stats.collect() })
    }
}

/// A model's metadata in the form of Triton's configuration.
pub(super) fn config_of(Metadata { name, platform, inputs, outputs, .. }: Metadata) -> ModelConfig {
    // `upload` takes any one of its inputs.
    let optional = name == "upload";
    let input = |TensorMetadata { name, datatype, shape, .. }| ConfigInput {
        name,
        data_type: config_type(datatype),
        dims: shape,
        optional,
    };
    let output = |TensorMetadata { name, datatype, shape, .. }| ConfigOutput {
        name,
        data_type: config_type(datatype),
        dims: shape,
    };
    ModelConfig {
        input: inputs.into_iter().map(input).collect(),
        output: outputs.into_iter().map(output).collect(),
        name,
        backend: platform.clone(),
        platform,
        // Requests have no dimension for a batch. The service batches short ones by itself.
        max_batch_size: 0,
    }
}
