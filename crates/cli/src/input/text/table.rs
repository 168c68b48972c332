//! Decides a text's dialect, its header and the columns to read, once and from its head.

use std::ops::Range;

use anyhow::{Result, anyhow, bail, ensure};

use super::guess::doubts::Doubts;
use super::guess::header::{self, Header, HeaderKind};
use super::guess::layout::TableLayout;
use super::guess::lookalikes::{self, RowPattern};
use super::guess::{marks, separator, totals};
use super::questions::{QUOTE_OR_ROWS, comment_or_row, number_or_cells};
use super::syntax::choices::{Choices, Quotes, Separator, Treatment};
use super::syntax::dialect::Dialect;
use super::syntax::head::{Head, HeadRow, MOST_ROWS, notes_on};
use super::syntax::lines::{prepare, remark_in};
use super::syntax::number::{Decimal, has_digit, holds_number, is_number};
use super::syntax::row::OwnedRow;
use crate::input::wanted::{Column, Wanted};

pub struct Table {
    pub dialect: Dialect,
    /// The offset and the line number at which the headings end.
    pub start: usize,
    pub start_line: usize,
    /// The offset and the line number of the first data row.
    pub first: usize,
    pub first_line: usize,
    pub has_header: bool,
    pub width: usize,
    pub pattern: RowPattern,
    /// The columns to read.
    pub columns: Range<usize>,
    pub is_picked: bool,
    /// A name for each column. It is empty if there is no header.
    pub names: Vec<String>,
    /// The columns in which "Total" is no label, since every row of the head has it there.
    pub unlabelled: Vec<usize>,
    /// Whether a cell of the head takes several lines.
    pub has_long_rows: bool,
    /// The decimal mark to try first.
    pub usual_mark: Decimal,
    /// Whether an empty line could be a missing value, as a spreadsheet saves one in a single
    /// column.
    pub has_empty_gaps: bool,
    /// The head's data rows.
    pub rows: Vec<OwnedRow>,
    pub notes: Vec<String>,
}

impl Table {
    /// Decides from the head in `bytes`, which is the whole text if `is_whole`. `skipped` ends with
    /// the lines that `--skip` passed over.
    pub fn of(
        [mut bytes, mut skipped]: [Vec<u8>; 2],
        is_whole: bool,
        choices: &Choices,
        wanted: Wanted,
    ) -> Result<Self> {
        bytes.truncate(lookalikes::above_footer(&bytes));
        let dialect = Dialect::new(separator_of(&bytes, choices, wanted)?, choices);
        prepare(&mut bytes, dialect);
        prepare(&mut skipped, dialect);
        let skip = choices.skip.unwrap_or(0);
        let (head, skipped) =
            (Head::read(&bytes, dialect, skip), Head::read(&skipped, dialect, 0).rows);
        let layout = TableLayout::of(&head.rows);

        let name = wanted.column().filter(|own| own.number().is_none_or(|own| own > layout.cells));
        let name = name.and_then(Column::name).map(str::to_lowercase);
        let mut header = Header::find(&head, &layout, &skipped, name.as_deref());
        header.complete(&head, &layout, choices, wanted.column().is_none())?;
        let Header { above, kind, mut names } = header;
        let (above, data) = head.rows.split_at(above);
        if layout.numeric.is_empty() {
            check_without_numbers(&head, data, kind, choices, wanted)?;
        }

        // Without a header, only the later rows show a last column that is empty at first.
        let alike = data.iter().filter(|row| names.is_empty() && row.len() == layout.cells);
        let width = alike.map(|row| row.filled()).fold(layout.width.max(names.len()), usize::max);
        // A header that `--skip` has passed over still shows which columns have no name.
        let labels = match (choices.row_labels, skipped.iter().find(|row| layout.is_full(row))) {
            (Some(Treatment::Read), _) => 0,
            (_, Some(header)) if names.is_empty() => header::labels(&header.names()),
            _ => header::labels(&names),
        };
        let labels =
            labels.max((choices.row_labels == Some(Treatment::Skip)).into()).min(width - 1);
        names.resize(if names.is_empty() { 0 } else { width }, String::new());

        let commas_may_be_marks = (dialect.separator, choices.separator)
            == (Separator::Comma, None)
            && names.is_empty()
            && !data.is_empty()
            && data.iter().all(|row| is_number(row.text));
        let may_be_one_vector = commas_may_be_marks && matches!(wanted, Wanted::Vectors(None));
        ensure!(!may_be_one_vector, number_or_cells(&data[0]));
        let picked = wanted.pick(&names, if is_whole { data.len() } else { 2 }, width, labels);
        let picked = picked.map_err(|error| match commas_may_be_marks && width == 2 {
            true => anyhow!("{error}. If the commas mark decimals, pass --decimal comma"),
            false if head.rows.is_empty() && skip > 0 => {
                anyhow!("it has no rows below line {skip}")
            }
            false if head.rows.is_empty() => anyhow!("it has no rows and no header"),
            false => error,
        })?;
        let columns = picked.map_or(labels..width, |column| column..column + 1);

        let pattern =
            RowPattern { separator: dialect.separator, width, numeric: layout.numeric.clone() };
        for row in above.iter().filter(|row| row.lines > 1 && choices.quotes.is_none()) {
            ensure!(
                !(row.has_stray_quote || pattern.encloses_rows(row.text)),
                "line {}: {}",
                row.line,
                QUOTE_OR_ROWS
            );
        }
        let doubts = Doubts { above, data, kind, layout: &layout, columns: columns.clone() };
        doubts.headings()?;
        // A header in which the user named a column needs no note.
        let mut notes = notes_on(&above[..above.len() - usize::from(kind == HeaderKind::Named)]);
        notes.extend(if commas_may_be_marks { doubts.commas()? } else { None });
        notes.extend(if choices.no_header { None } else { doubts.first_row()? });
        if labels > 0 && picked.is_none() && choices.row_labels.is_none() {
            notes.push(
                "its unnamed first column labels the rows; --row-labels read would keep it".into(),
            );
        }

        let is_constant = |&column: &usize| {
            data.len() > 1
                && data.iter().all(|row| totals::is_label(row.cell(column), totals::IN_ANY_CELL))
        };
        let (start, start_line) =
            above.last().map_or((0, skip + 1), |row| (row.extent.end, row.line + row.lines));
        let (first, first_line) =
            data.first().map_or((start, start_line), |row| (row.extent.start, row.line));
        let others = layout.numeric.iter().filter(|at| !columns.contains(at));
        let others = others.flat_map(|&at| data.iter().map(move |row| row.cell(at)));
        // Python's csv module can end each line twice on Windows.
        let is_doubled = memchr::memmem::find(&bytes, b"\r\r\n").is_some();
        Ok(Self {
            usual_mark: marks::usual(dialect.separator, others),
            has_empty_gaps: layout.cells == 1 && !is_doubled,
            rows: data.iter().map(|row| row.owned()).collect(),
            dialect,
            start,
            start_line,
            first,
            first_line,
            has_header: matches!(kind, HeaderKind::Named | HeaderKind::Guessed),
            width,
            pattern,
            columns,
            is_picked: picked.is_some(),
            names,
            unlabelled: (0..width).filter(is_constant).collect(),
            has_long_rows: head.rows.iter().any(|row| row.lines > 1),
            notes,
        })
    }
}

