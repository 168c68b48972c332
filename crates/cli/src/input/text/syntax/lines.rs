//! Splits a block into comments, empty lines and rows of cells.
//!
//! The csv crate's parser can read any row. A *plain* row has quotes only around whole cells, and
//! no `#` outside them. It takes a faster path, which searches 64 bytes at a time for separators
//! and copies nothing, so an escaped quote stays doubled in its cell.

use csv_core::{ReadFieldResult, Reader, ReaderBuilder};
use memchr::{memchr2, memmem};
use wide::u8x16;

use super::blocks::{is_stray, line_ends};
use super::choices::{Choices, Quotes, Separator, Treatment};
use super::row::{BlockRow, Row};

#[derive(Clone, Copy)]
pub struct Dialect {
    pub separator: Separator,
    pub has_quotes: bool,
    /// Whether a line such as `#A1,5` is a row.
    pub reads_hashes: bool,
}

impl Dialect {
    pub fn new(separator: Separator, choices: &Choices) -> Self {
        let has_quotes = choices.quotes != Some(Quotes::Ignore);
        Self { separator, has_quotes, reads_hashes: choices.comments == Some(Treatment::Read) }
    }

    /// The text after the `#`, if this line is a comment. A lone `#` before a separator is a cell.
    pub fn comment_in(self, line: &[u8]) -> Option<&[u8]> {
        line.trim_ascii_start().strip_prefix(b"#").filter(|rest| {
            let is_cell = matches!(rest, [b',' | b';' | b'|', ..]) || is_failed_cell(rest);
            !is_cell && (!self.reads_hashes || is_spaced(rest))
        })
    }
}

pub fn is_spaced(comment: &[u8]) -> bool {
    comment.first().is_none_or(u8::is_ascii_whitespace)
}

/// Whether the text after a `#` is a spreadsheet's error value, such as `#N/A` or `#DIV/0!`, in any
/// language.
fn is_failed_cell(rest: &[u8]) -> bool {
    let cell = rest.split(|byte| Separator::MARKS.contains(byte)).next().unwrap_or_default();
    let is_capitals =
        cell.iter().any(u8::is_ascii_uppercase) && !cell.iter().any(u8::is_ascii_lowercase);
    is_capitals && matches!(cell, [.., b'!' | b'?'] | [b'N', b'/', ..] | b"NV" | b"NA")
}

pub enum Line<'a> {
    Empty,
    /// A comment, with the text after its `#`.
    Comment(&'a [u8]),
    Row(BlockRow<'a>),
    /// A row whose quote is still open at the block's end. It begins at this byte.
    Open(usize),
}

pub struct Lines<'a> {
    bytes: &'a [u8],
    dialect: Dialect,
    /// Where the next line begins.
    at: usize,
    /// How many lines have been read.
    pub count: usize,
    /// The result of [`stops`] for the 64 bytes from `base` on, without the bits already consumed.
    stops: u64,
    base: usize,
    spans: Vec<(u32, u32)>,
    /// The csv parser, which is slow to construct, and the cells that it has unquoted.
    parser: Option<Box<Reader>>,
    unquoted: Vec<u8>,
    has_stray_quote: bool,
}

/// Replaces tabs with spaces if spaces are the separator. Call this before [`Lines::new`].
pub fn prepare(bytes: &mut [u8], dialect: Dialect) {
    if dialect.separator == Separator::Space && memchr::memchr(b'\t', bytes).is_some() {
        bytes.iter_mut().for_each(|byte| *byte = if *byte == b'\t' { b' ' } else { *byte });
    }
}

impl<'a> Lines<'a> {
    /// The lines from `at` on. The last byte must be a line's end.
    pub fn new(bytes: &'a [u8], at: usize, dialect: Dialect) -> Self {
        let (spans, unquoted, has_stray_quote) = Default::default();
        let stops = stops(bytes, at, dialect);
        Self {
            bytes,
            dialect,
            at,
            count: 0,
            stops,
            base: at,
            spans,
            parser: None,
            unquoted,
            has_stray_quote,
        }
    }

