//! Cuts a text into blocks of whole lines, which threads can parse apart from each other.

use std::io::{self, Read};

use anyhow::{Result, bail};
use encoding_rs_io::DecodeReaderBytesBuilder;
use memchr::{memchr, memchr_iter, memchr2_iter, memrchr2};

use super::choices::Choices;
use crate::input::raw::fill;

/// A block should stay in its core's cache while it is read and parsed.
const BLOCK_BYTES: usize = 1 << 19;

/// The longest line, and the longest row with the lines of its quoted cells.
pub const LONGEST: usize = 64 << 20;

pub struct Block {
    /// Whole lines, so the last byte is a line's end.
    pub bytes: Vec<u8>,
    /// The block's offset in the text, counted from the end of the skipped lines.
    pub offset: usize,
}

pub struct Blocks {
    reader: Box<dyn Read + Send>,
    /// What has been read beyond the last block.
    rest: Vec<u8>,
    offset: usize,
    has_ended: bool,
    /// How many lines are left above the footer.
    lines_left: Option<usize>,
    /// Whether to avoid cutting where an odd number of quotes says that a cell goes on.
    pub minds_quotes: bool,
}

impl Blocks {
    /// Passes over the lines of `--skip`. Returns the blocks below them, and the last block of the
    /// skipped lines, which may hold the header.
    pub fn new(reader: Box<dyn Read + Send>, choices: &Choices) -> Result<(Self, Vec<u8>)> {
        let mut decoder = DecodeReaderBytesBuilder::new();
        let mut blocks = Self {
            reader: Box::new(decoder.utf8_passthru(true).strip_bom(true).build(reader)),
            rest: Vec::new(),
            offset: 0,
            has_ended: false,
            lines_left: None,
            minds_quotes: false,
        };
        let (skip, mut skipped) = (choices.skip.unwrap_or(0), Vec::new());
        let mut left = skip;
        while left > 0
            && let Some(mut bytes) = blocks.cut()?
        {
            let mut below = bytes.split_off(take_lines(&bytes, &mut left));
            below.append(&mut blocks.rest);
            (skipped, blocks.rest) = (bytes, below);
        }
        blocks.lines_left =
            choices.footer.filter(|&line| line > 0).map(|line| (line - 1).saturating_sub(skip));
        Ok((blocks, skipped))
    }

    /// Whether it is known that no block is left.
    pub fn is_spent(&self) -> bool {
        self.has_ended && self.rest.is_empty() || self.lines_left == Some(0)
    }

    pub fn next(&mut self) -> Result<Option<Block>> {
        if self.lines_left == Some(0) {
            // The checksum of a gzip file is at its end.
            io::copy(&mut self.reader, &mut io::sink())?;
            return Ok(None);
        }
        let Some(mut bytes) = self.cut()? else { return Ok(None) };
        if let Some(left) = &mut self.lines_left {
            bytes.truncate(take_lines(&bytes, left));
        }
        let offset = self.offset;
        self.offset += bytes.len();
        Ok(Some(Block { bytes, offset }))
    }

    fn cut(&mut self) -> Result<Option<Vec<u8>>> {
        let (mut bytes, mut searched) = (std::mem::take(&mut self.rest), 0);
        while !self.has_ended {
            let len = bytes.len();
            bytes.resize(len + BLOCK_BYTES, 0);
            let count = fill(&mut self.reader, &mut bytes[len..])?;
            bytes.truncate(len + count);
            if count < BLOCK_BYTES {
                self.has_ended = true;
                break;
            }
            // A last \r may be half of a \r\n.
            let whole = bytes.len() - usize::from(bytes.ends_with(b"\r"));
            if let Some(last) = memrchr2(b'\n', b'\r', &bytes[searched..whole]) {
                let end = searched + last + 1;
                let end = if self.minds_quotes { outside_quotes(&bytes[..end]) } else { end };
                self.rest = Vec::with_capacity(bytes.len() - end + BLOCK_BYTES);
                self.rest.extend_from_slice(&bytes[end..]);
                bytes.truncate(end);
                return Ok(Some(bytes));
            } else if bytes.len() > LONGEST {
                match memchr(0, &bytes) {
                    Some(_) => bail!(NOT_TEXT),
                    None => bail!(
                        "a line is longer than 64 MiB, which is the limit; save a value a line, or as .npy"
                    ),
                }
            }
            searched = whole;
        }
        if bytes.last().is_some_and(|last| !b"\n\r".contains(last)) {
            bytes.push(b'\n');
        }
        Ok(Some(bytes).filter(|bytes| !bytes.is_empty()))
    }
}

pub const NOT_TEXT: &str = "it holds a zero byte, so it is damaged or no text; the formats are text, .npy, .npz, Parquet and Arrow";

/// The offset after each line's end.
pub fn line_ends(bytes: &[u8]) -> impl Iterator<Item = usize> {
    memchr2_iter(b'\n', b'\r', bytes)
        .filter(|&at| !bytes[at..].starts_with(b"\r\n"))
        .map(|at| at + 1)
}

/// The number of bytes in the first `left` lines, or in all lines if there are fewer. It subtracts
/// the lines that it took from `left`.
fn take_lines(bytes: &[u8], left: &mut usize) -> usize {
    line_ends(bytes).take(*left).inspect(|_| *left -= 1).last().unwrap_or(0)
}

/// The last line end with an even number of quotes before it, or else the last of all. This only
/// saves time: a block that does end inside a cell is joined to the next.
fn outside_quotes(bytes: &[u8]) -> usize {
    let (mut end, mut quotes) = (bytes.len(), memchr_iter(b'"', bytes).count());
    while quotes % 2 == 1 {
        let Some(earlier) = memchr::memrchr(b'\n', &bytes[..end - 1]) else { return bytes.len() };
        quotes -= memchr_iter(b'"', &bytes[earlier..end]).count();
        end = earlier + 1;
    }
    if end < bytes.len() / 2 { bytes.len() } else { end }
}

/// Whether these bytes end a quoted cell that is open at their start. A doubled quote does not.
pub fn closes_quote(bytes: &[u8]) -> bool {
    bytes.split(|&byte| byte != b'"').any(|quotes| quotes.len() % 2 == 1)
}

/// Whether a cell's opening quote has swallowed a separator or a line's end, and is closed in the
/// middle of the cell. `written` is the cell as it stands in the text, with the byte that ends it.
pub fn is_stray(written: &[u8], separator: u8) -> bool {
    let [b'"', inner @ .., last] = written[..written.len().saturating_sub(1)].trim_ascii() else {
        return false;
    };
    match memchr::memchr2(b'\n', b'\r', inner) {
        Some(_) => *last != b'"' || closes_quote(inner),
        None => *last != b'"' && inner.contains(&separator),
    }
}