/// The separator that the user chose, or else the one in the head's lines outside comments.
fn separator_of(head: &[u8], choices: &Choices, wanted: Wanted) -> Result<Separator> {
    if let Some(separator) = choices.separator {
        return Ok(separator);
    }
    let dialect = Dialect::new(Separator::Space, choices);
    let lines = head.split(|byte| b"\n\r".contains(byte));
    let lines =
        lines.filter(|line| !line.trim_ascii().is_empty() && dialect.comment_in(line).is_none());
    let lines = lines.map(|line| &line[..remark_in(line).unwrap_or(line.len())]);
    let mut left = MOST_ROWS;
    let lines = lines.take_while(|line| {
        left.checked_sub(has_digit(line).into()).map(|own| left = own).is_some()
    });
    let mut text = lines.collect::<Vec<_>>().join(&b'\n');
    text.retain(|&byte| byte != b'"' || choices.quotes != Some(Quotes::Ignore));
    separator::of(
        &text,
        choices.decimal != Some(Decimal::Comma),
        matches!(wanted, Wanted::Diagonals),
    )
}

/// Fails for a head with no number, unless it is empty, is a lone header, or has the wanted name.
fn check_without_numbers(
    head: &Head,
    data: &[HeadRow],
    kind: HeaderKind,
    choices: &Choices,
    wanted: Wanted,
) -> Result<()> {
    let dialect = Dialect::new(head.separator, choices);
    let is_row = |(_, text): &&(usize, Vec<u8>)| dialect.has_row_form(text) && holds_number(text);
    if let Some((line, text)) =
        head.comments.iter().find(is_row).filter(|_| choices.comments.is_none())
    {
        bail!("line {line}: {}", comment_or_row(text));
    }
    let [first, rest @ ..] = &head.rows[..] else { return Ok(()) };
    if data.is_empty()
        && kind != HeaderKind::Named
        && !(rest.is_empty() && wanted.column().is_some())
    {
        match rest.iter().find(|row| has_digit(row.text)) {
            Some(row) => bail!("{} is no plain number; numbers must be without units", row.cited()),
            None => bail!("{} is no number, and nor is any line below it", first.cited()),
        }
    }
    Ok(())
}
