//! How a text's blocks are to be parsed, and what is found in them.

use std::sync::Arc;

use cl_actors_service::DataType;

use super::guess::marks::Marks;
use super::guess::totals::{Candidate, Sum};
use super::keys::BlockKeys;
use super::syntax::blocks::TextBlock;
use super::syntax::choices::Choices;
use super::syntax::number::Decimal;
use super::table::Table;
use crate::gaps::ValuesWithGaps;
use crate::input::keys::KeySink;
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
    /// The offsets of the candidates that an earlier pass has shown to be totals.
    pub totals: Option<Arc<Vec<usize>>>,
    /// Whether an earlier pass has shown that labels such as "BP Total" belong to data.
    pub keeps_subtotals: bool,
    /// Whether a total that is left out becomes a gap.
    pub keeps_places: bool,
    /// The column of the keys, and where they go.
    pub keys: Option<(usize, KeySink)>,
}

/// The result of parsing a block. Its line numbers count from 0 at the block's start.
pub struct Parsed {
    pub block: TextBlock,
    pub batch: ValuesWithGaps,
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
    pub labels: LabelFindings,
    pub keys: BlockKeys,
    /// The number of cells in the empty rows at the block's end. They are gaps only if values
    /// follow.
    pub blanks: usize,
    pub first_empty: Option<usize>,
    pub last_row: Option<usize>,
    /// The line of the first comment that could be a row.
    pub row_like_comment: Option<usize>,
}

/// What a block shows about totals.
#[derive(Default)]
pub struct LabelFindings {
    /// The rows with a total's label, each with the sum of the rows since the one before. `rest` is
    /// the sum of the rows after the last.
    pub rows: Vec<(Sum, Candidate, Label)>,
    pub rest: Sum,
    /// The last row with a value, if it stands out, and how many rows it must add up to be a total.
    pub last: Option<(Candidate, usize)>,
    /// How many rows are not 0. Counting stops at a few.
    pub nonzero: usize,
    /// The greatest magnitude of a row that is kept. It is found only with `--totals skip`.
    pub greatest: f64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Label {
    /// The row is read, unless its value shows that it is a total.
    Candidate,
    /// The row is left out, since its label is one such as "Total".
    Total,
    /// The row is left out, since its label is one such as "East Total", or an earlier pass has
    /// listed it.
    Subtotal,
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
