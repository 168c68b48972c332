//! `scan`

use std::sync::Arc;

use cl_actors_kernels::{Holds, Op, Scan, Scanner};
use futures::{StreamExt, stream};

use super::actors::Variant;
use super::parts::Part;
use super::{Actors, Array, Context, Job, accumulated, operator, take, with_accumulator};
use crate::aside::aside;
use crate::error::{Result, ensure, invalid};
use crate::model::{DataType, Parameters, Scalar};
use crate::with_type;

pub(super) const JOB: Job = Job {
    name: "scan",
    inputs: &[("values", 1)],
    parameters: &["inclusive", "op", "init", "axis", "chunk", "carry"],
    outputs: |types, parameters| {
        let results = accumulated(types[0], operator(parameters)?);
        with_type!(results, S => parameters.number::<S>("init").map(drop))?;
        parameters.flag("inclusive")?;
        parameters.number::<i32>("axis")?;
        match Part::of(parameters)? {
            Some(part) => part.scan_outputs(results, parameters),
            None => Ok(vec![("scan", results)]),
        }
    },
    run: |context, inputs, parameters| {
        let ([values], op) = (take(inputs), operator(parameters).unwrap_or(Op::Sum));
        if let Ok(Some(part)) = Part::of(parameters) {
            return part.scan(context, values, parameters);
        }
        with_accumulator!(values.data_type, op, T, S => Box::pin(run::<T, S>(context, values, parameters)))
    },
};

fn chosen<T: Scalar, S: Scalar + Holds<T>>(
    parameters: &Parameters,
) -> Result<(Scan<T, S>, Variant)> {
    let (inclusive, op, init) =
        (parameters.flag("inclusive")?, operator(parameters)?, parameters.number::<S>("init")?);
    let scan = if inclusive { Scan::inclusive() } else { Scan::exclusive() }.op(op);
    let bits = init.map(|init| {
        bytemuck::bytes_of(&init).iter().fold(0, |bits, &byte| bits << 8 | u64::from(byte))
    });
    Ok((init.map_or(scan, |init| scan.start(init)), (2 * op as u8 + u8::from(inclusive), bits)))
}

pub(super) async fn scanner<T: Scalar, S: Scalar + Holds<T>>(
    actors: &Actors,
    parameters: &Parameters,
) -> Result<Arc<Scanner<T, S>>> {
    let (scan, variant) = chosen(parameters)?;
    actors.get(variant, || Box::pin(scan.spawn(&actors.device))).await
}

async fn run<T: Scalar, S: Scalar + Holds<T>>(
    context: Context<'_>,
    values: Array,
    parameters: &Parameters,
) -> Result<Vec<Array>> {
    let shape = values.shape.clone();
    context.ticket.reserve_each(values.len(), size_of::<S>())?;
    match (parameters.number::<i32>("axis")?, &shape[..]) {
        (None, _) => values
            .must_be_vector("values")
            .map_err(|error| invalid!("{error}; give the parameter axis"))?,
        (Some(0 | -1), [_]) => {}
        (Some(axis), &[rows, columns]) => {
            ensure!((-2..2).contains(&axis), "values has two dimensions, so it has no axis {axis}");
            let table = Box::pin(table::<T, S>(
                context,
                values,
                parameters,
                [rows, columns],
                axis % 2 == 0,
            ));
            return Ok(vec![Array::on_host(shape, table.await?)]);
        }
        (Some(axis), [] | [_]) => {
            return Err(invalid!("values has the shape {shape:?}, so it has no axis {axis}"));
        }
        (Some(_), _) => {
            return Err(invalid!(
                "values has the shape {shape:?}, and an axis needs at most two dimensions"
            ));
        }
    }
    let scanner = scanner::<T, S>(context.actors, parameters).await?;
    Ok(vec![match values.memory::<T>() {
        Some(memory) => Array::on_device::<S>(shape, scanner.send(memory).await?),
        None => Array::on_host(
            shape,
            scanner.send(values.into_host::<T>(context, "values").await?).await?,
        ),
    }])
}

async fn table<T: Scalar, S: Scalar + Holds<T>>(
    context: Context<'_>,
    values: Array,
    parameters: &Parameters,
    [rows, columns]: [usize; 2],
    by_columns: bool,
) -> Result<Vec<S>> {
    let values = values.into_host::<T>(context, "values").await?;
    if values.is_empty() {
        return Ok(Vec::new());
    } else if !by_columns {
        return lines(context.actors, values, parameters, columns).await;
    }
    context.ticket.reserve_each(values.len(), size_of::<S>())?;
    let results =
        lines(context.actors, transposed(values, columns).await?, parameters, rows).await?;
    transposed(results, rows).await
}

async fn transposed<T: Scalar>(values: Vec<T>, width: usize) -> Result<Vec<T>> {
    aside(values.len(), move || {
        let mut columns = Vec::with_capacity(values.len());
        (0..width).for_each(|column| columns.extend(values[column..].iter().step_by(width)));
        Ok(columns)
    })
    .await
}

/// Each line is a segment. Lines go to the device a chunk at a time, or alone if they are longer.
/// Float sums go as a scanner's batches, where a line has the bits that it would have alone.
async fn lines<T: Scalar, S: Scalar + Holds<T>>(
    actors: &Actors,
    values: Vec<T>,
    parameters: &Parameters,
    line_len: usize,
) -> Result<Vec<S>> {
    let lines_at_once = actors.device.chunk_bytes() / size_of::<u64>() / line_len;
    let mut results = Vec::with_capacity(values.len());
    if lines_at_once == 0 || (S::FLOAT && operator(parameters)? == Op::Sum) {
        let scanner = scanner::<T, S>(actors, parameters).await?;
        let starts = stream::iter((0..values.len()).step_by(line_len));
        let scan = |start: usize| scanner.send(values[start..][..line_len].to_vec());
        let mut scanned = starts.map(scan).buffered(lines_at_once.clamp(1, 512));
        while let Some(line) = scanned.next().await {
            results.extend(line?);
        }
    } else {
        let (scan, variant) = chosen::<T, S>(parameters)?;
        let scanner = actors.get(variant, || Box::pin(scan.segmented(&actors.device))).await?;
        for lines in values.chunks(lines_at_once * line_len) {
            let offsets = (0..=lines.len() as u64).step_by(line_len).collect();
            results.extend(scanner.send(lines.to_vec(), offsets).await?);
        }
    }
    Ok(results)
}
