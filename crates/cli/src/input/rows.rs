//! Splits a text into rows of cells.

use std::ops::ControlFlow;

use anyhow::Result;
use clap::ValueEnum;

use super::cells::is_numeric;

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
    fn byte(self) -> u8 {
        match self {
            Self::Tab => b'\t',
            Self::Semicolon => b';',
            Self::Pipe => b'|',
            Self::Comma => b',',
            Self::Space => b' ',
        }
    }
}

/// A text whose lines end in `\n`, with those that are skipped, blank or comments left empty.
pub struct Text {
    text: String,
    pub separator: Separator,
}

impl Text {
    pub fn new(
        whole: &str,
        skip: usize,
        separator: Option<Separator>,
        comma_is_decimal: bool,
        last_may_be_short: bool,
    ) -> Self {
        let mut text = String::with_capacity(whole.len() + 1);
        let lines =
            whole.split('\n').flat_map(|line| line.strip_suffix('\r').unwrap_or(line).split('\r'));
        for (index, line) in lines.enumerate() {
            if index >= skip && !line.trim().is_empty() && !is_comment(line.trim_start()) {
                text.push_str(line);
            }
            text.push('\n');
        }
        let separator =
            separator.unwrap_or_else(|| find_separator(&text, comma_is_decimal, last_may_be_short));
        Self { text, separator }
    }

    /// Calls `row` with each row that is not empty, and the number of its line.
    pub fn each_row(
        &self,
        mut row: impl FnMut(usize, &[&str]) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let spaced = self.separator == Separator::Space;
        let tabless = spaced.then(|| self.text.replace('\t', " "));
        let text = tabless.as_ref().unwrap_or(&self.text);
        let mut reader = csv::ReaderBuilder::new()
            .has_headers(false)
            .flexible(true)
            .delimiter(self.separator.byte())
            .from_reader(text.as_bytes());
        let mut record = csv::StringRecord::new();
        while reader.read_record(&mut record)? {
            // The reader's position lies before any empty lines that it passed over.
            let (byte, line) =
                record.position().map_or((0, 1), |at| (at.byte() as usize, at.line() as usize));
            let line = line + text[byte..].bytes().take_while(|&byte| byte == b'\n').count();
            let mut cells: Vec<&str> =
                record.iter().map(|cell| cell.trim().trim_matches('"')).collect();
            // One empty cell is written as "", and is a missing value. Several are a spreadsheet's empty row.
            if cells.len() > 1 && cells.iter().all(|cell| cell.is_empty()) {
                continue;
            }
            if spaced && cells.len() > 1 {
                cells.retain(|cell| !cell.is_empty());
                cells.truncate(
                    cells
                        .iter()
                        .skip(1)
                        .position(|cell| is_comment(cell))
                        .map_or(usize::MAX, |place| place + 1),
                );
            }
            if row(line, &cells)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}

/// Spreadsheets write failed cells as `#N/A` and the like, and a row may begin with `#12`.
fn is_comment(line: &str) -> bool {
    const FAILED_CELLS: [&str; 10] =
        ["N/A", "NV", "VALUE!", "DIV/0!", "REF!", "NUM!", "NAME?", "NULL!", "ERROR!", "SPILL!"];
    line.strip_prefix('#').is_some_and(|rest| {
        let is_label =
            rest.trim_start_matches(|c: char| c.is_ascii_digit()).starts_with([',', ';', '|'])
                || (rest.starts_with(|c: char| c.is_ascii_digit()) && rest.contains('\t'));
        !is_label && !FAILED_CELLS.iter().any(|failed| rest.starts_with(failed))
    })
}

/// The separator that most of the last rows hold. The first rows may be a title, with any marks in it.
fn find_separator(text: &str, comma_is_decimal: bool, last_may_be_short: bool) -> Separator {
    let unquoted = |line: &str| line.split('"').step_by(2).collect::<Vec<_>>().join("x");
    let has_digit = |line: &&str| line.contains(|c: char| c.is_ascii_digit());
    let mut last: Vec<String> =
        text.lines().rev().filter(has_digit).take(21).map(unquoted).collect();
    if last_may_be_short && last.len() > 1 && is_numeric(last[0].trim()) && !last[0].contains(',') {
        last.remove(0);
        last.truncate(1);
    }
    if last.is_empty() {
        last.extend(text.lines().rev().find(|line| !line.is_empty()).map(unquoted));
    }
    let mostly = |separator: &Separator| {
        let holds = |line: &&String| match separator {
            // A tab beside a comma or a semicolon, or before the first cell, is only padding.
            Separator::Tab => {
                line.trim_start().contains('\t') && !line.contains(",\t") && !line.contains(";\t")
            }
            _ => line.as_bytes().contains(&separator.byte()),
        };
        2 * last.iter().filter(holds).count() > last.len()
    };
    [Separator::Tab, Separator::Semicolon, Separator::Pipe, Separator::Comma]
        .into_iter()
        .filter(|&separator| !(comma_is_decimal && separator == Separator::Comma))
        .find(mostly)
        .unwrap_or(Separator::Space)
}
