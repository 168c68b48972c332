//! The kernel actors that find eigenvalues, with everything on the device.

use cl_actors::{
    Device, Element, Error, MemRef, NdRange, Pipeline, Program, Result, SharedMemRef, Status,
};

use super::tridiagonal::{Question, Wanted};
use crate::blocks::{Source, with_file};
use crate::glue::arrange;
use crate::number::{Float, require};
use crate::shape::Shape;

/// The diagonal and the off-diagonal, whose lengths fit.
pub(super) type Checked<T> = (SharedMemRef<T>, SharedMemRef<T>, Question<T>);

/// The scaled rows, and the facts about them; see `sturm.cl`.
type Prepared<T> = (SharedMemRef<<T as Float>::Pair>, SharedMemRef<T>, Question<T>);

/// The eigenvalues that a CPU's work-item takes.
const CPU_WIDTH: usize = 16;

#[derive(Clone, Copy)]
struct Sharing {
    shape: Shape,
    group_size: usize,
    busy_items: usize,
}

impl Sharing {
    /// The work-items for each eigenvalue. Two would gain nothing over one.
    fn lanes(self, count: usize) -> usize {
        let lanes = (self.busy_items / 4 / count.max(1)).clamp(1, self.group_size.min(32));
        if lanes < 4 { 1 } else { 1 << lanes.ilog2() }
    }

    fn range(self, order: usize, count: usize) -> NdRange {
        let (items, rows_per_launch) = match self.shape {
            Shape::Cpu => (count.div_ceil(CPU_WIDTH), 1 << 21),
            Shape::Gpu => (count * self.lanes(count), 1 << 27),
            Shape::Nvidia => (count * self.lanes(count), 1 << 30),
        };
        // A launch that leaves the device partly idle would end no sooner.
        let slice = (rows_per_launch / order.max(1)).max(self.busy_items / 16);
        NdRange::groups(items.div_ceil(self.group_size), self.group_size).sliced(slice)
    }
}

fn indices<T>(question: &Question<T>) -> std::ops::Range<usize> {
    match question.wanted {
        Wanted::Indices(start, end) => start..end,
        Wanted::Between => 0..0,
    }
}

pub(super) async fn spawn<T: Float>(
    device: &Device,
    shape: Shape,
) -> Result<Pipeline<Checked<T>, MemRef<T>>> {
    let sharing = Sharing {
        shape,
        group_size: shape.group_size(device.info()),
        busy_items: shape.busy_items(device.info()),
    };
    let program = build::<T>(device, sharing).await?;

    let prepare = program
        .kernel::<Checked<T>>("prepare")
        .named("eigen")
        .input()
        .input()
        .whole_output::<SharedMemRef<T::Pair>>(|(diagonal, ..)| diagonal.len())
        .whole_output::<SharedMemRef<T>>(|_| 4)
        .scalar_with(|(diagonal, ..)| diagonal.len() as u32)
        .status(not_finite)
        .carry()
        .range(move |_| NdRange::groups(1, sharing.group_size));
    let count = program
        .kernel::<Prepared<T>>("count_through")
        .input_kept()
        .input_kept()
        .scalar_with(limits::<T>)
        .whole_output::<Vec<u32>>(|_| 2)
        .scalar_with(|(rows, ..)| rows.len() as u32)
        .carry()
        .range(|_| NdRange::groups(2, 1));
    let multisect = program
        .kernel::<Prepared<T>>("multisect")
        .input()
        .input()
        .skip()
        .whole_output::<MemRef<T>>(|(.., question)| indices(question).len())
        .scalar_with(|(rows, ..)| rows.len() as u32)
        .scalar_with(|(.., question)| indices(question).start as u32)
        .scalar_with(|(.., question)| indices(question).len() as u32)
        .scalar_with(move |(.., question)| sharing.lanes(indices(question).len()) as u32)
        .scalar_with(|(.., question)| question.tolerance)
        .scalar_with(limits::<T>)
        .status(|_| Error::Overflow(format!("an eigenvalue does not fit {}", T::RUST_NAME)))
        .range(move |(rows, _, question)| sharing.range(rows.len(), indices(question).len()));
    // SAFETY: the off-diagonal is one shorter than the diagonal, no kernel indexes by data, and each
    // writes its whole output.
    let (prepare, count, multisect) =
        unsafe { (prepare.spawn(), count.spawn(), multisect.spawn()) };

    // Only a range of values needs the host in between: it decides the length of the answer.
    let to_indices =
        arrange("eigen", |(rows, facts, counts, question): (_, _, Vec<u32>, Question<T>)| {
            (
                rows,
                facts,
                Question {
                    wanted: Wanted::Indices(counts[0] as usize, counts[0].max(counts[1]) as usize),
                    ..question
                },
            )
        });
    let multisect = multisect.await?;
    let by_value = &multisect * to_indices * count.await?;
    Ok(by_value.when(|(.., question)| matches!(question.wanted, Wanted::Between), &multisect)
        * prepare.await?)
}

fn limits<T: Float>((.., question): &Prepared<T>) -> T::Pair {
    cl_actors::bytemuck::cast(question.limits)
}

fn not_finite([word, ..]: Status) -> Error {
    let (index, which) = (!word / 2, if !word % 2 == 0 { "diagonal" } else { "off-diagonal" });
    Error::invalid(format!("the {which} has a NaN or an infinity at index {index}"))
}

async fn build<T: Float>(
    device: &Device,
    Sharing { shape, group_size, .. }: Sharing,
) -> Result<Program> {
    require::<T>(device)?;
    let (width, suffix) =
        if shape == Shape::Cpu { (CPU_WIDTH, CPU_WIDTH.to_string()) } else { (1, String::new()) };
    let source = Source::new(device)
        .groups(shape, group_size)?
        .warps::<u32>()
        .define("REAL", T::NAME)
        .define("BITS", T::Bits::NAME)
        .define(
            "FRACTION_BITS",
            if size_of::<T>() == 4 { f32::MANTISSA_DIGITS } else { f64::MANTISSA_DIGITS } - 1,
        )
        .define("WIDTH", width)
        .define("SUFFIX", suffix);
    with_file!(source, "sturm.cl").build().await
}
