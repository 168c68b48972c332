//! One pass over a text: it takes the parsed blocks in order, numbers their lines, and draws the
//! conclusions that no block can draw alone.

use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use cl_actors_kernels::Layout;
use cl_actors_service::{DataType, with_type};

use super::blocks::{Block, Blocks, LONGEST};
use super::choices::Treatment;
use super::guess::marks::Marks;
use super::guess::totals::Totals;
use super::reading::{Fault, FaultKind, Parsed, Reading, total_or_row};
use super::rows::parse;
use crate::ahead::{Ahead, Room, cores};
use crate::input::format::Unpacked;
use crate::input::source::{Next, Piece, Size, Source};

/// How many blocks below a bad line are searched for a row, to tell whether it begins a footer.
const FOOTER_BLOCKS: usize = 4;

pub struct Pass {
    file: Unpacked,
    reading: Reading,
    blocks: Ahead<Parsed>,
    /// The line at which the next block begins.
    line: usize,
    /// The start of a row whose quote was open at the last block's end.
    open: Option<Block>,
    marks: Marks,
    totals: Totals,
    has_values: bool,
    blanks: usize,
    first_empty: Option<usize>,
    last_row: Option<usize>,
    remarkable: Option<usize>,
}

enum Step {
    Piece(Piece),
    /// The file must be read in this way instead.
    Again(Reading),
    End(Vec<String>),
}

impl Pass {
    /// Reads the first block, which nearly always settles the type and the decimal mark.
    pub fn begin(file: &Unpacked, mut reading: Reading) -> Result<Source> {
        let (mut pass, first) = loop {
            let mut pass = Self::new(file, reading)?;
            match pass.step()? {
                Step::Again(other) => reading = other,
                first => break (pass, first),
            }
        };
        let Reading { table, choices, element, may_widen, .. } = &pass.reading;
        let is_final = (!may_widen || element.is_float())
            && (choices.decimal.is_some() || pass.marks.is_sure())
            && (choices.totals != Some(Treatment::Skip) || pass.reading.totals.is_some());
        let size = Size {
            rows: None,
            row_shape: vec![table.columns.len()],
            layout: Layout::RowMajor,
            names: table.names.get(table.columns.clone()).unwrap_or_default().to_vec(),
            is_picked: table.is_picked,
        };
        let (element, bytes, mut first) = (*element, file.origin.len().unwrap_or(0), Some(first));
        let next = move |_| {
            Ok(match first.take().map_or_else(|| pass.step(), Ok)? {
                Step::Piece(piece) => Next::Piece(piece),
                Step::Again(reading) => Next::Again(Box::new(Self::begin(&pass.file, reading)?)),
                Step::End(notes) => Next::End(notes),
            })
        };
        Ok(Source { size, element, is_final, bytes, next: Box::new(next) })
    }

    fn new(file: &Unpacked, reading: Reading) -> Result<Self> {
        let (mut blocks, _) = Blocks::new(file.reader(), &reading.choices)?;
        blocks.minds_quotes = reading.table.has_long_rows;
        let is_short = !file.is_gzipped && file.origin.len().is_some_and(|len| len < 1 << 19);
        let (threads, own) = (if is_short { 1 } else { cores() }, reading.clone());
        let bytes_of = |own: &Parsed| own.block.bytes.capacity() + own.batch.bytes();
        let room = Room { bytes: threads << 20, bytes_of };
        Ok(Self {
            file: file.clone(),
            line: reading.table.start_line,
            reading,
            blocks: Ahead::start(
                threads,
                room,
                move || blocks.next(),
                move |block| Ok(parse(&own, block)),
            )?,
            open: None,
            marks: Marks::default(),
            totals: Totals::default(),
            has_values: false,
            blanks: 0,
            first_empty: None,
            last_row: None,
            remarkable: None,
        })
    }

    /// The next block. A thread cannot know that its block begins inside a quoted cell, so such a
    /// block is parsed again, behind the start of its row.
    fn next_block(&mut self) -> Result<Option<Parsed>> {
        let line = self.line;
        while let Some(parsed) =
            self.blocks.next().transpose().with_context(|| format!("from line {line} on"))?
        {
            let mut parsed = match self.open.take() {
                None => parsed,
                Some(mut row) => {
                    row.bytes.extend(&parsed.block.bytes);
                    if row.bytes.len() > LONGEST {
                        bail!(
                            "line {line}: a quote is not closed within 64 MiB; mend it, or pass --quotes ignore"
                        );
                    } else if !parsed.block.bytes.contains(&b'"') {
                        self.open = Some(row);
                        continue;
                    }
                    parse(&self.reading, row)
                }
            };
            self.open = parsed.found.open.map(|start| Block {
                offset: parsed.block.offset + start,
                bytes: parsed.block.bytes.split_off(start),
            });
            return Ok(Some(parsed));
        }
        if self.open.is_some() {
            bail!("line {line}: a quote is never closed; mend it, or pass --quotes ignore");
        }
        Ok(None)
    }

