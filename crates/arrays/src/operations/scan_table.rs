//! A scan along an axis of a table. Columns are first turned into rows.

use cl_actors_kernels::Op;

use super::scanners::ScanParameters;
use crate::actor_cache::ActorCache;
use crate::array::{Outline, Storage, transposed};
use crate::context::CallContext;
use crate::element::Values;
use crate::error::Result;
use crate::footprint::Footprint;
use crate::message::{ensure, invalid};
use crate::parameter::Parameters;
use crate::small_kernels::SmallKernel;

/// A table whose lines, which are its rows or its columns, are scanned one by one.
#[derive(Clone, Copy)]
pub(super) struct Table {
    rows: usize,
    columns: usize,
    by_columns: bool,
}

impl Table {
    /// The table that values of this shape and the parameter `axis` make, or `None` for a single line.
    pub fn of(shape: &[usize], parameters: &Parameters) -> Result<Option<Self>> {
        match (parameters.number::<i32>("axis")?, shape) {
            (None, _) | (Some(0 | -1), [_]) => Ok(None),
            (Some(axis), &[rows, columns]) => {
                ensure!(
                    (-2..2).contains(&axis),
                    "values has two dimensions, so it has no axis {axis}"
                );
                Ok(Some(Self { rows, columns, by_columns: axis % 2 == 0 }))
            }
            (Some(axis), [] | [_]) => {
                Err(invalid!("values has the shape {shape:?}, so it has no axis {axis}"))
            }
            (Some(_), _) => Err(invalid!(
                "values has the shape {shape:?}, and an axis needs at most two dimensions"
            )),
        }
    }

    /// The memory that its scan takes: each line has an offset, and a transposition copies the table.
    pub fn footprint(
        self,
        context: CallContext<'_>,
        values: &Outline,
        options: ScanParameters,
    ) -> Footprint {
        let (len, result_size) = (values.count(), options.accumulation.accumulator().bytes());
        let lines = len.min(if self.by_columns { self.columns } else { self.rows });
        let offsets = Footprint::on_host(lines, size_of::<u64>())
            + Footprint::on_device(lines, size_of::<u64>());
        let both = values.data_type.bytes() + result_size;
        let transposed = if self.by_columns { both } else { 0 };
        // Long rows of floats get their results apart, from where those are copied into the table.
        let results = Footprint::on_device(
            len + len / 128,
            result_size * (1 + usize::from(options.sums_floats())),
        );
        offsets
            + match values.is_on_device {
                true => results + Footprint::on_device(len, transposed),
                false => {
                    Footprint::on_host(len, both + transposed)
                        + context.streamed(len, both + result_size)
                }
            }
    }

    /// The results have the accumulator's type, and lie on the side where the values did.
    pub async fn scan(
        self,
        actors: &ActorCache,
        values: Storage,
        options: ScanParameters,
    ) -> Result<Storage> {
        let Self { rows, columns, by_columns } = self;
        let (from, to) = (options.accumulation.values, options.accumulation.accumulator());
        match values {
            _ if rows == 0 || columns == 0 => Ok(Storage::Host(Values::zeros(to, 0))),
            Storage::Device(table) if by_columns => {
                let lines = SmallKernel::transpose(actors, from, table, columns).await?;
                let results =
                    scan_lines(actors, Storage::Device(lines), [columns, rows], options).await?;
                let results = results.upload(actors.device()).await?;
                SmallKernel::transpose(actors, to, results, rows).await.map(Storage::Device)
            }
            Storage::Device(_) => scan_lines(actors, values, [rows, columns], options).await,
            Storage::Host(table) if by_columns => {
                let results =
                    in_chunks(actors, transposed(table, columns).await?, rows, options).await?;
                transposed(results, rows).await.map(Storage::Host)
            }
            Storage::Host(table) => {
                in_chunks(actors, table, columns, options).await.map(Storage::Host)
            }
        }
    }
}

impl ScanParameters {
    fn sums_floats(self) -> bool {
        self.accumulation.values.is_float() && self.accumulation.op == Op::Sum
    }
}

/// Scans so many lines of so many values each.
async fn scan_lines(
    actors: &ActorCache,
    values: Storage,
    [lines, line_len]: [usize; 2],
    options: ScanParameters,
) -> Result<Storage> {
    if lines == 1 {
        return Ok(options.scanner(actors).await?.run(values, options.start).await?);
    }
    // A segment's float sums depend in their last bits on where it lies, and a line must have the
    // bits that it would have alone.
    if options.sums_floats() {
        let values = values.upload(actors.device()).await?;
        return options.scanner(actors).await?.rows(values, line_len, options.start).await;
    }
    let offsets = Vec::from_iter((0..=lines).map(|line| (line * line_len) as u64));
    let offsets = Storage::from(offsets).upload(actors.device()).await?;
    Ok(options.segmented_scanner(actors).await?.run(values, offsets, options.start).await?)
}

/// Scans the rows of a host table, which may be larger than the device, a chunk of rows at a time.
async fn in_chunks(
    actors: &ActorCache,
    table: Values,
    row_len: usize,
    options: ScanParameters,
) -> Result<Values> {
    let (from, to) = (table.data_type(), options.accumulation.accumulator());
    let chunk_len = (actors.device().chunk_bytes() / size_of::<u64>() / row_len).max(1) * row_len;
    let scan = async |rows: Values| {
        let size = [rows.len() / row_len, row_len];
        scan_lines(actors, Storage::Host(rows), size, options).await?.download(to).await
    };
    if table.len() <= chunk_len {
        return scan(table).await;
    }
    let mut results = Values::zeros(to, table.len());
    let targets = results.bytes_mut().chunks_mut(chunk_len * to.bytes());
    for (bytes, target) in table.bytes().chunks(chunk_len * from.bytes()).zip(targets) {
        let mut rows = Values::zeros(from, bytes.len() / from.bytes());
        rows.bytes_mut().copy_from_slice(bytes);
        target.copy_from_slice(scan(rows).await?.bytes());
    }
    Ok(results)
}
