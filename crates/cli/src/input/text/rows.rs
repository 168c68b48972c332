//! Parses one block: it converts the wanted cells of each row, and finds the first bad line.

use std::ops::Range;

use cl_actors_service::with_type;

use super::cells;
use super::fast::FastParse;
use super::guess::lookalikes::{QUOTE_OR_ROWS, comment_or_row, is_rule};
use super::guess::totals::{self, Sum, Suspect};
use super::settings::{Failure, Fault, FaultKind, Findings, ParseSettings, Parsed, total_or_row};
use super::syntax::blocks::{Block, NOT_TEXT, line_ends};
use super::syntax::choices::Treatment;
use super::syntax::lines::{Line, Lines, is_spaced, prepare};
use super::syntax::number::{has_digit, is_missing, is_nan, is_number, shown};
use super::syntax::row::BlockRow;
use super::table::Table;
use super::words::next_word;
use crate::batch::Batch;
use crate::input::wanted::GapPolicy;

pub fn parse(settings: &ParseSettings, mut block: Block) -> Parsed {
    prepare(&mut block.bytes, settings.table.dialect);
    let (batch, found) =
        with_type!(settings.element, T => Parser::<T>::new(settings, &block).run());
    Parsed { block, batch, found }
}

struct Parser<'a, T> {
    settings: &'a ParseSettings,
    table: &'a Table,
    block: &'a Block,
    values: Vec<T>,
    gaps: Vec<usize>,
    found: Findings,
    /// Where the next word stands that could label a total.
    next_word: usize,
    /// How many values have gone into a [`Sum`].
    summed: usize,
    /// The range of `values` that comes from the last run of rows with nothing but separators.
    blanks: Range<usize>,
}

impl<'a, T: FastParse> Parser<'a, T> {
    fn new(settings: &'a ParseSettings, block: &'a Block) -> Self {
        let (values, gaps, found) =
            (Vec::with_capacity(block.bytes.len() / 32), Vec::new(), Findings::default());
        Self {
            settings,
            table: &settings.table,
            block,
            values,
            gaps,
            found,
            next_word: usize::MAX,
            summed: 0,
            blanks: 0..0,
        }
    }

    fn run(mut self) -> (Batch, Findings) {
        let (bytes, table, choices) = (&self.block.bytes[..], self.table, &self.settings.choices);
        if let Some(at) = memchr::memchr(0, bytes) {
            self.fail(line_ends(&bytes[..at]).count(), (FaultKind::Other, NOT_TEXT.to_owned()));
            return (self.values.into(), self.found);
        }
        let start = table.start.saturating_sub(self.block.offset).min(bytes.len());
        // If every column is read, a total's label fails as a bad number, so no search is needed.
        let minds_totals =
            choices.totals != Some(Treatment::Read) && table.columns.len() < table.width;
        if minds_totals {
            self.next_word = next_word(bytes, start);
        }
        let mut lines = Lines::new(bytes, start, table.dialect);
        while let Some((line, next)) = lines.next() {
            match next {
                Line::Row(row) => {
                    if !self.plain_row(line, &row) && !self.any_row(line, &row) {
                        break;
                    }
                }
                Line::Empty if self.values.is_empty() && self.block.offset == 0 => {}
                Line::Empty => self.found.first_empty = self.found.first_empty.or(Some(line)),
                Line::Comment(text) => {
                    self.comment(line, text, text.as_ptr().addr() - bytes.as_ptr().addr())
                }
                Line::Open(start) => self.found.open = Some(start),
            }
        }
        self.found.lines = lines.count;
        if self.blanks.end == self.values.len() && self.found.fault.is_none() {
            self.found.blanks = self.blanks.len();
            self.values.truncate(self.blanks.start);
            self.gaps.truncate(self.gaps.len() - self.blanks.len());
        }
        if minds_totals {
            self.found.rest = self.sum_up_to(self.values.len());
        }
        (Batch { values: self.values.into(), gaps: self.gaps }, self.found)
    }

