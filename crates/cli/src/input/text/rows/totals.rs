//! The part of a block's parser that leaves totals out, and records the rows that could be totals.

use super::Parser;
use crate::input::text::cells::rough_sum;
use crate::input::text::fast::FastParse;
use crate::input::text::guess::totals::{self, Candidate, Sum};
use crate::input::text::questions::total_or_row;
use crate::input::text::settings::{Failure, FaultKind, Label};
use crate::input::text::syntax::choices::Treatment;
use crate::input::text::syntax::lines::{Line, Lines};
use crate::input::text::syntax::number::shown;
use crate::input::text::syntax::row::BlockRow;
use crate::input::text::words::next_word;

/// More rows than [`totals::rows_to_prove`] ever asks for.
const ENOUGH_ROWS: usize = 4;

impl<T: FastParse> Parser<'_, T> {
    /// Finds the next word that could label a total, or the next row that an earlier pass listed.
    pub(super) fn seek_label(&mut self, from: usize) {
        let (listed, offset) = (self.listed(), self.block.offset);
        let row = listed.get(listed.partition_point(|&own| own < offset + from));
        let row = row.map_or(usize::MAX, |own| own - offset);
        // A word that is still ahead is not searched for again.
        if self.word.is_none_or(|word| word < from) {
            self.word = Some(next_word(&self.block.bytes, from));
        }
        self.next_total = row.min(self.word.unwrap_or(row));
    }

    fn listed(&self) -> &[usize] {
        self.settings.totals.as_deref().map_or(&[], Vec::as_slice)
    }

    /// A row's label if it has a total's word, and whether that makes the row a total for sure.
    pub(super) fn label<'r>(&mut self, row: &'r BlockRow) -> Option<(&'r [u8], bool)> {
        if self.next_total >= row.extent.end {
            return None;
        }
        self.seek_label(row.extent.end);
        let may_label =
            |&at: &usize| !self.table.unlabelled.contains(&at) && !row.cell(at).is_empty();
        totals::label(&Vec::from_iter((0..row.filled()).filter(may_label).map(|at| row.cell(at))))
    }

    /// Whether a row is left out as a total. It fails for a sure total that may not be left out.
    pub(super) fn skips_total(
        &mut self,
        line: usize,
        row: &BlockRow,
        label: Option<(&[u8], bool)>,
    ) -> Result<bool, Failure> {
        let (settings, offset) = (self.settings, self.block.offset + row.extent.start);
        let (label, is_sure) = label.unwrap_or_default();
        let skips = settings.choices.totals == Some(Treatment::Skip);
        let is_subtotal = skips && !settings.keeps_subtotals && totals::is_subtotal(label);
        if !is_sure && !is_subtotal && self.listed().binary_search(&offset).is_err() {
            return Ok(false);
        } else if !skips {
            return Err((FaultKind::Other, total_or_row(&shown(label))));
        }
        let number = |at| settings.decimal.plain(row.cell(at))?.parse::<f64>().ok();
        let value = self.table.columns.clone().filter_map(number).sum();
        let total = Candidate { line, offset, label: shown(label), value };
        let before = self.sum_up_to(self.values.len());
        let kind = if is_sure { Label::Total } else { Label::Subtotal };
        self.found.labels.rows.push((before, total, kind));
        if settings.keeps_places {
            self.table.columns.clone().for_each(|_| self.push_gap());
            self.summed = self.values.len();
        }
        Ok(true)
    }

    /// Records the row whose values begin at `first`, unless an earlier pass has settled it.
    pub(super) fn add_candidate(
        &mut self,
        line: usize,
        row: &BlockRow,
        label: &[u8],
        first: usize,
    ) {
        if self.settings.totals.is_none() {
            let (before, Sum(value, _)) =
                (self.sum_up_to(first), self.sum_up_to(self.values.len()));
            let offset = self.block.offset + row.extent.start;
            let row = Candidate { line, offset, label: shown(label), value };
            self.found.labels.rows.push((before, row, Label::Candidate));
        }
    }

    /// Records what the block's values show as a whole.
    pub(super) fn sum_up_block(&mut self) {
        self.found.labels.rest = self.sum_up_to(self.values.len());
        self.found.labels.last = self.odd_last_row();
        let rows = || self.values.chunks(self.table.columns.len()).map(rough_sum);
        self.found.labels.nonzero = rows().filter(|&own| own != 0.0).take(ENOUGH_ROWS).count();
        if self.settings.choices.totals == Some(Treatment::Skip) {
            self.found.labels.greatest = rows().map(f64::abs).fold(0.0, f64::max);
        }
    }

    /// The last row with a value, if it has a label that no other row of the head has, and how many
    /// rows it must add up to be a total.
    fn odd_last_row(&self) -> Option<(Candidate, usize)> {
        let (table, (start, first), line) = (self.table, self.last, self.found.last_row?);
        let value = rough_sum(self.values.get(first..first + table.columns.len())?);
        let mut lines = Lines::new(&self.block.bytes, start, table.dialect);
        let Some((_, Line::Row(row))) = lines.next() else { return None };
        let offset = self.block.offset + start;
        let is_new = |&at: &usize| {
            table.rows.iter().all(|own| own.extent.start == offset || own.cell(at) != row.cell(at))
        };
        let labels = (0..table.width).filter(|at| !table.columns.contains(at)).filter(is_new);
        let least = labels.filter_map(|at| totals::rows_to_prove(row.cell(at))).min()?;
        let label = shown(&self.block.bytes[row.extent.clone()]);
        Some((Candidate { line, offset, label, value }, least))
    }

    /// The sum of the values from the last sum's end up to `end`.
    fn sum_up_to(&mut self, end: usize) -> Sum {
        let values = &self.values[std::mem::replace(&mut self.summed, end).min(end)..end];
        Sum(rough_sum(values), values.len() / self.table.columns.len())
    }
}
