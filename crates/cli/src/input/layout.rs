//! Gathers the cells of a text that a job wants, and says where its layout is in doubt.

use std::ops::ControlFlow;

use anyhow::{Result, anyhow, bail};
use cl_actors_kernels::Layout;
use cl_actors_service::DataType;

use super::cells::{Cells, is_numeric};
use super::comments::Comments;
use super::head::{Head, Row};
use super::reader::{Size, Source};
use super::rows::Text;
use super::separator::Separator;
use super::{Column, Options, Wanted, comments, numbered, totals};
use crate::note;

/// Further headings are only counted.
const MOST_NOTES: usize = 5;

pub(super) fn read(
    whole: &str,
    name: &str,
    options: &Options,
    wanted: Wanted,
    like: Option<DataType>,
) -> Result<Source> {
    let diagonals = matches!(wanted, Wanted::Diagonals);
    let text = Text::new(whole, options, diagonals)?;
    let mut head = Head::of(&text, wanted.named(), options.no_header)?;
    if options.comments != Some(Comments::Skip) {
        comments::doubt(&text.comments, &head, text.separator, name)?;
    }
    let named = wanted.named().filter(|Column(name)| name.parse::<usize>().is_err());
    let has_header = !head.names.is_empty();
    if let Some(Column(wanted)) = named.filter(|_| !has_header) {
        head.names = comments::header(&text.comments, &head, text.separator, wanted);
        let has_it = |row: &&Row| row.cells.iter().any(|cell| cell.eq_ignore_ascii_case(wanted));
        // R leaves out the name of a first column of row names.
        if let Some(row) = head.above.last().filter(has_it).filter(|_| head.names.is_empty()) {
            bail!(
                "line {} has {} names, but the table has {} columns; give the column's number",
                row.line,
                row.cells.len(),
                head.width
            );
        }
    }

    let commas_may_be_marks = text.separator == Separator::Comma
        && head.names.is_empty()
        && head.data.iter().all(|row| is_numeric(&row.cells.join(",")));
    if commas_may_be_marks && options.separator.is_none() {
        doubt_commas(&head, whole, name, wanted)?;
    }
    let column = wanted.column(&head.names, head.data.len(), head.width).map_err(|error| {
        match commas_may_be_marks && head.width == 2 {
            true => anyhow!("{error}. If the commas mark decimals, pass --decimal comma"),
            false => error,
        }
    })?;
    if !options.no_header {
        numbered::doubt(&head, name)?;
    }

    let (cells, rows) = gather(&text, &head, name, options, column, diagonals)?;
    let values = cells.parse(name, options, like, text.separator)?;
    // A header that the user picked a name from is no news.
    let is_picked_by_name = column.is_some() && named.is_some() && has_header;
    note_headings(&head.above[..head.above.len() - usize::from(is_picked_by_name)], name);
    if rows == 0 {
        note(format_args!("{name} holds no values"));
    }
    let columns = if rows == 0 { 0 } else { column.map_or(head.width, |_| 1) };
    Ok(Source::of(
        values,
        Size {
            rows,
            columns,
            layout: Layout::RowMajor,
            is_flat: false,
            is_picked: column.is_some(),
        },
    ))
}

/// For rows that would also be single numbers, if their commas were marks.
fn doubt_commas(head: &Head, whole: &str, name: &str, wanted: Wanted) -> Result<()> {
    let takes_first = wanted.named().is_some_and(|Column(name)| name == "1");
    match &head.data[..] {
        [only] if !whole.contains(", ") => bail!(
            "line {}: {:?} could be one number or several; pass --separator comma for several, or --separator space and --decimal for one",
            only.line,
            only.cells.join(",")
        ),
        [first, ..] if takes_first && !head.above.is_empty() => bail!(
            "line {}: {:?} could be one number, as the heading has one cell, or several; pass --separator comma for several, or --separator space and --decimal for one",
            first.line,
            first.cells.join(",")
        ),
        [_, ..]
            if takes_first
                || head.width == 2 && matches!(wanted, Wanted::Table | Wanted::Diagonals) =>
        {
            note(format_args!(
                "{name}: its commas are taken to separate columns, and not as the marks of a number"
            ));
        }
        _ => {}
    }
    Ok(())
}

/// The cells of one column or of all, and the number of rows.
fn gather(
    text: &Text,
    head: &Head,
    name: &str,
    options: &Options,
    column: Option<usize>,
    last_may_be_short: bool,
) -> Result<(Cells, usize)> {
    let (first_line, width) = (head.data.first().map_or(usize::MAX, |row| row.line), head.width);
    let (mut cells, mut rows, mut open_line) = (Cells::default(), 0, None);
    let (mut next_line, mut gap) = (first_line, None);
    let is_comment =
        |line: &usize| text.comments.binary_search_by_key(line, |&(own, _)| own).is_ok();
    text.each_row(|line, row| {
        if width == 1 && line >= first_line {
            gap = gap.or_else(|| (next_line..line).find(|line| !is_comment(line)));
            next_line = line + 1;
        }
        if line < first_line || totals::is_skipped(row, line, options.totals)? {
            return Ok(ControlFlow::Continue(()));
        } else if let Some(line) = open_line {
            bail!(
                "line {line}: a cell is missing; only the last row may lack its off-diagonal value"
            );
        }
        rows += 1;
        if last_may_be_short && width == 2 && row[1..].iter().all(|cell| ["", "NA"].contains(cell))
        {
            open_line = Some(line);
            [row[0], "0"].iter().for_each(|cell| cells.push(line, cell));
        } else if row.len() < width || row[width..].iter().any(|cell| !cell.is_empty()) {
            bail!(
                "line {line} has {} cells, but the table has {width} columns: {:?}",
                row.len(),
                shortened(&row.join(" "))
            );
        } else {
            row[column.map_or(0..width, |column| column..column + 1)]
                .iter()
                .for_each(|cell| cells.push(line, cell));
        }
        Ok(ControlFlow::Continue(()))
    })?;
    // In a single column, a missing value looks the same.
    if let Some(line) = gap {
        note(format_args!(
            "{name}: empty rows between its values are passed over, the first in line {line}"
        ));
    }
    Ok((cells, rows))
}

fn note_headings(headings: &[Row], name: &str) {
    for row in headings.iter().take(MOST_NOTES) {
        note(format_args!(
            "{name}: line {} is taken as a heading: {:?}",
            row.line,
            shortened(row.cells.join(" ").trim())
        ));
    }
    if let Some([.., last]) = headings.get(MOST_NOTES..) {
        note(format_args!("{name}: so is all that follows, up to line {}", last.line));
    }
}

pub(super) fn shortened(text: &str) -> String {
    text.char_indices().nth(60).map_or(text.to_owned(), |(end, _)| format!("{}...", &text[..end]))
}
