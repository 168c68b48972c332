//! The one description of an operation. The service's models, metadata and warm-up, the steps of a
//! plan, `cl-actors run` and `cl-actors devices --check` all read it.

use std::fmt;

use futures::future::BoxFuture;

use super::sample::Sample;
use crate::array::{Array, Outline};
use crate::context::CallContext;
use crate::element::DataType;
use crate::error::Result;
use crate::footprint::Footprint;
use crate::parameter::Parameters;

type Running<'a> = BoxFuture<'a, Result<Vec<Array>>>;

/// A named operation on arrays, such as `scan`.
pub struct Operation {
    /// What callers and plans name it by.
    pub name: &'static str,
    /// Its inputs, in the order in which a call gives them.
    pub inputs: &'static [Input],
    /// The names of its parameters.
    pub parameters: &'static [&'static str],
    /// Whether the values decide if a call is valid or how long its results are, as offsets and
    /// flags do. A warm-up on zeros may then fail with no fault in the plan.
    pub(crate) is_shaped_by_values: bool,
    /// Checks the parameters, and says what inputs of these types give.
    pub(crate) outputs: fn(&[DataType], &Parameters) -> Result<Vec<Output>>,
    /// Checks the inputs' shapes, and says what a call will take.
    pub(crate) estimate: fn(CallContext<'_>, &[Outline], &Parameters) -> Result<Estimate>,
    /// Runs a call that `outputs` and `estimate` have accepted. Inputs on the device stay there.
    pub(crate) run: for<'a> fn(CallContext<'a>, Vec<Array>, &'a Parameters) -> Running<'a>,
    /// Sample calls of about this many values, which together use every kernel of the operation.
    pub(crate) samples: fn(usize) -> Vec<Sample>,
}

impl fmt::Debug for Operation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Operation").field(&self.name).finish()
    }
}

/// One of an operation's inputs.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Input {
    /// What callers name it by.
    pub name: &'static str,
    /// Its usual number of dimensions.
    pub rank: usize,
    /// The type that it is read as, whatever the other inputs' types are, as for flags and offsets.
    pub fixed_type: Option<DataType>,
}

impl Input {
    pub(crate) const fn vector(name: &'static str) -> Self {
        Self { name, rank: 1, fixed_type: None }
    }

    pub(crate) const fn matrix(name: &'static str) -> Self {
        Self { name, rank: 2, fixed_type: None }
    }

    pub(crate) const fn read_as(self, data_type: DataType) -> Self {
        Self { fixed_type: Some(data_type), ..self }
    }
}

/// One of an operation's results.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Output {
    /// What callers name it by.
    pub name: &'static str,
    /// The type of its elements.
    pub data_type: DataType,
    /// How its shape follows from the inputs.
    pub shape: ResultShape,
}

/// How a result's shape follows from the inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ResultShape {
    /// The shape of the input at this place.
    Like(usize),
    /// One value.
    One,
    /// A vector whose length depends on the inputs' shapes and the parameters.
    Vector,
    /// Such a vector, or if the input at this place is a table, such a column for each of its columns.
    PerColumn(usize),
    /// A vector whose length depends on the values, and so is found by the work itself.
    Found,
}

impl ResultShape {
    pub(crate) fn of(self, name: &'static str, data_type: DataType) -> Output {
        Output { name, data_type, shape: self }
    }

    /// The shape as metadata gives it, with -1 for a size that varies. `of_input` gives an input's.
    pub fn declared(self, of_input: impl FnOnce(usize) -> Vec<i64>) -> Vec<i64> {
        match self {
            Self::Like(place) => of_input(place),
            Self::One => vec![1],
            Self::Vector | Self::PerColumn(_) | Self::Found => vec![-1],
        }
    }
}

/// What a call will take, known before it runs.
pub(crate) struct Estimate {
    /// The most memory that it holds beside its inputs, without the host's copies of its results.
    pub memory: Footprint,
    /// The most values that a result of [`ResultShape::Vector`] or [`ResultShape::Found`] can have.
    pub vector_len: usize,
}

impl From<Footprint> for Estimate {
    fn from(memory: Footprint) -> Self {
        Self { memory, vector_len: 0 }
    }
}

/// An operation's inputs, or a job's results, of which there are known to be `N`.
pub(crate) fn take<T, const N: usize>(arrays: Vec<T>) -> [T; N] {
    arrays.try_into().unwrap_or_else(|_| unreachable!("the description gives the number of arrays"))
}