    /// The fast path, for a regular row of plain numbers. For any other row it adds no value and
    /// returns `false`.
    #[inline(always)]
    fn plain_row(&mut self, line: usize, row: &BlockRow) -> bool {
        let (table, mark, len) = (self.table, self.settings.decimal.mark(), self.values.len());
        let has_form =
            row.len() == table.width || row.len() > table.width && row.filled() <= table.width;
        if !has_form
            || row.lines > 1
            || row.has_stray_quote
            || self.next_word < row.extent.end
            || self.found.fault.is_some()
        {
            return false;
        }
        for column in table.columns.clone() {
            let cell = row.span(column);
            let Some(value) = T::fast(row.bytes, cell.clone(), mark) else {
                self.values.truncate(len);
                return false;
            };
            if T::FLOAT && !self.found.marks.is_sure() {
                cells::see_plain(&mut self.found.marks, line, &row.bytes[cell], mark);
            }
            self.values.push(value);
        }
        self.found.last_row = Some(line);
        true
    }

    /// The slow path, for any row. Returns whether to go on with the block.
    #[inline(never)]
    fn any_row(&mut self, line: usize, row: &BlockRow) -> bool {
        let (len, gaps, had_fault) =
            (self.values.len(), self.gaps.len(), self.found.fault.is_some());
        if let Err(mut failure) = self.try_row(line, row) {
            // A line with the table's width and a number is a row, so no advice may drop it.
            let is_row = row.len() >= self.table.width.max(2) && row.cells().any(is_number);
            let is_mistyped = self.block.offset + row.extent.start > self.table.first
                && row.len() == self.table.width
                && row.filled() > 1
                && self.table.columns.clone().any(|at| has_digit(row.cell(at)));
            if failure.0 == FaultKind::Unlike && (is_row && self.table.has_header || is_mistyped) {
                failure.0 = FaultKind::Other;
            }
            let holds_value =
                self.table.columns.clone().take(row.len()).any(|at| is_number(row.cell(at)));
            if had_fault
                && (failure.0 == FaultKind::LastGap || holds_value && row.len() >= self.table.width)
            {
                self.found.last_row = Some(line);
            } else if failure.0 != FaultKind::LastGap {
                self.values.truncate(len);
                self.gaps.truncate(gaps);
            }
            self.fail(line, failure);
        } else if self.values.len() - len > self.gaps.len() - gaps {
            self.found.last_row = Some(line);
        }
        self.found.wider.is_none() && !(had_fault && self.found.last_row == Some(line))
    }

