//! Follows a definition's names and types from step to step, before any request comes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use super::arithmetic::{Arithmetic, Leaf};
use super::definition::{
    Argument, Definition, Fields, FormulaStep, KernelStep, OperationStep, Step,
};
use super::formula_step::output_names;
use super::operation_step::type_in_plan;
use crate::array::Outline;
use crate::element::{DataType, MOST_DIMENSIONS, with_type};
use crate::error::Result;
use crate::formula::TextFormula;
use crate::message::{ensure, invalid, listed};
use crate::names::{MOST_TENSORS, check_name, check_version};
use crate::operation::Operation;

/// What a definition can refer to outside itself.
#[derive(Clone, Copy, Debug)]
pub struct Environment<'a> {
    /// The folder that the paths of its `.cl` files count from.
    pub folder: &'a Path,
    /// The names of the data that an input may have as its default.
    pub data: &'a [&'a str],
    /// Names that the definition must not use, since the calling protocol reserves them.
    pub reserved: &'a [&'a str],
}

/// An input or an output of a plan.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TensorSpec {
    /// What callers name it by.
    pub name: String,
    /// The type of its elements.
    pub data_type: DataType,
    /// Its sizes, with -1 for one that varies.
    pub shape: Vec<i64>,
}

/// What the check has found out about a step.
#[derive(Debug)]
pub(super) enum Resolved {
    Operation(&'static Operation),
    Formula(TextFormula),
    /// The kernel's file, and the type of each argument.
    Kernel {
        file: PathBuf,
        types: Vec<DataType>,
    },
}

#[derive(Debug)]
pub(super) struct Checked {
    pub steps: Vec<Resolved>,
    pub inputs: Vec<TensorSpec>,
    pub outputs: Vec<TensorSpec>,
    /// The definition's text, followed by that of each kernel step's file.
    pub text: String,
}

/// The names so far. An array has its type, and its sizes as far as they are known.
#[derive(Default)]
struct Symbols<'a> {
    reserved: &'a [&'a str],
    numbers: BTreeSet<&'a str>,
    arrays: BTreeMap<String, (DataType, Vec<i64>)>,
}

pub(super) fn check<'a>(
    definition: &'a Definition,
    environment: Environment<'a>,
) -> Result<Checked> {
    let (fields, mut text) = (&definition.fields, definition.text.clone());
    let mut symbols = Symbols::of_call(fields, environment)?;
    let inputs = symbols.describe(fields.inputs.iter().map(|input| &input.name))?;

    let mut resolve = |step: &'a Step| match step {
        Step::Operation(step) => symbols.operation(step).map(Resolved::Operation),
        Step::Formula(step) => symbols.formula(step, fields).map(Resolved::Formula),
        Step::Kernel(step) => {
            let file = environment.folder.join(&step.file);
            text += &std::fs::read_to_string(&file)
                .map_err(|error| invalid!("{}: {error}", file.display()))?;
            Ok(Resolved::Kernel { file, types: symbols.kernel(step)? })
        }
    };
    let steps = (1..)
        .zip(&fields.steps)
        .map(|(number, step)| {
            resolve(step).map_err(|error| error.within(format_args!("step {number}")))
        })
        .collect::<Result<_>>()?;

    ensure!(!fields.outputs.is_empty(), "it has no outputs");
    let outputs =
        symbols.describe(fields.outputs.iter()).map_err(|error| error.within("outputs"))?;
    fields
        .version
        .as_deref()
        .map_or(Ok(()), check_version)
        .map_err(|error| error.within("version"))?;
    Ok(Checked { steps, inputs, outputs, text })
}

/// Arithmetic is done in the wide types, so parameters and scalars have one of those.
fn number_type(data_type: DataType) -> Result<DataType> {
    ensure!(!data_type.is_narrow(), "a number's type must be one of {}", listed(DataType::NUMBERS));
    Ok(data_type)
}

impl<'a> Symbols<'a> {
    fn of_call(definition: &'a Fields, environment: Environment<'a>) -> Result<Self> {
        let mut symbols = Self { reserved: environment.reserved, ..Self::default() };
        for parameter in &definition.parameters {
            let name = parameter.name.as_str();
            symbols.must_be_new(name)?;
            number_type(parameter.data_type)?;
            if let Some(default) = &parameter.default {
                ensure!(default.leaves().is_empty(), "the default of {name} must be a number");
                let value = default.argument(&|_| None)?;
                with_type!(parameter.data_type, T => value.to::<T>().map(drop))
                    .map_err(|error| error.within(name))?;
            }
            symbols.numbers.insert(name);
        }
        let sizes = || definition.inputs.iter().flat_map(|input| &input.shape);
        symbols.numbers.extend(sizes().filter_map(Arithmetic::as_name));
        // These are worked out before any array is there.
        symbols.expressions(sizes().chain(&definition.require).chain(&definition.work))?;
        for input in &definition.inputs {
            if let Some(data) = &input.default {
                ensure!(
                    environment.data.contains(&data.as_str()),
                    "the default of {} is {data:?}, but there is no [data.{data}]",
                    input.name
                );
            }
            symbols.add(&input.name, input.data_type, &input.shape)?;
        }
        Ok(symbols)
    }

