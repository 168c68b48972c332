//! Finds rows that add up others, as spreadsheets have them. Read as data, they would count twice.
//!
//! A row labelled just "Total" is one. A label that only has such a word, as "East Total" or
//! "Total Recall" does, makes a suspect, and the row's value decides.

use std::collections::VecDeque;

/// The first five words label a total in any cell, and the next nine do in a row's first cell. The
/// last three only make a row a suspect.
const WORDS: &str = "total,totals,subtotal,grand total,insgesamt,sum,average,mean,summe,gesamt,gesamtergebnis,somme,totale,totaal,all,overall,ergebnis";
pub const IN_ANY_CELL: usize = 5;
const IN_FIRST_CELL: usize = 14;

/// Each of the words holds one of these.
pub const STEMS: [&str; 8] =
    ["tota", "sum", "somme", "all", "average", "mean", "gesamt", "ergebnis"];

/// Published totals are rounded apart from their parts.
const TOLERANCE: f64 = 0.005;

/// Whether a cell is one of the first `count` words.
pub fn is_label(cell: &[u8], count: usize) -> bool {
    let cell = cell.strip_suffix(b":").unwrap_or(cell);
    WORDS.split(',').take(count).any(|word| cell.eq_ignore_ascii_case(word.as_bytes()))
}

/// Whether a label is one that a spreadsheet gives a subtotal, as "East Total" is. It need not be
/// a sum of the rows above, since a pivot table's column may hold their maximum or mean.
pub fn is_subtotal(label: &[u8]) -> bool {
    label.ends_with(b" Total") && !label.ends_with(b", Total")
}

/// A row's label, and whether that makes it a total for sure.
pub fn label<'a>(cells: &[&'a [u8]]) -> Option<(&'a [u8], bool)> {
    let first = cells.first().filter(|first| is_label(first, IN_FIRST_CELL));
    let sure = first.or_else(|| cells.iter().find(|cell| is_label(cell, IN_ANY_CELL)));
    let suspect = cells.iter().find(|cell| {
        let mut words = cell.split(|own| !own.is_ascii_alphabetic()).filter(|own| !own.is_empty());
        [words.next(), words.next_back()].iter().flatten().any(|word| is_label(word, usize::MAX))
    });
    sure.or(suspect).map(|&label| (label, sure.is_some()))
}

/// The sum of some rows' wanted cells, and the number of those rows.
#[derive(Clone, Copy, Default)]
pub struct Sum(pub f64, pub usize);

#[derive(Clone)]
pub struct Suspect {
    pub line: usize,
    /// The offset of the row in the text.
    pub offset: usize,
    pub label: String,
    pub value: f64,
}

impl Suspect {
    fn is_near(&self, sum: f64) -> bool {
        (self.value - sum).abs() <= TOLERANCE * self.value.abs()
    }
}

/// Follows a file's rows in order, and finds the suspects that equal the sum or the mean of the
/// rows above them, back to an earlier total, or of those below them, down to the next suspect.
#[derive(Default)]
pub struct Totals {
    /// The sum of all rows so far that are no totals, and its value after each of the latest
    /// totals.
    all: Sum,
    marks: VecDeque<Sum>,
    /// The last suspect, unless it is a total of the rows above it, with `all` after it.
    open: Option<(Suspect, Sum)>,
    suspects: usize,
    /// The sum of every row so far, and the last row if it is a suspect that equals the sum of
    /// all others. Earlier suspects have then matched only by chance.
    every_row: f64,
    grand_total: Option<Suspect>,
    /// The suspects that match: the offsets of all, the first one, and how many are not 0.
    offsets: Vec<usize>,
    first: Option<Suspect>,
    nonzero: usize,
}

impl Totals {
    pub fn rows(&mut self, Sum(sum, rows): Sum) {
        self.all = Sum(self.all.0 + sum, self.all.1 + rows);
        self.every_row += sum;
        self.grand_total.take_if(|_| rows > 0);
    }

    pub fn suspect(&mut self, row: Suspect) {
        self.close();
        self.suspects += 1;
        let is_grand = row.value != 0.0 && row.is_near(self.every_row);
        (self.every_row, self.grand_total) =
            (self.every_row + row.value, is_grand.then(|| row.clone()));
        if self.marks.iter().chain([&Sum(0.0, 0)]).any(|&mark| self.sums_up(&row, mark)) {
            self.record(row);
        } else {
            self.all = Sum(self.all.0 + row.value, self.all.1 + 1);
            self.open = Some((row, self.all));
        }
    }

    /// The last row so far, if it is the only suspect and does not add up the others.
    pub fn unproven_last(&self) -> Option<&Suspect> {
        let (row, after) = self.open.as_ref()?;
        (self.suspects == 1 && after.1 == self.all.1).then_some(row)
    }

    /// The first suspect that is a total, and the offsets of all. Some may match by chance, so the
    /// last row or half of the suspects must match, and a value of 0 proves nothing.
    pub fn finish(mut self) -> Option<(Suspect, Vec<usize>)> {
        let ends_with_one = self.marks.back().is_some_and(|mark| mark.1 == self.all.1);
        self.close();
        let most_match = 2 * self.nonzero >= self.suspects;
        if let Some(total) = self.grand_total.filter(|_| !most_match) {
            return Some((total.clone(), vec![total.offset]));
        }
        let is_proven = self.nonzero > 0 && (ends_with_one || most_match);
        self.first.filter(|_| is_proven).map(|first| (first, self.offsets))
    }

    fn record(&mut self, total: Suspect) {
        self.marks.push_back(self.all);
        self.marks.drain(..self.marks.len().saturating_sub(32));
        self.offsets.push(total.offset);
        self.nonzero += usize::from(total.value != 0.0);
        self.first.get_or_insert(total);
    }

    fn close(&mut self) {
        if let Some((row, _)) = self.open.take().filter(|(row, mark)| self.sums_up(row, *mark)) {
            self.all = Sum(self.all.0 - row.value, self.all.1 - 1);
            self.record(row);
        }
    }

    fn sums_up(&self, row: &Suspect, since: Sum) -> bool {
        let (sum, rows) = (self.all.0 - since.0, self.all.1 - since.1);
        let is_mean =
            || ["average", "mean"].iter().any(|own| row.label.to_lowercase().contains(own));
        rows > 0 && (row.is_near(sum) || row.is_near(sum / rows as f64) && is_mean())
    }
}
