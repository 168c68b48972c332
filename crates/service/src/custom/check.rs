//! Follows a definition's names and types from step to step, before any request comes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use ring::digest;

use super::definition::{Argument, Definition, JobStep, KernelStep, Step};
use super::expression::{Expression, Leaf};
use crate::error::{Result, ensure, invalid, listed};
use crate::jobs::{JOBS, Job};
use crate::model::{DataType, MOST_DIMENSIONS, MOST_TENSORS, Metadata, TensorMetadata};
use crate::settings::{self, Settings, check_name, check_version};
use crate::with_type;

/// The protocol gives these parameters a meaning of its own.
const RESERVED: [&str; 3] = ["timeout", "priority", "binary_data_output"];

pub(super) enum Planned {
    Job(&'static Job),
    /// With each argument's type.
    Kernel {
        file: PathBuf,
        types: Vec<DataType>,
    },
}

pub(super) struct Checked {
    pub steps: Vec<Planned>,
    pub metadata: Metadata,
}

/// The names so far. An array has its type, and its sizes as far as they are known.
#[derive(Default)]
struct Known<'a> {
    numbers: BTreeSet<&'a str>,
    arrays: BTreeMap<&'a str, (DataType, Vec<i64>)>,
}

pub(super) fn check<'a>(
    name: &str,
    definition: &'a Definition,
    settings: &Settings,
) -> Result<Checked> {
    let mut known = Known::of_request(definition, settings)?;
    let inputs = known.describe(definition.inputs.iter().map(|input| &input.name))?;

    let mut digest = digest::Context::new(&digest::SHA256);
    digest.update(definition.text.as_bytes());
    let mut plan = |step: &'a Step| match step {
        Step::Job(step) => known.job(step).map(Planned::Job),
        Step::Kernel(step) => {
            let file = settings.path(&step.file);
            digest.update(settings::read(&file)?.as_bytes());
            Ok(Planned::Kernel { file, types: known.kernel(step)? })
        }
    };
    let numbered = (1..).zip(&definition.steps);
    let steps = numbered
        .map(|(number, step)| {
            plan(step).map_err(|error| error.within(format_args!("step {number}")))
        })
        .collect::<Result<_>>()?;

    ensure!(!definition.outputs.is_empty(), "it has no outputs");
    let outputs =
        known.describe(definition.outputs.iter()).map_err(|error| error.within("outputs"))?;
    let digest: String =
        digest.finish().as_ref()[..6].iter().map(|byte| format!("{byte:02x}")).collect();
    let version = definition.version.as_ref().unwrap_or(&digest);
    check_version(version).map_err(|error| error.within("version"))?;
    let parameters = definition.parameters.iter().map(|parameter| parameter.name.clone()).collect();
    Ok(Checked { steps, metadata: Metadata::new(name, version, [inputs, outputs], parameters) })
}

fn number_type(data_type: DataType) -> Result<DataType> {
    ensure!(data_type != DataType::Bool, "a type must be one of {}", listed(DataType::NUMBERS));
    Ok(data_type)
}

impl<'a> Known<'a> {
    fn of_request(definition: &'a Definition, settings: &Settings) -> Result<Self> {
        let mut known = Self::default();
        for parameter in &definition.parameters {
            let name = parameter.name.as_str();
            known.must_be_new(name)?;
            number_type(parameter.data_type)?;
            if let Some(default) = &parameter.default {
                ensure!(default.leaves().is_empty(), "the default of {name} must be a number");
                let value = default.argument(&|_| None)?;
                with_type!(parameter.data_type, T => value.to::<T>().map(drop))
                    .map_err(|error| error.within(name))?;
            }
            known.numbers.insert(name);
        }
        let sizes = || definition.inputs.iter().flat_map(|input| &input.shape);
        known.numbers.extend(sizes().filter_map(Expression::as_name));
        // These are worked out before any array is there.
        known.expressions(sizes().chain(&definition.require).chain(&definition.work))?;
        for input in &definition.inputs {
            if let Some(data) = &input.default {
                ensure!(
                    settings.data.contains_key(data),
                    "the default of {} is {data:?}, but there is no [data.{data}]",
                    input.name
                );
            }
            known.add(&input.name, input.data_type, &input.shape)?;
        }
        Ok(known)
    }

    fn must_be_new(&self, name: &str) -> Result<()> {
        check_name(name)?;
        ensure!(
            !name.contains('-') && !name.starts_with(|c: char| c.is_ascii_digit()),
            "the name {name} would read as arithmetic"
        );
        ensure!(!RESERVED.contains(&name), "the name {name} belongs to the protocol");
        ensure!(
            !self.numbers.contains(name) && !self.arrays.contains_key(name),
            "the name {name} is taken"
        );
        Ok(())
    }

