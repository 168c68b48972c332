//! Lines that begin with `#`. Most are comments, but a label or a colour can begin so too.

use anyhow::{Result, bail};
use clap::ValueEnum;

use super::cells::is_numeric;
use super::head::Head;
use super::layout::shortened;
use super::separator::Separator;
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

/// What follows the `#`, if this is a comment. Spreadsheets write failed cells as `#N/A` and the
/// like, and a cell may be a lone `#`.
pub(super) fn comment_in(line: &str, choice: Option<Comments>) -> Option<&str> {
    const FAILED_CELLS: [&str; 10] =
        ["N/A", "NV", "VALUE!", "DIV/0!", "REF!", "NUM!", "NAME?", "NULL!", "ERROR!", "SPILL!"];
    line.trim_start().strip_prefix('#').filter(|rest| {
        !(rest.starts_with([',', ';', '|'])
            || FAILED_CELLS.iter().any(|failed| rest.starts_with(failed))
            || (choice == Some(Comments::Read) && !is_spaced(rest)))
    })
}

fn is_spaced(comment: &str) -> bool {
    comment.chars().next().is_none_or(char::is_whitespace)
}

/// A comment below the header that has the table's form is an error, or with a space after its `#` a note.
pub(super) fn doubt(
    comments: &[Comment],
    head: &Head,
    separator: Separator,
    name: &str,
) -> Result<()> {
    let header = head.above.last().filter(|_| !head.names.is_empty()).map_or(0, |row| row.line);
    let is_row = |(line, text): &&Comment| {
        let cells = match head.is_empty() {
            true => text.split([',', ';', '|', '\t', ' ']).collect(),
            false => separator.split(text),
        };
        *line > header
            && (cells.len() >= head.width && head.width > 1 || head.is_empty())
            && cells.iter().skip(1).any(|cell| is_numeric(cell))
            && (separator != Separator::Space || head.is_empty() || cells.len() == head.width)
    };
    let rows = || comments.iter().filter(is_row);
    if let Some((line, text)) = rows().find(|(_, text)| !is_spaced(text)) {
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

/// The names in the last comment above the data, where `numpy.savetxt` puts its header.
pub(super) fn header(comments: &[Comment], head: &Head, separator: Separator) -> Vec<String> {
    let first = head.data.first().map_or(0, |row| row.line);
    let last = comments.iter().rfind(|(line, _)| *line < first);
    let names =
        last.map(|(_, text)| separator.split(text)).filter(|names| names.len() == head.width);
    names.into_iter().flatten().map(str::to_owned).collect()
}
