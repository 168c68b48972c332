//! The part of a block's parser that takes each row's key.

use super::Parser;
use crate::input::text::settings::Label;
use crate::input::text::syntax::row::BlockRow;

impl<T> Parser<'_, T> {
    /// Records the key of a row, if it has given a value at this index.
    #[inline(never)]
    pub(super) fn take_key(&mut self, row: &BlockRow, column: usize, index: usize) {
        let is_total = self.found.labels.rows.last().is_some_and(|(_, total, label)| {
            *label != Label::Candidate && total.offset == self.block.offset + row.extent.start
        });
        if self.values.len() > index && !is_total {
            let is_in_block = row.bytes.as_ptr() == self.block.bytes.as_ptr();
            let (has_quotes, (start, end)) =
                (self.table.dialect.has_quotes, row.spans.get(column).copied().unwrap_or_default());
            // Spaces belong to a key only inside quotes.
            let whole = &row.bytes[start as usize..end as usize];
            let is_quoted = || {
                let written = &self.block.bytes[row.extent.clone()];
                memchr::memmem::find(written, &[b"\"", whole, b"\""].concat()).is_some()
            };
            let trimmed = row.cell(column);
            let cell = if trimmed.len() < whole.len() && has_quotes && is_quoted() {
                whole
            } else {
                trimmed
            };
            self.found.keys.set(index, cell, is_in_block && has_quotes);
        }
    }
}
