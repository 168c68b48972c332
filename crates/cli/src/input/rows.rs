//! Splits a text into rows of cells.

use std::ops::ControlFlow;

use anyhow::{Result, bail};
use clap::ValueEnum;

use super::Options;
use super::cells::{Decimal, is_numeric};
use super::comments::{Comment, comment_in};
use super::lines::cleaned;
use super::separator::{MARKS, ROWS, Separator};

/// The last line of every text. It is part of a cell only if that cell's quote never closes.
const END: &str = "\0";

/// What a quote at the start of a cell means.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Quotes {
    /// It encloses the cell, however many lines that takes
    Enclose,
    /// It is a character like any other
    Ignore,
}

/// A text of rows and empty lines.
pub struct Text<'a> {
    text: String,
    quotes: Option<Quotes>,
    pub separator: Separator,
    pub comments: Vec<Comment<'a>>,
}

impl<'a> Text<'a> {
    pub fn new(whole: &'a str, options: &Options, last_may_be_short: bool) -> Result<Self> {
        let comma_is_decimal = options.decimal == Some(Decimal::Comma);
        let separator = match options.separator {
            Some(separator) => separator,
            None => Separator::of(
                &cleaned(whole, options, &MARKS, ROWS).0,
                comma_is_decimal,
                last_may_be_short,
            )?,
        };
        let marks =
            if separator == Separator::Space { &[' ', '\t'][..] } else { &[separator.mark()] };
        let (mut text, comments) = cleaned(whole, options, marks, usize::MAX);
        if separator == Separator::Space {
            text = text.replace('\t', " ");
        }
        Ok(Self { text: text + END, quotes: options.quotes, separator, comments })
    }

    /// Calls `row` with each row that is not empty, and the number of its line.
    pub fn each_row(
        &self,
        mut row: impl FnMut(usize, &[&str]) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let mut reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .quoting(self.quotes != Some(Quotes::Ignore))
            .delimiter(self.separator.mark() as u8)
            .from_reader(self.text.as_bytes());
        let mut record = csv::StringRecord::new();
        while reader.read_record(&mut record)? && record.as_slice() != END {
            // The reader's position lies before any empty lines that it passed over.
            let (byte, line) =
                record.position().map_or((0, 1), |at| (at.byte() as usize, at.line() as usize));
            let whole = &self.text[byte..reader.position().byte() as usize];
            let written = whole.trim_start_matches('\n');
            let line = line + whole.len() - written.len();
            let mut cells: Vec<&str> =
                record.iter().map(|cell| cell.trim().trim_matches('"')).collect();
            if record.as_slice().contains('\n') {
                self.doubt_quote(line, written, &record)?;
            }
            // One empty cell is written as "", and is a missing value. Several are a spreadsheet's empty row.
            if cells.len() > 1 && cells.iter().all(|cell| cell.is_empty()) {
                continue;
            }
            if self.separator == Separator::Space && cells.len() > 1 {
                cells.retain(|cell| !cell.is_empty());
                let comment =
                    cells.iter().skip(1).position(|cell| comment_in(cell, None).is_some());
                cells.truncate(comment.map_or(usize::MAX, |place| place + 1));
            }
            if row(line, &cells)?.is_break() {
                break;
            }
        }
        Ok(())
    }

    /// For a row of several lines. A stray quote makes one, out of all rows up to the next quote.
    fn doubt_quote(&self, line: usize, written: &str, record: &csv::StringRecord) -> Result<()> {
        let is_cell = |cell: &&str| self.separator != Separator::Space || !cell.is_empty();
        let cells: Vec<&str> = record.iter().filter(is_cell).collect();
        let is_number = |&place: &usize| is_numeric(cells[place].trim_matches(' '));
        let numeric: Vec<usize> = (0..cells.len()).filter(is_number).collect();
        let is_row = |line: &&str| {
            let own = self.separator.split(line);
            own.len() >= cells.len() && numeric.iter().all(|&place| is_numeric(own[place]))
        };
        if written.ends_with(END) {
            bail!("line {line}: a quote is never closed; mend it, or pass --quotes ignore");
        } else if self.quotes.is_none()
            && !numeric.is_empty()
            && written.lines().filter(is_row).count() > 1
        {
            bail!(
                "line {line}: a quote encloses lines that could be rows; pass --quotes ignore if they are, or else --quotes enclose"
            );
        }
        Ok(())
    }
}
