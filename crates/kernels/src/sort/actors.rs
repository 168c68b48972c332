//! The kernel actors of a sort: a pass for each byte of the keys, from the lowest up.
//!
//! A pass moves the keys to a new array and lets go of the old one, which the next pass gets from
//! the pool. So a sort holds two arrays at a time.

use cl_actors::{Device, Error, MemRef, NdRange, Pipeline, Program, Result, SharedMemRef};

use super::sizes::{DIGITS, Sizes};
use crate::blocks::{Source, with_file};
use crate::glue::arrange;
use crate::job::{Actors, Bytes, NewBytes};
use crate::scan::Scan;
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
pub(super) enum Company {
    None,
    Values(usize),
    Indices(usize),
}

/// The keys, what moves with them, and the byte that this pass sorts by. Before the first pass,
/// the keys stand in for values that do not exist.
type Pass = (Bytes, Bytes, u32);

/// The same with the counts of digits that tell where the keys go.
type Counted = (Bytes, Bytes, SharedMemRef<u32>, u32);

pub(super) struct Sorting {
    pub device: Device,
    /// With the order of the keys.
    pub source: Source,
    pub key_bytes: usize,
    pub company: Company,
    pub tuning: Tuning,
}

impl Sorting {
    /// From the keys, and their values if they have any, to the same in order.
    pub async fn spawn(self) -> Result<Actors> {
        let (company, key_bytes) = (self.company, self.key_bytes);
        let (program, sizes) = self.build().await?;
        let passes = match sizes.tiling.tuning.look_back {
            true => one_sweep(&program, sizes).await?,
            false => three_phases(&program, sizes).await?,
        };
        let begin = Pipeline::inline("sort", move |arrays: Vec<Bytes>| {
            let (keys, values) = (arrays[0].clone(), arrays[arrays.len() - 1].clone());
            match (keys.len() / key_bytes, company) {
                (len, _) if len > MOST_KEYS => {
                    Err(Error::invalid(format!("a sort takes at most {MOST_KEYS} keys, not {len}")))
                }
                (len, Company::Values(bytes)) if values.len() / bytes != len => {
                    Err(Error::invalid(format!(
                        "there are {len} keys, but {} values",
                        values.len() / bytes
                    )))
                }
                _ => Ok((keys, values, 0)),
            }
        });
        let owned = |array: Bytes| array.try_unshare().expect("the last pass has just made it");
        let end = arrange("sort", move |(keys, values, _): Pass| vec![owned(keys), owned(values)]);
        Ok(end * passes * begin)
    }

    async fn build(self) -> Result<(Program, Sizes)> {
        let Self { device, source, key_bytes, company, tuning } = self;
        let value_bytes = match company {
            Company::None => 0,
            Company::Values(bytes) | Company::Indices(bytes) => bytes,
        };
        if value_bytes > LARGEST_VALUE {
            return Err(Error::invalid(format!(
                "a sort moves values of at most {LARGEST_VALUE} bytes, not of {value_bytes}; sort their indices instead"
            )));
        }
        let sizes = Sizes::new(tuning, key_bytes, value_bytes, device.info());
        let Tiling { tuning, tile_len } = sizes.tiling;
        // A value moves as the widest words that it is a whole number of.
        let word = value_bytes.trailing_zeros().min(3) as usize;
        let source = source
            .groups(tuning.shape, tuning.group_size)?
            .define("KEY_BYTES", key_bytes)
            .define("ROW_LEN", tile_len / tuning.group_size)
            .define("PAYLOAD_WORD", ["uchar", "ushort", "uint", "ulong"][word])
            .define("PAYLOAD_WORDS", value_bytes >> word)
            .flag("NUMBERED", matches!(company, Company::Indices(_)))
            .flag("LOOK_BACK", tuning.look_back);
        let source = with_file!(source, "digits.cl");
        let source = match tuning.shape {
            Shape::Cpu => with_file!(source, "cpu.cl"),
            _ => {
                let source = with_file!(source.counting().scans().look_back_counts(), "ranks.cl");
                with_file!(with_file!(source, "gpu_counts.cl"), "gpu.cl")
            }
        };
        Ok((source.build().await?, sizes))
    }
}

