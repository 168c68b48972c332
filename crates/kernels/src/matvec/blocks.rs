//! A product whose matrix is larger than the device, block by block.

use cl_actors::bytemuck::{cast_slice, cast_slice_mut};
use cl_actors::{Device, MemRef, Pipeline, Result};

use super::actors::{Product, Terms, overflow};
use super::matrix::{Layout, MatrixSize};
use crate::batch::is_finite;
use crate::element::Float;
use crate::route::{JobCall, Route};

/// A block is some whole lines of the matrix, or a piece of one that is too long. The host adds the
/// blocks' results up, keeping what each addition rounds away.
pub(super) fn in_blocks<T: Float>(
    device: &Device,
    product: &Pipeline<Product<T>, MemRef<T>>,
) -> Route<Terms<T>> {
    let (product, block_len) =
        (device.transfer::<_, Vec<T>>() * product, device.chunk_bytes() / size_of::<T>());
    let host = device.clone();
    device.conveyor(
        "matvec",
        move |JobCall { arrays, answers, argument }: JobCall<Terms<T>>, conveyor| {
            let Terms { size, vectors, .. } = argument;
            let [values, x] =
                [0, 1].map(|at| cast_slice::<_, T>(arrays[at].on_host().unwrap_or_default()));
            size.check(x.len(), vectors, None)?;
            let by_rows = size.layout == Layout::RowMajor;
            let (outer, inner) =
                if by_rows { (size.rows, size.columns) } else { (size.columns, size.rows) };
            let len = size.rows.saturating_mul(vectors);
            let mut result = answers[0].zeros(&host, len.saturating_mul(size_of::<T>()))?;
            let y = cast_slice_mut::<_, T>(result.on_host_mut().unwrap_or_default());
            let mut lost = conveyor.vector::<Vec<T>>(len)?;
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
                    let (block, own) = (
                        block.share(),
                        MatrixSize { rows: rows.len(), columns: columns.len(), ..size },
                    );
                    // A share of the vectors, and its results, is no larger than a block.
                    let share = (block_len / own.rows.max(own.columns)).max(1);
                    for first in (0..vectors).step_by(share) {
                        let taken = first..vectors.min(first + share);
                        let pieces = taken
                            .clone()
                            .flat_map(|vector| &x[vector * size.columns..][columns.clone()]);
                        let x = conveyor.upload(&Vec::from_iter(pieces.copied()))?.share();
                        let terms = Terms { size: own, vectors: taken.len(), ..argument };
                        let part = conveyor.run(&product, (block.clone(), x, None, terms))?;
                        let places = taken.flat_map(|vector| {
                            rows.clone().map(move |row| vector * size.rows + row)
                        });
                        for (place, term) in places.zip(part) {
                            let (before, after) = (y[place], add(y[place], term)?);
                            let added = after - before;
                            (y[place], lost[place]) = (
                                after,
                                lost[place] + ((before - (after - added)) + (term - added)),
                            );
                        }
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

fn add<T: Float>(a: T, b: T) -> Result<T> {
    if is_finite(a) && is_finite(b) && !is_finite(a + b) { Err(overflow::<T>()) } else { Ok(a + b) }
}
