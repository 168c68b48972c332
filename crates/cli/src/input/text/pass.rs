//! One pass over a text: it takes the parsed blocks in order, numbers their lines, and draws the
//! conclusions that no block can draw alone.

use anyhow::{Context, Result, anyhow, bail};
use cl_actors_kernels::Layout;
use cl_actors_service::{DataType, with_type};

use super::guess::marks::Marks;
use super::labels::Labels;
use super::rows::parse;
use super::settings::{Fault, FaultKind, ParseSettings, Parsed};
use super::syntax::blocks::{LONGEST, TextBlock, TextBlocks, closes_quote};
use super::syntax::choices::Treatment;
use crate::gaps::ValuesWithGaps;
use crate::input::format::InputFile;
use crate::input::stream::{Next, Piece, Size, ValueStream};
use crate::prefetch::{Backlog, Prefetch, cores};

/// How many blocks below a bad line are searched for a row. With no row, the line may be a footer.
const FOOTER_BLOCKS: usize = 4;

pub struct Pass {
    file: InputFile,
    settings: ParseSettings,
    blocks: Prefetch<Parsed>,
    /// The line at which the next block begins.
    line: usize,
    /// The start of a row whose quote was open at the last block's end.
    open: Option<TextBlock>,
    marks: Marks,
    labels: Labels,
    has_values: bool,
    /// The number of cells in the empty rows since the last value.
    blanks: usize,
    /// A piece that is held back until the preceding empty rows have been returned as missing
    /// values, and the number of empty cells at its own end.
    after_blanks: Option<(Piece, usize)>,
    first_empty: Option<usize>,
    last_row: Option<usize>,
    row_like_comment: Option<usize>,
}

enum Step {
    Piece(Piece),
    /// The file must be read again, with these settings.
    Restart(ParseSettings),
    End(Vec<String>),
}

impl Pass {
    /// Reads the first block, which nearly always settles the type and the decimal mark.
    pub fn begin(file: &InputFile, mut settings: ParseSettings) -> Result<ValueStream> {
        let (mut pass, first) = loop {
            let mut pass = Self::new(file, settings)?;
            match pass.step()? {
                Step::Restart(other) => settings = other,
                first => break (pass, first),
            }
        };
        let ParseSettings { table, choices, element, may_widen, .. } = &pass.settings;
        let is_final = (!may_widen || element.is_float())
            && (choices.decimal.is_some() || pass.marks.is_sure())
            && choices.totals != Some(Treatment::Skip);
        let size = Size {
            rows: None,
            row_shape: vec![table.columns.len()],
            layout: Layout::RowMajor,
            names: table.names.get(table.columns.clone()).unwrap_or_default().to_vec(),
            is_picked: table.is_picked,
        };
        let (element, bytes, mut first) = (*element, file.raw.len().unwrap_or(0), Some(first));
        let next = move |_| {
            Ok(match first.take().map_or_else(|| pass.step(), Ok)? {
                Step::Piece(piece) => Next::Piece(piece),
                Step::Restart(settings) => {
                    Next::Restart(Box::new(Self::begin(&pass.file, settings)?))
                }
                Step::End(notes) => Next::End(notes),
            })
        };
        Ok(ValueStream { size, element, narrow: None, is_final, bytes, next: Box::new(next) })
    }

