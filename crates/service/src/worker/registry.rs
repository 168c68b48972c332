//! What one configuration gives a worker: its pipelines by name, what each accepts, and its data.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use cl_actors::Device;
use cl_actors_arrays::{
    Array, DataType, Environment, OPERATIONS, Operation, Parameters, Plan, TensorSpec,
};
use parking_lot::Mutex;
use ring::digest;

use crate::error::{Error, Result, ensure, listed, quoted};
use crate::model::{
    Answer, DESCRIBE, EXPLAIN, FORMULA, KEEP, Metadata, Origin, Request, ResidentKind,
    TensorMetadata,
};
use crate::settings::Settings;

/// The version of the pipelines that are built in.
const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The protocol gives these parameters a meaning of its own.
pub(super) const RESERVED: [&str; 3] = ["timeout", "priority", "binary_data_output"];

/// MLServer's codecs add this parameter, which says what Python class the inputs came from.
const CONTENT_TYPE: &str = "content_type";

/// Any pipeline takes these, unless it has a parameter or an input of the same name.
pub(super) const COMMON: [&str; 2] = [KEEP, CONTENT_TYPE];

/// The command line calls these pipelines by name, so no plan may take their place.
const PROTECTED: [&str; 8] =
    ["scan", "matvec", "eigen", "search", "reduce", "sort", "upload", "delete"];

