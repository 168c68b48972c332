//! The options that the user has given for one text file.

use clap::ValueEnum;

use super::number::Decimal;

/// A field that is `None` is inferred from the file.
#[derive(Clone, Copy, Default)]
pub struct Choices {
    pub separator: Option<Separator>,
    pub decimal: Option<Decimal>,
    /// How many lines to pass over at the start.
    pub skip: Option<usize>,
    /// The footer's first line, from which on all lines are ignored. 0 means that there is none.
    pub footer: Option<usize>,
    pub no_header: bool,
    pub row_labels: Option<Treatment>,
    pub totals: Option<Treatment>,
    pub comments: Option<Treatment>,
    pub quotes: Option<Quotes>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Separator {
    Tab,
    Semicolon,
    Pipe,
    Comma,
    /// Any run of spaces and tabs
    Space,
}

impl Separator {
    /// The byte of each separator, in the order of the variants.
    pub const MARKS: [u8; 5] = *b"\t;|, ";

    pub fn mark(self) -> u8 {
        Self::MARKS[self as usize]
    }

    /// The cells of a line, as if its quotes enclosed nothing.
    pub fn split(self, line: &[u8]) -> Vec<&[u8]> {
        let is_space = self == Self::Space;
        let cells = line.split(|&byte| byte == self.mark() || is_space && byte == b'\t');
        let cells = cells.filter(|cell| !is_space || !cell.is_empty());
        cells.map(|cell| &cell[trimmed(cell, 0..cell.len())]).collect()
    }
}

/// The range of a cell without the spaces and the quotes around it.
#[inline(always)]
pub fn trimmed(bytes: &[u8], mut cell: std::ops::Range<usize>) -> std::ops::Range<usize> {
    let is_padding = |byte: u8| byte <= b'"' && matches!(byte, b'"' | b' ' | b'\t');
    while cell.start < cell.end && is_padding(bytes[cell.start]) {
        cell.start += 1;
    }
    while cell.start < cell.end && is_padding(bytes[cell.end - 1]) {
        cell.end -= 1;
    }
    cell
}

/// What to do with something that may be data.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Treatment {
    /// Leave it out
    Skip,
    /// Read it as data
    Read,
}

/// What a quote at the start of a cell means.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Quotes {
    /// It encloses the cell, however many lines that takes
    Enclose,
    /// It is a character like any other
    Ignore,
}
