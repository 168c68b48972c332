//! The parts of a reduction's program that fused passes have too.

use cl_actors::Result;

use crate::blocks::{Op, Source, with_file};
use crate::element::{DataType, require};
use crate::shape::Shape;
use crate::tuning::Tuning;

/// What is wanted of a minimum or a maximum.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wanted {
    /// The first, with its very bits. For floats that takes a second look at the array.
    First,
    /// Any value that equals it.
    Any,
    Index,
}

/// The length of a tile, for values that kernels hold in `wide_bytes`, and steps of `width` places.
pub(crate) fn tile_len(tuning: Tuning, wide_bytes: usize, width: usize) -> usize {
    match tuning.shape {
        Shape::Cpu => tuning.vectors * 16 / wide_bytes,
        _ => tuning.group_size * (2 << tuning.vectors.ilog2()) * width,
    }
}

/// Adds the functions of `partial.cl` and `totals.cl`, for `value`s and a `result`.
pub(crate) fn fold(
    source: Source,
    op: Op,
    [value, result]: [DataType; 2],
    wanted: Wanted,
) -> Result<Source> {
    require(result.in_kernels(), source.device())?;
    let is_float = value.is_float();
    let source = source
        .values(value)?
        .order(value.wide())?
        .results(result.in_kernels(), result.bytes())
        .flag("OP_MIN", op == Op::Min)
        .flag("WANTS_INDEX", wanted == Wanted::Index);
    let source = with_file!(source, "partial.cl");
    let source = match op {
        Op::Sum if !is_float => with_file!(source, "integer_sums.cl"),
        Op::Sum => with_file!(source.float_sums(), "float_sums.cl"),
        _ if is_float && wanted == Wanted::Any => with_file!(source, "float_limits.cl"),
        _ => with_file!(source, "extremes.cl"),
    };
    Ok(with_file!(source.group_scans(), "totals.cl"))
}
