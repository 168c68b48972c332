//! The kernel actors of a sort: a pass for each byte of the keys, from the lowest up.
//!
//! A pass moves the keys to a new array and lets go of the old one, which the next pass gets from
//! the pool. So a sort holds two arrays at a time.

use cl_actors::{Device, Error, NdRange, Pipeline, Program, Result};

use super::sizes::{DIGITS, SortSizes};
use crate::blocks::{Source, with_file};
use crate::element::DataType;
use crate::route::{Bytes, Needs, Route, at_once};
use crate::scan;
use crate::shape::Shape;
use crate::tuning::{Tiling, Tuning};

/// Places and counts are 32 bits wide, and look-back needs some of their range for itself.
const MOST_KEYS: usize = 4_000_000_000;
const LARGEST_VALUE: usize = 64;

/// `count_all_digits` has 16-bit tallies, in at least so many copies for its work-items to share.
const TALLY_COPIES: usize = 8;
const KEYS_PER_COPY: usize = 1 << 15;

/// What moves with the keys, and the bytes of one.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Payload {
    None,
    Values(usize),
    Indices(usize),
}

/// The keys, what moves with them, and the byte that this pass sorts by. Before the first pass,
/// the keys stand in for values that do not exist.
type Pass = (Bytes, Bytes, u32);

/// The same with the counts of digits that tell where the keys go.
type CountedPass = (Bytes, Bytes, Bytes, u32);

const COUNT_BYTES: usize = size_of::<u32>();

/// A [`Sort`](super::Sort) without its types.
pub(super) struct Sorting {
    pub device: Device,
    pub key: DataType,
    pub descending: bool,
    pub payload: Payload,
    pub tuning: Tuning,
}

impl Sorting {
    /// From the keys, and their values if they have any, to `results` of these: 0 is the keys in order,
    /// and 1 what moved with them.
    pub async fn spawn(self, results: std::ops::Range<usize>) -> Result<Route<()>> {
        let payload = self.payload;
        let (program, sizes) = self.build().await?;
        let passes = match sizes.tiling.tuning.look_back {
            true => one_sweep(&program, sizes).await?,
            false => three_phases(&program, sizes).await?,
        };
        let begin = Pipeline::inline("sort", move |(arrays, ()): (Vec<Bytes>, ())| {
            let (keys, values) = (arrays[0].clone(), arrays[arrays.len() - 1].clone());
            let len = || keys.len() / sizes.tiling.value_bytes;
            match payload {
                _ if sizes.tiling.len(&keys) <= MOST_KEYS
                    && !matches!(payload, Payload::Values(_)) =>
                {
                    Ok((keys, values, 0))
                }
                _ if len() > MOST_KEYS => Err(Error::invalid(format!(
                    "a sort takes at most {MOST_KEYS} keys, not {}",
                    len()
                ))),
                Payload::Values(bytes) if values.len() / bytes != len() => Err(Error::invalid(
                    format!("there are {} keys, but {} values", len(), values.len() / bytes),
                )),
                // The host knows the length by now, and the view has it as its bound.
                _ => Ok((keys.slice(..)?, values, 0)),
            }
        });
        let end = Pipeline::rearrange(move |(keys, values, _): Pass| {
            vec![keys, values].drain(results.clone()).collect()
        });
        let needs =
            if matches!(payload, Payload::Values(_)) { Needs::LENGTH } else { Needs::NOTHING };
        Ok(at_once(program.device(), &[needs; 2], &(end * passes * begin)))
    }

    async fn build(self) -> Result<(Program, SortSizes)> {
        let Self { device, key, descending, payload, tuning } = self;
        let value_bytes = match payload {
            Payload::None => 0,
            Payload::Values(bytes) | Payload::Indices(bytes) => bytes,
        };
        if value_bytes > LARGEST_VALUE {
            return Err(Error::invalid(format!(
                "a sort moves values of at most {LARGEST_VALUE} bytes, not of {value_bytes}; sort their indices instead"
            )));
        }
        let sizes = SortSizes::new(tuning, key.bytes(), value_bytes, device.info());
        let Tiling { tuning, tile_len, .. } = sizes.tiling;
        // A value moves as the widest words that it is a whole number of.
        let word = value_bytes.trailing_zeros().min(3) as usize;
        let source = Source::new(&device)
            .order(key)?
            .flag("DESCENDING", descending)
            .groups(tuning.shape, tuning.group_size)?
            .define("ROW_LEN", tile_len / tuning.group_size)
            .define("PAYLOAD_WORD", ["uchar", "ushort", "uint", "ulong"][word])
            .define("PAYLOAD_WORDS", value_bytes >> word)
            .flag("NUMBERED", matches!(payload, Payload::Indices(_)))
            .flag("LOOK_BACK", tuning.look_back);
        let source = with_file!(source, "digits.cl");
        let source = match tuning.shape {
            Shape::Cpu => with_file!(source, "cpu.cl"),
            _ => {
                let source = with_file!(source.counting()?.scans().look_back_counts(), "ranks.cl");
                with_file!(with_file!(source, "gpu_counts.cl"), "gpu.cl")
            }
        };
        Ok((source.build().await?, sizes))
    }
}

