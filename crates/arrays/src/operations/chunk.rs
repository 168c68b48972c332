//! The parameter `chunk`, which marks a call as one of several that make up a scan or a sum.
//!
//! The caller keeps what passes from one call to the next, so each can be tried again, and on any
//! worker. With chunks of the length that `chunk = "len"` gives, the result is bit-identical to
//! that of a single call.

use crate::array::Array;
use crate::context::CallContext;
use crate::element::DataType;
use crate::error::Result;
use crate::message::ensure;
use crate::parameter::Parameters;

/// Small enough that a caller's reading, the device's work and the caller's writing overlap.
const CHUNK_BYTES: usize = 4 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ChunkParameter {
    /// The call only asks how many values a chunk should have.
    Len,
    /// More chunks follow.
    More,
    /// The call brings a scan's last chunk, or a sum's partial results.
    Last,
}

impl ChunkParameter {
    /// `None` for a call that brings all of its values.
    pub fn of(parameters: &Parameters) -> Result<Option<Self>> {
        let chunk = parameters.text("chunk", "len, more or last", |text| match text {
            "len" => Some(Self::Len),
            "more" => Some(Self::More),
            "last" => Some(Self::Last),
            _ => None,
        })?;
        let has = |name| parameters.0.contains_key(name);
        ensure!(chunk.is_some() || !(has("carry") || has("type")), "carry and type go with chunk");
        ensure!(chunk.is_none() || !has("axis"), "a scan along an axis takes no chunks");
        Ok(chunk)
    }
}

/// The answer to [`ChunkParameter::Len`]: whole tiles that fit the device as values of the type `widest`.
pub(super) fn chunk_len(context: CallContext<'_>, tile_len: usize, widest: DataType) -> Array {
    let tiles = CHUNK_BYTES.min(context.device().chunk_bytes()) / widest.bytes() / tile_len;
    Array::on_host(vec![1], vec![(tiles.max(1) * tile_len) as u64])
}
