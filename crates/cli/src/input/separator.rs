//! What stands between the cells of a text.

use anyhow::{Result, bail};
use clap::ValueEnum;

use super::cells::is_numeric;

/// The separator is found from the last few of so many rows. The first may be a title, with any marks in it.
pub(super) const ROWS: usize = 8193;
const SAMPLES: usize = 21;

/// The marks of all separators, for text whose own is not known.
pub(super) const MARKS: [char; 5] = ['\t', ';', '|', ',', ' '];

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Separator {
    Tab,
    Semicolon,
    Pipe,
    Comma,
    /// Any run of spaces and tabs
    Space,
}

impl Separator {
    pub fn mark(self) -> char {
        match self {
            Self::Tab => '\t',
            Self::Semicolon => ';',
            Self::Pipe => '|',
            Self::Comma => ',',
            Self::Space => ' ',
        }
    }

    /// The cells of a line, as if its quotes enclosed nothing.
    pub fn split(self, line: &str) -> Vec<&str> {
        let cells: Vec<&str> = match self {
            Self::Space => line.split_whitespace().collect(),
            _ => line.split(self.mark()).collect(),
        };
        cells.into_iter().map(|cell| cell.trim().trim_matches('"')).collect()
    }

    /// The one that most rows hold. Where they hold several, a header decides.
    pub fn of(text: &str, comma_is_decimal: bool, last_may_be_short: bool) -> Result<Self> {
        let text = unquoted(text);
        let has_digit = |line: &&str| line.contains(|c: char| c.is_ascii_digit());
        let mut last: Vec<&str> = text.lines().rev().filter(has_digit).take(SAMPLES).collect();
        if last_may_be_short
            && last.len() > 1
            && is_numeric(last[0].trim())
            && !last[0].contains(',')
        {
            last = vec![last[1]];
        }
        if last.is_empty() {
            last.extend(text.lines().rev().find(|line| !line.is_empty()));
        }
        // A tab before the first cell is padding, unless other rows have a first cell before theirs.
        let has_tabs = text.lines().any(|line| line.trim().contains('\t'));
        if !has_tabs {
            last.iter_mut().for_each(|line| *line = line.trim_start());
        }
        let held: Vec<Self> = [Self::Tab, Self::Semicolon, Self::Pipe, Self::Comma]
            .into_iter()
            .filter(|&separator| !(comma_is_decimal && separator == Self::Comma))
            .filter(|own| 2 * last.iter().filter(|line| own.is_in(line)).count() > last.len())
            .collect();
        match held[..] {
            [] => Ok(Self::Space),
            [only] => Ok(only),
            _ => among(&held, &text, &last),
        }
    }

    fn is_in(self, line: &str) -> bool {
        match self {
            // A tab beside a comma or a semicolon is only padding.
            Self::Tab => line.contains('\t') && !line.contains(",\t") && !line.contains(";\t"),
            _ => line.contains(self.mark()),
        }
    }
}

/// `held` begins with the mark that is least often part of a cell.
fn among(held: &[Separator], text: &str, samples: &[&str]) -> Result<Separator> {
    let marks: Vec<char> = held.iter().map(|separator| separator.mark()).collect();
    let middle_width = |own: &Separator| {
        let mut widths: Vec<usize> = samples.iter().map(|row| own.split(row).len()).collect();
        widths.sort_unstable();
        (*own, widths[widths.len() / 2])
    };
    let widths: Vec<_> = held.iter().map(middle_width).collect();
    let heads = |line: &str| {
        widths.iter().find(|(own, width)| own.split(line).len() == *width).map(|(own, _)| *own)
    };
    let has_no_number = |line: &&str| !line.split(&marks[..]).any(|cell| is_numeric(cell.trim()));
    let by_header = text.lines().rev().filter(has_no_number).find_map(heads);

    // Under the first, the other marks may all be those of numbers and of prose.
    let is_plain = |cell: &&str| {
        is_numeric(cell) || cell.split(&marks[1..]).skip(1).all(|rest| rest.starts_with(' '))
    };
    let first_suits = held[0] == Separator::Tab
        || samples.iter().all(|row| held[0].split(row).iter().all(is_plain));
    match (by_header, first_suits) {
        (Some(separator), _) if separator == held[0] || !first_suits => Ok(separator),
        (None, true) => Ok(held[0]),
        _ => bail!(
            "its rows hold both {:?} and {:?}; say which stands between the cells with --separator",
            marks[0],
            marks[1]
        ),
    }
}

/// The text with each quoted cell cut to one character, which is a digit if it had any.
fn unquoted(mut text: &str) -> String {
    let mut plain = String::with_capacity(text.len());
    while let Some((before, rest)) = text.split_once('"') {
        plain.push_str(before);
        // A quote within a cell, as for inches, opens nothing. One after a quoted cell is an escape.
        let opens = plain
            .chars()
            .next_back()
            .is_none_or(|last| MARKS.contains(&last) || "\n\0".contains(last));
        text = match rest.split_once('"').filter(|_| opens) {
            Some((cell, after)) => {
                plain.push(if cell.contains(|c: char| c.is_ascii_digit()) { '0' } else { 'x' });
                plain.extend(after.starts_with('"').then_some('\0'));
                after
            }
            None => rest,
        };
    }
    plain + text
}
