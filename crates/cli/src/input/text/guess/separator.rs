//! Infers the separator between a text's cells.

use anyhow::{Result, bail, ensure};

use super::layout::SAMPLES;
use crate::input::text::syntax::choices::Separator::{self, *};
use crate::input::text::syntax::number::{has_digit, is_number};

/// The separator that most rows hold outside their quotes. If they hold several, the header
/// decides. `text` has neither comments nor empty lines.
pub fn of(text: &[u8], may_be_comma: bool, last_may_be_short: bool) -> Result<Separator> {
    let text = unquoted(text);
    let lines: Vec<&[u8]> = text.split(|&byte| byte == b'\n').rev().collect();
    let with_digits = lines.iter().copied().filter(|line| has_digit(line));
    let mut rows: Vec<_> = with_digits.skip(last_may_be_short.into()).take(SAMPLES).collect();
    rows.extend(lines.first().filter(|_| rows.is_empty()));

    // A tab beside a comma is padding. So is one before the first cell, unless a row has a cell there.
    let has_tabs = lines.iter().any(|line| line.trim_ascii().contains(&b'\t'));
    let holds = |own: Separator, row: &[u8]| match own {
        Tab if row.windows(2).any(|two| matches!(two, b",\t" | b";\t")) => false,
        Tab if !has_tabs => row.trim_ascii_start().contains(&b'\t'),
        _ => row.contains(&own.mark()) && (own != Comma || may_be_comma),
    };
    let mut held = vec![Tab, Semicolon, Pipe, Comma];
    held.retain(|&own| 2 * rows.iter().filter(|row| holds(own, row)).count() > rows.len());
    // Commas that stand only within numbers, as in `1,5 Bern`, may be their decimal marks.
    let is_in_numbers = |line: &&[u8]| {
        let (words, is_sound) =
            (Space.split(line), |own: &[u8]| is_number(own) && !own.ends_with(b","));
        !line.contains(&b',')
            || words.len() > 1 && words.iter().all(|own| !own.contains(&b',') || is_sound(own))
    };
    ensure!(
        held != [Comma] || !lines.iter().all(is_in_numbers),
        "its commas could be the marks of numbers that spaces separate; pass --separator space or --separator comma"
    );
    // Under a header such as `a,b`, a few rows with commas may be the only whole ones.
    let is_header =
        |line: &&[u8]| holds(Comma, line) && !has_digit(line) && !line.trim_ascii().contains(&b' ');
    ensure!(
        !(held.is_empty()
            && lines.iter().any(is_header)
            && rows.iter().any(|row| holds(Comma, row))),
        "its header has commas, but most rows have none; pass --decimal comma if they mark decimals, or --separator comma"
    );
    let [first, second, ..] = held[..] else { return Ok(held.pop().unwrap_or(Space)) };

    let is_mark = |byte: &u8| held.iter().any(|own| own.mark() == *byte);
    let width = |own: Separator, line| own.split(line).len();
    let heads =
        |line| held.iter().find(|&&own| width(own, line) == width(own, rows[rows.len() / 2]));
    let is_wordy = |line: &&[u8]| !line.split(is_mark).any(|cell| is_number(cell.trim_ascii()));
    // The first candidate is the least likely within a cell. It suits if the others then stand only
    // in numbers or prose.
    let is_prose = |cell: &[u8]| cell.split(is_mark).skip(1).all(|rest| rest.starts_with(b" "));
    let mut cells = rows.iter().flat_map(|row| first.split(row));
    let first_suits = first == Tab || cells.all(|cell| is_number(cell) || is_prose(cell));
    match (lines.iter().copied().filter(is_wordy).find_map(heads), first_suits) {
        (Some(&separator), _) if separator == first || !first_suits => Ok(separator),
        (None, true) => Ok(first),
        _ => {
            let [first, second] = [first, second].map(|own| own.mark() as char);
            bail!(
                "its rows hold both {first:?} and {second:?}; say which stands between the cells with --separator"
            )
        }
    }
}

/// The text with each quoted cell cut to one character, which is a digit if it had any.
fn unquoted(text: &[u8]) -> Vec<u8> {
    let (mut plain, mut parts) = (Vec::new(), text.split(|&byte| byte == b'"').peekable());
    while let Some(part) = parts.next() {
        plain.extend(part);
        // A quote within a cell, as for inches, opens nothing. One right after a quoted cell is an escape.
        let opens = part.last().is_none_or(|last| b"\n\t;|, ".contains(last));
        match (parts.next_if(|_| opens), parts.peek()) {
            (Some(cell), Some(_)) => plain.push(if has_digit(cell) { b'0' } else { b'x' }),
            (unclosed, _) => plain.extend(unclosed.unwrap_or_default()),
        }
    }
    plain
}
