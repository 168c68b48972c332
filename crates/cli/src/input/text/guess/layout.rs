//! Infers the width of a text's data rows, and which columns hold numbers.

use crate::input::text::syntax::head::HeadRow;
use crate::input::text::syntax::number::{has_digit, is_missing, is_number};

/// How many of the head's rows are sampled. They are its last, since the first may be a title.
pub const SAMPLES: usize = 21;

pub struct TableLayout {
    /// `cells` is how many cells most data rows have, and `width` leaves out those at the end that
    /// are always empty.
    pub cells: usize,
    pub width: usize,
    /// The columns that have numbers, and no more words than numbers.
    pub numeric: Vec<usize>,
}

impl TableLayout {
    pub fn of(rows: &[HeadRow]) -> Self {
        let mut sample: Vec<_> =
            rows.iter().rev().filter(|row| row.cells().any(is_number)).collect();
        sample.truncate(SAMPLES.min(sample.len() / 2 + 1));
        sample.extend(rows.last().filter(|_| sample.is_empty()));
        let count = |cells| sample.iter().filter(|row| row.len() == cells).count();
        let cells =
            sample.iter().map(|row| (count(row.len()), row.len())).max().map_or(1, |most| most.1);
        sample.retain(|row| row.len() == cells);
        let width = sample.iter().map(|row| row.filled()).fold(1, usize::max);
        let count =
            |at, is: fn(&[u8]) -> bool| sample.iter().filter(|row| is(row.cell(at))).count();
        let is_numeric = |&at: &usize| count(at, is_number) >= count(at, is_word).max(1);
        Self { cells, width, numeric: (0..width).filter(is_numeric).collect() }
    }

    /// Whether a row has a cell for each column, and nothing beyond.
    pub fn fits(&self, row: &HeadRow) -> bool {
        row.len() >= self.width && row.filled() <= self.cells
    }

    /// Whether a row fits and also fills the columns, which a title padded by a spreadsheet does
    /// not.
    pub fn is_full(&self, row: &HeadRow) -> bool {
        let last = self.numeric.last().map_or(0, |last| last + 1);
        self.fits(row) && row.filled() >= last.max(self.width.min(2))
    }
}

/// Whether a cell is text, and neither a number, a mistyped number nor a missing value.
pub fn is_word(cell: &[u8]) -> bool {
    let text = String::from_utf8_lossy(cell);
    let is_letter = |own: &char| own.is_alphabetic() || *own == char::REPLACEMENT_CHARACTER;
    let letters = || text.chars().filter(is_letter);
    let has_unit = !text.starts_with(|own| is_letter(&own)) && letters().count() <= 3;
    let is_money = ["USD", "EUR", "GBP", "JPY", "CHF"].iter().any(|own| text.starts_with(own));
    let is_slip = has_digit(cell)
        && (has_unit
            || is_money && letters().count() == 3
            || letters().all(|own| "OolI".contains(own)));
    letters().count() > 0 && !is_slip && cell[0] != b'#' && !is_number(cell) && !is_missing(cell)
}