/// One count of all digits, then one kernel a pass (Adinets and Merrill, 2022).
async fn one_sweep(program: &Program, sizes: Sizes) -> Result<Pipeline<Pass, Pass>> {
    // Enough work-groups to fill the device, and few enough that their counts are soon added up.
    let filling = 6 * program.device().info().compute_units as usize;
    let group_size = sizes.tiling.tuning.group_size;
    let most_keys = KEYS_PER_COPY * group_size.min(TALLY_COPIES);
    let groups = move |len: usize| {
        sizes.tiling.tiles(len).min(len.div_ceil(most_keys).next_multiple_of(filling))
    };
    let count = program
        .kernel::<Pass>("count_all_digits")
        .input_kept()
        .carry()
        .output::<SharedMemRef<u32>>(move |_| DIGITS * sizes.key_bytes)
        .scalar_with(move |(keys, ..)| sizes.len(keys) as u32)
        .carry()
        .range(move |(keys, ..)| NdRange::groups(groups(sizes.len(keys)), group_size));
    // SAFETY: the kernel stays below the length, and has a count for each digit of each byte.
    let count = unsafe { count.direct().spawn() }.await?;
    let pass = scatter(program, sizes).await?;
    let passes = (0..sizes.key_bytes).fold(count, |before, _| &pass * before);
    Ok(arrange("sort", |(keys, values, _, byte): Counted| (keys, values, byte)) * passes)
}

/// Each pass counts the digits of each tile, scans those counts, and moves the keys.
async fn three_phases(program: &Program, sizes: Sizes) -> Result<Pipeline<Pass, Pass>> {
    let count = program
        .kernel::<Pass>("count_digits")
        .input_kept()
        .carry()
        .whole_output::<MemRef<u32>>(move |(keys, ..)| sizes.counts(keys))
        .scalar_with(move |(keys, ..)| sizes.len(keys) as u32)
        .scalar_with(|(.., byte)| *byte)
        .carry()
        .range(move |(keys, ..)| sizes.each_tile(keys));
    // SAFETY: the kernel stays below the length, and writes each count of its tile.
    let count = unsafe { count.direct().spawn() }.await?;
    let scan = Scan::<u32>::exclusive().wrapping().tuning(sizes.tiling.tuning);
    let scan = scan.fastest::<MemRef<u32>, SharedMemRef<u32>>(program.device()).await?;
    let pass = arrange("sort", |(keys, values, _, byte): Counted| (keys, values, byte))
        * scatter(program, sizes).await?
        * arrange("sort", |(places, (keys, values, byte))| (keys, values, places, byte))
        * scan.carrying::<Pass>()
        * arrange("sort", |(keys, values, counts, byte)| (counts, (keys, values, byte)))
        * count;
    Ok((1..sizes.key_bytes).fold(pass.clone(), |before, _| &pass * before))
}

/// Moves the keys into the order of one byte, and goes on to the next.
async fn scatter(program: &Program, sizes: Sizes) -> Result<Pipeline<Counted, Counted>> {
    // The states follow one row that holds the ticket counter.
    let states = move |keys: &Bytes| match sizes.tiling.tuning.look_back {
        true => DIGITS + sizes.counts(keys),
        false => 0,
    };
    let scatter = program
        .kernel::<Counted>("scatter")
        .named("sort")
        .input()
        .input()
        .input_kept()
        .scratch::<u32>(move |(keys, ..)| states(keys))
        .whole_output::<Bytes>(|(keys, ..)| keys.len())
        .whole_output::<Bytes>(move |(keys, ..)| sizes.len(keys) * sizes.value_bytes)
        .scalar_with(move |(keys, ..)| sizes.len(keys) as u32)
        .scalar_with(|(.., byte)| *byte)
        .carry()
        .range(move |(keys, ..)| sizes.each_tile(keys));
    // SAFETY: this module sends only the counts of these very keys, so each key gets a place of its
    // own below the length; and a value for each key, where the kernel reads them.
    let scatter = unsafe { scatter.direct().spawn() }.await?;
    Ok(arrange("sort", |(counts, keys, values, byte)| (keys, values, counts, byte + 1)) * scatter)
}

pub(super) fn without_keys(sort: Actors) -> Actors {
    arrange("sort", |mut both: Vec<NewBytes>| both.split_off(1)) * sort
}
