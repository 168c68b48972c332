//! Takes the lines that are no rows out of a text. Inside a quoted cell, every line belongs to it.

use super::Options;
use super::comments::{Comment, comment_in, without_remark};
use super::rows::Quotes;

/// Where a character stands in its cell, as the csv crate sees it.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Start,
    Plain,
    Quoted,
    AfterQuote,
}

/// The text with `\n` after each line, and with those that are skipped, blank or comments left
/// empty; and the comments. A cell begins after any of `marks`. It ends after `most_rows` lines
/// that are not empty.
pub(super) fn cleaned<'a>(
    whole: &'a str,
    options: &Options,
    marks: &[char],
    mut most_rows: usize,
) -> (String, Vec<Comment<'a>>) {
    let (mut text, mut comments) = (String::with_capacity(whole.len() + 2), Vec::new());
    let lines =
        whole.split('\n').flat_map(|line| line.strip_suffix('\r').unwrap_or(line).split('\r'));
    let mut is_quoted = false;
    for (index, line) in lines.enumerate() {
        let start = text.len();
        if is_quoted {
            is_quoted = push_quoting(&mut text, line, Place::Quoted, marks);
        } else if index < options.skip || line.trim().is_empty() {
        } else if let Some(comment) = comment_in(line, options.comments) {
            comments.push((index + 1, comment));
        } else if line.contains('"') && options.quotes != Some(Quotes::Ignore) {
            is_quoted = push_quoting(&mut text, without_remark(line), Place::Start, marks);
        } else {
            text.push_str(without_remark(line));
        }
        most_rows -= usize::from(text.len() > start);
        text.push('\n');
        if most_rows == 0 {
            break;
        }
    }
    (text, comments)
}

/// Adds a line without the padding before its quoted cells, and tells whether it ends in one.
fn push_quoting(text: &mut String, line: &str, mut place: Place, marks: &[char]) -> bool {
    for c in line.chars() {
        if (place, c) == (Place::Start, '"') && !marks.contains(&' ') {
            text.truncate(text.trim_end_matches(' ').len());
        }
        place = match (place, c) {
            (Place::Quoted, '"') => Place::AfterQuote,
            (Place::Quoted, _) | (Place::Start | Place::AfterQuote, '"') => Place::Quoted,
            (Place::Start, ' ') => Place::Start,
            _ if marks.contains(&c) => Place::Start,
            _ => Place::Plain,
        };
        text.push(c);
    }
    place == Place::Quoted
}
