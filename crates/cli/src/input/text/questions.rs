//! The messages for doubts that arise in more than one place.

use super::syntax::head::HeadRow;
use super::syntax::number::shown;

pub const QUOTE_OR_ROWS: &str = "a quote encloses what could be several cells or rows. If it is a stray one, remove it or pass --quotes ignore; if not, pass --quotes enclose";

pub fn comment_or_row(comment: &[u8]) -> String {
    let line = shown(&[b"#", comment].concat());
    format!(
        "{line} could be a comment or a row; keep such lines with --comments read, or leave them out with --comments skip"
    )
}

pub fn number_or_cells(row: &HeadRow) -> String {
    format!(
        "{} could be one number or several; pass --decimal comma if its comma marks decimals, --separator space --decimal point if it groups thousands, or --separator comma if it separates cells",
        row.cited()
    )
}

pub fn total_or_row(label: &str) -> String {
    format!(
        "the row {label} may sum up others; leave such rows out with --totals skip, or keep them with --totals read"
    )
}