    /// The next line's index in the block, and the line.
    #[inline(always)]
    pub fn next(&mut self) -> Option<(usize, Line<'_>)> {
        let (start, before) = (self.at, self.count);
        if start >= self.bytes.len() {
            return None;
        }
        let Some(lines) = self.plain_row() else { return Some((before, self.any_line())) };
        self.count += lines;
        let is_empty = match self.spans[..] {
            [] => true,
            [(start, end)] => {
                self.bytes[start as usize..end as usize].trim_ascii_start().is_empty()
            }
            _ => false,
        };
        let row = Row {
            extent: start..self.at,
            lines,
            has_stray_quote: false,
            bytes: self.bytes,
            spans: &self.spans[..],
        };
        Some((before, if is_empty { Line::Empty } else { Line::Row(row) }))
    }

    /// Finds the cells of the next row and moves past it, if it is plain. Returns its number of
    /// lines.
    #[inline(always)]
    fn plain_row(&mut self) -> Option<usize> {
        let (bytes, dialect, mark) = (self.bytes, self.dialect, self.dialect.separator.mark());
        let (mut found, mut base, mut start) = (self.stops, self.base, self.at);
        let mut next_stop = || {
            while found == 0 {
                base += 64;
                found = stops(bytes, base, dialect);
            }
            let at = base + found.trailing_zeros() as usize;
            found &= found - 1;
            at
        };
        self.spans.clear();
        let mut lines = 1;
        loop {
            let mut at = next_stop();
            if bytes[at] == b'"' && at == start {
                loop {
                    at = next_stop();
                    match bytes[at] {
                        b'"' if next_stop() != at + 1 => return None,
                        b'"' if bytes[at + 1] != b'"' => break,
                        _ if at + 1 == bytes.len() => return None,
                        b'\n' => lines += 1,
                        b'\r' => lines += usize::from(bytes[at + 1] != b'\n'),
                        _ => {}
                    }
                }
                at += 1;
            }
            if at > start || mark != b' ' {
                self.spans.push((start as u32, at as u32));
            }
            start = at + 1;
            match bytes[at] {
                byte if byte == mark => continue,
                b'\r' if bytes.get(start) == Some(&b'\n') => start = next_stop() + 1,
                b'\n' | b'\r' => {}
                _ => return None,
            }
            (self.stops, self.base, self.at) = (found, base, start);
            return Some(lines);
        }
    }

