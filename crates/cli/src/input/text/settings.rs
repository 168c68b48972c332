//! How a text's blocks are to be parsed, and what is found in them.

use std::sync::Arc;

use cl_actors_service::DataType;

use super::guess::marks::Marks;
use super::guess::totals::{Sum, Suspect};
use super::syntax::blocks::Block;
use super::syntax::choices::Choices;
use super::syntax::number::Decimal;
use super::table::Table;
use crate::batch::Batch;
use crate::input::wanted::GapPolicy;

/// The settings of one pass over a file.
#[derive(Clone)]
pub struct ParseSettings {
    pub table: Arc<Table>,
    pub choices: Choices,
    pub gaps: GapPolicy,
    /// Whether the very last cell may be missing.
    pub last_may_lack: bool,
    pub element: DataType,
    /// Whether `element` is only the narrowest type that fits the cells so far.
    pub may_widen: bool,
    pub may_round: bool,
    pub decimal: Decimal,
    /// The offsets of the suspects that an earlier pass has shown to be totals.
    pub totals: Option<Arc<Vec<usize>>>,
}

/// The result of parsing a block. Its line numbers count from 0 at the block's start.
pub struct Parsed {
    pub block: Block,
    pub batch: Batch,
    pub found: Findings,
}

#[derive(Default)]
pub struct Findings {
    pub lines: usize,
    pub rounded: usize,
    /// The byte at which a row begins whose quote is not closed in this block.
    pub open: Option<usize>,
    /// A wider type that a cell needs. Parsing stops at that cell's row.
    pub wider: Option<DataType>,
    /// The first bad line. Parsing goes on only until a row with a number follows it.
    pub fault: Option<Fault>,
    pub marks: Marks,
    /// The possible totals, each with the sum of the rows since the one before. `rest` is the sum
    /// of the rows after the last.
    pub suspects: Vec<(Sum, Suspect)>,
    pub rest: Sum,
    pub skipped_totals: usize,
    /// The number of cells in the empty rows at the block's end. They are gaps only if values
    /// follow.
    pub blanks: usize,
    pub first_empty: Option<usize>,
    pub last_row: Option<usize>,
    /// The line of the first comment that could be a row.
    pub row_like_comment: Option<usize>,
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
    /// The line is a horizontal rule, as drawn under a header or above a footer.
    Rule,
    /// The row lacks only its last value, which `eigen` allows in the file's last row.
    LastGap,
    Other,
}

pub type Failure = (FaultKind, String);

pub fn total_or_row(label: &str) -> String {
    format!(
        "the row {label} may sum up others; leave such rows out with --totals skip, or keep them with --totals read"
    )
}
