//! `scan`

use std::sync::Arc;

use cl_actors_kernels::{Holds, Op, Scan, Scanner};
use futures::{StreamExt, stream};

use super::actors::Variant;
use super::{
    Actors, Array, Context, Estimate, Extent, Job, Outline, accumulated, operator, take,
    with_accumulator,
};
use crate::aside::aside;
use crate::error::{Result, ensure, invalid};
use crate::model::{DataType, Footprint, Parameters, Scalar};
use crate::with_type;

pub(super) const JOB: Job = Job {
    name: "scan",
    inputs: &[("values", 1)],
    parameters: &["inclusive", "op", "init", "axis"],
    outputs: |types, parameters| {
        let results = accumulated(types[0], operator(parameters)?);
        with_type!(results, S => parameters.number::<S>("init").map(drop))?;
        parameters.flag("inclusive")?;
        parameters.number::<i32>("axis")?;
        Ok(vec![Extent::Like(0).of("scan", results)])
    },
    estimate,
    run: |context, inputs, parameters| {
        let ([values], op) = (take(inputs), operator(parameters).unwrap_or(Op::Sum));
        with_accumulator!(values.data_type, op, T, S => Box::pin(run::<T, S>(context, values, parameters)))
    },
};

/// A table whose lines are scanned one by one.
#[derive(Clone, Copy)]
struct Table {
    rows: usize,
    columns: usize,
    by_columns: bool,
}

/// The table that the values and the parameter `axis` make, or `None` for a single line.
fn table_of(values: &Outline, parameters: &Parameters) -> Result<Option<Table>> {
    let shape = &values.shape[..];
    match (parameters.number::<i32>("axis")?, shape) {
        (None, _) => match values.must_be_vector("values") {
            Ok(()) => Ok(None),
            Err(error) => Err(invalid!("{error}; give the parameter axis")),
        },
        (Some(0 | -1), [_]) => Ok(None),
        (Some(axis), &[rows, columns]) => {
            ensure!((-2..2).contains(&axis), "values has two dimensions, so it has no axis {axis}");
            Ok(Some(Table { rows, columns, by_columns: axis % 2 == 0 }))
        }
        (Some(axis), [] | [_]) => {
            Err(invalid!("values has the shape {shape:?}, so it has no axis {axis}"))
        }
        (Some(_), _) => Err(invalid!(
            "values has the shape {shape:?}, and an axis needs at most two dimensions"
        )),
    }
}

fn estimate(context: Context<'_>, inputs: &[Outline], parameters: &Parameters) -> Result<Estimate> {
    let (values, len) = (&inputs[0], inputs[0].count());
    let number = values.data_type.as_number();
    let result_size = accumulated(number, operator(parameters)?).size();
    let memory = match table_of(values, parameters)? {
        None if values.is_on_device => Footprint::on_device(len + len / 256, result_size),
        None => values.host_copy(number) + context.streamed(len + len / 256, result_size),
        Some(_) => {
            // The table is copied, whole or line by line, and each line has an offset.
            let copies = number.size() + result_size + size_of::<u64>();
            values.host_copy(number)
                + Footprint::on_host(len, copies)
                + context.streamed(len, copies)
        }
    };
    Ok(memory.into())
}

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
    if let Some(table) = table_of(&values.outline(), parameters)? {
        let results = Box::pin(scan_table::<T, S>(context, values, parameters, table)).await?;
        return Ok(vec![Array::on_host(shape, results)]);
    }
    let scanner = scanner::<T, S>(context.actors, parameters).await?;
    Ok(vec![match values.memory::<T>() {
        Some(memory) => Array::on_device::<S>(shape, scanner.send(memory).await?),
        None => Array::on_host(shape, scanner.send(values.into_host::<T>("values").await?).await?),
    }])
}

async fn scan_table<T: Scalar, S: Scalar + Holds<T>>(
    context: Context<'_>,
    values: Array,
    parameters: &Parameters,
    Table { rows, columns, by_columns }: Table,
) -> Result<Vec<S>> {
    let values = values.into_host::<T>("values").await?;
    if values.is_empty() {
        return Ok(Vec::new());
    } else if !by_columns {
        return lines(context.actors, values, parameters, columns).await;
    }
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
