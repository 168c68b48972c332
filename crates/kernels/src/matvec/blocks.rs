//! A product whose matrix is larger than the device, block by block.

use cl_actors::{Device, MemRef, Pipeline};

use super::actors::Product;
use super::{Layout, Matrix};
use crate::number::Float;

/// A block is some whole lines of the matrix, or a piece of one that is too long. The host adds the
/// blocks' results up, keeping what each addition rounds away.
pub(super) fn in_blocks<T: Float>(
    device: &Device,
    product: &Pipeline<Product<T>, MemRef<T>>,
) -> Pipeline<(Matrix<Vec<T>>, Vec<T>), Vec<T>> {
    let (product, block_len) =
        (device.transfer::<_, Vec<T>>() * product, device.chunk_bytes() / size_of::<T>());
    device.conveyor(
        "matvec",
        move |(Matrix { values, size }, x): (Matrix<Vec<T>>, Vec<T>), conveyor| {
            size.check(x.len(), None)?;
            let by_rows = size.layout == Layout::RowMajor;
            let (outer, inner) =
                if by_rows { (size.rows, size.columns) } else { (size.columns, size.rows) };
            let mut y = conveyor.vector::<Vec<T>>(size.rows)?;
            let mut lost = conveyor.vector::<Vec<T>>(size.rows)?;
            let lines = (block_len / inner.max(1)).max(1);
            for first in (0..outer).step_by(lines) {
                for start in (0..inner).step_by(block_len) {
                    let (down, along) =
                        (first..outer.min(first + lines), start..inner.min(start + block_len));
                    let block = conveyor
                        .upload(&values[first * inner + start..][..down.len() * along.len()])?
                        .share();
                    let (rows, columns) = if by_rows { (down, along) } else { (along, down) };
                    let matrix = Matrix::new(block, rows.len(), columns.len(), size.layout)?;
                    let part = conveyor.run(
                        &product,
                        Product::plain(matrix, conveyor.upload(&x[columns])?.share()),
                    )?;
                    for ((sum, lost), term) in
                        y[rows.clone()].iter_mut().zip(&mut lost[rows]).zip(part)
                    {
                        let (before, after) = (*sum, *sum + term);
                        (*sum, *lost) = (
                            after,
                            *lost
                                + ((before - (after - (after - before)))
                                    + (term - (after - before))),
                        );
                    }
                }
            }
            y.iter_mut()
                .zip(lost)
                .filter(|(_, lost)| Into::<f64>::into(*lost).is_finite())
                .for_each(|(sum, lost)| *sum = *sum + lost);
            Ok(y)
        },
    )
}