pub(super) enum Kind {
    Operation(&'static Operation),
    Plan(Box<Plan>),
    Eval,
    Upload,
    Delete,
}

pub(super) struct Entry {
    pub kind: Kind,
    pub metadata: Metadata,
    pub origin: Arc<Origin>,
}

pub(super) struct Registry {
    pub entries: BTreeMap<String, Entry>,
    pub data: Mutex<HashMap<String, Array>>,
}

fn any_type(name: &str, datatype: DataType, shape: Vec<i64>) -> TensorMetadata {
    TensorMetadata { name: name.to_owned(), datatype, any_datatype: true, shape }
}

/// The protocol's metadata names one type for each tensor, so an operation's shows those for `f32`.
fn describe_operation(operation: &Operation) -> Result<Metadata> {
    let (mut inputs, mut types) = (Vec::new(), Vec::new());
    for input in operation.inputs {
        let data_type = input.fixed_type.unwrap_or(DataType::F32);
        inputs.push(any_type(input.name, data_type, vec![-1; input.rank]));
        types.push(data_type);
    }
    let outputs = operation.outputs(&types, &Parameters::default())?.into_iter().map(|output| {
        any_type(
            output.name,
            output.data_type,
            output.shape.declared(|place| inputs[place].shape.clone()),
        )
    });
    let outputs = outputs.collect();
    let parameters = operation.parameters.iter().map(|&name| name.to_owned()).collect();
    Ok(Metadata::new(operation.name, VERSION, [inputs, outputs], parameters))
}

/// A plan that names no version gets a digest of its text.
fn describe_plan(name: &str, plan: &Plan) -> Metadata {
    let digest = digest::digest(&digest::SHA256, plan.text().as_bytes());
    let digest: String = digest.as_ref()[..6].iter().map(|byte| format!("{byte:02x}")).collect();
    let describe = |declared: &TensorSpec| TensorMetadata {
        any_datatype: false,
        ..any_type(&declared.name, declared.data_type, declared.shape.clone())
    };
    let tensors = [plan.inputs(), plan.outputs()].map(|all| all.iter().map(describe).collect());
    let parameters = plan.parameter_names().map(str::to_owned).collect();
    Metadata::new(name, plan.version().unwrap_or(&digest), tensors, parameters)
}

impl Registry {
    pub fn new(worker: &str, device: &Device, settings: &Settings) -> Result<Self> {
        let rank = |kind| if kind == ResidentKind::Matrix { 2 } else { 1 };
        let uploads = ResidentKind::ALL
            .map(|kind| any_type(kind.name(), DataType::F32, vec![-1; rank(kind)]));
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
        // A formula names its own inputs and parameters.
        let result = vec![any_type("result", DataType::F32, vec![-1])];
        let parameters = [FORMULA, EXPLAIN].map(str::to_owned).into();
        all.push((Kind::Eval, Metadata::new("eval", VERSION, [Vec::new(), result], parameters)));
        for operation in OPERATIONS {
            all.push((Kind::Operation(operation), describe_operation(operation)?));
        }
        let data: Vec<&str> = settings.data.keys().map(String::as_str).collect();
        let environment =
            Environment { folder: &settings.folder, data: &data, reserved: &RESERVED };
        // A plan comes last and so replaces an operation of its name. A configuration that works
        // today must keep working when a later release adds such an operation.
        for (name, definition) in &settings.pipelines {
            ensure!(
                !PROTECTED.contains(&name.as_str()),
                "the pipeline {name} has the name of one that is built in"
            );
            let plan = Plan::new(definition, environment)
                .map_err(|error| error.within(format_args!("the pipeline {name}")))?;
            let metadata = describe_plan(name, &plan);
            all.push((Kind::Plan(Box::new(plan)), metadata));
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
        Ok(Self { entries: all.into_iter().map(entry).collect(), data: Mutex::default() })
    }

    /// The configuration's data of this name.
    pub fn data(&self, name: &str) -> Result<Array> {
        self.data.lock().get(name).cloned().ok_or_else(|| {
            let name = quoted(name);
            Error::NotFound(format!("{name} is no handle, and no name of the configuration's data"))
        })
    }

    fn entry(&self, request: &Request) -> Result<&Entry> {
        let name = request.wanted_pipeline();
        let entry =
            self.entries.get(name).ok_or_else(|| Metadata::missing(name, self.entries.keys()))?;
        entry.metadata.must_have(request.version.as_deref()).map(|()| entry)
    }

    /// The request's pipeline, if it has that version and those parameters.
    pub fn find(&self, request: &Request) -> Result<&Entry> {
        let entry = self.entry(request)?;
        let Metadata { name, inputs, parameter_names, .. } = &entry.metadata;
        for given in request.parameters.0.keys().filter(|_| !matches!(entry.kind, Kind::Eval)) {
            let is_handle = !matches!(entry.kind, Kind::Upload)
                && inputs.iter().any(|input| input.name == *given);
            let is_known =
                is_handle || parameter_names.contains(given) || COMMON.contains(&&**given);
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
        self.entries.values().map(|entry| entry.metadata.clone()).collect()
    }

    /// Every pipeline's metadata. If the request names a pipeline, a worker without it says so, and
    /// behind NATS another worker is asked.
    pub fn describe(&self, request: &Request) -> Result<Answer> {
        if request.wanted_pipeline() != DESCRIBE {
            self.entry(request)?;
        }
        let json = serde_json::to_string(&self.metadata()).expect("metadata is plain data");
        let parameters = Parameters([(DESCRIBE.to_owned(), json.into())].into());
        Ok(Answer {
            outputs: Vec::new(),
            origin: self.entries["upload"].origin.clone(),
            parameters,
        })
    }
}

/// An error unless the request asks only for outputs of these names, and for each once.
pub(super) fn check_wanted(request: &Request, names: &[&str]) -> Result<()> {
    for (place, wanted) in request.outputs.iter().enumerate() {
        ensure!(
            names.contains(&wanted.as_str()),
            "{} gives no output {}; it gives: {}",
            request.pipeline,
            quoted(wanted),
            listed(names)
        );
        ensure!(
            !request.outputs[..place].contains(wanted),
            "the output {wanted} is asked for twice"
        );
    }
    Ok(())
}

impl Entry {
    /// The names of all outputs that the request produces. It is an error if it asks for another.
    pub fn output_names(&self, types: &[DataType], request: &Request) -> Result<Vec<&str>> {
        let names: Vec<&str> = match self.kind {
            Kind::Operation(operation) => operation
                .outputs(types, &request.parameters)?
                .into_iter()
                .map(|output| output.name)
                .collect(),
            _ => self.metadata.outputs.iter().map(|output| output.name.as_str()).collect(),
        };
        check_wanted(request, &names).map(|()| names)
    }

    /// Whether it has a parameter or an input of this name.
    pub fn has(&self, name: &str) -> bool {
        let Metadata { inputs, parameter_names, .. } = &self.metadata;
        parameter_names.iter().chain(inputs.iter().map(|input| &input.name)).any(|own| own == name)
    }

    pub fn default_for(&self, input: &str) -> Option<&str> {
        if let Kind::Plan(plan) = &self.kind { plan.default_for(input) } else { None }
    }
}
