//! The head of a text: its first rows, from which its layout is inferred.

use std::ops::Deref;

use super::choices::Separator;
use super::dialect::Dialect;
use super::lines::{Line, Lines};
use super::number::{has_digit, shown};
use super::row::OwnedRow;

/// The head ends after this many rows with a digit.
pub const MOST_ROWS: usize = 1024;

/// How many headings get a note of their own.
const MOST_NOTES: usize = 5;

pub struct Head<'a> {
    pub separator: Separator,
    pub rows: Vec<HeadRow<'a>>,
    /// Each comment's line number, and its text after the `#`.
    pub comments: Vec<(usize, Vec<u8>)>,
}

pub struct HeadRow<'a> {
    pub line: usize,
    /// The row as it is written, without its line's end.
    pub text: &'a [u8],
    /// How many empty lines there are between the head's start and this row.
    pub empties: usize,
    row: OwnedRow,
}

impl Deref for HeadRow<'_> {
    type Target = OwnedRow;

    fn deref(&self) -> &OwnedRow {
        &self.row
    }
}

impl<'a> Head<'a> {
    /// Splits the head into rows. `skipped` is the number of lines before these bytes.
    pub fn read(bytes: &'a [u8], dialect: Dialect, skipped: usize) -> Self {
        let (mut rows, mut comments) = (Vec::new(), Vec::new());
        let (mut lines, mut with_digits, mut empties) = (Lines::new(bytes, 0, dialect), 0, 0);
        while with_digits < MOST_ROWS
            && let Some((before, next)) = lines.next()
        {
            let line = skipped + before + 1;
            match next {
                // One empty cell is written as "", and is a missing value.
                Line::Row(row) if row.len() == 1 || row.filled() > 0 => {
                    let text = bytes[row.extent.clone()].trim_ascii_end();
                    with_digits += usize::from(has_digit(text));
                    rows.push(HeadRow { line, text, empties, row: row.owned() });
                }
                Line::Comment(text) => comments.push((line, text.to_vec())),
                Line::Row(_) | Line::Empty | Line::Open(_) => empties += 1,
            }
        }
        Self { separator: dialect.separator, rows, comments }
    }
}

impl HeadRow<'_> {
    /// The row's cells as column names, without the empty cells at its end.
    pub fn names(&self) -> Vec<String> {
        self.cells().take(self.filled()).map(name).collect()
    }

    /// The row's line number and text, for the start of a message.
    pub fn cited(&self) -> String {
        format!("line {}: {}", self.line, shown(self.text))
    }
}

pub fn name(cell: &[u8]) -> String {
    String::from_utf8_lossy(cell).trim().replace("\"\"", "\"")
}

/// Notes that tell the user which rows are passed over.
pub fn notes_on(headings: &[HeadRow]) -> Vec<String> {
    let note =
        |row: &HeadRow| format!("line {} is taken as a heading: {}", row.line, shown(row.text));
    let last = headings.get(MOST_NOTES..).and_then(<[_]>::last);
    let rest = last.map(|last| format!("so is all that follows, up to line {}", last.line));
    headings.iter().take(MOST_NOTES).map(note).chain(rest).collect()
}