    fn new(file: &InputFile, settings: ParseSettings) -> Result<Self> {
        let (mut blocks, _) = TextBlocks::new(file.reader(), &settings.choices)?;
        if let Some((_, sink)) = &settings.keys {
            let found = &mut *sink.lock();
            (found.dictionary, found.rows) = Default::default();
            found.has_decimal_comma = settings.decimal.mark() == b',';
        }
        blocks.minds_quotes = settings.table.has_long_rows;
        let is_short = !file.is_gzipped && file.raw.len().is_some_and(|len| len < 1 << 19);
        let (threads, own) = (if is_short { 1 } else { cores() }, settings.clone());
        let bytes_of = |own: &Parsed| own.block.bytes.capacity() + own.batch.bytes();
        let backlog = Backlog { bytes: threads << 20, bytes_of };
        Ok(Self {
            file: file.clone(),
            line: settings.table.start_line,
            settings,
            blocks: Prefetch::start(
                threads,
                backlog,
                move || blocks.next(),
                move |block| Ok(parse(&own, block)),
            )?,
            open: None,
            marks: Marks::default(),
            labels: Labels::default(),
            has_values: false,
            blanks: 0,
            after_blanks: None,
            first_empty: None,
            last_row: None,
            row_like_comment: None,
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
                    } else if !closes_quote(&parsed.block.bytes) {
                        self.open = Some(row);
                        continue;
                    }
                    parse(&self.settings, row)
                }
            };
            self.open = parsed.found.open.map(|start| TextBlock {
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
        if let Some(piece) = self.waiting_piece() {
            return Ok(Step::Piece(piece));
        }
        let Some(Parsed { batch, found, .. }) = self.next_block()? else { return self.end() };
        let (first, settings) = (self.line, &self.settings);
        self.line += found.lines;
        if settings.choices.decimal.is_none() && self.marks.add(found.marks, first)? {
            let element = if settings.may_widen { DataType::I64 } else { settings.element };
            return Ok(Step::Restart(ParseSettings {
                decimal: settings.decimal.other(),
                element,
                ..settings.clone()
            }));
        } else if let Some(element) = found.wider {
            return Ok(Step::Restart(ParseSettings { element, ..settings.clone() }));
        }
        if let Some(fault) = found.fault {
            let is_last = found.last_row <= Some(fault.line) && !self.has_more_rows(fault.kind)?;
            if !(is_last && fault.kind == FaultKind::LastGap) {
                return Err(self.explain(Fault { line: first + fault.line, ..fault }, is_last));
            }
        }
        let skipped = self.labels.skipped;
        self.labels.add(found.labels, first, found.last_row.is_some());
        let totals = if self.settings.keeps_places { self.labels.skipped - skipped } else { 0 };
        let shifted = |line: Option<usize>| line.map(|line| first + line);
        self.first_empty = self.first_empty.or(shifted(found.first_empty));
        self.row_like_comment = self.row_like_comment.or(shifted(found.row_like_comment));
        self.last_row = shifted(found.last_row).or(self.last_row);
        let piece =
            Piece { batch, rounded: found.rounded, totals, progress: self.file.raw.progress() };
        if piece.batch.len() == 0 {
            self.blanks += found.blanks;
            return Ok(Step::Piece(piece));
        }
        if let Some((_, sink)) = &self.settings.keys {
            found.keys.add_to(&mut sink.lock(), self.blanks, piece.batch.len());
        }
        (self.has_values, self.after_blanks) = (true, Some((piece, found.blanks)));
        self.step()
    }

    /// Empty rows are gaps once a value follows. They come in pieces, however many they are.
    fn waiting_piece(&mut self) -> Option<Piece> {
        if let Some((piece, blanks)) = self.after_blanks.take_if(|_| self.blanks == 0) {
            self.blanks = blanks;
            return Some(piece);
        }
        let (progress, len) = (self.after_blanks.as_ref()?.0.progress, self.blanks.min(1 << 20));
        self.blanks -= len;
        let values = with_type!(self.settings.element, T => vec![T::default(); len].into());
        Some(Piece {
            batch: ValuesWithGaps { values, gaps: (0..len).collect() },
            rounded: 0,
            totals: 0,
            progress,
        })
    }

    /// Whether a row may follow in the later blocks. It reads them only if the fault's kind needs
    /// that.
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

    /// The error for a fault, with the advice that suits the line's position in the file.
    fn explain(&self, Fault { line, message, kind }: Fault, is_last: bool) -> anyhow::Error {
        let table = &self.settings.table;
        let has_labels = table.columns.start == 0
            && table.columns.len() > 1
            && table.pattern.numeric.first() == Some(&1);
        match kind {
            FaultKind::Unlike | FaultKind::Other if has_labels && line == table.first_line => {
                anyhow!(
                    "line {line}: {message}. If the first column labels the rows, pass --row-labels skip"
                )
            }
            FaultKind::Unlike | FaultKind::Rule if line <= table.first_line => {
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
        let ParseSettings { table, choices, decimal, .. } = &self.settings;
        if choices.decimal.is_none() {
            self.marks.check(*decimal, table.usual_mark)?;
        }
        let mut notes = table.notes.clone();
        if let Some(settings) =
            std::mem::take(&mut self.labels).finish(&self.settings, &mut notes)?
        {
            return Ok(Step::Restart(settings));
        }
        // In a single column, an empty line could also be a missing value.
        if let Some(line) =
            self.first_empty.filter(|&line| table.has_empty_gaps && Some(line) < self.last_row)
        {
            notes.push(format!(
                "empty rows between its values are passed over, the first in line {line}; --missing skip would count them as rows"
            ));
        }
        notes.extend(
            self.row_like_comment.map(|line| {
                format!("some of its comments could be rows, the first in line {line}")
            }),
        );
        notes.extend((!self.has_values).then(|| "it holds no values".to_owned()));
        Ok(Step::End(notes))
    }
}
