//! The pipelines by name, and what each accepts.

use std::collections::BTreeMap;
use std::sync::Arc;

use cl_actors::Device;

use super::ResidentKind;
use crate::custom::Custom;
use crate::error::{Error, Result, ensure, listed, quoted};
use crate::jobs::{JOBS, Job};
use crate::model::{
    DESCRIBE, DataType, Metadata, Origin, Parameters, Request, Response, TensorMetadata,
};
use crate::settings::Settings;

/// The version of the pipelines that are built in.
const VERSION: &str = env!("CARGO_PKG_VERSION");

pub(super) enum Kind {
    Job(&'static Job),
    Custom(Box<Custom>),
    Upload,
    Delete,
}

pub(super) struct Entry {
    pub kind: Kind,
    pub metadata: Metadata,
    pub origin: Arc<Origin>,
}

pub(super) struct Registry(pub BTreeMap<String, Entry>);

fn any_type(name: &str, datatype: DataType, shape: Vec<i64>) -> TensorMetadata {
    TensorMetadata { name: name.to_owned(), datatype, any_datatype: true, shape }
}

fn describe(job: &Job) -> Result<Metadata> {
    let inputs =
        job.inputs.iter().map(|&(name, rank)| any_type(name, DataType::F32, vec![-1; rank]));
    let outputs = (job.outputs)(&[DataType::F32; 2], &Parameters::default())?;
    let outputs = outputs.into_iter().map(|output| {
        any_type(output.name, output.data_type, output.extent.declared(|_| vec![-1]))
    });
    let parameters = job.parameters.iter().map(|&name| name.to_owned()).collect();
    Ok(Metadata::new(job.name, VERSION, [inputs.collect(), outputs.collect()], parameters))
}

impl Registry {
    pub fn new(worker: &str, device: &Device, settings: &Settings) -> Result<Self> {
        let uploads = [(ResidentKind::Matrix, 2), (ResidentKind::Sorted, 1)]
            .map(|(kind, rank)| any_type(kind.name(), DataType::F32, vec![-1; rank]));
        let mut all = vec![
            (
                Kind::Upload,
                Metadata::new(
                    "upload",
                    VERSION,
                    [uploads.into(), Vec::new()],
                    vec!["beside".to_owned()],
                ),
            ),
            (
                Kind::Delete,
                Metadata::new(
                    "delete",
                    VERSION,
                    Default::default(),
                    vec!["handle".to_owned(), "unless_used".to_owned()],
                ),
            ),
        ];
        for job in &JOBS {
            all.push((Kind::Job(job), describe(job)?));
        }
        for (name, definition) in &settings.pipelines {
            ensure!(
                all.iter().all(|(_, taken)| taken.name != *name),
                "the pipeline {name} has the name of one that is built in"
            );
            let (custom, metadata) = Custom::new(name, definition, settings)
                .map_err(|error| error.within(format_args!("the pipeline {name}")))?;
            all.push((Kind::Custom(Box::new(custom)), metadata));
        }
        let entry = |(kind, metadata): (Kind, Metadata)| {
            let [version] = metadata.versions.clone();
            let origin = Arc::new(Origin {
                worker: worker.to_owned(),
                device: device.name().to_owned(),
                version,
            });
            (metadata.name.clone(), Entry { kind, metadata, origin })
        };
        Ok(Self(all.into_iter().map(entry).collect()))
    }

    fn entry(&self, request: &Request) -> Result<&Entry> {
        let name = request.wanted_pipeline();
        let entry = self.0.get(name).ok_or_else(|| Metadata::missing(name, self.0.keys()))?;
        entry.metadata.must_have(request.version.as_deref()).map(|()| entry)
    }

    /// The request's pipeline, if it has that version and those parameters.
    pub fn find(&self, request: &Request) -> Result<&Entry> {
        let entry = self.entry(request)?;
        let Metadata { name, inputs, parameter_names, .. } = &entry.metadata;
        for given in request.parameters.0.keys() {
            let is_handle = !matches!(entry.kind, Kind::Upload)
                && inputs.iter().any(|input| input.name == *given);
            let is_known = is_handle || parameter_names.contains(given);
            ensure!(
                is_known,
                "{name} has no parameter {}; it has: {}",
                quoted(given),
                listed(parameter_names)
            );
        }
        Ok(entry)
    }

    pub fn metadata(&self) -> Vec<Metadata> {
        self.0.values().map(|entry| entry.metadata.clone()).collect()
    }

    /// Every pipeline's metadata. If the request names a pipeline, a worker without it says so, and
    /// behind NATS another worker is asked.
    pub fn describe(&self, request: &Request) -> Result<Response> {
        if request.wanted_pipeline() != DESCRIBE {
            self.entry(request)?;
        }
        let json = serde_json::to_string(&self.metadata()).expect("metadata is plain data");
        let parameters = Parameters([(DESCRIBE.to_owned(), json.into())].into());
        Ok(Response { outputs: Vec::new(), origin: self.0["upload"].origin.clone(), parameters })
    }
}

impl Entry {
    /// The names of all that the request gives, if those that it asks for are among them.
    pub fn output_names(&self, types: &[DataType], request: &Request) -> Result<Vec<&str>> {
        let names: Vec<&str> = match self.kind {
            Kind::Job(job) => (job.outputs)(types, &request.parameters)?
                .into_iter()
                .map(|output| output.name)
                .collect(),
            _ => self.metadata.outputs.iter().map(|output| output.name.as_str()).collect(),
        };
        for (place, wanted) in request.outputs.iter().enumerate() {
            ensure!(
                names.contains(&wanted.as_str()),
                "{} gives no output {}; it gives: {}",
                request.pipeline,
                quoted(wanted),
                listed(&names)
            );
            ensure!(
                !request.outputs[..place].contains(wanted),
                "the output {wanted} is asked for twice"
            );
        }
        Ok(names)
    }

    pub fn default_for(&self, input: &str) -> Option<&str> {
        if let Kind::Custom(custom) = &self.kind { custom.default_for(input) } else { None }
    }
}

impl Metadata {
    pub(crate) fn missing<'a>(name: &str, known: impl IntoIterator<Item = &'a String>) -> Error {
        Error::NotFound(format!(
            "there is no pipeline {}; there are: {}",
            quoted(name),
            listed(known)
        ))
    }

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
