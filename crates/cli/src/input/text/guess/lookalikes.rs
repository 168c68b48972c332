//! Finds lines that could be rows though they stand in comments, within quotes or in a footer.

use crate::input::text::syntax::blocks::line_ends;
use crate::input::text::syntax::choices::Separator;
use crate::input::text::syntax::number::{has_digit, is_missing, is_number, shown};

pub const QUOTE_OR_ROWS: &str = "a quote encloses what could be several cells or rows. If it is a stray one, remove it or pass --quotes ignore; if not, pass --quotes enclose";

pub fn comment_or_row(comment: &[u8]) -> String {
    let line = shown(&[b"#", comment].concat());
    format!(
        "{line} could be a comment or a row; keep such lines with --comments read, or leave them out with --comments skip"
    )
}

/// The form of a table's rows.
pub struct RowPattern {
    pub separator: Separator,
    pub width: usize,
    pub numeric: Vec<usize>,
}

impl RowPattern {
    /// Whether a line, split as if quotes enclosed nothing, has a row's cells and a row's numbers.
    pub fn could_be_row(&self, line: &[u8]) -> bool {
        let cells = self.separator.split(line.trim_ascii_end());
        let given = || self.numeric.iter().map(|&at| cells[at]).filter(|cell| !is_missing(cell));
        cells.len() >= self.width && given().all(is_number) && given().count() > 0
    }

    /// Whether a comment among the rows could be a row with a bad value. Having enough cells
    /// suffices, except in a single column, where only the `#####` of a spreadsheet's narrow cell
    /// counts.
    pub fn could_be_bad_row(&self, comment: &[u8]) -> bool {
        let is_narrow = comment.iter().all(|&byte| byte == b'#');
        self.separator.split(comment).len() >= self.width && (self.width > 1 || is_narrow)
    }

    /// Whether a row of several lines could be several rows that a stray quote has joined.
    pub fn encloses_rows(&self, row: &[u8]) -> bool {
        let mark = self.separator.mark();
        let is_wide =
            |line: &&[u8]| line.iter().filter(|&&byte| byte == mark).count() + 1 >= self.width;
        // Counting separators is far cheaper than parsing cells, and rules out most rows.
        let wide = || row.split(|byte| matches!(byte, b'\n' | b'\r')).filter(is_wide);
        wide().count() > 1 && wide().filter(|line| self.could_be_row(line)).count() > 1
    }
}

/// Whether a line is a rule such as `______`, which statistics offices draw above their notes.
pub fn is_rule(line: &[u8]) -> bool {
    !line.iter().any(u8::is_ascii_alphanumeric)
        && line.windows(3).any(|three| matches!(three, b"___" | b"---" | b"==="))
}

/// The number of bytes above the footer's rule, so that its notes do not affect the guesses. The
/// rule must follow two rows, which are lines with a digit and with a separator or no letter.
pub fn above_footer(bytes: &[u8]) -> usize {
    let (mut start, mut run) = (0, 0);
    for end in line_ends(bytes).take(4096) {
        let line = &bytes[std::mem::replace(&mut start, end)..end];
        let is_wordless = !line.iter().any(u8::is_ascii_alphabetic);
        match (has_digit(line), is_wordless || line.iter().any(|own| b"\t;|,".contains(own))) {
            _ if run >= 2 && is_rule(line) => return end - line.len(),
            (true, true) => run += 1,
            _ => run *= usize::from(is_wordless),
        }
    }
    bytes.len()
}