    #[inline(never)]
    fn any_line(&mut self) -> Line<'_> {
        let (bytes, start) = (self.bytes, self.at);
        let line = &bytes[start..self.end_of_line(start)];
        if let Some(comment) = self.dialect.comment_in(line) {
            self.move_past(start + line.len(), 1);
            return Line::Comment(comment);
        }
        let Some(end) = self.parse_row(start + remark_in(line).unwrap_or(bytes.len() - start))
        else {
            self.at = bytes.len();
            return Line::Open(start);
        };
        let lines =
            if end == start + line.len() { 1 } else { 1 + line_ends(&bytes[start..end]).count() };
        self.move_past(end, lines);
        Line::Row(Row {
            extent: start..self.at,
            lines,
            has_stray_quote: self.has_stray_quote,
            bytes: &self.unquoted,
            spans: &self.spans,
        })
    }

    /// Parses the next row's cells, reading up to the offset `limit`. Returns the offset of its
    /// line's end, or `None` if a quote is never closed.
    fn parse_row(&mut self, limit: usize) -> Option<usize> {
        let (bytes, dialect, mut at) = (self.bytes, self.dialect, self.at);
        let is_space = dialect.separator == Separator::Space;
        let mut parser = self.parser.take().unwrap_or_else(|| {
            let mut builder = ReaderBuilder::new();
            Box::new(
                builder.delimiter(dialect.separator.mark()).quoting(dialect.has_quotes).build(),
            )
        });
        parser.reset();
        self.spans.clear();
        self.has_stray_quote = false;
        let (mut len, mut first, mut cell_start) = (0, 0, at);
        let end = loop {
            if len == first {
                // Spaces may stand before a quote.
                at += bytes[at..limit].iter().take_while(|&&byte| byte == b' ').count();
                let is_remark = || dialect.comment_in(&bytes[at..]).is_some();
                let is_past = is_space && !self.spans.is_empty();
                if is_past && (b"\n\r".contains(&bytes[at]) || is_remark()) {
                    break Some(self.end_of_line(at));
                }
            }
            if len == self.unquoted.len() {
                self.unquoted.resize(2 * len + 256, 0);
            }
            // The parser takes an empty input as the end of the text.
            let (result, read, written) =
                parser.read_field(&bytes[at..limit], &mut self.unquoted[len..]);
            (at, len) = (at + read, len + written);
            if let ReadFieldResult::Field { .. } = result {
                let written = &bytes[std::mem::replace(&mut cell_start, at)..at];
                self.has_stray_quote |=
                    dialect.has_quotes && is_stray(written, dialect.separator.mark());
            }
            match result {
                ReadFieldResult::InputEmpty if limit == bytes.len() => break None,
                ReadFieldResult::InputEmpty | ReadFieldResult::OutputFull => continue,
                ReadFieldResult::Field { record_end: false } => {}
                ReadFieldResult::Field { record_end: true } | ReadFieldResult::End => {
                    self.spans.push((first as u32, len as u32));
                    break Some(if limit < bytes.len() { self.end_of_line(at) } else { at - 1 });
                }
            }
            self.spans.push((first as u32, len as u32));
            first = len;
        };
        self.parser = Some(parser);
        end
    }

    fn end_of_line(&self, from: usize) -> usize {
        from + memchr2(b'\n', b'\r', &self.bytes[from..]).expect("a block ends with a line")
    }

    fn move_past(&mut self, end: usize, lines: usize) {
        self.at = end + 1 + usize::from(self.bytes[end..].starts_with(b"\r\n"));
        (self.base, self.stops) = (self.at, stops(self.bytes, self.at, self.dialect));
        self.count += lines;
    }
}

/// The offset at which the numbers end, if this is a line of numbers followed by a comment.
pub fn remark_in(line: &[u8]) -> Option<usize> {
    let numbers = line.iter().take_while(|byte| b"0123456789+-.eE,;| \t".contains(byte)).count();
    let at = memmem::find(&line[..line.len().min(numbers + 2)], b" # ")?;
    let row = line[..at].trim_ascii_end();
    row.last().is_some_and(u8::is_ascii_digit).then_some(row.len())
}

/// A bit for each of the 64 bytes from `base` on that separates, quotes, ends a line or is a `#`.
#[inline(always)]
fn stops(bytes: &[u8], base: usize, dialect: Dialect) -> u64 {
    let mut padded = [0; 64];
    let chunk = bytes[base..].first_chunk::<64>().unwrap_or_else(|| {
        padded[..bytes.len() - base].copy_from_slice(&bytes[base..]);
        &padded
    });
    let quote = if dialect.has_quotes { b'"' } else { b'\n' };
    let [mark, quote, feed, carriage, hash] =
        [dialect.separator.mark(), quote, b'\n', b'\r', b'#'].map(u8x16::splat);
    let mut found = 0;
    for (index, part) in chunk.as_chunks::<16>().0.iter().enumerate() {
        let part = u8x16::from_array(*part);
        let ends = part.simd_eq(feed) | part.simd_eq(carriage);
        let stops = ends | part.simd_eq(mark) | part.simd_eq(quote) | part.simd_eq(hash);
        found |= u64::from(stops.to_bitmask()) << (16 * index);
    }
    found
}
