//! What separates a text's cells, and what makes a line a comment.

use super::choices::{Choices, Quotes, Separator, Treatment};
use super::number::is_number;

#[derive(Clone, Copy)]
pub struct Dialect {
    pub separator: Separator,
    pub has_quotes: bool,
    /// Whether a line such as `#A1,5` is a row.
    pub reads_hashes: bool,
}

impl Dialect {
    pub fn new(separator: Separator, choices: &Choices) -> Self {
        let has_quotes = choices.quotes != Some(Quotes::Ignore);
        Self { separator, has_quotes, reads_hashes: choices.comments == Some(Treatment::Read) }
    }

    /// The text after the `#`, if this line is a comment. A lone `#` before a separator is a cell.
    pub fn comment_in(self, line: &[u8]) -> Option<&[u8]> {
        line.trim_ascii_start().strip_prefix(b"#").filter(|rest| {
            let is_cell = matches!(rest, [b',' | b';' | b'|', ..]) || is_failed_cell(rest);
            !(is_cell || self.reads_hashes && self.has_row_form(rest))
        })
    }

    /// Whether the text after a `#` could belong to a row. It could if no space follows the `#`, as
    /// in `#A1,5`, or if a label and a number do, as in `# of cats,5`.
    pub fn has_row_form(self, comment: &[u8]) -> bool {
        let is_labelled = || {
            let cells = self.separator.split(comment);
            !is_number(cells[0]) && cells[1..].iter().any(|cell| is_number(cell))
        };
        let is_spaced = comment.first().is_none_or(u8::is_ascii_whitespace);
        !is_spaced || self.separator != Separator::Space && is_labelled()
    }
}

/// Whether the text after a `#` is a spreadsheet's error value, such as `#N/A` or `#DIV/0!`, in any
/// language.
fn is_failed_cell(rest: &[u8]) -> bool {
    let cell = rest.split(|byte| Separator::MARKS.contains(byte)).next().unwrap_or_default();
    let is_capitals =
        cell.iter().any(u8::is_ascii_uppercase) && !cell.iter().any(u8::is_ascii_lowercase);
    is_capitals && matches!(cell, [.., b'!' | b'?'] | [b'N', b'/', ..] | b"NV" | b"NA")
}
