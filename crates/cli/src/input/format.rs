//! Tells a file's format from its first bytes, and unpacks gzip.

use std::io::{self, BufReader, ErrorKind, Read};
use std::path::Path;

use anyhow::{Result, bail};
use flate2::bufread::MultiGzDecoder;

use super::raw::{Cursor, RawFile, fill};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    Text,
    Npy,
    Zip,
    Parquet,
    ArrowFile,
    ArrowStream,
}

const SAVE: &str = "save its values as CSV, Parquet or .npy";
const UNPACK: &str = "unpack it first, or pipe it to standard input";

/// The formats that are recognised but not read. Each has the offset of its magic bytes, those
/// bytes, its name, and advice for the user.
const OTHERS: &[(usize, &[u8], &str, &str)] = &[
    (0, b"%%MatrixMarket", "a Matrix Market file", "save it as a dense table or as .npy"),
    (0, b"\xd0\xcf\x11\xe0", "an Excel workbook (.xls)", "save the sheet as CSV"),
    (0, b"\x89HDF", "an HDF5 or NetCDF file", SAVE),
    (0, b"CDF\x01", "a NetCDF file", SAVE),
    (0, b"CDF\x02", "a NetCDF file", SAVE),
    (0, b"MATLAB 5.0 MAT", "a MATLAB file", SAVE),
    (0, b"MATLAB 7.3 MAT", "a MATLAB file", SAVE),
    (0, b"SQLite format 3", "an SQLite database", SAVE),
    (8, b"DUCK\x40", "a DuckDB database", SAVE),
    (0, b"FEA1", "a Feather file of version 1", "save it as version 2"),
    (0, b"PARE", "an encrypted Parquet file", "save it without encryption"),
    (0, b"ORC", "an ORC file", SAVE),
    (0, b"Obj\x01", "an Avro file", SAVE),
    (0, b"X\n\0\0\0", "an RDS file of R", SAVE),
    (0, b"RDX", "an RData file", SAVE),
    (0, b"$FL", "an SPSS file", SAVE),
    (0, b"<stata_dta>", "a Stata file", SAVE),
    (12, b"\xc2\xea\x81\x60", "a SAS file", SAVE),
    (0, b"\x80\x04\x95", "a Python pickle", SAVE),
    (0, b"\x80\x05\x95", "a Python pickle", SAVE),
    (0, b"SIMPLE  =", "a FITS file", SAVE),
    (0, b"%PDF-", "a PDF document", SAVE),
    (0, b"<?xml", "an XML document", SAVE),
    (0, b"<!DOCTYPE", "an HTML page", SAVE),
    (0, b"<html", "an HTML page", SAVE),
    (0, b"version https://git-lfs", "a pointer of Git LFS", "fetch the file with git lfs pull"),
    (0, b"\x28\xb5\x2f\xfd", "compressed with zstd", UNPACK),
    (0, b"\x04\x22\x4d\x18", "compressed with lz4", UNPACK),
    (0, b"\xfd7zXZ", "compressed with xz", UNPACK),
    (4, b"1AY&SY", "compressed with bzip2", UNPACK),
    (0, b"7z\xbc\xaf", "a 7z archive", UNPACK),
    (257, b"ustar", "a tar archive", UNPACK),
];

/// A text's header could begin with these magic bytes, so they count only in a binary file.
const ALSO_WORDS: [&[u8]; 5] = [b"PARE", b"ORC", b"RDX", b"FEA1", b"ustar"];

/// An input file, which is unpacked as it is read if it is gzipped.
#[derive(Clone)]
pub struct InputFile {
    pub raw: RawFile,
    pub is_gzipped: bool,
}

impl InputFile {
    pub fn open(path: &Path) -> Result<(Self, Format)> {
        let (raw, mut start) = (RawFile::open(path)?, [0; 512]);
        fill(&mut raw.at(0), &mut start[..2])?;
        let file = Self { raw, is_gzipped: start.starts_with(b"\x1f\x8b") };
        let len = fill(&mut file.reader(), &mut start)?;
        let format = Format::of(&start[..len])?;
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        match (format, extension.to_str().unwrap_or_default()) {
            (Format::Text, own @ ("npy" | "npz" | "parquet" | "arrow" | "feather")) => bail!(
                "it does not begin as a .{own} file does; it is cut short, or of another format"
            ),
            (Format::Text | Format::Npy, _) => Ok((file, format)),
            _ if file.is_gzipped => bail!("only text and .npy are read through gzip; {UNPACK}"),
            _ => Ok((file, format)),
        }
    }

    /// A reader of the unpacked bytes, from the start.
    pub fn reader(&self) -> Box<dyn Read + Send> {
        let packed = self.raw.at(0);
        match self.is_gzipped {
            true => {
                Box::new(Gzip(MultiGzDecoder::new(BufReader::with_capacity(1 << 16, packed)), 0))
            }
            false => Box::new(packed),
        }
    }
}

impl Format {
    fn of(start: &[u8]) -> Result<Self> {
        let is_binary = start.iter().any(|&byte| byte < b'\t');
        let is_it = |&&(offset, mark, ..): &&(usize, &[u8], &str, &str)| {
            start.get(offset..).is_some_and(|rest| rest.starts_with(mark))
                && (is_binary || !ALSO_WORDS.contains(&mark))
        };
        let mut signs = start.iter().filter(|byte| !byte.is_ascii_whitespace());
        Ok(match start {
            [0x93, b'N', b'U', b'M', b'P', b'Y', ..] => Self::Npy,
            [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..] => Self::Zip,
            [b'P', b'A', b'R', b'1', ..] if is_binary => Self::Parquet,
            [b'A', b'R', b'R', b'O', b'W', b'1', 0, ..] => Self::ArrowFile,
            [0xff, 0xff, 0xff, 0xff, ..] => Self::ArrowStream,
            _ => match (OTHERS.iter().find(is_it), signs.next(), signs.next()) {
                (Some((.., name, advice)), ..) => {
                    bail!("it is {name}, which is not read; {advice}")
                }
                (_, Some(b'{'), Some(b'"')) | (_, Some(b'['), Some(b'{' | b'[')) => {
                    bail!("it is JSON, which is not read; {SAVE}")
                }
                _ => Self::Text,
            },
        })
    }
}

/// Any file may unpack to `ANY_FILE` bytes, and a larger one to `MOST_GROWTH` times its size.
const ANY_FILE: u64 = 1 << 30;
const MOST_GROWTH: u64 = 200;

/// Refuses a small file that would take long, or much memory, to unpack.
pub fn check_growth(packed: u64, unpacked: u64) -> io::Result<()> {
    if unpacked > ANY_FILE.max(packed.saturating_mul(MOST_GROWTH)) {
        return Err(io::Error::other(format!(
            "it unpacks to over 1 GiB and over {MOST_GROWTH} times its size, which is the limit; if it is sound, save it without compression"
        )));
    }
    Ok(())
}

/// A gzip decoder, and the number of bytes that it has produced.
struct Gzip(MultiGzDecoder<BufReader<Cursor>>, u64);

impl Read for Gzip {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(bytes).map_err(|error| match error.kind() {
            ErrorKind::UnexpectedEof => io::Error::other("its gzip is cut short"),
            ErrorKind::InvalidInput | ErrorKind::InvalidData => {
                io::Error::other(format!("its gzip is damaged: {error}"))
            }
            _ => error,
        })?;
        self.1 += count as u64;
        check_growth(self.0.get_ref().get_ref().offset, self.1)?;
        Ok(count)
    }
}
