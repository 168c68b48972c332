//! A scan along an axis of a table. Each row or column is a segment of a segmented scan.

use cl_actors::SharedMemRef;
use cl_actors_kernels::{Holds, Op};
use futures::{StreamExt, stream};

use super::accumulate::operator;
use super::accumulate::{scanner, segmented_scanner};
use crate::actor_cache::ActorCache;
use crate::array::{Array, Operand, Outline, cast};
use crate::context::Context;
use crate::element::{DataType, Scalar};
use crate::error::Result;
use crate::footprint::Footprint;
use crate::message::{ensure, invalid};
use crate::offload::offload;
use crate::parameter::Parameters;
use crate::small_kernels::SmallKernel;

/// A table whose lines are scanned one by one.
#[derive(Clone, Copy)]
pub(super) struct Table {
    rows: usize,
    columns: usize,
    by_columns: bool,
}

/// The table that the values and the parameter `axis` make, or `None` for a single line.
pub(super) fn table_of(values: &Outline, parameters: &Parameters) -> Result<Option<Table>> {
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

/// Whether the lines go to the plain scanner one by one. A segment's float sums depend in their
/// last bits on where it lies, and a line must have the bits that it would have alone.
fn goes_line_by_line(results: DataType, parameters: &Parameters) -> Result<bool> {
    Ok(results.is_float() && operator(parameters)? == Op::Sum)
}

impl Table {
    /// The memory that its scan takes: each line has an offset, and the table is copied.
    pub fn footprint(
        self,
        context: Context<'_>,
        values: &Outline,
        results: DataType,
        parameters: &Parameters,
    ) -> Result<Footprint> {
        let (len, number) = (values.count(), values.data_type.as_number());
        let lines = len.min(if self.by_columns { self.columns } else { self.rows });
        let offsets = Footprint::on_host(lines, size_of::<u64>())
            + Footprint::on_device(lines, size_of::<u64>());
        let copies = number.size() + results.size();
        if values.is_sent_on_device(context.device()) && !goes_line_by_line(results, parameters)? {
            let transposed = Footprint::on_device(len, if self.by_columns { copies } else { 0 });
            let scanned = Footprint::on_device(len + len / 128, results.size());
            return Ok(values.device_copy(number) + offsets + transposed + scanned);
        }
        // A plan uploads the results again.
        let returned = if values.is_on_device { results.size() } else { 0 };
        Ok(values.host_copy(number)
            + offsets
            + Footprint::on_host(len, copies + returned)
            + Footprint::on_device(len, returned)
            + context.streamed(len, copies))
    }
}

pub(super) async fn scan_table<T: Scalar, S: Scalar + Holds<T>>(
    context: Context<'_>,
    values: Array,
    parameters: &Parameters,
    table: Table,
) -> Result<Array> {
    let (shape, actors) = (values.shape.clone(), context.actors);
    if shape.contains(&0) {
        return Ok(Array::on_host(shape, Vec::<S>::new()));
    }
    let operand = match goes_line_by_line(S::TYPE, parameters)? {
        true => Operand::Host(values.into_host("values").await?),
        false => values.into_operand::<T>(context, "values").await?,
    };
    let Table { rows, columns, by_columns } = table;
    Ok(match operand {
        Operand::Device(values) => {
            Array::on_device::<S>(shape, on_device(actors, values, parameters, table).await?)
        }
        Operand::Host(values) if by_columns => {
            let results =
                lines::<T, S>(actors, transposed(values, columns).await?, parameters, rows);
            Array::on_host(shape, transposed(results.await?, rows).await?)
        }
        Operand::Host(values) => {
            Array::on_host(shape, lines::<T, S>(actors, values, parameters, columns).await?)
        }
    })
}

async fn on_device<T: Scalar, S: Scalar + Holds<T>>(
    actors: &ActorCache,
    mut values: SharedMemRef<T>,
    parameters: &Parameters,
    Table { rows, columns, by_columns }: Table,
) -> Result<SharedMemRef<S>> {
    if by_columns {
        values = cast(SmallKernel::transpose(actors, T::TYPE, cast(values), columns).await?);
    }
    let offsets = offsets(rows * columns, if by_columns { rows } else { columns });
    let offsets = actors.device().upload(offsets).await?.share();
    let (_, scan) = &*segmented_scanner::<T, S>(actors, parameters).await?;
    let results = scan.send((values, offsets)).await?.share();
    match by_columns {
        true => Ok(cast(SmallKernel::transpose(actors, S::TYPE, cast(results), rows).await?)),
        false => Ok(results),
    }
}

fn offsets(len: usize, line_len: usize) -> Vec<u64> {
    (0..=len as u64).step_by(line_len).collect()
}

async fn transposed<T: Scalar>(values: Vec<T>, width: usize) -> Result<Vec<T>> {
    offload(values.len(), move || {
        let mut columns = Vec::with_capacity(values.len());
        (0..width).for_each(|column| columns.extend(values[column..].iter().step_by(width)));
        Ok(columns)
    })
    .await
}

/// Scans the lines of a host table, which may be larger than the device. They go to the device a
/// chunk at a time, or one by one, in which case the scanner batches the short ones.
async fn lines<T: Scalar, S: Scalar + Holds<T>>(
    actors: &ActorCache,
    values: Vec<T>,
    parameters: &Parameters,
    line_len: usize,
) -> Result<Vec<S>> {
    let lines_at_once = actors.device().chunk_bytes() / size_of::<u64>() / line_len;
    let mut results = Vec::with_capacity(values.len());
    if lines_at_once == 0 || goes_line_by_line(S::TYPE, parameters)? {
        let scanner = scanner::<T, S>(actors, parameters).await?;
        let starts = stream::iter((0..values.len()).step_by(line_len));
        let scan = |start: usize| scanner.send(values[start..][..line_len].to_vec());
        let mut scans = starts.map(scan).buffered(lines_at_once.clamp(1, 512));
        while let Some(line) = scans.next().await {
            results.extend(line?);
        }
    } else {
        let (scanner, _) = &*segmented_scanner::<T, S>(actors, parameters).await?;
        for lines in values.chunks(lines_at_once * line_len) {
            results.extend(scanner.send(lines.to_vec(), offsets(lines.len(), line_len)).await?);
        }
    }
    Ok(results)
}
