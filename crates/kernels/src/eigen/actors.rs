//! The kernel actors that find eigenvalues, with everything on the device.

use cl_actors::bytemuck::cast;
use cl_actors::{Device, Error, MemRef, NdRange, Pipeline, Program, Result, SharedMemRef, Status};

use super::plan::BisectionPlanner;
use super::tridiagonal::{EigenOptions, Subset};
use crate::blocks::{Source, with_file};
use crate::element::{Float, require};
use crate::shape::Shape;

/// The diagonal and the off-diagonal, whose lengths fit.
pub(super) type CheckedMatrix<T> = (SharedMemRef<T>, SharedMemRef<T>, EigenOptions<T>);

/// The same, with the scaled rows and the facts about them; see `prepare.cl`.
type Prepared<T> = (
    SharedMemRef<T>,
    SharedMemRef<T>,
    SharedMemRef<<T as Float>::Pair>,
    SharedMemRef<i32>,
    EigenOptions<T>,
);

fn indices<T>(options: &EigenOptions<T>) -> std::ops::Range<usize> {
    match options.wanted {
        Subset::Indices(start, end) => start..end,
        Subset::All | Subset::Between => 0..0,
    }
}

/// Declares the arguments that follow the matrix in both kernels of `bisect.cl`.
macro_rules! in_passes {
    ($declared:expr, $plan:ident) => {
        $declared
            .scalar_with(|(diagonal, ..)| diagonal.len() as u32)
            .scratch::<u8>(move |prepared| $plan(prepared).saved_bytes)
            .scalar_with(move |prepared| $plan(prepared).rows_a_pass as u64)
            .scalar_with(|(.., options)| cast::<_, T::Pair>(options.limits))
            .range(move |prepared| $plan(prepared).range)
            .named("eigen")
    };
}

pub(super) async fn spawn<T: Float>(
    device: &Device,
    shape: Shape,
) -> Result<Pipeline<CheckedMatrix<T>, MemRef<T>>> {
    let planner = BisectionPlanner::new::<T>(shape, device.info());
    let program = build::<T>(device, shape, planner).await?;

    let prepare = program
        .kernel::<CheckedMatrix<T>>("prepare")
        .named("eigen")
        .input_kept()
        .input_kept()
        .whole_output::<SharedMemRef<T::Pair>>(|(diagonal, ..)| diagonal.len())
        .whole_output::<SharedMemRef<i32>>(|_| 3)
        .scalar_with(|(diagonal, ..)| diagonal.len() as u32)
        .status(not_finite)
        .carry()
        .range(move |_| NdRange::groups(1, planner.group_size));

    let plan = move |(diagonal, ..): &Prepared<T>| planner.count(diagonal.len());
    let count = program.kernel::<Prepared<T>>("count_through");
    let count = in_passes!(count.input_kept().input_kept().input_kept().input_kept().carry(), plan)
        .whole_output::<Vec<u32>>(|_| 2);

    let plan = move |(diagonal, .., options): &Prepared<T>| {
        planner.bisect(diagonal.len(), indices(options).len())
    };
    let bisect = program.kernel::<Prepared<T>>("bisect");
    let bisect = in_passes!(bisect.input().input().input().input().skip(), plan)
        .whole_output::<MemRef<T>>(|(.., options)| indices(options).len())
        .scalar_with(|(.., options)| indices(options).start as u32)
        .scalar_with(|(.., options)| indices(options).len() as u32)
        .scalar_with(move |prepared| plan(prepared).lanes as u32)
        .scalar_with(move |prepared| plan(prepared).rounds as u32)
        .scalar_with(|(.., options)| options.tolerance)
        .status(|_| Error::Overflow(format!("an eigenvalue does not fit {}", T::RUST_NAME)));
    // SAFETY: the off-diagonal is one shorter than the diagonal, and no kernel indexes by data. Each
    // writes its whole output, and where there are passes, each work-item of a slice has a saved state.
    let (prepare, count, bisect) = unsafe { (prepare.spawn(), count.spawn(), bisect.spawn()) };

    // Only a range of values needs the host in between: it decides the length of the answer.
    let to_indices =
        Pipeline::rearrange(|(diagonal, off_diagonal, rows, facts, options, counts)| {
            let (options, counts): (EigenOptions<T>, Vec<u32>) = (options, counts);
            let wanted = Subset::Indices(counts[0] as usize, counts[0].max(counts[1]) as usize);
            (diagonal, off_diagonal, rows, facts, EigenOptions { wanted, ..options })
        });
    let bisect = bisect.await?;
    let by_value = &bisect * to_indices * count.await?;
    Ok(by_value.when(|(.., options)| matches!(options.wanted, Subset::Between), &bisect)
        * prepare.await?)
}

fn not_finite([word, ..]: Status) -> Error {
    let (index, which) = (!word / 2, if !word % 2 == 0 { "diagonal" } else { "off-diagonal" });
    Error::invalid(format!("the {which} has a NaN or an infinity at index {index}"))
}

async fn build<T: Float>(
    device: &Device,
    shape: Shape,
    planner: BisectionPlanner,
) -> Result<Program> {
    require(T::NAME, device)?;
    let BisectionPlanner { group_size, width, state_bytes, .. } = planner;
    let source = Source::new(device)
        .groups(shape, group_size)?
        .define("REAL", T::NAME)
        .define("REAL_BYTES", size_of::<T>())
        .define("BITS", T::TYPE.unsigned().in_kernels())
        .define("KEY", &T::TYPE.unsigned().in_kernels()[1..])
        .define("WIDTH", width)
        .define("SUFFIX", if width > 1 { width.to_string() } else { String::new() })
        .define("STATE_BYTES", state_bytes);
    with_file!(with_file!(with_file!(source, "count.cl"), "prepare.cl"), "bisect.cl").build().await
}
