//! The parameters of a call: flags, numbers and words, by name.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::element::{DataType, Exact, Scalar, Values, parse_half, parse_number, with_type};
use crate::error::Result;
use crate::message::{invalid, quoted};

/// The value of a parameter. Text that spells a number or a boolean may stand for one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Parameter {
    /// True or false.
    Bool(bool),
    /// A number.
    Number(Exact),
    /// A word, a range or a handle.
    Text(String),
}

impl Parameter {
    /// The number that it is or spells, as a `T`.
    pub(crate) fn to<T: Scalar>(&self) -> Result<T> {
        match self {
            Self::Number(number) => number.to(),
            Self::Text(text) => parse_number(text),
            Self::Bool(flag) => Err(invalid!("{flag} is not a number")),
        }
    }

    /// The boolean that it is or spells.
    pub(crate) fn to_flag(&self) -> Option<bool> {
        match self {
            Self::Bool(flag) => Some(*flag),
            Self::Text(text) => text.parse().ok(),
            Self::Number(_) => None,
        }
    }

    /// The number that it is or spells, as a value of any element type.
    fn to_element(&self, data_type: DataType) -> Result<Exact> {
        let half = match (self, data_type) {
            (Self::Number(number), DataType::F16) => number.to_half()?,
            (Self::Text(text), DataType::F16) => parse_half(text)?,
            _ => {
                return with_type!(data_type, T => {
                    let wide = self.to::<T>()?;
                    Values::from(vec![wide]).into_type(data_type).map(|_| wide.exact())
                });
            }
        };
        Ok(Exact::Float(half.into()))
    }
}

impl From<bool> for Parameter {
    fn from(flag: bool) -> Self {
        Self::Bool(flag)
    }
}

impl<T: Scalar> From<T> for Parameter {
    fn from(number: T) -> Self {
        Self::Number(number.exact())
    }
}

impl From<&str> for Parameter {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl From<String> for Parameter {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl fmt::Display for Parameter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(flag) => flag.fmt(f),
            Self::Number(number) => number.fmt(f),
            Self::Text(text) => f.write_str(&quoted(text)),
        }
    }
}

/// Parameters by their names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Parameters(pub BTreeMap<String, Parameter>);

impl Parameters {
    /// These flags, each set. One of the form `name=word` has that word, and `name=` is left out.
    pub(crate) fn flags(names: &[&str]) -> Self {
        let parameter = |flag: &&str| match flag.split_once('=') {
            None => Some(((*flag).to_owned(), true.into())),
            Some((_, "")) => None,
            Some((name, word)) => Some((name.to_owned(), word.into())),
        };
        Self(names.iter().filter_map(parameter).collect())
    }

    /// These parameters and one more.
    #[must_use]
    pub fn with(mut self, name: impl Into<String>, value: impl Into<Parameter>) -> Self {
        self.0.insert(name.into(), value.into());
        self
    }

    /// What `read` makes of a parameter, if it is there. `wanted` describes what would suit.
    pub fn get<'a, T>(
        &'a self,
        name: &str,
        wanted: impl fmt::Display,
        read: impl FnOnce(&'a Parameter) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(value) = self.0.get(name) else { return Ok(None) };
        read(value)
            .map(Some)
            .ok_or_else(|| invalid!("the parameter {name} must be {wanted}, not {value}"))
    }

    /// A flag, which is false unless it is given.
    pub fn flag(&self, name: &str) -> Result<bool> {
        Ok(self.get(name, "true or false", Parameter::to_flag)?.unwrap_or(false))
    }

    /// A number, if it is given. It is an error if `T` cannot hold it.
    pub fn number<T: Scalar>(&self, name: &str) -> Result<Option<T>> {
        self.get(name, Fitting(T::RUST_NAME), |value| value.to().ok())
    }

    /// As [`number`](Self::number), for any element type, known at run time.
    pub(crate) fn element(&self, name: &str, data_type: DataType) -> Result<Option<Exact>> {
        self.get(name, Fitting(data_type.name()), |value| value.to_element(data_type).ok())
    }

    /// What `read` makes of a parameter's text.
    pub fn text<'a, T>(
        &'a self,
        name: &str,
        wanted: &str,
        read: impl FnOnce(&'a str) -> Option<T>,
    ) -> Result<Option<T>> {
        self.get(
            name,
            wanted,
            |value| if let Parameter::Text(text) = value { read(text) } else { None },
        )
    }
}

struct Fitting(&'static str);

impl fmt::Display for Fitting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "a number that {} can hold", self.0)
    }
}
