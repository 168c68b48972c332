//! A matrix's columns as rows.

use cl_actors::{Pipeline, Result};

use crate::blocks::{Source, with_file};
use crate::element::DataType;
use crate::fused::Feed;
use crate::launcher::Parameter::{Array, Number, Whole};
use crate::launcher::{Launch, launcher};
use crate::route::Bytes;
use crate::tuning::Tiling;

const TILE_LEN: usize = 2048;

/// From a matrix of this type, and its rows and columns. The matrix must have that many elements.
pub(super) async fn actors(
    feed: &Feed,
    element: DataType,
) -> Result<Pipeline<(Bytes, [usize; 2]), Bytes>> {
    let tiling = Tiling { tuning: feed.tuning, tile_len: TILE_LEN, value_bytes: element.bytes() };
    let source = Source::new(&feed.device).groups(feed.tuning.shape, feed.tuning.group_size)?;
    let source =
        source.define("ELEMENT", element.unsigned().in_kernels()).define("TILE_LEN", TILE_LEN);
    let program = with_file!(source, "transpose.cl").build().await?;
    let parameters = [Array, Whole, Number, Number, Number];
    // SAFETY: the tiles cover the matrix, and the kernel stays inside it.
    let turn = unsafe { launcher(&program, ["transpose", "transpose"], parameters) }.await?;
    let launch = Pipeline::rearrange(move |(matrix, [rows, columns]): (Bytes, [usize; 2])| {
        let widest = (TILE_LEN / rows.next_power_of_two()).max(32);
        let width = columns.next_power_of_two().min(widest);
        let (tiles, bytes) =
            (columns.div_ceil(width) * rows.div_ceil(TILE_LEN / width), matrix.max_len());
        let launch = Launch::new(tiling.groups(tiles)).array(matrix).bytes(bytes);
        launch.number(rows).number(columns).number(width.ilog2() as usize)
    });
    Ok(Pipeline::rearrange(|mut turned: Vec<Bytes>| turned.remove(0)) * turn * launch)
}
