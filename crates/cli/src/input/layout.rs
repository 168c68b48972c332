//! Tells a text's title and header from its data, and gathers the cells that a job wants.

use std::ops::ControlFlow;

use anyhow::{Result, anyhow, bail};
use cl_actors_kernels::Layout;

use super::cells::{Cells, Decimal, is_numeric};
use super::reader::{Size, Source};
use super::rows::{Separator, Text};
use super::{Column, Options, Wanted};
use crate::array::Type;

/// The data must begin within so many rows.
const ROWS_TO_LOOK_AT: usize = 64;

struct Row {
    line: usize,
    cells: Vec<String>,
}

impl Row {
    /// Spreadsheets pad a short row with empty cells.
    fn width(&self) -> usize {
        self.cells.iter().rposition(|cell| !cell.is_empty()).map_or(1, |last| last + 1)
    }

    fn has_number(&self) -> bool {
        self.cells.iter().any(|cell| is_numeric(cell))
    }

    fn has_word(&self) -> bool {
        self.cells.iter().any(|cell| is_word(cell))
    }
}

/// Text that is neither a number, nor a slip in typing one, nor the mark of a missing one.
fn is_word(cell: &str) -> bool {
    const MISSING: [&str; 6] = ["na", "n/a", "null", "none", "nil", "missing"];
    let letters = || cell.chars().filter(|c| c.is_alphabetic());
    let has_digit = cell.contains(|c: char| c.is_ascii_digit());
    let is_slip = has_digit
        && (letters().all(|c| "OolI".contains(c))
            || (!cell.starts_with(char::is_alphabetic) && letters().count() <= 3));
    letters().count() > 0
        && !is_numeric(cell)
        && !is_slip
        && !cell.starts_with('#')
        && !MISSING.contains(&cell.to_lowercase().as_str())
}

