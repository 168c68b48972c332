//! Parses one block: it converts the wanted cells of each row, and finds the first bad line.

mod keys;
mod totals;

use std::ops::Range;

use cl_actors_service::with_type;

use super::cells;
use super::fast::FastParse;
use super::guess::lookalikes::is_rule;
use super::questions::{QUOTE_OR_ROWS, comment_or_row};
use super::settings::{Failure, Fault, FaultKind, Findings, ParseSettings, Parsed};
use super::syntax::blocks::{NOT_TEXT, TextBlock, line_ends};
use super::syntax::choices::Treatment;
use super::syntax::lines::{Line, Lines, prepare};
use super::syntax::number::{has_digit, is_missing, is_nan, is_number, shown};
use super::syntax::row::BlockRow;
use super::table::Table;
use crate::gaps::ValuesWithGaps;
use crate::input::wanted::GapPolicy;

pub fn parse(settings: &ParseSettings, mut block: TextBlock) -> Parsed {
    prepare(&mut block.bytes, settings.table.dialect);
    let (batch, found) =
        with_type!(settings.element, T => Parser::<T>::new(settings, &block).run());
    Parsed { block, batch, found }
}

struct Parser<'a, T> {
    settings: &'a ParseSettings,
    table: &'a Table,
    block: &'a TextBlock,
    values: Vec<T>,
    gaps: Vec<usize>,
    found: Findings,
    /// Where the next word stands that could label a total, once that has been searched for.
    word: Option<usize>,
    /// The offset from which a row could be a total, by that word or by an earlier pass.
    next_total: usize,
    /// How many values have gone into a sum.
    summed: usize,
    /// The offset of the last row with a value, and the index of its first value.
    last: (usize, usize),
    /// The range of `values` that comes from the last run of empty rows.
    blanks: Range<usize>,
}

impl<'a, T: FastParse> Parser<'a, T> {
    fn new(settings: &'a ParseSettings, block: &'a TextBlock) -> Self {
        let (values, gaps, found) =
            (Vec::with_capacity(block.bytes.len() / 32), Vec::new(), Findings::default());
        Self {
            settings,
            table: &settings.table,
            block,
            values,
            gaps,
            found,
            word: None,
            next_total: usize::MAX,
            summed: 0,
            last: (0, 0),
            blanks: 0..0,
        }
    }

    fn run(mut self) -> (ValuesWithGaps, Findings) {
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
            self.seek_label(start);
        }
        let mut lines = Lines::new(bytes, start, table.dialect);
        while let Some((line, next)) = lines.next() {
            match next {
                Line::Row(row) => {
                    let len = self.values.len();
                    if !self.plain_row(line, &row) && !self.any_row(line, &row) {
                        break;
                    }
                    if let Some((column, _)) = self.settings.keys {
                        self.take_key(&row, column, len);
                    }
                }
                Line::Empty => self.empty_line(line),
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
            self.sum_up_block();
        }
        (ValuesWithGaps { values: self.values.into(), gaps: self.gaps }, self.found)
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
            || self.next_total < row.extent.end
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
        (self.found.last_row, self.last) = (Some(line), (row.extent.start, len));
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
            (self.found.last_row, self.last) = (Some(line), (row.extent.start, len));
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
        let label = self.label(row);
        if self.skips_total(line, row, label)? {
            return Ok(());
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
            self.mark_blank(len);
        }
        if let Some((label, _)) = label.filter(|_| self.gaps.len() == gaps) {
            self.add_candidate(line, row, label, len);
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
            self.push_gap();
            return Ok(());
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

    /// In a single column, an empty line below the header or a value is a gap if gaps are skipped.
    fn empty_line(&mut self, line: usize) {
        let is_below_value = !self.values.is_empty() || self.block.offset > 0;
        if self.table.has_empty_gaps && self.settings.gaps == GapPolicy::Skipped {
            if is_below_value || self.table.has_header {
                self.push_gap();
                self.mark_blank(self.values.len() - 1);
            }
        } else if is_below_value {
            self.found.first_empty.get_or_insert(line);
        }
    }

    fn push_gap(&mut self) {
        self.gaps.push(self.values.len());
        self.values.push(T::default());
    }

    /// Records that the values from `first` on come from an empty row.
    fn mark_blank(&mut self, first: usize) {
        let start = if self.blanks.end == first { self.blanks.start } else { first };
        self.blanks = start..self.values.len();
    }

    /// A comment could be a row whose label begins with `#`.
    #[cold]
    fn comment(&mut self, line: usize, text: &[u8], at: usize) {
        let Table { pattern, first, has_header, dialect, .. } = self.table;
        let is_among_rows = *has_header || self.block.offset + at > *first;
        // The cells are split without regard to quotes, so a quoted separator shifts the numbers.
        let may_be_bad = (is_among_rows || text.contains(&b'"')) && !text.starts_with(b" ");
        let could_be_row = pattern.could_be_row(text);
        if self.settings.choices.comments == Some(Treatment::Skip) {
        } else if dialect.has_row_form(text)
            && (could_be_row || may_be_bad && pattern.could_be_bad_row(text))
        {
            self.fail(line, (FaultKind::Other, comment_or_row(text)));
        } else if could_be_row {
            self.found.row_like_comment.get_or_insert(line);
        }
    }

    fn fail(&mut self, line: usize, (kind, message): Failure) {
        self.found.fault.get_or_insert(Fault { line, message, kind });
    }
}
