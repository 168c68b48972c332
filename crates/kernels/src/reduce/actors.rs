//! The program and the actors of a sum, a minimum or a maximum.

use cl_actors::{Device, Error, NdRange, Result};

use super::program::{Wanted, fold, tile_len};
use super::routes::{ReduceActors, Together};
use crate::blocks::{Op, Source, with_file};
use crate::element::DataType;
use crate::fitting::tuned;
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
    /// Whether a result that does not fit or exist fails the request.
    fn is_checked(self) -> bool {
        self.op != Op::Sum || !self.wrapping
    }

    pub async fn spawn(self, device: &Device) -> Result<ReduceActors> {
        let build = |tuning| async move {
            let (source, tiling) = self.source(device, tuning)?;
            Ok((source.build().await?, tiling))
        };
        let ((program, tiling), Self { op, result, .. }) =
            (tuned(device, self.tuning, build).await?, self);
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
        let groups = move |values: &Bytes| tiling.tiles(values).max(1);
        let at_once = (program.kernel::<Bytes>("reduce_at_once").named("reduce"))
            .input()
            .with_extent()
            .persistent::<[u64; 2]>(move |values| 1 + groups(values))
            .whole_output::<Bytes>(move |_| result.bytes())
            .scalar_with(move |values| groups(values) as u32)
            .status(move |_| failure())
            .try_range(move |values| match values.max_len() == 0 && op != Op::Sum {
                true => Err(failure()),
                false => Ok(tiling.groups(groups(values))),
            });
        let together = (program.kernel::<(Bytes, usize)>("reduce_each").named("reduce"))
            .input()
            .skip()
            .whole_output::<Bytes>(move |(_, requests)| 2 * requests * result.bytes())
            .range(move |&(_, requests)| NdRange::groups(requests, tiling.tuning.group_size));
        // SAFETY: the kernels stay below the lengths that they are given, and write their whole output.
        // The count in the persistent memory is 0 after every launch, so the last group finds a partial
        // result for each tile. The driver of batches makes the table, of requests no longer than a tile.
        let (tiles, total, at_once, together) = unsafe {
            (
                tiles.direct().spawn(),
                total.direct().spawn(),
                at_once.direct().spawn(),
                together.direct().spawn(),
            )
        };
        let (tiles, total) = (tiles.await?, total.await?);
        let is_one_launch = move |values: &Bytes| tiling.tuning.look_back || groups(values) == 1;
        Ok(ReduceActors {
            whole: at_once.await?.when(is_one_launch, &(&total * &tiles)),
            together: Some(Together {
                actor: together.await?,
                value_bytes: tiling.value_bytes,
                result_bytes: result.bytes(),
                failure: self.is_checked().then(failure),
            }),
            tiles,
            total,
            tile_bytes: tiling.tile_len * tiling.value_bytes,
            partial_bytes: PARTIAL_BYTES,
            needs: Needs::NOTHING,
        })
    }

    fn source(self, device: &Device, tuning: Tuning) -> Result<(Source, Tiling)> {
        let Self { op, value, result, is_index, .. } = self;
        // A GPU keeps no tile in local memory here. Its work-items load 16 bytes a step.
        let width = if tuning.shape == Shape::Cpu { 8 } else { 16 / value.bytes() };
        let tile_len = tile_len(tuning, value.wide().bytes(), width);
        let source = Source::new(device)
            .flag("CHECKED", self.is_checked())
            .groups(tuning.shape, tuning.group_size)?
            .define("TILE_LEN", tile_len)
            .define("WIDTH", width)
            .define("STEP_LEN", tuning.group_size * width)
            .define("LOADS", 8)
            .flag("LOOK_BACK", tuning.look_back)
            .hand_over();
        let wanted = if is_index { Wanted::Index } else { Wanted::First };
        let source = with_file!(fold(source, op, [value, result], wanted)?, "one_array.cl");
        let tiling = Tiling { tuning, tile_len, value_bytes: value.bytes() };
        Ok((with_file!(source.steps(), "reduce.cl"), tiling))
    }
}