pub(super) fn read(
    whole: &str,
    name: &str,
    options: &Options,
    wanted: Wanted,
    like: Option<Type>,
) -> Result<Source> {
    let text = Text::new(
        whole,
        options.skip,
        options.separator,
        options.decimal == Some(Decimal::Comma),
        matches!(wanted, Wanted::Diagonals),
    );
    let mut head = Vec::new();
    text.each_row(|line, cells| {
        head.push(Row { line, cells: cells.iter().map(|&cell| cell.to_owned()).collect() });
        Ok(if head.len() < ROWS_TO_LOOK_AT {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        })
    })?;
    let named = match wanted {
        Wanted::Vector(column) => column,
        Wanted::VectorOr(column) => Some(column),
        Wanted::Table | Wanted::Diagonals => None,
    };
    let (above, data) = head.split_at(first_data_row(&head, named)?);
    let width = data
        .iter()
        .take(1)
        .chain(above.last().filter(|_| data.is_empty()))
        .map(Row::width)
        .max()
        .unwrap_or(1);
    let names = header(above, data, width, text.separator);
    let width = width.max(names.len());

    if let ([only], None, Separator::Comma) = (data, options.separator, text.separator)
        && names.is_empty()
        && is_numeric(&only.cells.join(","))
        && !whole.contains(", ")
    {
        bail!(
            "line {}: {:?} could be one number or several; pass --separator comma for several, or --separator space and --decimal for one",
            only.line,
            only.cells.join(",")
        );
    }
    let has_decimal_look = width == 2
        && text.separator == Separator::Comma
        && names.is_empty()
        && data.iter().all(|row| is_numeric(&row.cells.join(",")));
    let column = wanted.column(&names, data.len(), width).map_err(|error| {
        if has_decimal_look {
            anyhow!("{error}. If the commas mark decimals, pass --decimal comma")
        } else {
            error
        }
    })?;
    if has_decimal_look
        && matches!(wanted, Wanted::Table | Wanted::Diagonals)
        && options.separator.is_none()
        && !data.is_empty()
    {
        crate::note(format_args!(
            "{name}: its commas are taken to separate two columns, and not as decimal marks"
        ));
    }
    if let [first, rest @ ..] = data
        && names.is_empty()
        && !rest.is_empty()
        && is_pandas_header(first, rest)
    {
        let doubt = format!(
            "line {0} could be the header that pandas writes; pass over it with --skip {0}, or write its cells as floats",
            first.line
        );
        // A column of floats may well begin with a plain 0.
        if width == 1 { crate::note(format_args!("{name}: {doubt}")) } else { bail!(doubt) }
    }
    let first_line = data.first().map_or(usize::MAX, |row| row.line);
    let (mut cells, mut rows, mut total_line, mut open_line) = (Cells::default(), 0, None, None);
    text.each_row(|line, row| {
        if line >= first_line {
            total_line = ["total", "sum"]
                .iter()
                .any(|word| row[0].eq_ignore_ascii_case(word))
                .then_some(line);
            rows += 1;
            if let Some(line) = open_line {
                bail!("line {line}: a cell is missing; only the last row may lack its off-diagonal value");
            }
            if let (Wanted::Diagonals, [diagonal, spare @ ..], 2) = (wanted, row, width) && spare.iter().all(|cell| ["", "NA"].contains(cell)) {
                open_line = Some(line);
                [diagonal, "0"].iter().for_each(|cell| cells.push(line, cell));
                return Ok(ControlFlow::Continue(()));
            }
            if row.len() < width || row[width..].iter().any(|cell| !cell.is_empty()) {
                bail!(
                    "line {line} has {} cells, but the table has {width} columns: {:?}",
                    row.len(),
                    shortened(&row.join(" "))
                );
            }
            column
                .map_or(&row[..width], |column| &row[column..=column])
                .iter()
                .for_each(|cell| cells.push(line, cell));
        }
        Ok(ControlFlow::Continue(()))
    })?;
    if let Some(line) = total_line {
        crate::note(format_args!(
            "{name}: line {line} looks like a total, and is read like any other row"
        ));
    }
    let values = cells.parse(name, options, like, text.separator)?;
    // A header that the user picked a name from is no news.
    let silent = usize::from(
        named.is_some_and(|Column(name)| name.parse::<usize>().is_err()) && column.is_some(),
    );
    for row in &above[..above.len() - silent] {
        crate::note(format_args!(
            "{name}: line {} is taken as a heading: {:?}",
            row.line,
            shortened(row.cells.join(" ").trim())
        ));
    }
    let columns = if rows == 0 { 0 } else { column.map_or(width, |_| 1) };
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

/// The integers from 0 on, above nothing but floats.
fn is_pandas_header(first: &Row, rest: &[Row]) -> bool {
    let is_float = |cell: &String| {
        cell.is_empty() || !cell.trim_start_matches('-').bytes().all(|byte| byte.is_ascii_digit())
    };
    first.cells.iter().enumerate().all(|(index, cell)| *cell == index.to_string())
        && rest.iter().flat_map(|row| &row.cells).all(is_float)
}

pub(super) fn shortened(text: &str) -> String {
    text.char_indices().nth(60).map_or(text.to_owned(), |(end, _)| format!("{}...", &text[..end]))
}

/// The names in the last row above the data, if they are one for each column.
fn header(above: &[Row], data: &[Row], width: usize, separator: Separator) -> Vec<String> {
    match above.last() {
        Some(row) if width == 1 && separator == Separator::Space => vec![row.cells.join(" ")],
        // A last column can be empty in the first row.
        Some(row)
            if row.width() == width
                || data
                    .first()
                    .is_some_and(|first| (width..=first.cells.len()).contains(&row.width())) =>
        {
            row.cells[..row.width()].to_vec()
        }
        _ => Vec::new(),
    }
}

/// How many rows stand above the data. The last rows with numbers show what data looks like.
fn first_data_row(head: &[Row], named: Option<&Column>) -> Result<usize> {
    let with_numbers: Vec<&Row> = head.iter().filter(|row| row.has_number()).collect();
    let samples = &with_numbers[with_numbers.len().saturating_sub(1) / 2..];
    // The last row may be cut short, so the one before it is asked, unless that could be a title.
    let typical = match samples {
        [.., before, _] if with_numbers.len() > 2 || !before.has_word() => Some(before),
        _ => samples.last(),
    };
    let Some(width) = typical.map(|row| row.cells.len()) else {
        return match head {
            [] => Ok(0),
            [only] if named.is_some() && only.has_word() => Ok(1),
            [first, ..] => bail!(
                "line {}: {:?} is not a number, and no row of numbers follows",
                first.line,
                shortened(&first.cells.join(" "))
            ),
        };
    };
    let holds_numbers = |column: usize| {
        2 * samples
            .iter()
            .filter(|row| row.cells.get(column).is_some_and(|cell| is_numeric(cell)))
            .count()
            >= samples.len()
    };
    let numeric: Vec<usize> = (0..width).filter(|&column| holds_numbers(column)).collect();

    // A row with the column's name in it is the header, whatever else stands in or above it.
    if let Some(Column(name)) =
        named.filter(|Column(name)| !name.parse().is_ok_and(|number: usize| number <= width))
    {
        let names_it = |row: &Row| {
            row.cells.len() == width
                && numeric
                    .iter()
                    .any(|&column| row.cells[column].to_lowercase() == name.to_lowercase())
        };
        let mut headings =
            head.iter().enumerate().take_while(|(index, row)| row.has_word() || *index == 0);
        if let Some((index, _)) = headings.find(|(index, row)| {
            names_it(row) && (*index == 0 || !is_numeric(name) || !head[index - 1].has_number())
        }) {
            return Ok(index + 1);
        }
    }
    let mut has_header = false;
    for (index, row) in head.iter().enumerate() {
        let cells = || numeric.iter().filter_map(|&column| row.cells.get(column));
        let fits = row.cells.len() == width || row.width() == width;
        let is_heading = if fits {
            cells().any(|cell| is_word(cell)) && !cells().any(|cell| is_numeric(cell))
        } else {
            row.has_word() && !is_numeric(&row.cells[0])
        };
        let is_padded_title = row.width() == 1 && width > 1 && row.has_word();
        // A spreadsheet of one column saves the empty row under a title as "".
        let is_gap = row.cells == [""] && head.get(index + 1).is_some_and(Row::has_word);
        if is_gap || ((is_heading || is_padded_title) && !has_header) {
            has_header |= width > 1 && row.width() == width;
            continue;
        }
        if has_header && row.has_number() {
            return Ok(index);
        }
        if fits && cells().any(|cell| !cell.is_empty() && !is_numeric(cell))
            || !row.has_number()
            || row.cells[0].is_empty() && numeric.first() == Some(&0)
        {
            bail!(
                "line {0}: {1:?} could be a header, or data with a mistyped or missing number; mend it, or pass over it with --skip {0}",
                row.line,
                shortened(&row.cells.join(" "))
            );
        }
        return Ok(index);
    }
    bail!("line {}: no row of plain numbers was found from here on", head[0].line)
}
