//! The kernel actors of a search, with everything on the device.

use cl_actors::{Device, Error, MemRef, NdRange, Pipeline, Program, Result};

use super::tree::{CHECK_LEN, Tree};
use crate::blocks::{Source, with_file};
use crate::element::DataType;
use crate::fitting::within_limits;
use crate::route::Bytes;
use crate::shape::Shape;

/// Which answers to make: one of these, or both bounds.
pub(super) type Wants = u32;
pub(super) const LOWER: Wants = 1;
pub(super) const UPPER: Wants = 2;
pub(super) const FOUND: Wants = 4;
pub(super) const BOTH: Wants = LOWER | UPPER;

/// The size of an answer for one key.
pub(super) fn answer_bytes(wants: Wants) -> usize {
    if wants == FOUND { 1 } else { size_of::<u64>() }
}

/// The keys that a work-group bisects for without an index.
const KEYS_A_GROUP: usize = 256;

/// An array and its index.
pub(super) type Indexed = (Bytes, Bytes);

/// An array, its index, keys, and what is wanted.
type Searched = (Bytes, Bytes, Bytes, Wants);

pub(super) struct SearchActors {
    pub tree: Tree,
    pub check: Pipeline<Bytes, Bytes>,
    pub index: Pipeline<Bytes, Indexed>,
    /// From an array that is not checked yet, and keys, to both bounds.
    pub once: Pipeline<(Bytes, Bytes), Vec<Bytes>>,
    pub many: Pipeline<Searched, Vec<Bytes>>,
}

/// Declares the keys, which are parameter `$keys`, and the first answer.
macro_rules! searching {
    ($declared:expr, $keys:literal, $bytes:expr) => {
        ($declared.named("search").direct().input().with_extent())
            .whole_output::<Bytes>($bytes)
            .as_long_as($keys)
    };
}

fn unsorted(place: u64) -> Error {
    Error::invalid(format!(
        "the array is not sorted: the value at index {place} is below the one before it"
    ))
}

impl SearchActors {
    pub async fn spawn(device: &Device, element: DataType, shape: Shape) -> Result<Self> {
        let key_bytes = element.bytes();
        let build = |info| async move {
            let tree = Tree::new(key_bytes, shape, &info);
            Ok((build(device, element, tree).await?, tree))
        };
        let (program, tree) = within_limits(device, build).await?;
        let len = move |array: &Bytes| array.max_len() / key_bytes;

        // This actor waits for the array's true length, so later actors see it as the array's
        // `max_len()`.
        let find = program
            .kernel::<Bytes>("find_disorder")
            .input_kept()
            .output::<MemRef<u32>>(|_| 1)
            .scalar_with(move |sorted| (sorted.len() / key_bytes) as u64)
            .range(move |sorted| tree.range(sorted.len() / key_bytes, CHECK_LEN));
        let report = program
            .kernel::<(Bytes, MemRef<u32>)>("report_disorder")
            .named("search")
            .input_kept()
            .input()
            .status(|[_, low, high, _]| unsorted(u64::from(high) << 32 | u64::from(low)))
            .range(|_| NdRange::groups(1, 1));
        let index = program
            .kernel::<Bytes>("build_index")
            .input_kept()
            .whole_output::<Bytes>(move |sorted| tree.index_len(len(sorted)) * key_bytes)
            .scalar_with(move |sorted| len(sorted) as u64)
            .scalar_with(move |sorted| tree.levels(len(sorted)))
            .range(move |sorted| tree.range(tree.index_len(len(sorted)), CHECK_LEN));
        let bounds = move |(_, keys): &(Bytes, Bytes)| len(keys) * answer_bytes(BOTH);
        let searching = move |keys: &Bytes| len(keys).div_ceil(KEYS_A_GROUP);
        let once = searching!(program.kernel::<(Bytes, Bytes)>("search_once").input(), 1, bounds)
            .whole_output::<Bytes>(bounds)
            .as_long_as(1)
            .scalar(BOTH)
            .scalar_with(move |(sorted, _)| len(sorted) as u64)
            .scalar(KEYS_A_GROUP as u32)
            .scalar_with(move |(_, keys)| searching(keys) as u32)
            .status(|[word, ..]| unsorted((!word).into()))
            .range(move |(sorted, keys)| {
                NdRange::groups(searching(keys) + len(sorted).div_ceil(CHECK_LEN), tree.group_size)
            });
        let answers = move |(.., keys, wants): &Searched| len(keys) * answer_bytes(*wants);
        let many =
            || searching!(program.kernel::<Searched>("search_many").input().input(), 2, answers);
        macro_rules! in_index {
            ($declared:expr) => {
                ($declared.scalar_sent())
                    .scalar_with(move |(sorted, ..)| len(sorted) as u64)
                    .scalar_with(move |(sorted, _, keys, _)| tree.top_level(len(sorted), len(keys)))
                    .scalar_with(move |(.., keys, _)| tree.share(len(keys)) as u32)
                    .range(move |(.., keys, _)| tree.range(len(keys), tree.share(len(keys))))
            };
        }
        let one = in_index!(many().scratch::<u8>(|_| 0));
        let both = in_index!(many().whole_output::<Bytes>(answers).as_long_as(2));

        // SAFETY: the kernels stay below the lengths that they are given, whatever the array's order,
        // and write each wanted answer. This module sends `report` only what `find` made, an index only
        // with the array that it was built for, and `one` only a single wish.
        let (find, report, index, once, one, both) = unsafe {
            (find.spawn(), report.spawn(), index.spawn(), once.spawn(), one.spawn(), both.spawn())
        };
        let listed = Pipeline::rearrange(|(lower, upper)| vec![lower, upper]);
        let one = Pipeline::rearrange(|answer| vec![answer]) * one.await?;
        Ok(Self {
            tree,
            check: report.await? * find.await?,
            index: index.await?,
            once: &listed * once.await?,
            many: (listed * both.await?).when(|(.., wants)| *wants == BOTH, &one),
        })
    }
}

async fn build(device: &Device, element: DataType, tree: Tree) -> Result<Program> {
    let source = Source::new(device)
        .order(element)?
        .groups(tree.shape, tree.group_size)?
        .define("SIGNED_KEY", &element.unsigned().in_kernels()[1..])
        .define("FAN_BITS", tree.fan_bits)
        .define("NODE_WIDTH", 1 << tree.fan_bits)
        .define("LONGEST_TOP", tree.longest_top)
        .define("CHECK_LEN", CHECK_LEN);
    let source = with_file!(source, "index.cl");
    if tree.shape == Shape::Cpu {
        with_file!(source, "cpu.cl")
    } else {
        with_file!(source, "gpu.cl")
    }
    .build()
    .await
}
