//! A `[pipelines.NAME]` table, as it is written.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::str::FromStr;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use toml::de::{DeTable, DeValue};
use toml::{Table, Value};

use super::arithmetic::Arithmetic;
use crate::element::{DataType, EXACT_INTEGERS, Exact, whole_value};
use crate::error::{Error, Result};
use crate::message::{invalid, listed};
use crate::parameter::{Parameter, Parameters};

/// Quotes each float literal that `f64` would round to a different whole number, such as
/// `9007199254740993.0` or `1e-400`. It is later parsed from its digits as the declared type.
pub fn keep_digits(value: &mut DeValue) {
    match value {
        DeValue::Table(table) => table.iter_mut().for_each(|(_, own)| keep_digits(own.get_mut())),
        DeValue::Array(items) => items.iter_mut().for_each(|item| keep_digits(item.get_mut())),
        DeValue::Float(float) => {
            let text = float.as_str().trim_start_matches('+');
            let rounded = text.parse().unwrap_or(f64::NAN);
            let passes_for_integer = rounded.fract() == 0.0 && rounded.abs() <= u64::MAX as f64;
            let is_exact = rounded.abs() < EXACT_INTEGERS && whole_value(text).is_some();
            if passes_for_integer && !is_exact {
                *value = DeValue::String(text.to_owned().into());
            }
        }
        _ => {}
    }
}

/// A plan as a TOML table describes it, not yet checked. `docs/own-pipelines.md` has its keys.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Table")]
pub struct Definition {
    /// The table as TOML, without its comments.
    pub(super) text: String,
    pub(super) fields: Fields,
    pub(super) is_trusted: bool,
}

impl Definition {
    /// Vouches for the kernel steps, which [`Plan::new`](crate::Plan::new) otherwise refuses.
    ///
    /// # Safety
    ///
    /// For every call that the shapes and `require` accept, each kernel must stay inside its buffers,
    /// leave its inputs as they are, and read no local memory that it has not written. That must hold
    /// of the `.cl` files in the folder that a plan is given, as they are whenever it builds them.
    pub unsafe fn trust_kernels(&mut self) {
        self.is_trusted = true;
    }
}

impl TryFrom<Table> for Definition {
    type Error = toml::de::Error;

    fn try_from(table: Table) -> Result<Self, Self::Error> {
        Ok(Self { text: table.to_string(), fields: table.try_into()?, is_trusted: false })
    }
}

impl FromStr for Definition {
    type Err = Error;

    /// Reads the keys of one plan's table from a TOML text.
    fn from_str(text: &str) -> Result<Self> {
        let parse = || {
            let mut table = DeTable::parse(text)?;
            table.get_mut().iter_mut().for_each(|(_, value)| keep_digits(value.get_mut()));
            Self::deserialize(toml::de::Deserializer::from(table))
        };
        parse().map_err(|error| invalid!("{}", error.to_string().trim_end()))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Fields {
    pub(super) version: Option<String>,
    #[serde(default)]
    pub(super) inputs: Vec<PlanInput>,
    #[serde(default)]
    pub(super) parameters: Vec<NumberParameter>,
    #[serde(default)]
    pub(super) require: Vec<Arithmetic>,
    pub(super) work: Option<Arithmetic>,
    pub(super) steps: Vec<Step>,
    pub(super) outputs: Vec<String>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct PlanInput {
    pub name: String,
    #[serde(rename = "type")]
    pub data_type: DataType,
    pub shape: Vec<Arithmetic>,
    /// The name of a data file.
    pub default: Option<String>,
}

/// A parameter. It is a number, so that no text of a request has a way into a step.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct NumberParameter {
    pub name: String,
    #[serde(rename = "type")]
    pub data_type: DataType,
    pub default: Option<Arithmetic>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Table")]
pub(super) enum Step {
    Operation(OperationStep),
    Formula(FormulaStep),
    Kernel(KernelStep),
}

impl TryFrom<Table> for Step {
    type Error = toml::de::Error;

    fn try_from(table: Table) -> Result<Self, Self::Error> {
        match ["job", "formula", "kernel"].map(|key| table.contains_key(key)) {
            [true, false, false] => table.try_into().map(Self::Operation),
            [false, true, false] => table.try_into().map(Self::Formula),
            [false, false, true] => table.try_into().map(Self::Kernel),
            _ => Err(Self::Error::custom(format_args!(
                "a step has one of the keys job, formula and kernel, but this one has: {}",
                listed(table.keys())
            ))),
        }
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct OperationStep {
    pub job: String,
    /// Maps the operation's names to the plan's, as `outputs` does.
    pub inputs: BTreeMap<String, String>,
    pub outputs: BTreeMap<String, String>,
    #[serde(default, deserialize_with = "constants")]
    pub parameters: Parameters,
    #[serde(default)]
    pub computed: BTreeMap<String, Arithmetic>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct FormulaStep {
    pub formula: String,
    /// The plan's names for its results, unless they keep the formula's.
    pub outputs: Option<Vec<String>>,
}

fn constants<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Parameters, D::Error> {
    let convert = |(name, value)| match value {
        Value::Boolean(flag) => Ok((name, Parameter::Bool(flag))),
        Value::Integer(integer) => Ok((name, integer.into())),
        Value::Float(float) => Ok((name, Parameter::Number(Exact::Float(float)))),
        Value::String(text) => Ok((name, Parameter::Text(text))),
        _ => Err(D::Error::custom(format_args!("{name} must be a string, a number or a boolean"))),
    };
    Table::deserialize(deserializer)?
        .into_iter()
        .map(convert)
        .collect::<Result<_, _>>()
        .map(Parameters)
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct KernelStep {
    pub kernel: String,
    pub file: PathBuf,
    /// The options for the compiler.
    #[serde(default)]
    pub options: String,
    pub arguments: Vec<Argument>,
    pub range: Vec<Arithmetic>,
    #[serde(default)]
    pub local: Vec<Arithmetic>,
    /// The work-items of one launch, along the first dimension.
    pub slice: Option<Arithmetic>,
}

impl KernelStep {
    pub fn has_status(&self) -> bool {
        self.arguments.iter().any(|argument| matches!(argument, Argument::Status { .. }))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "role", rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Argument {
    Input {
        name: String,
    },
    InOut {
        name: String,
    },
    Output {
        name: String,
        #[serde(rename = "type")]
        data_type: DataType,
        shape: Vec<Arithmetic>,
    },
    Scratch {
        #[serde(rename = "type")]
        data_type: DataType,
        len: Arithmetic,
    },
    Local {
        #[serde(rename = "type")]
        data_type: DataType,
        len: Arithmetic,
    },
    Scalar {
        #[serde(rename = "type")]
        data_type: DataType,
        value: Arithmetic,
    },
    Status {
        message: String,
    },
}
