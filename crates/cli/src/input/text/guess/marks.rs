//! Which mark sets off decimals. The cells that are read say so, wherever in the file they stand.

use anyhow::{Result, bail};

use crate::input::text::choices::Separator;
use crate::input::text::number::{Decimal, shown};

/// Semicolons are used where the comma sets off decimals.
pub fn usual(separator: Separator) -> Decimal {
    if separator == Separator::Semicolon { Decimal::Comma } else { Decimal::Point }
}

/// What a cell shows when it is read with one mark, here the point.
#[derive(Clone, Copy)]
pub enum Sign {
    /// `1.5` is a number only with this mark. `1,234.5` also shows that thousands are grouped.
    Sure,
    Grouped,
    /// `1,5` is a number only with the other.
    Foreign,
    /// `1.250` and `1,250` are numbers with either.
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

    /// Adds those of a block that begins at line `first`. Tells whether the other mark is the right one.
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

    /// At the file's end, an error if a cell could have been read in the other way.
    pub fn check(&self, decimal: Decimal, separator: Separator) -> Result<()> {
        let is_comma = decimal == Decimal::Comma;
        match (&self.0, is_comma) {
            ([None, .., Some((line, cell))], _) | ([None, .., Some((line, cell)), _], true) => {
                bail!(
                    "line {line}: the mark in {cell} could set off decimals or thousands; pass --decimal comma or --decimal point"
                )
            }
            ([Some((line, sure)), None, .., Some((other, cell))], _)
                if decimal != usual(separator) =>
            {
                bail!(
                    "line {line}: {sure} has another decimal mark than {cell} in line {other}; mend it if it is a slip, or pass --decimal {} if that other mark groups thousands",
                    if is_comma { "comma" } else { "point" }
                )
            }
            _ => Ok(()),
        }
    }
}
