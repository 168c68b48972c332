//! A scan without its types: its program, and the sizes that its actors work with.

use cl_actors::{Device, Error, Program, Result};

use crate::blocks::{Op, Source, users_partial_bytes, with_file};
use crate::element::DataType;
use crate::route::Bytes;
use crate::shape::Shape;
use crate::tuning::{Tiling, Tuning};

/// A scan's initial value: the carry if there is one. Otherwise a built-in operator starts from
/// `bits`, and a user's operator has no initial value.
#[derive(Clone, Debug, Default)]
pub(crate) struct Start {
    pub bits: u64,
    /// A partial result: what the chunks before have left, or a user's start value.
    pub carry: Option<Bytes>,
}

/// Which results a scan gives, and what it checks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ScanOptions {
    pub inclusive: bool,
    /// The type that a sum must fit, unless it may wrap.
    pub checked: Option<DataType>,
}

impl ScanOptions {
    pub fn overflow(self) -> Error {
        let name = self.checked.map_or("its type", DataType::name);
        Error::Overflow(format!("a running sum does not fit {name}"))
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct ScanSizes {
    pub tiling: Tiling,
    pub result_bytes: usize,
    /// The size of a tile's total, in 64-bit words.
    pub partial_words: usize,
}

/// A scan's source, before it is built.
pub(crate) struct ScanSource {
    pub source: Source,
    pub sizes: ScanSizes,
}

/// Adds the types and the operator of a scan of numbers, whose rows have so many `vectors`.
pub(crate) fn numbers(
    source: Source,
    op: Op,
    [value, result]: [DataType; 2],
    vectors: usize,
) -> Result<Source> {
    source
        .values(value)?
        .results(result.in_kernels(), result.bytes())
        .define("PADDING", format_args!("((VALUE)({}))", op.identity_in_kernels(value.wide())))
        .define("SUMS_PER_ITEM", 2 * vectors - 1)
        .operator(op, result)
}

/// Adds what the shape does with a tile of so many bytes, and with the tiles' totals.
pub(crate) fn tile_functions(
    source: Source,
    tuning: Tuning,
    vectors: usize,
    tile_bytes: usize,
) -> Source {
    let source = with_file!(source, "running.cl");
    if tuning.shape == Shape::Cpu {
        return with_file!(source, "cpu.cl");
    }
    let source = if tuning.look_back { source.scans() } else { source.group_scans() };
    with_file!(with_file!(source.tiles(vectors, tile_bytes), "gpu.cl"), "gpu_totals.cl")
}

impl ScanSource {
    /// A sum, minimum or maximum of `value`s into `result`s.
    pub fn of_numbers(
        device: &Device,
        op: Op,
        [value, result]: [DataType; 2],
        tuning: Tuning,
    ) -> Result<Self> {
        let vectors = tuning.row_vectors(value.bytes(), result.bytes());
        let tile_len = tuning.group_size * vectors * 16 / result.bytes();
        let source = numbers(Source::new(device), op, [value, result], vectors)?;
        let tiling = Tiling { tuning, tile_len, value_bytes: value.bytes() };
        Self::new(
            source,
            ScanSizes { tiling, result_bytes: result.bytes(), partial_words: 1 },
            vectors,
        )
    }

    /// A scan by the user's expression that `source` holds, of elements of so many `bytes`.
    pub fn of_users(source: Source, bytes: usize, mut tuning: Tuning) -> Result<Self> {
        let info = source.device().info();
        let (partial_bytes, is_packed) = (users_partial_bytes(bytes), [4, 8, 16].contains(&bytes));
        // Other elements go through local memory one by one. An odd number puts rows in different banks.
        let (vectors, vector_bytes) = match tuning.shape {
            _ if is_packed => (tuning.vectors, 16),
            Shape::Cpu => ((tuning.vectors * 16 / bytes).max(2), bytes),
            _ => (((tuning.vectors * 16 / bytes).clamp(1, 16) - 1) | 1, bytes),
        };
        let row_bytes = (vectors | 1) * vector_bytes;
        let sums_per_item = ((row_bytes / partial_bytes).max(1) - 1) | 1;
        // The local memory: the larger of a row and its share of the totals, plus the scratch for the
        // group's scan and look-back.
        tuning.look_back &= is_packed;
        let local_bytes = |items: usize| {
            let scratch = if tuning.look_back { items.max(256) } else { items };
            items * row_bytes.max(partial_bytes)
                + (scratch + items.div_ceil(32) + 1) * partial_bytes
        };
        let halved = std::iter::successors(Some(tuning.group_size), |items| Some(items / 2));
        let mut fitting = halved
            .filter(|&items| items == 1 || (local_bytes(items) + 256) as u64 <= info.local_memory);
        tuning.group_size = fitting.next().unwrap_or(1);
        if tuning.shape == Shape::Nvidia && tuning.group_size < 32 {
            tuning.shape = Shape::Gpu;
        }
        let source = source
            .users_values(bytes)
            .results("VALUE", bytes)
            .flag("LOOSE_ELEMENTS", !is_packed)
            .define("SUMS_PER_ITEM", sums_per_item)
            .users_operator(bytes);
        let tile_len = tuning.group_size * vectors * vector_bytes / bytes;
        let tiling = Tiling { tuning, tile_len, value_bytes: bytes };
        let sizes = ScanSizes { tiling, result_bytes: bytes, partial_words: partial_bytes / 8 };
        Self::new(source, sizes, vectors)
    }

    /// Adds what the shape does with a tile whose rows have so many `vectors`.
    fn new(source: Source, sizes: ScanSizes, vectors: usize) -> Result<Self> {
        let Tiling { tuning, tile_len, value_bytes } = sizes.tiling;
        let cache_bytes = source.device().info().global_cache / 2;
        let source = source
            .groups(tuning.shape, tuning.group_size)?
            .define("CACHE_BYTES", cache_bytes)
            .flag("LOOK_BACK", tuning.look_back);
        let source =
            if tuning.shape == Shape::Cpu { source.define("TILE_LEN", tile_len) } else { source };
        Ok(Self { source: tile_functions(source, tuning, vectors, tile_len * value_bytes), sizes })
    }

    pub async fn build(self, outputs: ScanOptions) -> Result<ScanKernels> {
        let program = with_file!(self.source, "kernels.cl").build().await?;
        Ok(ScanKernels { program, sizes: self.sizes, outputs })
    }
}

/// A scan's built program. Its methods, in the files beside this one, start its actors.
#[derive(Clone, Debug)]
pub(crate) struct ScanKernels {
    pub program: Program,
    pub sizes: ScanSizes,
    pub outputs: ScanOptions,
}

/// Declares `RESULT_PARAMETERS` for a message that begins with the values, as the first parameter.
macro_rules! results {
    ($declared:expr, $kernels:expr, $out:ty) => {{
        let (sizes, outputs) = ($kernels.sizes, $kernels.outputs);
        let element_bytes = size_of::<<$out as cl_actors::Memory>::Element>();
        $declared
            .output_over::<$out>(0, move |(values, ..)| {
                sizes.tiling.len(values) * sizes.result_bytes / element_bytes
            })
            .as_long_as(0)
            .scalar(u32::from(outputs.inclusive))
            .scalar(u32::from(outputs.checked.is_some()))
            .status(move |_| outputs.overflow())
            .direct()
    }};
}
pub(super) use results;
