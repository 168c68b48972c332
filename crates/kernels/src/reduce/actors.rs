//! The program and the two actors of a sum, a minimum or a maximum.

use cl_actors::{Device, Error, Result};

use super::routes::ReduceActors;
use crate::blocks::{Op, Source, with_file};
use crate::element::{Class, DataType, require};
use crate::route::{Bytes, Needs};
use crate::shape::Shape;
use crate::tuning::{Tiling, Tuning};

/// A tile's partial result is two 64-bit words, whatever the operator.
const PARTIAL_BYTES: usize = 16;

/// A [`Reduce`](super::Reduce) without its types.
#[derive(Clone, Copy)]
pub(super) struct Reduction {
    pub op: Op,
    pub value: DataType,
    pub result: DataType,
    pub is_index: bool,
    pub wrapping: bool,
    pub tuning: Option<Tuning>,
}

impl Reduction {
    pub async fn spawn(self, device: &Device) -> Result<ReduceActors> {
        let (source, tiling) = self.source(device)?;
        let (program, Self { op, result, .. }) = (source.build().await?, self);
        let failure = move || match op {
            Op::Sum => Error::Overflow(format!("the sum does not fit {result}")),
            Op::Min => Error::invalid("an empty array has no minimum"),
            Op::Max => Error::invalid("an empty array has no maximum"),
        };
        let tiles = program
            .kernel::<Bytes>("reduce_tiles")
            .input()
            .with_extent()
            .whole_output::<Bytes>(move |values| tiling.tiles(values) * PARTIAL_BYTES)
            .range(move |values| tiling.each_tile(values));
        let total = program
            .kernel::<Bytes>("reduce_partials")
            .named("reduce")
            .input()
            .whole_output::<Bytes>(move |_| result.bytes())
            .scalar_with(|partials| (partials.len() / PARTIAL_BYTES) as u64)
            .status(move |_| failure())
            .try_range(move |partials| match partials.is_empty() && op != Op::Sum {
                true => Err(failure()),
                false => Ok(tiling.one_group(1)),
            });
        // SAFETY: both kernels stay below the lengths that they are given, and write their whole output.
        let (tiles, total) = unsafe { (tiles.direct().spawn(), total.direct().spawn()) };
        Ok(ReduceActors {
            tiles: tiles.await?,
            total: total.await?,
            tile_bytes: tiling.tile_len * tiling.value_bytes,
            partial_bytes: PARTIAL_BYTES,
            needs: Needs::NOTHING,
        })
    }

    fn source(self, device: &Device) -> Result<(Source, Tiling)> {
        let Self { op, value, result, is_index, wrapping, .. } = self;
        require(result.in_kernels(), device)?;
        let (mut tuning, wide) = (Tuning::or_best(self.tuning, device.info())?, value.wide());
        // A GPU keeps no tile in local memory here, so its tiles are longer than a scan's.
        let (vectors, width) = match tuning.shape {
            Shape::Cpu => (tuning.vectors, 8),
            _ => (8 << tuning.vectors.ilog2(), 16 / wide.bytes()),
        };
        let tile_len = tuning.group_size * vectors * 16 / wide.bytes();
        if tuning.shape == Shape::Nvidia {
            // Fewer tiles under way at once are read faster.
            tuning.group_size = (2 * tuning.group_size).min(512);
        }
        let source = Source::new(device)
            .values(value)?
            .order(wide)?
            .results(result.in_kernels(), result.bytes())
            .flag("OP_MIN", op == Op::Min)
            .flag("WANTS_INDEX", is_index)
            .flag("CHECKED", !wrapping || op != Op::Sum)
            .groups(tuning.shape, tuning.group_size)?
            .define("TILE_LEN", tile_len)
            .define("WIDTH", width);
        let source = with_file!(source, "partial.cl");
        let source = match op {
            Op::Min | Op::Max => with_file!(source, "extremes.cl"),
            Op::Sum if wide.class() != Class::Float => with_file!(source, "integer_sums.cl"),
            Op::Sum if device.info().has_f64 => with_file!(source, "float_sums.cl"),
            Op::Sum => with_file!(source.soft_f64().flag("SOFT_F64", true), "float_sums.cl"),
        };
        let tiling = Tiling { tuning, tile_len, value_bytes: value.bytes() };
        Ok((with_file!(source.group_scans(), "reduce.cl"), tiling))
    }
}
