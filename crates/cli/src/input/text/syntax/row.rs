//! The cells of one row.

use std::ops::Range;

use super::choices::trimmed;

/// A row's cells, which are borrowed from its block or owned.
pub struct Row<Bytes, Spans> {
    /// The row's range of bytes in the block, with its line's end.
    pub extent: Range<usize>,
    /// How many lines the row takes.
    pub lines: usize,
    /// Whether a quote seems to be closed only by the one that opens a later cell.
    pub has_stray_quote: bool,
    pub bytes: Bytes,
    /// Where each cell begins and ends in `bytes`.
    pub spans: Spans,
}

pub type BlockRow<'a> = Row<&'a [u8], &'a [(u32, u32)]>;
pub type OwnedRow = Row<Vec<u8>, Vec<(u32, u32)>>;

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

    /// A cell without its padding. A cell beyond the last is empty.
    #[inline(always)]
    pub fn cell(&self, column: usize) -> &[u8] {
        &self.bytes.as_ref()[self.span(column)]
    }

    pub fn cells(&self) -> impl DoubleEndedIterator<Item = &[u8]> + ExactSizeIterator {
        (0..self.len()).map(|column| self.cell(column))
    }

    /// The number of cells up to the last that is not empty. Spreadsheets pad a short row.
    pub fn filled(&self) -> usize {
        self.cells().rposition(|cell| !cell.is_empty()).map_or(0, |last| last + 1)
    }

    pub fn owned(&self) -> OwnedRow {
        let spans = self.spans.as_ref();
        let (first, last) = (spans[0].0, spans[spans.len() - 1].1);
        Row {
            extent: self.extent.clone(),
            lines: self.lines,
            has_stray_quote: self.has_stray_quote,
            bytes: self.bytes.as_ref()[first as usize..last as usize].to_vec(),
            spans: spans.iter().map(|(start, end)| (start - first, end - first)).collect(),
        }
    }
}
