//! Rows that add up others, as a spreadsheet has them. Read as data, they would count twice.

use anyhow::{Result, bail};
use clap::ValueEnum;

const LABELS: [&str; 12] = [
    "total",
    "totals",
    "subtotal",
    "grand total",
    "sum",
    "average",
    "mean",
    "summe",
    "gesamt",
    "somme",
    "totale",
    "totaal",
];

/// What to do with such a row.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Totals {
    /// Leave it out
    Skip,
    /// Read it as any other row
    Read,
}

/// Whether a row is a total that is to be left out. Without a choice, a total is an error.
pub(super) fn is_skipped(row: &[&str], line: usize, choice: Option<Totals>) -> Result<bool> {
    let label =
        row.iter().find(|cell| !cell.is_empty()).map_or("", |cell| cell.trim_end_matches(':'));
    if !LABELS.iter().any(|known| label.eq_ignore_ascii_case(known)) {
        return Ok(false);
    }
    match choice {
        Some(choice) => Ok(choice == Totals::Skip),
        None => bail!(
            "line {line}: the row {label:?} may sum up others; leave such rows out with --totals skip, or keep them with --totals read"
        ),
    }
}