    fn step(&mut self) -> Result<Step> {
        let Some(Parsed { mut batch, found, .. }) = self.next_block()? else { return self.end() };
        let (first, reading) = (self.line, &self.reading);
        self.line += found.lines;
        if reading.choices.decimal.is_none() && self.marks.add(found.marks, first)? {
            let element = if reading.may_widen { DataType::I64 } else { reading.element };
            return Ok(Step::Again(Reading {
                decimal: reading.decimal.other(),
                element,
                ..reading.clone()
            }));
        } else if let Some(element) = found.wider {
            return Ok(Step::Again(Reading { element, ..reading.clone() }));
        }
        if let Some(fault) = found.fault {
            let is_last = found.last_row <= Some(fault.line) && !self.has_more_rows(fault.kind)?;
            if !(is_last && fault.kind == FaultKind::LastGap) {
                return Err(self.explain(Fault { line: first + fault.line, ..fault }, is_last));
            }
        }
        for (rows, mut suspect) in found.suspects {
            suspect.line += first;
            self.totals.rows(rows);
            self.totals.suspect(suspect);
        }
        self.totals.rows(found.rest);
        let shifted = |line: Option<usize>| line.map(|line| first + line);
        self.first_empty = self.first_empty.or(shifted(found.first_empty));
        self.remarkable = self.remarkable.or(shifted(found.remarkable));
        self.last_row = shifted(found.last_row).or(self.last_row);
        if self.blanks > 0 && batch.len() > 0 {
            let (mut rest, len) = (batch, std::mem::take(&mut self.blanks));
            batch = with_type!(self.reading.element, T => vec![T::default(); len].into());
            batch.gaps.extend(0..len);
            let end = rest.len();
            batch.extend(&mut rest, 0..end);
        }
        self.blanks += found.blanks;
        self.has_values |= batch.len() > 0;
        Ok(Step::Piece(Piece {
            batch,
            rounded: found.rounded,
            progress: self.file.origin.progress(),
        }))
    }

    /// Whether a row may follow in the later blocks, for a fault where that matters.
    fn has_more_rows(&mut self, kind: FaultKind) -> Result<bool> {
        for _ in 0..if kind == FaultKind::Other { 0 } else { FOOTER_BLOCKS } {
            match self.next_block() {
                Ok(None) => return Ok(false),
                Ok(Some(Parsed { found, .. })) if found.last_row.is_none() => {
                    if kind == FaultKind::LastGap && found.fault.is_some() {
                        break;
                    }
                }
                _ => break,
            }
        }
        Ok(true)
    }

    /// Adds the ways out that the line's place in the file opens.
    fn explain(&self, Fault { line, message, kind }: Fault, is_last: bool) -> anyhow::Error {
        match kind {
            FaultKind::Unlike | FaultKind::Rule if line <= self.reading.table.first_line => {
                anyhow!("line {line}: {message}. If the line is a heading, pass --skip {line}")
            }
            FaultKind::Rule => anyhow!(
                "line {line}: {message}. If all below it is a footer of notes, pass --footer {line}"
            ),
            FaultKind::Unlike if is_last => anyhow!(
                "line {line}: {message}. If a footer begins there, as no row follows, pass --footer {line}"
            ),
            _ => anyhow!("line {line}: {message}"),
        }
    }

    fn end(&mut self) -> Result<Step> {
        let Reading { table, choices, decimal, .. } = &self.reading;
        if choices.decimal.is_none() {
            self.marks.check(*decimal, table.dialect.separator)?;
        }
        let totals = std::mem::take(&mut self.totals).finish();
        if let Some(first) = totals.first() {
            ensure!(
                choices.totals.is_some(),
                "line {}: {}",
                first.line,
                total_or_row(&first.label)
            );
            let totals = Some(Arc::new(totals.iter().map(|row| row.offset).collect()));
            return Ok(Step::Again(Reading { totals, ..self.reading.clone() }));
        }
        let mut notes = table.notes.clone();
        // In a single column, a missing value looks the same.
        if let Some(line) =
            self.first_empty.filter(|&line| table.width == 1 && Some(line) < self.last_row)
        {
            notes.push(format!(
                "empty rows between its values are passed over, the first in line {line}"
            ));
        }
        notes.extend(
            self.remarkable.map(|line| {
                format!("some of its comments could be rows, the first in line {line}")
            }),
        );
        notes.extend((!self.has_values).then(|| "it holds no values".to_owned()));
        Ok(Step::End(notes))
    }
}
