//! How a text's blocks are to be parsed, and what is found in them.

use std::sync::Arc;

use cl_actors_service::DataType;

use super::blocks::Block;
use super::choices::Choices;
use super::guess::marks::Marks;
use super::guess::totals::{Sum, Suspect};
use super::number::Decimal;
use super::table::Table;
use crate::batch::Batch;
use crate::input::wanted::Gaps;

/// How one pass over a file reads it.
#[derive(Clone)]
pub struct Reading {
    pub table: Arc<Table>,
    pub choices: Choices,
    pub gaps: Gaps,
    /// Whether the very last cell may be missing.
    pub last_may_lack: bool,
    pub element: DataType,
    /// Whether that is only the narrowest type for the cells so far.
    pub may_widen: bool,
    pub may_round: bool,
    pub decimal: Decimal,
    /// The offsets of the suspects that an earlier pass has shown to be totals.
    pub totals: Option<Arc<Vec<usize>>>,
}

/// What a block holds. Its lines are counted from 0.
pub struct Parsed {
    pub block: Block,
    pub batch: Batch,
    pub found: Found,
}

#[derive(Default)]
pub struct Found {
    pub lines: usize,
    pub rounded: usize,
    /// The byte at which a row begins whose quote is not closed in this block.
    pub open: Option<usize>,
    /// A type that a cell needs. The block is then not read to its end.
    pub wider: Option<DataType>,
    /// Nor is it read beyond the first row with a number after this.
    pub fault: Option<Fault>,
    pub marks: Marks,
    /// Each with the rows between it and the one before; and the rows after the last.
    pub suspects: Vec<(Sum, Suspect)>,
    pub rest: Sum,
    /// The cells of the empty rows at its end, which are gaps only if more values follow.
    pub blanks: usize,
    pub first_empty: Option<usize>,
    pub last_row: Option<usize>,
    /// The first comment that could be a row.
    pub remarkable: Option<usize>,
}

pub struct Fault {
    pub line: usize,
    pub message: String,
    pub kind: FaultKind,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FaultKind {
    /// The line is unlike a row, so it could be a heading or a footer.
    Unlike,
    /// The line is drawn under a header or above a footer.
    Rule,
    /// The row lacks only its last value, which the file's last row may.
    LastGap,
    Other,
}

pub type Failure = (FaultKind, String);

pub fn total_or_row(label: &str) -> String {
    format!(
        "the row {label} may sum up others; leave such rows out with --totals skip, or keep them with --totals read"
    )
}
