//! Reads NumPy's `.npz` format, which is a zip archive of `.npy` files.

use std::io::{self, BufReader, Read};

use anyhow::{Context, Result, bail, ensure};
use flate2::CrcReader;
use flate2::bufread::DeflateDecoder;
use zip::{CompressionMethod, ZipArchive};

use super::format::check_growth;
use super::npy;
use super::raw::RawFile;
use super::stream::ValueStream;
use super::wanted::{Column, Wanted, listed};

pub fn open(raw: &RawFile, wanted: Wanted) -> Result<ValueStream> {
    let (raw, file_len) = raw.whole()?;
    let mut archive = ZipArchive::new(BufReader::new(raw.at(0)))
        .context("it is a zip archive that is cut short or damaged")?;
    let names: Vec<String> =
        archive.file_names().filter_map(|name| name.strip_suffix(".npy")).map(Into::into).collect();
    if archive.file_names().any(|name| name.starts_with("xl/") || name == "content.xml") {
        bail!("it is a workbook of Excel or LibreOffice, which is not read; save the sheet as CSV");
    }
    ensure!(!names.is_empty(), "it is a zip archive with no .npy file in it; unpack it first");
    let (index, rest) = choose(&names, wanted)?;

    let name = &names[index];
    let entry_index = archive.index_for_name(&format!("{name}.npy")).context("it is damaged")?;
    let entry = archive.by_index_raw(entry_index).context("it is damaged")?;
    ensure!(!entry.encrypted(), "it is encrypted; unpack it first");
    check_growth(file_len, entry.size())?;
    let packed = raw.at(entry.data_start()).take(entry.compressed_size());
    let unpacked: Box<dyn Read + Send> = match entry.compression() {
        CompressionMethod::Stored => Box::new(packed),
        CompressionMethod::Deflated => {
            Box::new(DeflateDecoder::new(BufReader::with_capacity(1 << 16, packed)))
        }
        other => bail!("it is compressed with {other}, which NumPy does not use; unpack it first"),
    };
    let checked = Checked(CrcReader::new(unpacked.take(entry.size())), entry.crc32());
    let mut stream = npy::open(Box::new(checked), Some(entry.size()), rest.unwrap_or(wanted))
        .with_context(|| format!("the array {name:?}"))?;
    stream.size.is_picked |= rest.is_some();
    Ok(stream)
}

/// The index of the wanted array. If `--column` named it, also what is left to select within it.
fn choose(names: &[String], wanted: Wanted) -> Result<(usize, Option<Wanted<'static>>)> {
    let (named, rest) = match wanted {
        Wanted::Table(named) => (named, Wanted::Table(None)),
        Wanted::Array(rank, named) => (named, Wanted::Array(rank, None)),
        Wanted::Vectors(named) => (named, Wanted::Vectors(None)),
        Wanted::Diagonals => (None, Wanted::Diagonals),
        Wanted::Vector(_) | Wanted::VectorOr(_) | Wanted::Keys(_) => {
            (wanted.column(), Wanted::Vector(None))
        }
    };
    // A number selects a column, as in a `.npy` file, and never an array.
    let index = named.and_then(|named| named.index(names, 0).ok());
    match (index, named, names) {
        (Some(index), ..) => Ok((index, Some(rest))),
        (None, Some(Column(name)), _)
            if names.len() > 1
                || !(name.parse::<usize>().is_ok() || matches!(wanted, Wanted::VectorOr(_))) =>
        {
            bail!("no array is named {name:?}; it has: {}", listed(names))
        }
        (None, _, [_]) => Ok((0, None)),
        _ => bail!("it has {} arrays; choose one with --column: {}", names.len(), listed(names)),
    }
}

/// A reader of a zip entry that compares its checksum with the expected one at the end.
struct Checked<R>(CrcReader<R>, u32);

impl<R: Read> Read for Checked<R> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        match self.0.read(bytes) {
            Ok(0) if !bytes.is_empty() && self.0.crc().sum() != self.1 => {
                Err(io::Error::other("it is damaged: its checksum does not match"))
            }
            Err(error) if error.raw_os_error().is_none() => {
                Err(io::Error::other(format!("it is damaged: {error}")))
            }
            other => other,
        }
    }
}
