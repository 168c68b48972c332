//! Reads Arrow's stream format and its file format, which is also called Feather.

use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};
use arrow_array::RecordBatch;
use arrow_buffer::{Buffer, MutableBuffer};
use arrow_ipc::reader::{FileDecoder, StreamReader, read_footer_length};
use arrow_ipc::{Block, root_as_footer, root_as_message};

use super::columns::{Columns, guarded};
use super::format::check_growth;
use super::raw::RawFile;
use super::stream::{Next, ValueStream};
use super::wanted::ReadSpec;
use crate::prefetch::{Backlog, Prefetch, cores};

/// The number of threads is limited because each holds a record batch with all its columns.
const MOST_THREADS: usize = 4;

pub fn open_file(raw: &RawFile, spec: &ReadSpec) -> Result<ValueStream> {
    let (raw, len) = raw.whole()?;
    let (schema, version, dictionaries, batches) = guarded("Arrow", || {
        let end = len.saturating_sub(10);
        let footer_len = read_footer_length(part(&raw, end, 10)?[..].try_into()?)? as u64;
        let bytes = part(&raw, end.saturating_sub(footer_len), footer_len)?;
        let footer = root_as_footer(&bytes).map_err(|_| anyhow!("its footer cannot be read"))?;
        let schema = footer.schema().context("it has no schema")?;
        ensure!(schema.endianness().equals_to_target_endianness(), "it is big-endian");
        let [dictionaries, batches] = [footer.dictionaries(), footer.recordBatches()]
            .map(|blocks| blocks.into_iter().flatten().copied().collect::<Vec<Block>>());
        Ok((arrow_ipc::convert::try_fb_to_schema(schema)?, footer.version(), dictionaries, batches))
    })?;
    let columns = Columns::choose(&schema, None, spec)?;
    let mut decoder =
        FileDecoder::new(Arc::new(schema), version).with_projection(columns.indices.clone());
    for block in &dictionaries {
        let message = message(&raw, block)?;
        guarded("Arrow", || decoder.read_dictionary(block, &message))?;
    }
    let (threads, mut blocks) = (cores().min(MOST_THREADS).min(batches.len()), batches.into_iter());
    let file = raw.clone();
    let decode = move |block: Block| {
        let message = message(&file, &block)?;
        let batch = guarded("Arrow", || decoder.read_record_batch(&block, &message))?;
        batch.context("it is a damaged Arrow file: a batch is missing")
    };
    let backlog = Backlog { bytes: 16 << 20, bytes_of: RecordBatch::get_array_memory_size };
    Ok(value_stream(
        Prefetch::start(threads, backlog, move || Ok(blocks.next()), decode)?,
        raw,
        len,
        columns,
    ))
}

pub fn open_stream(raw: &RawFile, spec: &ReadSpec) -> Result<ValueStream> {
    let (raw, len) = raw.whole()?;
    let bytes = || BufReader::new(raw.at(0).chain(PastTheEnd));
    let open = |indices| guarded("Arrow", || StreamReader::try_new(bytes(), indices));
    let columns = Columns::choose(&open(None)?.schema(), None, spec)?;
    let mut reader = open(Some(columns.indices.clone()))?;
    let mut next = move || {
        let batch = guarded("Arrow", || reader.next().transpose())?;
        ensure!(
            batch.is_some() || reader.get_mut().fill_buf().is_err(),
            "more data follows the end of its stream; save each stream to a file of its own"
        );
        Ok(batch)
    };
    Ok(value_stream(std::iter::from_fn(move || next().transpose()), raw, len, columns))
}

/// Fails any read past a stream's last byte. The format lets a stream end without its marker, but
/// writers put one when they close it, and nothing else shows a cut between two batches.
struct PastTheEnd;

impl Read for PastTheEnd {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::other("it ends before the end-of-stream marker that closing a writer adds"))
    }
}

fn value_stream(
    mut batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static,
    raw: RawFile,
    bytes: u64,
    columns: Columns,
) -> ValueStream {
    let (size, element, mut done) = (columns.size.clone(), columns.element, 0usize);
    let next = move |_| {
        let Some(batch) = batches.next().transpose()? else { return Ok(Next::End(Vec::new())) };
        let first = done;
        done = done.saturating_add(batch.num_rows());
        check_growth(bytes, (done as u64).saturating_mul(8 * columns.indices.len() as u64))?;
        columns.read(&batch, first, raw.progress()).map(Next::Piece)
    };
    ValueStream { size, element, narrow: None, is_final: true, bytes, next: Box::new(next) }
}

fn part(raw: &RawFile, start: u64, len: u64) -> Result<Buffer> {
    ensure!(Some(start.saturating_add(len)) <= raw.len(), "a part lies beyond its end");
    let mut bytes = MutableBuffer::from_len_zeroed(len.try_into()?);
    raw.at(start).read_exact(&mut bytes)?;
    Ok(bytes.into())
}

/// Reads a block's bytes, and fails if they would unpack to more than the limit.
fn message(raw: &RawFile, block: &Block) -> Result<Buffer> {
    let (bytes, unpacked) = guarded("Arrow", || {
        let head_len = usize::try_from(block.metaDataLength())?;
        let len = head_len as u64 + u64::try_from(block.bodyLength())?;
        let bytes = part(raw, block.offset().try_into()?, len)?;
        // Since Arrow 0.15, a marker stands before the message's length.
        let head = &bytes[if bytes.starts_with(&[0xff; 4]) { 8 } else { 4 }..];
        let head = root_as_message(head).map_err(|_| anyhow!("a message cannot be read"))?;
        let batch =
            head.header_as_record_batch().or_else(|| head.header_as_dictionary_batch()?.data());
        // A compressed buffer begins with its unpacked length, or with -1 if it is not packed.
        let buffers =
            batch.filter(|batch| batch.compression().is_some()).and_then(|own| own.buffers());
        let stated = buffers.into_iter().flatten().filter(|own| own.length() > 0).map(|own| {
            let start = bytes[head_len + own.offset() as usize..].first_chunk();
            start.map_or(0, |start| i64::from_le_bytes(*start).max(0) as u64)
        });
        let unpacked = stated.fold(0, u64::saturating_add);
        anyhow::Ok((bytes, unpacked))
    })?;
    check_growth(raw.len().unwrap_or(0), unpacked)?;
    Ok(bytes)
}
