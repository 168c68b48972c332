//! What the grouped jobs are asked for, and what comes with each call.

use std::fmt;
use std::str::FromStr;

use cl_actors::{AnyArray, Device, Error, Pipeline, Result};

use crate::blocks::Op;
use crate::element::DataType;
use crate::fused::PassCall;
use crate::launcher::step;
use crate::route::{Bytes, is_measured, measuring, typed};

/// One number for each group of values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Statistic {
    /// The sum, of the type [`Totalled::Sum`](super::Totalled::Sum). It is 0 for no values.
    Sum,
    /// The number of values, as `u64`.
    Count,
    /// The mean, of the type [`Totalled::Mean`](super::Totalled::Mean). It is NaN for no values.
    Mean,
    /// The least value, of the [wide](crate::Value::Wide) type. A NaN wins.
    Min,
    /// The greatest value, with the same rules.
    Max,
}

impl Statistic {
    /// Every statistic.
    pub const ALL: [Self; 5] = [Self::Sum, Self::Count, Self::Mean, Self::Min, Self::Max];

    /// Its name in lower case.
    pub const fn name(self) -> &'static str {
        ["sum", "count", "mean", "min", "max"][self as usize]
    }

    /// Its type, for values of this type.
    pub fn result_for(self, values: DataType) -> DataType {
        match self {
            Self::Sum => values.of_sums(),
            Self::Count => DataType::U64,
            Self::Mean if !values.is_float() => DataType::F64,
            Self::Mean | Self::Min | Self::Max => values.wide(),
        }
    }

    pub(super) fn op(self) -> Op {
        match self {
            Self::Min => Op::Min,
            Self::Max => Op::Max,
            _ => Op::Sum,
        }
    }

    /// Why a `group` of values of this type has no result.
    pub(super) fn failure(self, group: impl fmt::Display, values: DataType) -> Error {
        match self {
            Self::Min => Error::invalid(format!("{group} is empty, and so has no minimum")),
            Self::Max => Error::invalid(format!("{group} is empty, and so has no maximum")),
            _ => Error::Overflow(format!("the sum of {group} does not fit {}", values.of_sums())),
        }
    }
}

impl fmt::Display for Statistic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// Reads a statistic's [`name`](Statistic::name).
impl FromStr for Statistic {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|known| known.name() == name);
        found.ok_or_else(|| {
            Error::invalid(format!("{name:?} is not one of sum, count, mean, min, max"))
        })
    }
}

/// The lines of a matrix that a job works on, each by itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Axis {
    /// Each column, which is NumPy's `axis=0`.
    Columns,
    /// Each row, which is NumPy's `axis=1`.
    Rows,
}

/// Bins of equal width. Each holds its lower edge, and the last also its upper one.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bins {
    /// How many there are.
    pub count: usize,
    /// The lower edge of the first.
    pub low: f64,
    /// The upper edge of the last.
    pub high: f64,
}

/// The numbers that come with a call. A job looks only at those that it needs.
#[derive(Clone, Debug, Default)]
pub struct Arguments {
    /// The number of values that a top k gives.
    pub k: usize,
    /// The quantiles, each from 0 to 1.
    pub fractions: Vec<f64>,
    /// A histogram's bins.
    pub bins: Option<Bins>,
    /// A matrix's rows and columns. It lies row by row.
    pub shape: [usize; 2],
    /// The bits of the value that a scan starts from.
    pub start: u64,
}

/// A message to a [`Grouped`](super::Grouped) job.
#[derive(Clone, Debug)]
pub struct GroupedCall {
    /// The call of its [`Feed`](crate::fused::Feed).
    pub fed: PassCall,
    /// The segments' offsets, as `u64`.
    pub offsets: Option<Bytes>,
    /// Its numbers.
    pub arguments: Arguments,
}

impl GroupedCall {
    pub(super) fn take_offsets(&mut self) -> Result<Bytes> {
        let is_whole =
            |offsets: &Bytes| offsets.max_len() > 0 && offsets.max_len().is_multiple_of(8);
        (self.offsets.take().filter(is_whole))
            .ok_or_else(|| Error::invalid("there are no offsets; n segments have n + 1, from 0 on"))
    }
}

/// A grouped job's actors, from a call whose length the host knows to the results on the device.
pub(super) type Actors = Pipeline<GroupedCall, Vec<Bytes>>;

/// A stage that waits for the lengths of a call's arrays if it must, and makes those their bounds.
pub(super) fn measured(device: &Device) -> Pipeline<GroupedCall, GroupedCall> {
    let take = |mut call: GroupedCall| {
        let (arrays, offsets) = (std::mem::take(&mut call.fed.arrays), call.offsets.take());
        let has_offsets = offsets.is_some();
        Ok((arrays.into_iter().chain(offsets).collect(), (call, has_offsets)))
    };
    let wait = step("length", &measuring(device), take, |mut arrays, (mut call, has_offsets)| {
        call.offsets = arrays.pop_if(|_| has_offsets);
        call.fed.arrays = arrays;
        call
    });
    let tighten = Pipeline::rearrange(|mut call: GroupedCall| {
        for array in call.fed.arrays.iter_mut().chain(&mut call.offsets) {
            *array = typed(AnyArray::new(array.clone()).tightened());
        }
        call
    });
    tighten.when(|call| call.fed.arrays.iter().chain(&call.offsets).all(is_measured), &wait)
}
