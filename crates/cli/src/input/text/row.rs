//! The cells of one row.

use std::ops::Range;

use super::choices::trimmed;

/// A row's cells, borrowed from its block or kept.
pub struct Row<Bytes, Spans> {
    /// Its bytes in the block, with its line's end.
    pub place: Range<usize>,
    /// How many lines it takes.
    pub lines: usize,
    pub bytes: Bytes,
    /// Where each cell begins and ends in `bytes`.
    pub spans: Spans,
}

pub type BlockRow<'a> = Row<&'a [u8], &'a [(u32, u32)]>;
pub type KeptRow = Row<Vec<u8>, Vec<(u32, u32)>>;

impl<Bytes: AsRef<[u8]>, Spans: AsRef<[(u32, u32)]>> Row<Bytes, Spans> {
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.spans.as_ref().len()
    }

    /// Where a cell lies in `bytes`, without its padding.
    #[inline(always)]
    pub fn span(&self, column: usize) -> Range<usize> {
        let (start, end) = self.spans.as_ref().get(column).copied().unwrap_or_default();
        trimmed(self.bytes.as_ref(), start as usize..end as usize)
    }

    /// A cell beyond the last is empty.
    #[inline(always)]
    pub fn cell(&self, column: usize) -> &[u8] {
        &self.bytes.as_ref()[self.span(column)]
    }

    pub fn cells(&self) -> impl DoubleEndedIterator<Item = &[u8]> + ExactSizeIterator {
        (0..self.len()).map(|column| self.cell(column))
    }

    /// Its cells up to the last that is not empty. Spreadsheets pad a short row.
    pub fn filled(&self) -> usize {
        self.cells().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    pub fn kept(&self) -> KeptRow {
        let spans = self.spans.as_ref();
        let (first, last) = (spans[0].0, spans[spans.len() - 1].1);
        Row {
            place: self.place.clone(),
            lines: self.lines,
            bytes: self.bytes.as_ref()[first as usize..last as usize].to_vec(),
            spans: spans.iter().map(|(start, end)| (start - first, end - first)).collect(),
        }
    }
}
