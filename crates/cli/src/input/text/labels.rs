//! Gathers what a text's blocks show about totals, and settles at its end which rows are totals.

use std::sync::Arc;

use anyhow::{Result, bail, ensure};

use super::guess::grand_total::GrandTotal;
use super::guess::totals::{Candidate, Sum, Totals};
use super::questions::total_or_row;
use super::settings::{Label, LabelFindings, ParseSettings};

/// How closely an exact sum must match, which allows for the rounding of floats.
const EXACT: f64 = 1e-6;

#[derive(Default)]
pub struct Labels {
    candidates: Totals,
    /// The sum of the rows that this pass reads.
    kept: Sum,
    greatest: f64,
    nonzero: usize,
    last: Option<(Candidate, usize)>,
    grand_total: Option<GrandTotal>,
    /// How many rows are kept above the first sure total, and above the last.
    above_totals: Option<[usize; 2]>,
    subtotals: Sum,
    pub skipped: usize,
}

impl Labels {
    /// Adds the findings of a block that begins at line `first`.
    pub fn add(&mut self, found: LabelFindings, first: usize, has_values: bool) {
        for (rows, mut row, label) in found.rows {
            row.line += first;
            self.candidates.rows(rows);
            self.kept += rows;
            self.skipped += usize::from(label != Label::Candidate);
            match label {
                Label::Candidate => {
                    self.kept += Sum(row.value, 1);
                    self.candidates.candidate(row);
                }
                Label::Subtotal => self.subtotals += Sum(row.value, 1),
                Label::Total => self.total(row),
            }
        }
        self.candidates.rows(found.rest);
        self.kept += found.rest;
        self.greatest = self.greatest.max(found.greatest);
        self.nonzero += found.nonzero;
        if has_values {
            self.last = found.last;
            self.last.iter_mut().for_each(|(row, _)| row.line += first);
        }
    }

    fn total(&mut self, row: Candidate) {
        self.above_totals.get_or_insert([self.kept.1; 2])[1] = self.kept.1;
        let grand = self.grand_total.get_or_insert(GrandTotal { row: row.clone(), sum: 0.0 });
        grand.sum += row.value;
        if row.value.abs() >= grand.row.value.abs() {
            grand.row = row;
        }
    }

    /// The settings for another pass, if this one has left out the wrong rows. Otherwise it adds
    /// its notes.
    pub fn finish(
        mut self,
        settings: &ParseSettings,
        notes: &mut Vec<String>,
    ) -> Result<Option<ParseSettings>> {
        notes.extend(self.candidates.unproven_last().map(|Candidate { line, label, .. }| {
            format!(
                "line {line}: the row {label} is not the sum of the others, so it is read as data"
            )
        }));
        let listing =
            |offsets| ParseSettings { totals: Some(Arc::new(offsets)), ..settings.clone() };
        let (every_row, unmatched) = (self.kept.0 + self.subtotals.0, self.candidates.all.0);
        let matched = std::mem::take(&mut self.candidates).finish();
        let has_others = settings.totals.is_none() && (matched.is_some() || self.subtotals.1 > 0);
        let adds_up_all = |own: &GrandTotal| own.adds_up(every_row, unmatched);
        if has_others && self.grand_total.as_ref().is_some_and(adds_up_all) {
            return Ok(Some(ParseSettings { keeps_subtotals: true, ..listing(Vec::new()) }));
        }
        let listed = settings.totals.as_deref().map_or(&[][..], Vec::as_slice);
        let found = matched.or_else(|| {
            let row = self.summing_last().filter(|row| Some(&row.offset) > listed.last())?;
            Some((row.clone(), [listed, &[row.offset]].concat()))
        });
        if let Some((Candidate { line, label, .. }, offsets)) = found {
            ensure!(settings.choices.totals.is_some(), "line {line}: {}", total_or_row(&label));
            return Ok(Some(listing(offsets)));
        }
        self.check_grand_total()?;
        if self.skipped > 0 {
            notes.push(format!("{} of its rows are left out as totals", self.skipped));
        }
        Ok(None)
    }

    /// The last row, if it stands out and adds up all the others.
    fn summing_last(&self) -> Option<&Candidate> {
        let (row, least) = self.last.as_ref().filter(|_| self.grand_total.is_none())?;
        let is_sum = (self.kept.0 - 2.0 * row.value).abs() < EXACT * row.value.abs();
        (is_sum && self.nonzero > *least).then_some(row)
    }

    /// Fails if a total above or below all rows shows that the wrong ones are kept.
    fn check_grand_total(&self) -> Result<()> {
        if let (Some(grand), Some([first, last])) = (&self.grand_total, self.above_totals)
            && (first == 0 || last == self.kept.1)
            && grand.contradicts(self.kept, self.greatest, self.subtotals.1 > 0)
        {
            let (Candidate { line, label, value, .. }, kept) = (&grand.row, self.kept.0);
            bail!(
                "line {line}: the row {label} has {value}, but the rows that --totals skip keeps add up to {kept}, so their labels do not show which are subtotals; remove every total and subtotal from the file, and pass --totals read"
            );
        }
        Ok(())
    }
}
