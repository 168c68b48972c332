//! Values that the operations on groups make.

use cl_actors_kernels::{Axis, Op, Statistic};

use super::promotion::of_sums;
use crate::element::DataType;
use crate::error::Result;
use crate::formula::graph::{Graph, Id, Rank};
use crate::formula::sizes::is_static;

/// The parameter `op` of each statistic.
const OPS: [&[&str]; 5] = [&["op=sum"], &["op=count"], &["op=mean"], &["op=min"], &["op=max"]];

/// The same with the parameter `axis`, for columns and for rows.
const OPS_ALONG: [[&[&str]; 2]; 5] = [
    [&["op=sum", "axis=0"], &["op=sum", "axis=1"]],
    [&["op=count", "axis=0"], &["op=count", "axis=1"]],
    [&["op=mean", "axis=0"], &["op=mean", "axis=1"]],
    [&["op=min", "axis=0"], &["op=min", "axis=1"]],
    [&["op=max", "axis=0"], &["op=max", "axis=1"]],
];

/// The type that NumPy gives a statistic of values of this type.
fn type_of(statistic: Statistic, values: DataType) -> DataType {
    match statistic {
        Statistic::Count => DataType::I64,
        Statistic::Sum => of_sums(values),
        Statistic::Mean if !values.is_float() => DataType::F64,
        Statistic::Mean | Statistic::Min | Statistic::Max => values,
    }
}

impl Graph {
    /// The values as the jobs need them for a statistic, and the type that NumPy gives it.
    fn for_statistic(&mut self, statistic: Statistic, values: Id) -> Result<(Id, DataType)> {
        self.must_be_vector(values, "a statistic")?;
        let own = self[values].data_type;
        let is_extreme = matches!(statistic, Statistic::Min | Statistic::Max);
        Ok((
            if is_extreme { self.cast(values, own.wide())? } else { values },
            type_of(statistic, own),
        ))
    }

    fn must_be_number(&self, value: Id, what: &str, is_whole: bool) -> Result<()> {
        match self.rank(value) == Rank::Scalar && !(is_whole && self[value].data_type.is_float()) {
            true => Ok(()),
            false if is_whole => self.refuse(format_args!("{what} must be a single integer")),
            false => self.refuse(format_args!("{what} must be a single number")),
        }
    }

    /// Offsets or lengths as `u64`.
    fn as_sizes(&mut self, array: Id, what: &str) -> Result<Id> {
        self.must_be_vector(array, &format!("the argument {what}"))?;
        if self[array].data_type.is_float() {
            return self.refuse(format_args!("{what} must be integers"));
        }
        self.cast(array, DataType::U64)
    }

    /// Each key once, in ascending order, and the statistic of its values.
    pub fn by_key(&mut self, statistic: Statistic, keys: Id, values: Id) -> Result<[Id; 2]> {
        self.must_be_vector(keys, "grouping by key")?;
        let (values, data_type) = self.for_statistic(statistic, values)?;
        let mut result =
            |name| self.job("reduce_by_key", OPS[statistic as usize], &[keys, values], name);
        let (keys, results) = (result("keys")?, result(statistic.name())?);
        Ok([keys, self.cast(results, data_type)?])
    }

    /// The inclusive scan within each key.
    pub fn scan_by_key(&mut self, op: Op, keys: Id, values: Id) -> Result<Id> {
        self.must_be_vector(keys, "grouping by key")?;
        let (statistic, flags): (_, &[_]) = match op {
            Op::Sum => (Statistic::Sum, &["inclusive"]),
            Op::Min => (Statistic::Min, &["inclusive", "op=min"]),
            Op::Max => (Statistic::Max, &["inclusive", "op=max"]),
        };
        let (values, data_type) = self.for_statistic(statistic, values)?;
        let results = self.job("scan_by_key", flags, &[keys, values], "scan")?;
        self.cast(results, data_type)
    }

    pub fn by_segment(&mut self, statistic: Statistic, values: Id, offsets: Id) -> Result<Id> {
        let ((values, data_type), offsets) =
            (self.for_statistic(statistic, values)?, self.as_sizes(offsets, "offsets")?);
        let results =
            self.job("segmented_reduce", OPS[statistic as usize], &[values, offsets], "totals")?;
        self.cast(results, data_type)
    }

    /// A statistic of each row or each column of a matrix.
    pub fn by_line(&mut self, statistic: Statistic, axis: Axis, matrix: Id) -> Result<Id> {
        if self.rank(matrix) != Rank::Matrix {
            return self.refuse("rows and columns need a matrix that is one of the inputs");
        }
        let flags = OPS_ALONG[statistic as usize][usize::from(axis == Axis::Rows)];
        let results = self.job("reduce", flags, &[matrix], "total")?;
        self.cast(results, type_of(statistic, self[matrix].data_type))
    }

    /// The sorted segments, or the `indices` within each that sort it.
    pub fn sort_segments(&mut self, values: Id, offsets: Id, indices: bool) -> Result<Id> {
        self.must_be_vector(values, "a sort")?;
        let operands = [values, self.as_sizes(offsets, "offsets")?];
        match indices {
            true => self.job("segmented_sort", &["indices"], &operands, "indices"),
            false => self.job("segmented_sort", &[], &operands, "sorted"),
        }
    }

    pub fn offsets(&mut self, lengths: Id) -> Result<Id> {
        let lengths = self.as_sizes(lengths, "lengths")?;
        self.job("offsets", &[], &[lengths], "offsets")
    }

    /// The `top` values or their `indices`.
    pub fn top(&mut self, values: Id, k: Id, result: &'static str) -> Result<Id> {
        self.must_be_vector(values, "top")?;
        self.must_be_number(k, "k", true)?;
        self.job("top", &["k="], &[values, k], result)
    }

    /// Without a fraction, the median.
    pub fn quantile(&mut self, values: Id, fraction: Option<Id>) -> Result<Id> {
        let (values, data_type) = self.for_statistic(Statistic::Mean, values)?;
        let quantile = match fraction {
            None => self.job("quantile", &[], &[values], "quantiles")?,
            Some(fraction) => {
                self.must_be_number(fraction, "a quantile", false)?;
                self.job("quantile", &["q="], &[values, fraction], "quantiles")?
            }
        };
        self.cast(quantile, data_type)
    }

    /// `bounded` says whether the number of bins must be known before a call runs, as for its forecast.
    pub fn histogram(&mut self, [values, bins, low, high]: [Id; 4], bounded: bool) -> Result<Id> {
        self.must_be_vector(values, "histogram")?;
        self.must_be_number(bins, "the number of bins", true)?;
        [low, high].into_iter().try_for_each(|edge| self.must_be_number(edge, "an edge", false))?;
        if bounded && !is_static(self, bins) {
            return self.refuse("the number of bins must not depend on an array's values");
        }
        self.job("histogram", &["bins=", "low=", "high="], &[values, bins, low, high], "counts")
    }
}
