//! The ready-made jobs, by name. This is the one place that instantiates them for each element type.

mod actors;
mod array;
mod chunks;
mod eigen;
mod matvec;
mod parts;
mod reduce;
mod scan;
mod search;
mod sort;

use cl_actors_kernels::Op;
use futures::future::BoxFuture;

pub(crate) use actors::Actors;
pub(crate) use array::Array;
pub use chunks::Chunks;
pub(crate) use matvec::keep_matrix;
pub(crate) use search::keep_sorted;

use crate::admission::Ticket;
use crate::error::{Error, Result};
use crate::model::{DataType, Parameters};

pub(crate) static JOBS: [Job; 6] =
    [scan::JOB, matvec::JOB, eigen::JOB, search::JOB, reduce::JOB, sort::JOB];

pub(crate) type Outputs = Vec<(&'static str, DataType)>;
type Running<'a> = BoxFuture<'a, Result<Vec<Array>>>;

pub(crate) struct Job {
    pub name: &'static str,
    /// Each with its usual number of dimensions.
    pub inputs: &'static [(&'static str, usize)],
    pub parameters: &'static [&'static str],
    /// What inputs of these types give. It checks the parameters too.
    pub outputs: fn(&[DataType], &Parameters) -> Result<Outputs>,
    /// Takes and gives arrays in the orders above, once `outputs` has accepted the call.
    pub run: for<'a> fn(Context<'a>, Vec<Array>, &'a Parameters) -> Running<'a>,
}

impl Job {
    /// For the metadata, with -1 for a size that varies.
    pub fn shape_of_outputs(&self, last_input: &[i64]) -> Vec<i64> {
        match self.name {
            "reduce" => vec![1],
            "matvec" | "eigen" => vec![-1],
            _ => last_input.to_vec(),
        }
    }
}

/// What a request runs with.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub actors: &'a Actors,
    pub ticket: &'a Ticket,
    pub most_work: u64,
}

impl Context<'_> {
    pub fn check_work(&self, what: &str, steps: u128) -> Result<()> {
        if steps > self.most_work.into() {
            let limit = self.most_work;
            return Err(Error::TooLarge(format!(
                "{what} is {steps}, above the limit of {limit} (limits.work)"
            )));
        }
        Ok(())
    }
}

fn take<const N: usize>(inputs: Vec<Array>) -> [Array; N] {
    inputs.try_into().unwrap_or_else(|_| unreachable!("a job gets the inputs that it lists"))
}

fn operator(parameters: &Parameters) -> Result<Op> {
    let op = parameters.text("op", "sum, min or max", |text| match text {
        "sum" => Some(Op::Sum),
        "min" => Some(Op::Min),
        "max" => Some(Op::Max),
        _ => None,
    });
    Ok(op?.unwrap_or(Op::Sum))
}

/// The type of what an operator makes of such values.
fn accumulated(values: DataType, op: Op) -> DataType {
    if op == Op::Sum { values.of_sums() } else { values.as_number() }
}

/// Evaluates `$body` with `$T` for the type of the values, and `$S` for what the operator makes of them.
macro_rules! with_accumulator {
    ($values:expr, $op:expr, $T:ident, $S:ident => $body:expr) => {
        match ($values.as_number(), $op) {
            (DataType::U32, Op::Sum) => {
                type $T = u32;
                type $S = u64;
                $body
            }
            (DataType::I32, Op::Sum) => {
                type $T = i32;
                type $S = i64;
                $body
            }
            (same, _) => $crate::with_type!(same, $T => {
                type $S = $T;
                $body
            }),
        }
    };
}
use with_accumulator;