/// One count of all digits, then one kernel a pass (Adinets and Merrill, 2022).
async fn one_sweep(program: &Program, sizes: SortSizes) -> Result<Pipeline<Pass, Pass>> {
    // Enough work-groups to fill the device, and few enough that their counts are soon added up.
    let filling = 6 * program.device().info().compute_units as usize;
    let group_size = sizes.tiling.tuning.group_size;
    let most_keys = KEYS_PER_COPY * group_size.min(TALLY_COPIES);
    let tiling = sizes.tiling;
    let groups = move |keys: &Bytes| {
        tiling.tiles(keys).min(tiling.len(keys).div_ceil(most_keys).next_multiple_of(filling))
    };
    let count = program
        .kernel::<Pass>("count_all_digits")
        .input_kept()
        .with_extent()
        .carry()
        .output::<Bytes>(move |_| DIGITS * tiling.value_bytes * COUNT_BYTES)
        .carry()
        .range(move |(keys, ..)| NdRange::groups(groups(keys), group_size));
    // SAFETY: the kernel stays below the length, and has a count for each digit of each byte.
    let count = unsafe { count.direct().spawn() }.await?;
    let pass = scatter(program, sizes).await?;
    let passes = (0..tiling.value_bytes).fold(count, |before, _| &pass * before);
    Ok(Pipeline::rearrange(|(keys, values, _, byte): CountedPass| (keys, values, byte)) * passes)
}

/// Each pass counts the digits of each tile, scans those counts, and moves the keys.
async fn three_phases(program: &Program, sizes: SortSizes) -> Result<Pipeline<Pass, Pass>> {
    let tiling = sizes.tiling;
    let count = program
        .kernel::<Pass>("count_digits")
        .input_kept()
        .with_extent()
        .carry()
        .whole_output::<Bytes>(move |(keys, ..)| sizes.counts(keys) * COUNT_BYTES)
        .scalar_with(|(.., byte)| *byte)
        .carry()
        .range(move |(keys, ..)| tiling.each_tile(keys));
    // SAFETY: the kernel stays below the length, and writes each count of its tile.
    let count = unsafe { count.direct().spawn() }.await?;
    let scan = scan::of_counts(program.device(), DataType::U32, tiling.tuning).await?;
    let pass = Pipeline::rearrange(|(keys, values, _, byte): CountedPass| (keys, values, byte))
        * scatter(program, sizes).await?
        * Pipeline::rearrange(|(places, (keys, values, byte))| (keys, values, places, byte))
        * scan.carrying::<Pass>()
        * Pipeline::rearrange(|(keys, values, counts, byte)| (counts, (keys, values, byte)))
        * count;
    Ok((1..tiling.value_bytes).fold(pass.clone(), |before, _| &pass * before))
}

/// Moves the keys into the order of one byte, and goes on to the next.
async fn scatter(
    program: &Program,
    sizes: SortSizes,
) -> Result<Pipeline<CountedPass, CountedPass>> {
    let tiling = sizes.tiling;
    // The states follow one row that holds the ticket counter.
    let states = move |keys: &Bytes| match tiling.tuning.look_back {
        true => DIGITS + sizes.counts(keys),
        false => 0,
    };
    let scatter = program
        .kernel::<CountedPass>("scatter")
        .named("sort")
        .input()
        .with_extent()
        .input()
        .with_extent()
        .input_kept()
        .scratch::<u32>(move |(keys, ..)| states(keys))
        .whole_output::<Bytes>(|(keys, ..)| keys.max_len())
        .as_long_as(0)
        .whole_output::<Bytes>(move |(keys, ..)| tiling.len(keys) * sizes.payload_bytes)
        .as_long_as(0)
        .scalar_with(|(.., byte)| *byte)
        .carry()
        .range(move |(keys, ..)| tiling.each_tile(keys));
    // SAFETY: this module sends only the counts of these very keys, which nobody can write meanwhile,
    // so each key gets a place of its own below the length; and a value for each key, where the kernel
    // reads them.
    let scatter = unsafe { scatter.direct().spawn() }.await?;
    Ok(Pipeline::rearrange(|(counts, keys, values, byte)| (keys, values, counts, byte + 1))
        * scatter)
}
