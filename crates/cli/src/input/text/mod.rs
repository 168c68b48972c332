//! CSV and other text. `docs/text-files.md` states the rules.
//!
//! The head decides the dialect and the header, once. Threads then parse blocks of lines, and a
//! [`Pass`] takes their results in order.

mod blocks;
mod cells;
mod choices;
mod guess;
mod head;
mod lines;
mod number;
mod pass;
mod quick;
mod reading;
mod row;
mod rows;
mod table;
mod words;

use std::sync::Arc;

use anyhow::{Result, ensure};
use cl_actors_service::DataType;

use super::format::Unpacked;
use super::source::Source;
use super::wanted::{Ask, Wanted};
use blocks::{Blocks, LONGEST, NOT_TEXT, line_ends};
pub use choices::{Choices, Quotes, Separator, Treatment};
pub use number::Decimal;
use pass::Pass;
use reading::Reading;
use table::Table;

/// The head is the first block, or as many as hold this many lines.
const LEAST_LINES: usize = 16;

pub fn open(file: &Unpacked, choices: Choices, ask: &Ask) -> Result<Source> {
    let (mut blocks, skipped) = Blocks::new(file.reader(), &choices)?;
    let (mut head, mut lines, mut is_whole) = (Vec::new(), 0, false);
    while !is_whole && lines < LEAST_LINES && head.len() < LONGEST {
        let block = blocks.next()?;
        is_whole = block.is_none();
        let bytes = block.map(|block| block.bytes).unwrap_or_default();
        lines += line_ends(&bytes).take(LEAST_LINES).count();
        head.extend(bytes);
    }
    is_whole = is_whole || blocks.is_spent();
    let zero = memchr::memchr(0, &head)
        .map(|at| choices.skip.unwrap_or(0) + line_ends(&head[..at]).count() + 1);
    ensure!(zero.is_none(), "line {}: {NOT_TEXT}", zero.unwrap_or(0));

    let table = Table::of([head, skipped], is_whole, &choices, ask.wanted)?;
    let element = ask.element.or(ask.like);
    let reading = Reading {
        decimal: choices.decimal.unwrap_or(guess::marks::usual(table.dialect.separator)),
        table: Arc::new(table),
        choices,
        gaps: ask.gaps,
        last_may_lack: matches!(ask.wanted, Wanted::Diagonals),
        element: element.unwrap_or(DataType::I64),
        may_widen: element.is_none(),
        may_round: ask.element.is_some(),
        totals: None,
    };
    Pass::begin(file, reading)
}
