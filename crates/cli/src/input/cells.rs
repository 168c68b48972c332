//! Turns the cells of a text into numbers.

use std::borrow::Cow;

use anyhow::{Context, Result, bail};
pub use cl_actors_service::parse_number;
use cl_actors_service::{DataType, Scalar, Values, parse_rounding, with_type};
use clap::ValueEnum;

use super::Options;
use super::layout::shortened;
use super::reader::note_rounding;
use super::separator::Separator;

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Decimal {
    Point,
    Comma,
}

impl Decimal {
    /// The decimal mark, and the mark that groups thousands beside it.
    fn marks(self) -> (char, char) {
        match self {
            Self::Point => ('.', ','),
            Self::Comma => (',', '.'),
        }
    }

    /// The cell as Rust parses it, if it is a number when written with this mark.
    fn plain(self, cell: &str) -> Option<Cow<'_, str>> {
        let (decimal, thousands) = self.marks();
        if !cell.contains([',', thousands, '\u{2212}']) {
            return cell.parse::<f64>().is_ok().then_some(cell.into());
        }
        let cell = cell.replace('\u{2212}', "-");
        let (whole, fraction) = cell.split_once(decimal).unwrap_or((&cell, ""));
        let mut groups = whole.trim_start_matches(['+', '-']).split(thousands);
        let digits = |group: &str| group.bytes().all(|byte| byte.is_ascii_digit());
        let leads = groups.next().is_some_and(|first| {
            (1..=3).contains(&first.len()) && digits(first) && !first.starts_with('0')
        });
        if fraction.contains(thousands)
            || (whole.contains(thousands)
                && !(leads && groups.all(|group| group.len() == 3 && digits(group))))
        {
            return None;
        }
        let plain = cell.replace(thousands, "").replace(decimal, ".");
        plain.parse::<f64>().is_ok().then_some(plain.into())
    }
}

/// Whether a cell is a number under either decimal mark.
pub fn is_numeric(cell: &str) -> bool {
    Decimal::Point.plain(cell).is_some() || Decimal::Comma.plain(cell).is_some()
}

/// Cells and their lines, stored compactly.
#[derive(Default)]
pub struct Cells {
    text: String,
    ends_and_lines: Vec<(usize, usize)>,
}

impl Cells {
    pub fn push(&mut self, line: usize, cell: &str) {
        self.text.push_str(cell);
        self.ends_and_lines.push((self.text.len(), line));
    }

    fn iter(&self) -> impl Iterator<Item = (usize, &str)> {
        self.ends_and_lines.iter().scan(0, |start, &(end, line)| {
            Some((line, &self.text[std::mem::replace(start, end)..end]))
        })
    }

    pub fn parse(
        &self,
        name: &str,
        &Options { element, decimal, .. }: &Options,
        like: Option<DataType>,
        separator: Separator,
    ) -> Result<Values> {
        let decimal = decimal.map_or_else(|| self.find_decimal(separator), Ok)?;
        with_type!(element.or(like).unwrap_or_else(|| self.find_type(decimal)), T => {
            let mut values = Vec::with_capacity(self.ends_and_lines.len());
            let mut rounded = 0;
            for (line, cell) in self.iter() {
                let (value, is_rounded) = match decimal.plain(cell) {
                    Some(plain) => parse_rounding::<T>(&plain).with_context(|| format!("line {line}"))?,
                    None if cell.is_empty() => bail!("line {line}: a cell is empty; write nan for a missing value"),
                    None if is_numeric(cell) => bail!("line {line}: {cell:?} does not suit the decimal mark {:?} of the other cells or of --decimal", decimal.marks().0),
                    None => bail!("line {line}: {:?} is not a number", shortened(cell)),
                };
                if is_rounded && element.is_none() {
                    bail!("line {line}: {cell} has no exact form as {0}, which the other values need; pass --type {0} to round it", T::TYPE);
                }
                rounded += usize::from(is_rounded);
                values.push(value);
            }
            note_rounding(name, rounded, T::TYPE);
            Ok(values.into())
        })
    }

    /// The first cell that suits only one mark decides. Without commas, it is the point,
    /// except between semicolons, which are used where a point groups thousands.
    fn find_decimal(&self, separator: Separator) -> Result<Decimal> {
        let doubtful: &[char] =
            if separator == Separator::Semicolon { &[',', '.'] } else { &[','] };
        let Some((line, cell)) =
            self.iter().find(|(_, cell)| cell.contains(doubtful) && is_numeric(cell))
        else {
            return Ok(Decimal::Point);
        };
        let decides = |(_, cell)| match (Decimal::Point.plain(cell), Decimal::Comma.plain(cell)) {
            (Some(_), None) => Some(Decimal::Point),
            (None, Some(_)) => Some(Decimal::Comma),
            _ => None,
        };
        self.iter().find_map(decides).with_context(|| {
            format!("line {line}: the mark in {cell:?} could set off decimals or thousands; pass --decimal comma or --decimal point")
        })
    }

    fn find_type(&self, decimal: Decimal) -> DataType {
        let mut element = DataType::I64;
        for plain in self.iter().filter_map(|(_, cell)| decimal.plain(cell)) {
            if !plain.trim_start_matches(['+', '-']).bytes().all(|byte| byte.is_ascii_digit()) {
                return DataType::F64;
            } else if plain.parse::<i64>().is_err() && plain.parse::<u64>().is_ok() {
                element = DataType::U64;
            }
        }
        element
    }
}
