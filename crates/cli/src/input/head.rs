//! Tells a text's title and header from its data.

use std::ops::ControlFlow;

use anyhow::{Result, bail};

use super::Column;
use super::cells::is_numeric;
use super::layout::shortened;
use super::rows::Text;
use super::separator::Separator;

/// So many rows that look like data settle where it begins, however many stand above them.
const SAMPLES: usize = 64;

/// Where every row has words beside its numbers, so many must do.
const WORDY_SAMPLES: usize = 4096;

/// A text's first rows.
pub struct Head {
    /// The title and the header.
    pub above: Vec<Row>,
    /// The first rows of the data.
    pub data: Vec<Row>,
    pub names: Vec<String>,
    pub width: usize,
}

impl Head {
    pub fn of(text: &Text, named: Option<&Column>, no_header: bool) -> Result<Self> {
        let (mut above, mut plain, mut with_numbers) = (Vec::new(), 0, 0);
        text.each_row(|line, cells| {
            let row = Row { line, cells: cells.iter().map(|&cell| cell.to_owned()).collect() };
            with_numbers += usize::from(row.has_number());
            plain += usize::from(row.has_number() && !row.has_word());
            above.push(row);
            // Only the later half of the rows with numbers is asked what data looks like.
            let is_enough =
                (plain >= SAMPLES && 2 * plain > with_numbers) || with_numbers >= WORDY_SAMPLES;
            Ok(if is_enough { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        let data = above.split_off(first_data_row(&above, named, no_header)?);
        let width = data.first().or(above.last()).map_or(1, Row::width);
        let names = header(&above, &data, width, text.separator);
        // With no names to tell, a last column that is empty at first shows in the later rows.
        let alike =
            data.iter().filter(|row| names.is_empty() && row.cells.len() == data[0].cells.len());
        let width = alike.map(Row::width).fold(width.max(names.len()), usize::max);
        Ok(Self { width, above, data, names })
    }

    pub fn is_empty(&self) -> bool {
        self.above.is_empty() && self.data.is_empty()
    }
}

pub struct Row {
    pub line: usize,
    pub cells: Vec<String>,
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
fn first_data_row(head: &[Row], named: Option<&Column>, no_header: bool) -> Result<usize> {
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
            [first, ..] => {
                let has_digit =
                    |row: &&Row| row.cells.concat().contains(|c: char| c.is_ascii_digit());
                let row = head.iter().skip(1).find(has_digit).unwrap_or(first);
                bail!(
                    "line {}: {:?} holds no plain number, and nor does any other row{}",
                    row.line,
                    shortened(&row.cells.join(" ")),
                    if has_digit(&row) { "; numbers must be without units" } else { "" }
                )
            }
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
        if (has_header || no_header) && row.has_number() {
            return Ok(index);
        }
        if fits && cells().any(|cell| !cell.is_empty() && !is_numeric(cell))
            || !row.has_number()
            || row.cells[0].is_empty() && numeric.first() == Some(&0)
        {
            bail!(
                "line {0}: {1:?} could be a header, or data with a mistyped or missing number; mend it, pass over it with --skip {0}, or keep it with --no-header",
                row.line,
                shortened(&row.cells.join(" "))
            );
        }
        return Ok(index);
    }
    bail!("line {}: no row of plain numbers was found from here on", head[0].line)
}