    fn try_row(&mut self, line: usize, row: &BlockRow) -> Result<(), Failure> {
        let (table, settings) = (self.table, self.settings);
        let text = &self.block.bytes[row.extent.clone()];
        let (filled, other) = (row.filled(), |message| (FaultKind::Other, message));
        if filled == 0
            && row.len() > 1
            && (settings.gaps != GapPolicy::Skipped || row.len() < table.width)
        {
            return Ok(());
        } else if settings.choices.quotes.is_none()
            && (row.has_stray_quote || row.lines > 1 && table.pattern.encloses_rows(text))
        {
            return Err(other(QUOTE_OR_ROWS.to_owned()));
        }
        let mut label = None;
        if self.next_word < row.extent.end {
            self.next_word = next_word(&self.block.bytes, row.extent.end);
            let may_label =
                |&at: &usize| !table.unlabelled.contains(&at) && !row.cell(at).is_empty();
            label = totals::label(&Vec::from_iter(
                (0..filled).filter(may_label).map(|at| row.cell(at)),
            ));
        }
        let offset = self.block.offset + row.extent.start;
        let is_listed =
            || settings.totals.as_ref().is_some_and(|all| all.binary_search(&offset).is_ok());
        let skips = settings.choices.totals == Some(Treatment::Skip);
        match label
            .filter(|&(own, is_sure)| is_sure || is_listed() || skips && totals::is_subtotal(own))
        {
            Some(_) if skips => {
                self.found.skipped_totals += 1;
                return Ok(());
            }
            Some((label, _)) => return Err(other(total_or_row(&shown(label)))),
            None => {}
        }
        let lacks_last = settings.last_may_lack && row.len() + 1 == table.width;
        if filled == 1 && is_rule(text) {
            return Err((
                FaultKind::Rule,
                format!("{} is a rule, and no row; remove it", shown(text)),
            ));
        } else if row.len() < table.width && !lacks_last || filled > table.width {
            let (cells, width) =
                (if filled > table.width { filled } else { row.len() }, table.width);
            let (text, plural) = (shown(text), if cells == 1 { "" } else { "s" });
            return Err((
                FaultKind::Unlike,
                format!(
                    "{text} has {cells} cell{plural}, but the table's rows have {width}; mend it, with quotes around any text that holds the separator"
                ),
            ));
        }
        let (len, gaps) = (self.values.len(), self.gaps.len());
        for column in table.columns.clone() {
            self.cell(line, row, column)?;
        }
        if filled == 0 && row.len() > 1 {
            let start = if self.blanks.end == len { self.blanks.start } else { len };
            self.blanks = start..self.values.len();
        }
        if let Some((label, _)) =
            label.filter(|_| self.gaps.len() == gaps && settings.totals.is_none())
        {
            let (before, Sum(value, _)) = (self.sum_up_to(len), self.sum_up_to(self.values.len()));
            self.found
                .suspects
                .push((before, Suspect { line, offset, label: shown(label), value }));
        }
        Ok(())
    }

    fn cell(&mut self, line: usize, row: &BlockRow, column: usize) -> Result<(), Failure> {
        let (settings, cell) = (self.settings, row.cell(column));
        let fast = || T::fast(row.bytes, row.span(column), settings.decimal.mark());
        let is_gap = || is_missing(cell) || is_nan(cell) && settings.gaps == GapPolicy::Skipped;
        let value = if let Some(value) = fast() {
            cells::see_plain(&mut self.found.marks, line, cell, settings.decimal.mark());
            value
        } else if !is_gap() {
            cells::value(settings, &mut self.found, line, cell)?
        } else if settings.gaps == GapPolicy::Skipped {
            self.gaps.push(self.values.len());
            T::default()
        } else {
            let kind = match () {
                () if settings.last_may_lack && column + 1 == self.table.width => {
                    FaultKind::LastGap
                }
                () if row.filled() > 1 => FaultKind::Other,
                () => FaultKind::Unlike,
            };
            self.values.push(T::default());
            return Err((kind, cells::missing(settings, cell)));
        };
        self.values.push(value);
        Ok(())
    }

    /// A comment with no space after its `#` could be a row whose label begins so.
    #[cold]
    fn comment(&mut self, line: usize, text: &[u8], at: usize) {
        let Table { pattern, first, has_header, .. } = self.table;
        let is_among_rows = *has_header || self.block.offset + at > *first;
        let could_be_row = pattern.could_be_row(text);
        if self.settings.choices.comments == Some(Treatment::Skip) {
        } else if !is_spaced(text)
            && (could_be_row || is_among_rows && pattern.could_be_bad_row(text))
        {
            self.fail(line, (FaultKind::Other, comment_or_row(text)));
        } else if could_be_row {
            self.found.row_like_comment.get_or_insert(line);
        }
    }

    fn fail(&mut self, line: usize, (kind, message): Failure) {
        self.found.fault.get_or_insert(Fault { line, message, kind });
    }

    /// The sum of the values from the last sum's end up to `end`.
    fn sum_up_to(&mut self, end: usize) -> Sum {
        let values = &self.values[std::mem::replace(&mut self.summed, end).min(end)..end];
        Sum(cells::rough_sum(values), values.len() / self.table.columns.len())
    }
}
