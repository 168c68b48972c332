//! Reads CSV and other text. `docs/text-files.md` states the rules.
//!
//! `syntax` splits bytes into rows and cells, and `guess` infers what the user has not said. From
//! the file's first rows, its *head*, [`Table`] decides the dialect and the header once. Threads
//! then parse blocks of lines, and a [`Pass`] takes their results in order.

mod cells;
mod fast;
mod guess;
mod keys;
mod labels;
mod pass;
mod questions;
mod rows;
mod settings;
mod syntax;
mod table;
mod words;

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use cl_actors_service::DataType;

use super::format::InputFile;
use super::stream::ValueStream;
use super::wanted::{KeySpec, ReadSpec, Wanted};
pub use keys::typed as typed_keys;
use pass::Pass;
use settings::ParseSettings;
use syntax::blocks::{LONGEST, NOT_TEXT, TextBlocks, line_ends};
pub use syntax::choices::{Choices, Quotes, Separator, Treatment};
pub use syntax::number::Decimal;
use table::Table;

/// The head is the first block, or as many blocks as it takes to hold this many lines.
const LEAST_LINES: usize = 16;

pub fn open(file: &InputFile, choices: Choices, spec: &ReadSpec) -> Result<ValueStream> {
    let (mut blocks, skipped) = TextBlocks::new(file.reader(), &choices)?;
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

    let table = Table::of([head, skipped], is_whole, &choices, spec.wanted)?;
    let element = spec.element.or(spec.like);
    let located = |keys: KeySpec| {
        let column = keys.column.index(&table.names, table.width).context("--by")?;
        keys.sink.lock().name = table.names.get(column).map_or("key", String::as_str).to_owned();
        anyhow::Ok((column, keys.sink.clone()))
    };
    let settings = ParseSettings {
        keys: spec.keys.map(located).transpose()?,
        decimal: choices.decimal.unwrap_or(table.usual_mark),
        table: Arc::new(table),
        choices,
        gaps: spec.gaps,
        last_may_lack: matches!(spec.wanted, Wanted::Diagonals),
        element: element.unwrap_or(DataType::I64),
        may_widen: element.is_none(),
        may_round: spec.element.is_some(),
        keeps_places: spec.keeps_places,
        totals: None,
        keeps_subtotals: false,
    };
    Pass::begin(file, settings)
}