    fn must_be_new(&self, name: &str) -> Result<()> {
        check_name(name)?;
        ensure!(
            !name.contains('-') && !name.starts_with(|c: char| c.is_ascii_digit()),
            "the name {name} would read as arithmetic"
        );
        ensure!(!self.reserved.contains(&name), "the name {name} belongs to the protocol");
        ensure!(
            !self.numbers.contains(name) && !self.arrays.contains_key(name),
            "the name {name} is taken"
        );
        Ok(())
    }

    fn add(&mut self, name: &'a str, data_type: DataType, shape: &[Arithmetic]) -> Result<()> {
        self.must_be_new(name)?;
        ensure!(
            shape.len() <= MOST_DIMENSIONS,
            "{name} has more than {MOST_DIMENSIONS} dimensions"
        );
        let fixed =
            |size: &Arithmetic| size.evaluate(&|_| None).and_then(|size| size.to()).unwrap_or(-1);
        self.arrays.insert(name.to_owned(), (data_type, shape.iter().map(fixed).collect()));
        Ok(())
    }

    fn array(&self, name: &str) -> Result<&(DataType, Vec<i64>)> {
        self.arrays.get(name).ok_or_else(|| {
            invalid!("there is no array {name} here; there are: {}", listed(self.arrays.keys()))
        })
    }

    fn expressions<'e>(&self, all: impl IntoIterator<Item = &'e Arithmetic>) -> Result<()> {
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

    fn describe<'n>(&self, names: impl Iterator<Item = &'n String>) -> Result<Vec<TensorSpec>> {
        let mut described: Vec<TensorSpec> = Vec::new();
        for name in names {
            ensure!(described.iter().all(|other| other.name != *name), "{name} is listed twice");
            ensure!(described.len() < MOST_TENSORS, "there are more than {MOST_TENSORS} arrays");
            let (data_type, shape) = self.array(name)?.clone();
            described.push(TensorSpec { name: name.clone(), data_type, shape });
        }
        Ok(described)
    }

    fn operation(&mut self, step: &'a OperationStep) -> Result<&'static Operation> {
        let operation = Operation::named(&step.job)?;
        let wanted = || operation.inputs.iter().map(|input| input.name);
        let fits = step.inputs.len() == operation.inputs.len()
            && wanted().all(|name| step.inputs.contains_key(name));
        ensure!(fits, "the inputs of {} are: {}", operation.name, listed(wanted()));
        for name in step.parameters.0.keys().chain(step.computed.keys()) {
            ensure!(
                operation.parameters.contains(&name.as_str()),
                "{} has no parameter {name}; it has: {}",
                operation.name,
                listed(operation.parameters)
            );
        }
        ensure!(!step.parameters.0.contains_key("chunk"), "a step takes its arrays whole");
        self.expressions(step.computed.values())?;

        let inputs = wanted()
            .map(|name| self.array(&step.inputs[name]).cloned())
            .collect::<Result<Vec<_>>>()?;
        let mut parameters = step.parameters.clone();
        parameters.0.extend(step.computed.keys().map(|name| (name.clone(), 0.into())));
        let outputs = operation
            .outputs(&inputs.iter().map(|input| input.0).collect::<Vec<_>>(), &parameters)?;
        for (output, name) in &step.outputs {
            let found = outputs.iter().find(|known| known.name == output);
            let found = found.ok_or_else(|| {
                invalid!(
                    "{} gives no {output}; it gives: {}",
                    operation.name,
                    listed(outputs.iter().map(|output| output.name))
                )
            })?;
            self.must_be_new(name)?;
            self.arrays.insert(
                name.clone(),
                (type_in_plan(found), found.shape.declared(|place| inputs[place].1.clone())),
            );
        }
        Ok(operation)
    }

    fn formula(&mut self, step: &FormulaStep, fields: &Fields) -> Result<TextFormula> {
        let formula: TextFormula = step.formula.parse()?;
        let outline = |(data_type, shape): &(DataType, Vec<i64>)| {
            // A size that varies is taken to be above 1.
            Outline::on_device(
                *data_type,
                shape.iter().map(|&size| size.try_into().unwrap_or(2)).collect(),
            )
        };
        let is_float =
            |name| fields.parameters.iter().any(|own| own.name == name && own.data_type.is_float());
        let arrays =
            formula.names().filter_map(|name| Some((name, outline(self.arrays.get(name)?))));
        let numbers = formula.names().filter(|name| self.numbers.contains(name));
        let numbers = Vec::from_iter(numbers.map(|name| (name, is_float(name))));
        let (results, names) =
            (formula.results_for(&Vec::from_iter(arrays), &numbers)?, output_names(step, &formula));
        ensure!(
            results.len() == names.len(),
            "the formula has {} results, but outputs names {}",
            results.len(),
            names.len()
        );
        for (name, (data_type, is_scalar)) in names.iter().zip(results) {
            self.must_be_new(name)?;
            self.arrays.insert(name.clone(), (data_type, vec![if is_scalar { 1 } else { -1 }]));
        }
        Ok(formula)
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
            Argument::Scratch { data_type, len } | Argument::Local { data_type, len } => {
                self.expressions([len]).map(|()| *data_type)
            }
            Argument::Scalar { data_type, value } => {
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
