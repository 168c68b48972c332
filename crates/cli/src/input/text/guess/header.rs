//! Tells a text's title and header from its data.

use anyhow::{Result, ensure};

use super::shape::{Shape, is_word};
use crate::input::text::syntax::choices::{Choices, Separator, Treatment};
use crate::input::text::syntax::head::{Head, HeadRow, name};
use crate::input::text::syntax::number::is_number;

pub struct Header {
    /// How many of the head's rows stand above the data.
    pub above: usize,
    pub kind: HeaderKind,
    pub names: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HeaderKind {
    /// The last row above the data holds the name that the user gave.
    Named,
    /// The last row above the data has words where the data has numbers.
    Guessed,
    /// A skipped line or a comment holds the name.
    Elsewhere,
    Absent,
}

impl Header {
    /// Finds the header. `skipped` holds the last rows that `--skip` passed over, and `wanted` is
    /// the column's name in lower case.
    pub fn find(head: &Head, shape: &Shape, skipped: &[HeadRow], wanted: Option<String>) -> Self {
        let (rows, is_single) = (&head.rows, shape.cells == 1);
        let names =
            |row: &HeadRow| if is_single { vec![row.names().join(" ")] } else { row.names() };
        let has_it = |all: &Vec<String>| all.iter().any(|own| Some(own.to_lowercase()) == wanted);
        let may_head =
            |row: &HeadRow| is_single || shape.is_full(row) || row.len() + 1 == shape.cells;
        let first_full = rows.iter().position(|row| shape.is_full(row));
        // A name such as 2024 could be a value in any later row.
        let is_value = wanted.as_ref().is_none_or(|name| is_number(name.as_bytes()));
        let searched = if is_value { first_full.map_or(0, |at| at + 1) } else { rows.len() };
        if let Some(at) =
            rows[..searched].iter().position(|row| may_head(row) && has_it(&names(row)))
        {
            return Self { above: at + 1, kind: HeaderKind::Named, names: names(&rows[at]) };
        }
        // `numpy.savetxt` writes the header as a comment.
        let splits = |text| [Separator::Comma, head.separator].map(|own| own.split(text));
        let in_comments = head.comments.iter().flat_map(|(_, text)| splits(text));
        let in_comments = in_comments.map(|cells| cells.into_iter().map(name).collect());
        let mut others = skipped.iter().rev().map(names).chain(in_comments);
        let other = others.find(|own| !is_value && own.len() == shape.width && has_it(own));
        // A lone word may be the label of a row with gaps, unless it is set apart or stands above numbers.
        let is_apart = |row: &HeadRow| first_full.is_some_and(|at| row.empties < rows[at].empties);
        let is_lone = |row: &HeadRow| row.filled() == 1 && shape.width > 1 && is_word(row.cell(0));
        let is_title = |row| is_lone(row) && (is_apart(row) || shape.numeric.first() == Some(&0));
        let above = rows.iter().take_while(|row| !shape.fits(row) || is_title(row)).count();
        match (other, guess(rows, shape, first_full)) {
            (Some(names), _) => Self { above, kind: HeaderKind::Elsewhere, names },
            (_, Some(at)) => {
                Self { above: at + 1, kind: HeaderKind::Guessed, names: names(&rows[at]) }
            }
            _ => Self { above, kind: HeaderKind::Absent, names: Vec::new() },
        }
    }

    /// Handles a header with too few names. R writes no name for its row labels, so one is added.
    /// Other such lines are errors if they could stand above numbers that the separator has split.
    pub fn complete(
        &mut self,
        head: &Head,
        shape: &Shape,
        choices: &Choices,
        is_table: bool,
    ) -> Result<()> {
        let ([.., last], data @ [first, ..]) = head.rows.split_at(self.above) else {
            return Ok(());
        };
        let is_comma = head.separator == Separator::Comma && choices.separator.is_none();
        let is_quoted = data.iter().chain([last]).all(|row| row.text.starts_with(b"\""));
        let is_counted = counts(data.iter().map(|row| row.cell(0)), 1);
        let is_r = is_quoted && (is_counted || !is_comma) && !last.cells().any(is_number);
        let is_one_short = last.filled() + 1 == shape.cells && last.len() < shape.cells;
        if is_one_short
            && choices
                .row_labels
                .map_or(is_r, |own| own == Treatment::Skip || self.kind == HeaderKind::Named)
        {
            self.names = [vec![String::new()], last.names()].concat();
            self.kind = if self.kind == HeaderKind::Named {
                HeaderKind::Named
            } else {
                HeaderKind::Guessed
            };
            return Ok(());
        }
        let may_label = is_one_short && is_table && (is_quoted || is_counted && data.len() > 1);
        let is_grouped = |row: &HeadRow| {
            (1..row.len()).any(|at| is_number(&[row.cell(at - 1), row.cell(at)].join(&b' ')))
        };
        let is_space = head.separator == Separator::Space && choices.separator.is_none();
        let may_split = last.len() < shape.width
            && (is_comma && last.filled() > 1
                || is_space && !is_table && data.iter().all(is_grouped));
        let is_doubtful = (may_label || may_split)
            && last.empties == first.empties
            && choices.row_labels.is_none();
        ensure!(
            !(is_doubtful || is_one_short && self.kind == HeaderKind::Named),
            "{} has too few names for the {} cells of the rows below. If a value holds the separator, as 1,234 or 1 234 may, put it in quotes. If a row's first cell is its label, as R writes it, pass --row-labels skip. If the line is a title and no header, pass --skip {}",
            last.cited(),
            shape.cells,
            last.line
        );
        Ok(())
    }
}

/// The header is the first full row, if it has words and no number where the data has numbers.
/// Above a single column, where a title is as wide, it is the last line of words.
fn guess(rows: &[HeadRow], shape: &Shape, first_full: Option<usize>) -> Option<usize> {
    if shape.width == 1 {
        // A spreadsheet of one column saves the empty row under a title as "".
        let is_heading = |at: usize| rows.get(at).is_some_and(|row| is_word(row.cell(0)));
        let ends = |&at: &usize| !(is_heading(at) || rows[at].filled() == 0 && is_heading(at + 1));
        return (0..rows.len()).find(ends).unwrap_or(rows.len()).checked_sub(1);
    }
    let row = &rows[first_full?];
    let cells = || shape.numeric.iter().map(|&column| row.cell(column));
    let is_numbered_by_pandas = row.cell(0).is_empty() && counts(row.cells().skip(1), 0);
    let has_words = cells().any(is_word) || shape.numeric.is_empty() && row.cells().all(is_word);
    first_full.filter(|_| is_numbered_by_pandas || has_words && !cells().any(is_number))
}

/// How many columns at the start hold the rows' labels. pandas and R give those no name, and pandas
/// reads that back as "Unnamed: 0".
pub fn labels(names: &[String]) -> usize {
    names.iter().position(|own| !own.is_empty() && !own.starts_with("Unnamed: ")).unwrap_or(0)
}

fn counts<'a>(cells: impl Iterator<Item = &'a [u8]>, first: usize) -> bool {
    cells.zip(first..).all(|(cell, number)| cell == number.to_string().as_bytes())
}
