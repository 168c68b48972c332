//! A scan along an axis of a table. Columns are scanned on the device, unless the table is too large for it.

use cl_actors_kernels::Op;
use cl_actors_kernels::groups::{Arguments, Grouped};

use super::scanners::ScanParameters;
use super::table::Table;
use crate::actor_cache::ActorCache;
use crate::array::{Outline, Storage, transposed};
use crate::context::CallContext;
use crate::element::Values;
use crate::error::Result;
use crate::footprint::Footprint;
use crate::small_kernels::Bytes;

impl Table {
    /// The memory that its scan takes: each line has an offset, and a transposition copies the table.
    pub fn footprint(
        self,
        context: CallContext<'_>,
        values: &Outline,
        options: ScanParameters,
    ) -> Footprint {
        let (len, result_size) = (values.count(), options.accumulation.accumulator().bytes());
        let lines = len.min(self.lines());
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
                false if self.by_columns && self.fits(context.actors) => {
                    results
                        + Footprint::on_device(len, transposed)
                        + values.device_copy(values.data_type)
                }
                false => {
                    Footprint::on_host(len, both + transposed)
                        + context.streamed(len, both + result_size)
                }
            }
    }

    /// Whether the device has room for the table, its results, and their transposes.
    fn fits(self, actors: &ActorCache) -> bool {
        !actors.device().is_too_small_for(self.rows.saturating_mul(self.columns).saturating_mul(16))
    }

    /// A line's float sums must have the bits that they would have alone, so those columns become rows.
    async fn scan_columns(
        self,
        actors: &ActorCache,
        table: Bytes,
        options: ScanParameters,
    ) -> Result<Bytes> {
        let (from, to) = (options.accumulation.values, options.accumulation.accumulator());
        if !options.sums_floats() {
            let (job, start) =
                (Grouped::ScanLines(options.untyped(), self.axis()), options.start_bits());
            return Ok(actors
                .grouped(&job, &[from], vec![table], Arguments { start, ..self.arguments() })
                .await?
                .remove(0));
        }
        let lines = actors.transposed(from, table, [self.rows, self.columns]).await?;
        let results =
            scan_lines(actors, Storage::Device(lines), [self.columns, self.rows], options).await?;
        actors
            .transposed(to, results.upload(actors.device()).await?, [self.columns, self.rows])
            .await
    }

    /// The results have the accumulator's type, and lie on the side where the values did.
    pub async fn scan(
        self,
        actors: &ActorCache,
        values: Storage,
        options: ScanParameters,
    ) -> Result<Storage> {
        let Self { rows, columns, by_columns } = self;
        let to = options.accumulation.accumulator();
        match values {
            _ if rows == 0 || columns == 0 => Ok(Storage::Host(Values::zeros(to, 0))),
            Storage::Device(table) if by_columns => {
                self.scan_columns(actors, table, options).await.map(Storage::Device)
            }
            Storage::Host(_) if by_columns && self.fits(actors) => {
                let results = self
                    .scan_columns(actors, values.upload(actors.device()).await?, options)
                    .await?;
                Storage::Device(results).download(to).await.map(Storage::Host)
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
