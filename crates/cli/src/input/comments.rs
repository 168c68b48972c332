//! Lines that begin with `#`. Most are comments, but a label or a colour can begin so too.

use anyhow::{Result, bail};
use clap::ValueEnum;

use super::cells::is_numeric;
use super::head::Head;
use super::layout::shortened;
use super::separator::{MARKS, Separator};
use crate::note;

/// What to do with a line that has no space after its `#`.
#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Comments {
    /// Leave it out
    Skip,
    /// Read it as a row
    Read,
}

/// A line's number, and what follows its `#`.
pub(super) type Comment<'a> = (usize, &'a str);

/// What follows the `#`, if this is a comment. A cell may be a lone `#`.
pub(super) fn comment_in(line: &str, choice: Option<Comments>) -> Option<&str> {
    line.trim_start().strip_prefix('#').filter(|rest| {
        !(rest.starts_with([',', ';', '|'])
            || is_failed_cell(rest)
            || (choice == Some(Comments::Read) && !is_spaced(rest)))
    })
}

/// Spreadsheets write `#N/A`, `#DIV/0!` and the like, each in its own language.
fn is_failed_cell(rest: &str) -> bool {
    let cell = rest.split(MARKS).next().unwrap_or_default();
    let is_capitals = cell.contains(char::is_uppercase) && !cell.contains(char::is_lowercase);
    is_capitals && (cell.ends_with(['!', '?']) || cell.starts_with("N/") || cell == "NV")
}

/// A line of numbers without the comment that follows them.
pub(super) fn without_remark(line: &str) -> &str {
    let is_numbers = |row: &&str| {
        row.trim_end().ends_with(|c: char| c.is_ascii_digit())
            && row.chars().all(|c| c.is_ascii_digit() || "+-.eE,;| \t".contains(c))
    };
    line.split_once(" # ").map(|(row, _)| row).filter(is_numbers).unwrap_or(line)
}

fn is_spaced(comment: &str) -> bool {
    comment.chars().next().is_none_or(char::is_whitespace)
}

/// A comment below the header that has the table's form is an error. It is only a note if a space
/// follows its `#`, or if the table is one column, which any line has the form of.
pub(super) fn doubt(
    comments: &[Comment],
    head: &Head,
    separator: Separator,
    name: &str,
) -> Result<()> {
    let header = head.above.last().filter(|_| !head.names.is_empty()).map(|row| row.line);
    let first = head.data.first();
    let is_row = |(line, text): &&Comment| {
        if head.is_empty() {
            return text.split(MARKS).skip(1).any(is_numeric);
        }
        let cells = separator.split(text);
        let has_width = cells.len() == head.width
            || (cells.len() > head.width && separator != Separator::Space);
        let has_numbers = first.is_some_and(|first| {
            first.cells.iter().zip(&cells).all(|(model, own)| !is_numeric(model) || is_numeric(own))
        });
        let is_below = |above: Option<usize>| above.is_some_and(|above| *line > above);
        let is_in_table = is_below(header) || is_below(first.map(|first| first.line));
        has_width
            && (is_in_table && !is_spaced(text) || has_numbers && (is_in_table || header.is_none()))
    };
    let rows = || comments.iter().filter(is_row);
    if let Some((line, text)) =
        rows().find(|(_, text)| !is_spaced(text) && (head.width > 1 || head.is_empty()))
    {
        bail!(
            "line {line}: \"#{}\" could be a comment or a row; leave such lines out with --comments skip, or keep them with --comments read",
            shortened(text)
        );
    } else if let Some((line, _)) = rows().next() {
        note(format_args!(
            "{name}: {} of its comments could be rows, the first in line {line}",
            rows().count()
        ));
    }
    Ok(())
}

/// The names in a comment above the data that has the wanted one, as `numpy.savetxt` writes a header.
pub(super) fn header(
    comments: &[Comment],
    head: &Head,
    separator: Separator,
    wanted: &str,
) -> Vec<String> {
    let first = head.data.first().map_or(0, |row| row.line);
    let above = comments.iter().take_while(|(line, _)| *line < first);
    let mut readings =
        above.flat_map(|(_, text)| [Separator::Comma.split(text), separator.split(text)]);
    let is_wanted = |name: &&str| name.to_lowercase() == wanted.to_lowercase();
    let names = readings.find(|names| names.len() == head.width && names.iter().any(is_wanted));
    names.into_iter().flatten().map(str::to_owned).collect()
}
