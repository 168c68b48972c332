//! A scan or a sum whose values come in several requests, marked by the parameter `chunk`.
//!
//! The caller keeps what passes from one request to the next, so each can be tried again, and on
//! any worker. Chunks of the length that `chunk = "len"` gives lead to the bits of a job at once.

use bytemuck::{cast_slice, pod_collect_to_vec};
use cl_actors_kernels::{Holds, Op};

use super::reduce::reducer;
use super::scan::scanner;
use super::{Array, Context, Outputs, Running, accumulated, operator, with_accumulator};
use crate::error::{Result, ensure, invalid};
use crate::model::{DataType, Parameters, Scalar};

/// Small enough that a caller's reading, the device's work and the caller's writing overlap.
const CHUNK_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    /// It only asks how many values a chunk should have.
    Len,
    /// More chunks follow.
    More,
    /// A scan's last chunk, or a sum's partial results.
    Last,
}

impl Part {
    pub fn of(parameters: &Parameters) -> Result<Option<Self>> {
        let part = parameters.text("chunk", "len, more or last", |text| match text {
            "len" => Some(Self::Len),
            "more" => Some(Self::More),
            "last" => Some(Self::Last),
            _ => None,
        })?;
        let has = |name| parameters.0.contains_key(name);
        ensure!(part.is_some() || !(has("carry") || has("type")), "carry and type go with chunk");
        ensure!(part.is_none() || !has("axis"), "a scan along an axis takes no chunks");
        Ok(part)
    }

    pub fn scan_outputs(self, results: DataType, parameters: &Parameters) -> Result<Outputs> {
        parameters.number::<u64>("carry")?;
        Ok(match self {
            Self::Len => vec![("len", DataType::U64)],
            Self::More => vec![("scan", results), ("carry", DataType::U64)],
            Self::Last => vec![("scan", results)],
        })
    }

    pub fn reduce_outputs(self, parameters: &Parameters) -> Result<Outputs> {
        let is_sum = operator(parameters)? == Op::Sum;
        ensure!(is_sum || self == Self::Len, "only a sum has partial results; reduce each chunk");
        Ok(vec![match self {
            Self::Len => ("len", DataType::U64),
            Self::More => ("partials", DataType::U64),
            Self::Last => ("total", accumulated(summed_type(parameters)?, Op::Sum)),
        }])
    }

    pub fn scan<'a>(
        self,
        context: Context<'a>,
        values: Array,
        parameters: &'a Parameters,
    ) -> Running<'a> {
        let op = operator(parameters).unwrap_or(Op::Sum);
        with_accumulator!(values.data_type, op, T, S => Box::pin(scan::<T, S>(self, context, values, parameters)))
    }

    pub fn reduce<'a>(
        self,
        context: Context<'a>,
        values: Array,
        parameters: &'a Parameters,
    ) -> Running<'a> {
        let op = operator(parameters).unwrap_or(Op::Sum);
        let summed = summed_type(parameters).ok().filter(|_| self == Self::Last);
        with_accumulator!(summed.unwrap_or(values.data_type), op, T, S => Box::pin(reduce::<T, S>(self, context, values, op)))
    }
}

/// The type of the values that a sum's partial results came from.
fn summed_type(parameters: &Parameters) -> Result<DataType> {
    let given = parameters.text("type", "a type such as f32", |text| text.parse().ok())?;
    given.ok_or_else(|| invalid!("the sum of partial results needs the parameter type"))
}

/// Whole tiles that fit the device.
fn chunk_len<S>(context: Context<'_>, tile_len: usize) -> Array {
    let bytes = CHUNK_BYTES.min(context.actors.device.chunk_bytes());
    Array::on_host(vec![1], vec![((bytes / size_of::<S>() / tile_len).max(1) * tile_len) as u64])
}

async fn scan<T: Scalar, S: Scalar + Holds<T>>(
    part: Part,
    context: Context<'_>,
    values: Array,
    parameters: &Parameters,
) -> Result<Vec<Array>> {
    let scanner = scanner::<T, S>(context.actors, parameters).await?;
    if part == Part::Len {
        return Ok(vec![chunk_len::<S>(context, scanner.tile_len())]);
    }
    values.must_be_vector("values")?;
    context.ticket.reserve_each(values.len(), size_of::<S>())?;
    let (shape, values) = (values.shape.clone(), values.into_host(context, "values").await?);
    let carry = parameters.number("carry")?;
    let (results, carry) = scanner.send_chunk(values, carry, part == Part::Last).await?;
    let carry = (part == Part::More).then(|| Array::on_host(vec![1], vec![carry]));
    Ok([Array::on_host(shape, results)].into_iter().chain(carry).collect())
}

async fn reduce<T: Scalar, S: Scalar + Holds<T>>(
    part: Part,
    context: Context<'_>,
    values: Array,
    op: Op,
) -> Result<Vec<Array>> {
    let routes = reducer::<T, S>(context.actors, op).await?;
    Ok(vec![match part {
        Part::Len => chunk_len::<T>(context, routes.reducer.tile_len()),
        Part::More => {
            let bytes = routes.reducer.partials(values.into_host(context, "values").await?).await?;
            let partials: Vec<u64> = pod_collect_to_vec(&bytes);
            Array::on_host(vec![partials.len()], partials)
        }
        Part::Last => {
            let partials: Vec<u64> = values.into_host(context, "values").await?;
            let total = routes.reducer.total(cast_slice(&partials).to_vec()).await?;
            Array::on_host(vec![1], vec![total])
        }
    }])
}
