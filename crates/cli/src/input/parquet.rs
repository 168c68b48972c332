//! Reads Parquet files, with several row groups in parallel.

use std::io::{BufReader, Read};

use anyhow::{Context, Result, bail, ensure};
use bytes::Bytes;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder};
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::reader::{ChunkReader, Length};

use super::columns::{Columns, guarded};
use super::format::check_growth;
use super::raw::{Cursor, RawFile};
use super::stream::{Next, Piece, ValueStream};
use super::wanted::ReadSpec;
use crate::prefetch::{Backlog, Prefetch, cores};

/// The most values in a task, so that memory does not grow with the size of a row group. It is the
/// size of pyarrow's row groups.
const TASK_LEN: usize = 1 << 20;

/// How many values are decoded at a time. They should fit the cache.
const BATCH_LEN: usize = 1 << 16;

/// The number of threads is limited because each holds a task's values.
const MOST_THREADS: usize = 8;

#[derive(Clone)]
struct ParquetFile(RawFile, u64);

impl Length for ParquetFile {
    fn len(&self) -> u64 {
        self.1
    }
}

impl ChunkReader for ParquetFile {
    type T = BufReader<Cursor>;

    fn get_read(&self, start: u64) -> Result<Self::T, ParquetError> {
        Ok(BufReader::with_capacity(1024, self.0.at(start)))
    }

    fn get_bytes(&self, start: u64, len: usize) -> Result<Bytes, ParquetError> {
        if start.saturating_add(len as u64) > self.1 {
            return Err(ParquetError::EOF("a part lies beyond its end".to_owned()));
        }
        let mut bytes = vec![0; len];
        self.0.at(start).read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}

/// A range of rows within one row group, which one thread decodes.
struct Task {
    group: usize,
    skipped: usize,
    rows: usize,
    /// The index of the task's first row in the whole file.
    first: usize,
}

pub fn open(raw: &RawFile, spec: &ReadSpec) -> Result<ValueStream> {
    let (raw, len) = raw.whole()?;
    let file = ParquetFile(raw, len);
    let footer = guarded("Parquet", || ArrowReaderMetadata::load(&file, Default::default()))?;
    let groups = footer.metadata().row_groups();
    let lens: Option<Vec<usize>> =
        groups.iter().map(|own| own.num_rows().try_into().ok()).collect();
    let lens = lens.context("it is a damaged Parquet file")?;
    let rows = lens.iter().fold(0, |rows: usize, &len| rows.saturating_add(len));
    let stated = footer.metadata().file_metadata().num_rows();
    ensure!(rows as i64 == stated, "it is a damaged Parquet file: its counts of rows differ");

    let columns = Columns::choose(footer.schema(), Some(rows), spec)?;
    let (size, element, width) = (columns.size.clone(), columns.element, columns.indices.len());
    let bytes = (rows as u64).saturating_mul(8 * width as u64);
    check_growth(len, bytes)?;
    let mask = ProjectionMask::roots(footer.parquet_schema(), columns.indices.iter().copied());
    let chunks = groups.iter().flat_map(|group| group.columns().iter().enumerate());
    for (_, chunk) in chunks.filter(|&(leaf, _)| mask.leaf_included(leaf)) {
        if let Compression::BROTLI(_) | Compression::LZO = chunk.compression() {
            bail!("Parquet with Brotli or LZO is not read; save it with snappy, zstd, gzip or lz4");
        }
    }

    // Each task decodes its first pages again, so even a wide table gets tasks of many rows.
    let (task_rows, batch_rows) =
        ((TASK_LEN / width).max(1 << 14), BATCH_LEN.div_ceil(width).max(256));
    let mut first = 0;
    let mut tasks = lens.into_iter().enumerate().flat_map(move |(group, len)| {
        first += len;
        let start = first - len;
        (0..len).step_by(task_rows).map(move |skipped| Task {
            group,
            skipped,
            rows: task_rows.min(len - skipped),
            first: start + skipped,
        })
    });
    let work = move |task: Task| {
        let builder =
            ParquetRecordBatchReaderBuilder::new_with_metadata(file.clone(), footer.clone())
                .with_projection(mask.clone())
                .with_row_groups(vec![task.group])
                .with_batch_size(batch_rows)
                .with_limit(task.rows);
        let builder = if task.skipped > 0 { builder.with_offset(task.skipped) } else { builder };
        let mut batches = guarded("Parquet", || builder.build())?;
        let (mut pieces, mut done) = (Vec::new(), task.first);
        while let Some(batch) = guarded("Parquet", || batches.next().transpose())? {
            pieces.push(columns.read(&batch, done, done as f32 / rows as f32)?);
            done += batch.num_rows();
        }
        ensure!(done == task.first + task.rows, "it is a damaged Parquet file: it lacks rows");
        Ok(pieces)
    };
    let bytes_of = |pieces: &Vec<Piece>| pieces.iter().map(|piece| piece.batch.bytes()).sum();
    let threads = cores().min(MOST_THREADS).min(rows.div_ceil(BATCH_LEN));
    let backlog = Backlog { bytes: 8 * TASK_LEN, bytes_of };
    let mut done = Prefetch::start(threads, backlog, move || Ok(tasks.next()), work)?;
    let mut pieces = Vec::new().into_iter();
    let next = move |_| loop {
        if let Some(piece) = pieces.next() {
            return Ok(Next::Piece(piece));
        }
        let Some(more) = done.next() else { return Ok(Next::End(Vec::new())) };
        pieces = more?.into_iter();
    };
    Ok(ValueStream { size, element, narrow: None, is_final: true, bytes, next: Box::new(next) })
}
