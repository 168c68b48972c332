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
            // Spaces belong to a key only inside quotes. The csv parser has taken those away.
            let whole = &row.bytes[start as usize..end as usize];
            let had_quotes = || {
                let doubled = Vec::from_iter(whole.split(|&byte| byte == b'"')).join(&b"\"\""[..]);
                let written = &self.block.bytes[row.extent.clone()];
                memchr::memmem::find(written, &[b"\"", &doubled[..], b"\""].concat()).is_some()
            };
            let (cell, is_doubled) = match whole.trim_ascii() {
                _ if !is_in_block && has_quotes && had_quotes() => (whole, false),
                [b'"', inner @ .., b'"'] if has_quotes => (inner, true),
                plain => (plain, false),
            };
            self.found.keys.set(index, cell, is_doubled);
        }
    }
}