    fn add(&mut self, name: &'a str, data_type: DataType, shape: &[Expression]) -> Result<()> {
        self.must_be_new(name)?;
        ensure!(
            shape.len() <= MOST_DIMENSIONS,
            "{name} has more than {MOST_DIMENSIONS} dimensions"
        );
        let fixed =
            |size: &Expression| size.evaluate(&|_| None).and_then(|size| size.to()).unwrap_or(-1);
        self.arrays.insert(name, (number_type(data_type)?, shape.iter().map(fixed).collect()));
        Ok(())
    }

    fn array(&self, name: &str) -> Result<&(DataType, Vec<i64>)> {
        self.arrays.get(name).ok_or_else(|| {
            invalid!("there is no array {name} here; there are: {}", listed(self.arrays.keys()))
        })
    }

    fn expressions<'e>(&self, all: impl IntoIterator<Item = &'e Expression>) -> Result<()> {
        for expression in all {
            for leaf in expression.leaves() {
                match leaf {
                    Leaf::Len(name) => {
                        self.array(name).map_err(|error| error.within(expression))?;
                    }
                    Leaf::Name(name) => ensure!(
                        self.numbers.contains(name.as_str()),
                        "{expression}: {name} is no size or parameter; those are: {}",
                        listed(&self.numbers)
                    ),
                }
            }
        }
        Ok(())
    }

    fn describe<'n>(&self, names: impl Iterator<Item = &'n String>) -> Result<Vec<TensorMetadata>> {
        let mut described: Vec<TensorMetadata> = Vec::new();
        for name in names {
            ensure!(described.iter().all(|other| other.name != *name), "{name} is listed twice");
            ensure!(described.len() < MOST_TENSORS, "there are more than {MOST_TENSORS} arrays");
            let (datatype, shape) = self.array(name)?.clone();
            described.push(TensorMetadata {
                name: name.clone(),
                datatype,
                any_datatype: false,
                shape,
            });
        }
        Ok(described)
    }

    fn job(&mut self, step: &'a JobStep) -> Result<&'static Job> {
        let job = JOBS.iter().find(|job| job.name == step.job);
        let job = job.ok_or_else(|| {
            invalid!(
                "there is no job {:?}; there are: {}",
                step.job,
                listed(JOBS.iter().map(|job| job.name))
            )
        })?;
        let wanted = || job.inputs.iter().map(|(name, _)| *name);
        let fits = step.inputs.len() == job.inputs.len()
            && wanted().all(|name| step.inputs.contains_key(name));
        ensure!(fits, "the inputs of {} are: {}", job.name, listed(wanted()));
        for name in step.parameters.0.keys().chain(step.computed.keys()) {
            ensure!(
                job.parameters.contains(&name.as_str()),
                "{} has no parameter {name}; it has: {}",
                job.name,
                listed(job.parameters)
            );
        }
        self.expressions(step.computed.values())?;

        let inputs = wanted()
            .map(|name| self.array(&step.inputs[name]).cloned())
            .collect::<Result<Vec<_>>>()?;
        let mut parameters = step.parameters.clone();
        parameters.0.extend(step.computed.keys().map(|name| (name.clone(), 0.into())));
        let outputs =
            (job.outputs)(&inputs.iter().map(|input| input.0).collect::<Vec<_>>(), &parameters)?;
        for (output, name) in &step.outputs {
            let found = outputs.iter().find(|known| known.name == output);
            let found = found.ok_or_else(|| {
                invalid!(
                    "{} gives no {output}; it gives: {}",
                    job.name,
                    listed(outputs.iter().map(|output| output.name))
                )
            })?;
            self.must_be_new(name)?;
            self.arrays.insert(
                name,
                (
                    found.data_type.as_number(),
                    found.extent.declared(|place| inputs[place].1.clone()),
                ),
            );
        }
        Ok(job)
    }

    fn kernel(&mut self, step: &'a KernelStep) -> Result<Vec<DataType>> {
        ensure!((1..=3).contains(&step.range.len()), "a range has 1 to 3 sizes");
        ensure!(
            [0, step.range.len()].contains(&step.local.len()),
            "local must have as many sizes as range"
        );
        self.expressions(step.range.iter().chain(&step.local).chain(&step.slice))?;
        let mut written = BTreeSet::new();
        let mut type_of = |argument: &'a Argument| match argument {
            Argument::Input { name } => Ok(self.array(name)?.0),
            Argument::InOut { name } => {
                ensure!(written.insert(name), "{name} is in_out twice");
                Ok(self.array(name)?.0)
            }
            Argument::Output { data_type, shape, .. } => {
                self.expressions(shape).map(|()| *data_type)
            }
            Argument::Scratch { data_type, len: value }
            | Argument::Local { data_type, len: value }
            | Argument::Scalar { data_type, value } => {
                self.expressions([value]).and(number_type(*data_type))
            }
            Argument::Status { .. } => Ok(DataType::U32),
        };
        let types = step.arguments.iter().map(&mut type_of).collect::<Result<_>>()?;
        for argument in &step.arguments {
            if let Argument::Output { name, data_type, shape } = argument {
                self.add(name, *data_type, shape)?;
            }
        }
        Ok(types)
    }
}
