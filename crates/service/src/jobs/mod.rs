//! The ready-made jobs, by name. This is the one place that instantiates them for each element type.

mod actors;
mod array;
mod chunks;
mod eigen;
mod matvec;
mod outline;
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
pub(crate) use outline::Outline;
pub(crate) use search::keep_sorted;

use crate::admission::Ticket;
use crate::error::{Error, Result};
use crate::model::{DataType, Footprint, Parameters};

pub(crate) static JOBS: [Job; 6] =
    [scan::JOB, matvec::JOB, eigen::JOB, search::JOB, reduce::JOB, sort::JOB];

type Running<'a> = BoxFuture<'a, Result<Vec<Array>>>;

pub(crate) struct Job {
    pub name: &'static str,
    /// Each with its usual number of dimensions.
    pub inputs: &'static [(&'static str, usize)],
    pub parameters: &'static [&'static str],
    /// What inputs of these types give. It checks the parameters too.
    pub outputs: fn(&[DataType], &Parameters) -> Result<Vec<Output>>,
    /// Checks the inputs' shapes, and says what a call will take.
    pub estimate: fn(Context<'_>, &[Outline], &Parameters) -> Result<Estimate>,
    /// Takes and gives arrays in the orders above, once `outputs` and `estimate` have accepted the call.
    pub run: for<'a> fn(Context<'a>, Vec<Array>, &'a Parameters) -> Running<'a>,
}

/// One of a job's results.
pub(crate) struct Output {
    pub name: &'static str,
    pub data_type: DataType,
    pub extent: Extent,
}

/// How a result's shape follows from the inputs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Extent {
    /// The shape of the input at this place.
    Like(usize),
    /// One value.
    One,
    /// A vector of at most [`Estimate::vector_len`] values.
    Vector,
}

impl Extent {
    pub fn of(self, name: &'static str, data_type: DataType) -> Output {
        Output { name, data_type, extent: self }
    }

    /// The shape as metadata gives it, with -1 for a size that varies.
    pub fn declared(self, of_input: impl FnOnce(usize) -> Vec<i64>) -> Vec<i64> {
        match self {
            Self::Like(place) => of_input(place),
            Self::One => vec![1],
            Self::Vector => vec![-1],
        }
    }
}

/// What a call will take, known before it runs.
pub(crate) struct Estimate {
    /// The most memory that it holds beside its inputs, without the host's copies of its results.
    pub memory: Footprint,
    /// The most values that a result of [`Extent::Vector`] can have.
    pub vector_len: usize,
}

impl From<Footprint> for Estimate {
    fn from(memory: Footprint) -> Self {
        Self { memory, vector_len: 0 }
    }
}

impl Job {
    /// The memory that a call works in, and the outlines of its results at their largest.
    pub fn foresee(
        &self,
        context: Context<'_>,
        inputs: &[Outline],
        parameters: &Parameters,
    ) -> Result<(Footprint, Vec<Outline>)> {
        let types: Vec<DataType> = inputs.iter().map(|input| input.data_type).collect();
        let outputs = (self.outputs)(&types, parameters)?;
        let Estimate { memory, vector_len } = (self.estimate)(context, inputs, parameters)?;
        let outline = |Output { data_type, extent, .. }| {
            let shape = match extent {
                Extent::Like(place) => inputs[place].shape.clone(),
                Extent::One => vec![1],
                Extent::Vector => vec![vector_len],
            };
            Outline::on_device(data_type, shape)
        };
        Ok((memory, outputs.into_iter().map(outline).collect()))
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
    /// The device memory that `len` values of `size` bytes take as they pass through a job that
    /// takes large host arrays in chunks.
    pub fn streamed(&self, len: usize, size: usize) -> Footprint {
        const CHUNKS_AT_ONCE: usize = 6;
        let (device, bytes) = (&self.actors.device, len.saturating_mul(size));
        if device.info().shares_host_memory && !device.is_too_small_for(bytes) {
            return Footprint::on_device(bytes, 1);
        }
        Footprint::on_device(bytes.min(CHUNKS_AT_ONCE * device.chunk_bytes()), 1)
    }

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
