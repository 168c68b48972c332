//! A product whose matrix is larger than the device, block by block.

use cl_actors::bytemuck::{cast_slice, cast_slice_mut};
use cl_actors::{Device, MemRef, Pipeline, Result};

use super::actors::{Product, overflow};
use super::matrix::{Layout, Matrix, MatrixSize};
use crate::element::Float;
use crate::route::{JobCall, Route};

/// A block is some whole lines of the matrix, or a piece of one that is too long. The host adds the
/// blocks' results up, keeping what each addition rounds away.
pub(super) fn in_blocks<T: Float>(
    device: &Device,
    product: &Pipeline<Product<T>, MemRef<T>>,
) -> Route<(MatrixSize, [T; 2])> {
    let (product, block_len) =
        (device.transfer::<_, Vec<T>>() * product, device.chunk_bytes() / size_of::<T>());
    let host = device.clone();
    device.conveyor(
        "matvec",
        move |JobCall { arrays, answers, argument: (size, _) }: JobCall<(MatrixSize, _)>,
              conveyor| {
            let [values, x] =
                [0, 1].map(|at| cast_slice::<_, T>(arrays[at].on_host().unwrap_or_default()));
            size.check(x.len(), None)?;
            let by_rows = size.layout == Layout::RowMajor;
            let (outer, inner) =
                if by_rows { (size.rows, size.columns) } else { (size.columns, size.rows) };
            let mut result = answers[0].zeros(&host, size.rows.saturating_mul(size_of::<T>()))?;
            let y = cast_slice_mut::<_, T>(result.on_host_mut().unwrap_or_default());
            let mut lost = conveyor.vector::<Vec<T>>(size.rows)?;
            let lines = (block_len / inner.max(1)).max(1);
            let pieces = |first: usize| {
                (0..inner).step_by(block_len).map(move |start| {
                    (first..outer.min(first + lines), start..inner.min(start + block_len))
                })
            };
            let blocks = (0..outer).step_by(lines).flat_map(pieces).map(|(down, along)| {
                (
                    &values[down.start * inner + along.start..][..down.len() * along.len()],
                    down,
                    along,
                )
            });
            conveyor.each::<_, T, T, _>(
                blocks,
                |(block, ..)| block,
                |block, (_, down, along)| {
                    let (rows, columns) = if by_rows { (down, along) } else { (along, down) };
                    let matrix =
                        Matrix::new(block.share(), rows.len(), columns.len(), size.layout)?;
                    let part = conveyor.run(
                        &product,
                        Product::plain(matrix, conveyor.upload(&x[columns])?.share()),
                    )?;
                    for ((sum, lost), term) in
                        y[rows.clone()].iter_mut().zip(&mut lost[rows]).zip(part)
                    {
                        let (before, after) = (*sum, add(*sum, term)?);
                        let added = after - before;
                        (*sum, *lost) =
                            (after, *lost + ((before - (after - added)) + (term - added)));
                    }
                    Ok([])
                },
            )?;
            for (sum, lost) in y.iter_mut().zip(lost).filter(|(_, lost)| is_finite(*lost)) {
                *sum = add(*sum, lost)?;
            }
            Ok(vec![result])
        },
    )
}

fn is_finite<T: Float>(value: T) -> bool {
    value.into().is_finite()
}

fn add<T: Float>(a: T, b: T) -> Result<T> {
    if is_finite(a) && is_finite(b) && !is_finite(a + b) { Err(overflow::<T>()) } else { Ok(a + b) }
}
