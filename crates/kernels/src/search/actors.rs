//! The kernel actors of a search, with everything on the device.

use cl_actors::{Device, Element, Error, MemRef, NdRange, Pipeline, Program, Result, SharedMemRef};

use super::tree::{CHECK_LEN, Tree};
use crate::blocks::{Source, with_file};
use crate::number::Number;
use crate::shape::Shape;

/// Which answers to make, as bits. The others are empty.
pub(super) type Wants = u32;
pub(super) const LOWER: Wants = 1;
pub(super) const UPPER: Wants = 2;
pub(super) const FOUND: Wants = 4;

/// Lower bounds, upper bounds, and found.
pub(super) type Answers = (MemRef<u64>, MemRef<u64>, MemRef<u8>);

/// An array and its index.
pub(super) type Indexed<T> = (SharedMemRef<T>, SharedMemRef<<T as Number>::Bits>);

/// An array, keys, and what is wanted; and the same with an index.
pub(super) type Few<T> = (SharedMemRef<T>, SharedMemRef<T>, Wants);
pub(super) type Many<T> =
    (SharedMemRef<T>, SharedMemRef<<T as Number>::Bits>, SharedMemRef<T>, Wants);

#[derive(Clone, Debug)]
pub(super) struct Actors<T: Number> {
    pub device: Device,
    pub check: Pipeline<SharedMemRef<T>, SharedMemRef<T>>,
    pub index: Pipeline<SharedMemRef<T>, Indexed<T>>,
    pub few: Pipeline<Few<T>, Answers>,
    pub many: Pipeline<Many<T>, Answers>,
}

/// Declares the three answers and `wants`, of a message that ends in the keys and what is wanted.
macro_rules! answers {
    ($declared:expr) => {
        $declared
            .whole_output::<MemRef<u64>>(
                |(.., keys, wants)| if wants & LOWER != 0 { keys.len() } else { 0 },
            )
            .whole_output::<MemRef<u64>>(
                |(.., keys, wants)| if wants & UPPER != 0 { keys.len() } else { 0 },
            )
            .whole_output::<MemRef<u8>>(
                |(.., keys, wants)| if wants & FOUND != 0 { keys.len() } else { 0 },
            )
            .scalar_sent()
            .scalar_with(|(sorted, ..)| sorted.len() as u64)
            .named("search")
            .direct()
    };
}

impl<T: Number> Actors<T> {
    pub async fn spawn(device: &Device, shape: Shape) -> Result<Self> {
        let tree = Tree::new::<T>(shape, device.info());
        let program = build::<T>(device, tree).await?;

        let find = program
            .kernel::<SharedMemRef<T>>("find_disorder")
            .input_kept()
            .output::<MemRef<u32>>(|_| 1)
            .scalar_with(|sorted| sorted.len() as u64)
            .range(move |sorted| tree.range(sorted.len(), CHECK_LEN));
        let report = program
            .kernel::<(SharedMemRef<T>, MemRef<u32>)>("report_disorder")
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
            .kernel::<SharedMemRef<T>>("build_index")
            .input_kept()
            .whole_output::<SharedMemRef<T::Bits>>(move |sorted| tree.index_len(sorted.len()))
            .scalar_with(|sorted| sorted.len() as u64)
            .scalar_with(move |sorted| tree.levels(sorted.len()))
            .range(move |sorted| tree.range(tree.index_len(sorted.len()), CHECK_LEN));
        let few = answers!(program.kernel::<Few<T>>("search_few").input().input())
            .scalar_with(move |(sorted, ..)| tree.steps(sorted.len()))
            .range(move |(_, keys, _)| tree.range(keys.len(), 1));
        let many = answers!(program.kernel::<Many<T>>("search_many").input().input().input())
            .scalar_with(move |(sorted, ..)| tree.levels(sorted.len()))
            .scalar_with(|(.., keys, _)| keys.len() as u64)
            .scalar_with(move |(.., keys, _)| tree.share(keys.len()) as u32)
            .local::<T::Bits>(move |(sorted, ..)| tree.local_len(sorted.len()))
            .range(move |(.., keys, _)| tree.range(keys.len(), tree.share(keys.len())));

        // SAFETY: the kernels stay below the lengths that they are given, whatever the array's order,
        // and write each wanted answer. This module sends `report` only what `find` made, and an
        // index only with the array that it was built for.
        let (find, report, index, few, many) =
            unsafe { (find.spawn(), report.spawn(), index.spawn(), few.spawn(), many.spawn()) };
        Ok(Self {
            device: device.clone(),
            check: report.await? * find.await?,
            index: index.await?,
            few: few.await?,
            many: many.await?,
        })
    }
}

async fn build<T: Number>(device: &Device, tree: Tree) -> Result<Program> {
    let source = Source::new(device)
        .order::<T>()?
        .groups(tree.shape, tree.group_size)?
        .define("SIGNED_KEY", &T::Bits::NAME[1..])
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
