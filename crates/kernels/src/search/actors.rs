//! The kernel actors of a search, with everything on the device.

use cl_actors::{Device, Error, MemRef, NdRange, Pipeline, Program, Result};

use super::tree::{CHECK_LEN, Tree};
use crate::blocks::{Source, with_file};
use crate::element::DataType;
use crate::route::Bytes;
use crate::shape::Shape;

/// Which answers to make, as bits. The others are empty.
pub(super) type Wants = u32;
pub(super) const LOWER: Wants = 1;
pub(super) const UPPER: Wants = 2;
pub(super) const FOUND: Wants = 4;
pub(super) const BOTH: Wants = LOWER | UPPER;

/// An array and its index.
pub(super) type Indexed = (Bytes, Bytes);

/// An array, keys, and what is wanted; and the same with an index.
type FewKeys = (Bytes, Bytes, Wants);
type ManyKeys = (Bytes, Bytes, Bytes, Wants);

pub(super) struct SearchActors {
    pub check: Pipeline<Bytes, Bytes>,
    pub index: Pipeline<Bytes, Indexed>,
    /// These two give the wanted answers, in the order of their bits.
    pub few: Pipeline<FewKeys, Vec<Bytes>>,
    pub many: Pipeline<ManyKeys, Vec<Bytes>>,
}

/// Declares `SEARCH_PARAMETERS`, for a message that begins with the array and ends in the keys and
/// what is wanted. The keys are parameter `$keys`.
macro_rules! searching {
    ($declared:expr, $keys:literal, $len:ident) => {{
        let bytes = move |answer: Wants, each: usize, keys: &Bytes, wants: &Wants| {
            if wants & answer != 0 { $len(keys) * each } else { 0 }
        };
        ($declared.named("search").direct().input().with_extent())
            .whole_output::<Bytes>(move |(.., keys, wants)| bytes(LOWER, 8, keys, wants))
            .as_long_as($keys)
            .whole_output::<Bytes>(move |(.., keys, wants)| bytes(UPPER, 8, keys, wants))
            .as_long_as($keys)
            .whole_output::<Bytes>(move |(.., keys, wants)| bytes(FOUND, 1, keys, wants))
            .as_long_as($keys)
            .scalar_with(|(.., wants)| *wants)
            .carry()
            .scalar_with(move |(sorted, ..)| $len(sorted) as u64)
    }};
}

impl SearchActors {
    pub async fn spawn(device: &Device, element: DataType, shape: Shape) -> Result<Self> {
        let key_bytes = element.bytes();
        let tree = Tree::new(key_bytes, shape, device.info());
        let program = build(device, element, tree).await?;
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
            .status(|[_, low, high, _]| {
                let place = u64::from(high) << 32 | u64::from(low);
                Error::invalid(format!(
                    "the array is not sorted: the value at index {place} is below the one before it"
                ))
            })
            .range(|_| NdRange::groups(1, 1));
        let index = program
            .kernel::<Bytes>("build_index")
            .input_kept()
            .whole_output::<Bytes>(move |sorted| tree.index_len(len(sorted)) * key_bytes)
            .scalar_with(move |sorted| len(sorted) as u64)
            .scalar_with(move |sorted| tree.levels(len(sorted)))
            .range(move |sorted| tree.range(tree.index_len(len(sorted)), CHECK_LEN));
        let few = searching!(program.kernel::<FewKeys>("search_few").input(), 1, len)
            .scalar_with(move |(sorted, ..)| tree.steps(len(sorted)))
            .range(move |(_, keys, _)| tree.range(len(keys), 1));
        let many = searching!(program.kernel::<ManyKeys>("search_many").input().input(), 2, len)
            .scalar_with(move |(sorted, ..)| tree.levels(len(sorted)))
            .scalar_with(move |(.., keys, _)| tree.share(len(keys)) as u32)
            .local::<u64>(move |(sorted, ..)| (tree.local_len(len(sorted)) * key_bytes).div_ceil(8))
            .range(move |(.., keys, _)| tree.range(len(keys), tree.share(len(keys))));

        // SAFETY: the kernels stay below the lengths that they are given, whatever the array's order,
        // and write each wanted answer. This module sends `report` only what `find` made, and an
        // index only with the array that it was built for.
        let (find, report, index, few, many) =
            unsafe { (find.spawn(), report.spawn(), index.spawn(), few.spawn(), many.spawn()) };
        let wanted = Pipeline::rearrange(|(lower, upper, found, wants): (_, _, _, Wants)| {
            let answers = [(lower, LOWER), (upper, UPPER), (found, FOUND)].into_iter();
            answers.filter(|(_, bit)| wants & bit != 0).map(|(answer, _)| answer).collect()
        });
        Ok(Self {
            check: report.await? * find.await?,
            index: index.await?,
            few: &wanted * few.await?,
            many: wanted * many.await?,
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
