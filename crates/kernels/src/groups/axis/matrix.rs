//! A matrix on its way to the actors of its rows or columns.

use cl_actors::{Error, Pipeline, Result};

use crate::fused::Feed;
use crate::groups::call::GroupedCall;
use crate::launcher::step;
use crate::route::Bytes;

/// Values that lie row by row, and are as many as the shape says.
pub(super) struct Matrix {
    pub values: Bytes,
    pub shape: [usize; 2],
    /// The bits of a scan's start.
    pub start: u64,
}

/// The actors of a job on each row, or on each column.
pub(super) type Lines = Pipeline<Matrix, Vec<Bytes>>;

pub(super) async fn of_call(feed: &Feed) -> Result<Pipeline<GroupedCall, Matrix>> {
    let own = feed.clone();
    let check = move |GroupedCall { fed, arguments, .. }| {
        let ([rows, columns], len) = (arguments.shape, own.len(&fed));
        if rows.checked_mul(columns) != Some(len) || rows.max(columns) > u32::MAX as usize * 16 {
            return Err(Error::invalid(format!(
                "{len} values do not make {rows} rows of {columns}"
            )));
        }
        Ok((fed, (arguments.shape, arguments.start)))
    };
    let stored = feed.stored().await?;
    Ok(step("matrix", &stored, check, |mut all, (shape, start)| Matrix {
        values: all.remove(0),
        shape,
        start,
    }))
}
