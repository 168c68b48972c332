//! Refuses a file whose first rows are ambiguous, above all if a line that would be skipped could
//! hold a value.

use std::ops::Range;

use anyhow::{Result, ensure};

use super::header::HeaderKind;
use super::layout::{TableLayout, is_word};
use crate::input::text::questions::number_or_cells;
use crate::input::text::syntax::head::HeadRow;
use crate::input::text::syntax::number::{has_digit, holds_number, is_number};

const BY_PANDAS: &str = "the header that pandas writes";

/// The head's rows above the data and of the data, and the wanted columns.
pub struct Doubts<'a> {
    pub above: &'a [HeadRow<'a>],
    pub data: &'a [HeadRow<'a>],
    pub kind: HeaderKind,
    pub layout: &'a TableLayout,
    pub columns: Range<usize>,
}

impl Doubts<'_> {
    /// Fails if a line above the data could be a row that is too short, too long or mistyped.
    pub fn headings(&self) -> Result<()> {
        let Self { above: [.., last], data: [first, rest @ ..], kind, layout, .. } = *self else {
            return Ok(());
        };
        // An empty line sets a title apart, unless the data has them between its rows too.
        let is_dense = rest.first().is_none_or(|second| second.empties == first.empties);
        let is_near = |row: &HeadRow, below: &HeadRow| !is_dense || row.empties == below.empties;
        let has_value =
            |row: &HeadRow| self.columns.clone().take(row.len()).any(|at| is_number(row.cell(at)));
        // Several lines with values are a table of their own, and only a name can rule that out.
        let is_table = kind == HeaderKind::Guessed
            && self.above.iter().filter(|row| has_value(row)).count() > 1;
        for (index, row) in self.above.iter().enumerate() {
            let is_doubtful = match (kind, row.line == last.line, &layout.numeric[..]) {
                (HeaderKind::Absent | HeaderKind::Elsewhere, ..) => {
                    has_value(row) || holds_number(row.text) && is_near(row, first)
                }
                (_, false, _) => {
                    let is_title = !is_near(row, last) && !is_table && row.cells().any(is_word);
                    has_value(row) && !is_title && (kind == HeaderKind::Guessed || layout.fits(row))
                }
                // A header's only numeric column must not be named like a value, as in "about 100".
                (HeaderKind::Guessed, _, &[only]) if !row.cell(0).is_empty() => {
                    let is_second =
                        layout.width == 1 && index > 0 && is_near(&self.above[index - 1], row);
                    let cell = if layout.width == 1 { row.text } else { row.cell(only) };
                    is_near(row, first) && (holds_number(cell) || is_second && has_digit(cell))
                }
                _ => false,
            };
            let flaw = match row.len() {
                _ if layout.fits(row) => "is unlike the table's".to_owned(),
                own if own > layout.width => "has more cells than the table's rows".to_owned(),
                own => format!("has only {own} of the table's {} cells", layout.width),
            };
            ensure!(
                !is_doubtful,
                "{} could be a row, though it {flaw}. If it is one, mend it, with plain numbers and with quotes around any text that holds the separator. If it is a heading, pass --skip {}",
                row.cited(),
                row.line + row.lines - 1
            );
        }
        Ok(())
    }

    /// Checks rows such as `1,5`, which could each be one number. The comma is taken as a
    /// separator, with a note, unless there is just one row or the first column is wanted under a
    /// heading.
    pub fn commas(&self) -> Result<Option<String>> {
        let takes_first = self.columns == (0..1);
        let are_cells = self.data.len() > 1 && (self.above.is_empty() || !takes_first);
        ensure!(are_cells, number_or_cells(&self.data[0]));
        let note = "its commas are taken to separate columns, and not as the marks of a number";
        Ok((takes_first || self.columns == (0..2)).then(|| note.to_owned()))
    }

    /// Checks for a header whose names are numbers. It fails if that is likely, and returns a note
    /// if it is merely possible.
    pub fn first_row(&self) -> Result<Option<String>> {
        let (HeaderKind::Absent, [first, rest @ ..]) = (self.kind, self.data) else {
            return Ok(None);
        };
        let integer = |cell: &[u8]| str::from_utf8(cell).ok()?.parse::<i32>().ok().map(i64::from);
        let integers =
            |row: &HeadRow| row.cells().filter(|own| is_number(own)).map(integer).collect();
        let are_years = |all: &Vec<i64>| all.iter().all(|year| (1800..=2200).contains(year));
        let own: Vec<i64> = Option::unwrap_or_default(integers(first));
        let counts = |all: &Vec<i64>| all.windows(2).all(|two| two[0] + 1 == two[1]);
        let is_above_floats = rest.iter().all(|row| row.cells().all(|own| integer(own).is_none()));
        let is_rare = |is_like: &dyn Fn(&Vec<i64>) -> bool| {
            2 * rest.iter().filter_map(integers).filter(is_like).count() < rest.len()
        };
        // Columns are numbered from 0 by pandas, and from 1 by people, beside a column of labels.
        let TableLayout { width, ref numeric, .. } = *self.layout;
        let is_numbered = own.len() > 2 && (own[0] == 0 || own[0] == 1 && own.len() < width);
        let stands_out =
            is_above_floats || is_numbered && self.columns.len() < width && is_rare(&counts);
        // A series such as 0, 0.1, 0.2 rises from its 0, and a header's 0 stands apart.
        let float = |row: &HeadRow| fast_float2::parse(row.cell(0)).unwrap_or(f64::NAN);
        let rises = |all: Vec<f64>| all.is_sorted() && 2.0 * all[0] <= all[all.len() - 1];
        let is_apart = width == 1 && rest.len() > 1 && !rises(rest.iter().map(float).collect());
        let is_sorted = own.is_sorted() || own.iter().rev().is_sorted();
        let lacks_corner =
            first.cell(0).is_empty() && rest.iter().all(|row| !row.cell(0).is_empty());
        let (what, is_likely) = match own[..] {
            _ if numeric.iter().any(|&at| is_word(first.cell(at))) => ("a header", true),
            _ if rest.is_empty() => return Ok(None),
            _ if lacks_corner && first.filled() > 0 => ("a header above labelled rows", true),
            [_, ..] if are_years(&own) && is_rare(&are_years) => {
                ("a header of years", width > 1 && is_sorted)
            }
            [0] if is_above_floats => (BY_PANDAS, is_apart),
            [0, _, ..] if counts(&own) => (BY_PANDAS, stands_out),
            [_, _, ..] if counts(&own) && stands_out => ("a header of numbers", own.len() > 2),
            _ => return Ok(None),
        };
        let (cited, line) = (first.cited(), first.line);
        let doubt = format!(
            "{cited} could be {what}; pass over it with --skip {line} and count any --column from 1, or keep it with --no-header"
        );
        ensure!(!is_likely, doubt);
        Ok(Some(doubt))
    }
}
