//! Infers the decimal mark from the wanted cells, wherever in the file they stand.

use anyhow::{Result, bail};

use crate::input::text::syntax::choices::Separator;
use crate::input::text::syntax::number::{Decimal, is_number, shown};

/// The decimal mark to try first. It is the comma between semicolons, and if one of the head's
/// `other` cells, which are not wanted, is a number only with that mark.
pub fn usual<'a>(separator: Separator, mut other: impl Iterator<Item = &'a [u8]>) -> Decimal {
    let needs_comma = |cell: &[u8]| {
        cell.contains(&b',') && is_number(cell) && Decimal::Point.plain(cell).is_none()
    };
    let is_comma = separator == Separator::Semicolon || other.any(needs_comma);
    if is_comma { Decimal::Comma } else { Decimal::Point }
}

/// What a cell shows about the decimal mark that is being tried. The examples try the point.
#[derive(Clone, Copy)]
pub enum Sign {
    /// `1.5` is a number only with this mark. `1,234.5` also shows that thousands are grouped.
    Sure,
    Grouped,
    /// `1,5` is a number only with the other mark.
    Foreign,
    /// `1.250` and `1,250` are numbers with either mark.
    AsDecimals,
    AsThousands,
}

/// The line and the text of the first cell with each [`Sign`].
#[derive(Default)]
pub struct Marks([Option<(usize, String)>; 5]);

impl Marks {
    #[inline(always)]
    pub fn is_sure(&self) -> bool {
        self.0[Sign::Sure as usize].is_some()
    }

    pub fn see(&mut self, line: usize, cell: &[u8], sign: Sign) {
        self.0[sign as usize].get_or_insert_with(|| (line, shown(cell)));
        if let Sign::Grouped = sign {
            self.see(line, cell, Sign::Sure);
        }
    }

    /// Adds the signs of a block that begins at line `first`. Returns whether the other mark is the
    /// right one.
    pub fn add(&mut self, block: Self, first: usize) -> Result<bool> {
        for (own, more) in self.0.iter_mut().zip(block.0) {
            *own = own.take().or(more.map(|(line, cell)| (first + line, cell)));
        }
        let [Some(sure), _, Some(foreign), ..] = &self.0 else { return Ok(self.0[2].is_some()) };
        let [(earlier, one), (line, other)] = [sure.min(foreign), sure.max(foreign)];
        bail!(
            "line {line}: {other} has another decimal mark than {one} in line {earlier}; mend one"
        )
    }

    /// Fails at the file's end if a cell could also have been read with the other mark.
    pub fn check(&self, decimal: Decimal, usual: Decimal) -> Result<()> {
        let is_comma = decimal == Decimal::Comma;
        match (&self.0, is_comma) {
            ([None, .., Some((line, cell))], _) | ([None, .., Some((line, cell)), _], true) => {
                bail!(
                    "line {line}: the mark in {cell} could set off decimals or thousands; pass --decimal comma or --decimal point"
                )
            }
            ([Some((line, sure)), None, .., Some((other, cell))], _) if decimal != usual => {
                let [own, slip] = if is_comma { ["comma", "point"] } else { ["point", "comma"] };
                bail!(
                    "line {line}: {sure} has another decimal mark than {cell} in line {other}; if that is a slip, write it with a {slip}. Only if the {slip} in {cell} groups thousands, pass --decimal {own}"
                )
            }
            _ => Ok(()),
        }
    }
}
