//! Compares the rows that `--totals skip` keeps with the totals that it leaves out.

use super::totals::{Candidate, Sum};

/// Parts that are rounded may exceed their total by this factor.
const ROUNDING: f64 = 1.05;

/// The greatest of the rows that are surely totals, and the sum of all those rows.
pub struct GrandTotal {
    pub row: Candidate,
    pub sum: f64,
}

impl GrandTotal {
    /// Whether the total adds up `every_row`, and fits that no worse than the rows that are `kept`.
    pub fn adds_up(&self, every_row: f64, kept: f64) -> bool {
        let miss = |sum: f64| (self.row.value - sum).abs();
        self.row.value != 0.0 && self.row.is_near(every_row) && miss(every_row) <= miss(kept)
    }

    /// Whether the kept rows hold hidden subtotals, or lack rows that were taken for subtotals. A
    /// total that is no more than the `greatest` row may be a mean or a maximum, and shows nothing,
    /// unless the rows add up to twice its value.
    pub fn contradicts(&self, Sum(kept, rows): Sum, greatest: f64, has_subtotals: bool) -> bool {
        let Self { row, sum } = self;
        let is_doubled = row.value.abs() == greatest && rows > 2 && row.is_near(kept / 2.0);
        let fits = row.is_near(kept) || Candidate { value: *sum, ..row.clone() }.is_near(kept);
        let is_sum = row.value.abs() > greatest || is_doubled;
        is_sum && !fits && (has_subtotals || kept / sum > ROUNDING)
    }
}
