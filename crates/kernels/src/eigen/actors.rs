//! The kernel actors that find eigenvalues, with everything on the device.

use cl_actors::bytemuck::cast;
use cl_actors::{Device, Error, MemRef, NdRange, Pipeline, Program, Result, SharedMemRef, Status};

use super::plan::BisectionPlanner;
use super::tridiagonal::{EigenOptions, Subset};
use crate::blocks::{Source, with_file};
use crate::element::{Float, require};
use crate::fitting::within_limits;
use crate::route::Bytes;
use crate::shape::Shape;

/// The diagonal and the off-diagonal, whose lengths fit.
pub(super) type CheckedMatrix<T> = (SharedMemRef<T>, SharedMemRef<T>, EigenOptions<T>);

/// The most rows of a matrix in a batch.
pub(super) const LONGEST_IN_A_BATCH: usize = 128;

pub(super) struct EigenActors<T: Float> {
    pub alone: Pipeline<CheckedMatrix<T>, MemRef<T>>,
    /// A batch, with the number of its requests; see `batch.rs`.
    pub together: Pipeline<(Bytes, usize), Bytes>,
}

fn indices<T>(options: &EigenOptions<T>) -> std::ops::Range<usize> {
    match options.wanted {
        Subset::Indices(start, end) => start..end,
        Subset::All | Subset::Between => 0..0,
    }
}

/// Declares the rest of `MATRIX_PARAMETERS`, after the two diagonals.
macro_rules! in_passes {
    ($declared:expr, $plan:ident) => {
        $declared
            .scalar_with(|(diagonal, ..)| diagonal.len() as u32)
            .scratch::<u8>(move |matrix| $plan(matrix).saved_bytes)
            .scalar_with(move |matrix| $plan(matrix).rows_a_pass as u64)
            .scalar_with(|(.., options)| cast::<_, T::Pair>(options.limits))
            .status(explain::<T>)
            .range(move |matrix| $plan(matrix).range)
            .named("eigen")
            .direct()
    };
}

pub(super) async fn spawn<T: Float>(device: &Device, shape: Shape) -> Result<EigenActors<T>> {
    let build = |info| async move {
        let planner = BisectionPlanner::new::<T>(shape, &info);
        Ok((build::<T>(device, shape, planner).await?, planner))
    };
    let (program, planner) = within_limits(device, build).await?;

    let plan = move |(diagonal, ..): &CheckedMatrix<T>| planner.count(diagonal.len());
    let count = program.kernel::<CheckedMatrix<T>>("count_through");
    let count =
        in_passes!(count.input_kept().input_kept().carry(), plan).whole_output::<Vec<u32>>(|_| 2);

    let plan = move |(diagonal, .., options): &CheckedMatrix<T>| {
        planner.bisect(diagonal.len(), indices(options).len())
    };
    let bisect =
        in_passes!(program.kernel::<CheckedMatrix<T>>("bisect").input().input().skip(), plan)
            .whole_output::<MemRef<T>>(|(.., options)| indices(options).len())
            .scalar_with(|(.., options)| indices(options).start as u32)
            .scalar_with(|(.., options)| indices(options).len() as u32)
            .scalar_with(move |matrix| plan(matrix).lanes as u32)
            .scalar_with(|(.., options)| options.tolerance);

    let shares = move |requests| planner.shares(requests, LONGEST_IN_A_BATCH);
    let together = (program.kernel::<(Bytes, usize)>("bisect_each").named("eigen").direct())
        .input()
        .skip()
        .whole_output::<Bytes>(|(batch, _)| batch.len())
        .scalar_with(move |&(_, requests)| shares(requests) as u32)
        .range(move |&(_, requests)| {
            NdRange::groups(requests * shares(requests), planner.group_size)
        });
    // SAFETY: the off-diagonal is one shorter than the diagonal, and no kernel indexes by data. Each
    // writes its whole output, and where there are passes, each work-item of a slice has a saved state.
    // The driver of batches makes the table, and passes on only the requests' own results.
    let (count, bisect, together) = unsafe { (count.spawn(), bisect.spawn(), together.spawn()) };

    // Only a range of values needs the host in between: it decides the length of the answer.
    let to_indices = Pipeline::rearrange(|(diagonal, off_diagonal, options, counts)| {
        let (options, counts): (EigenOptions<T>, Vec<u32>) = (options, counts);
        let wanted = Subset::Indices(counts[0] as usize, counts[0].max(counts[1]) as usize);
        (diagonal, off_diagonal, EigenOptions { wanted, ..options })
    });
    let bisect = bisect.await?;
    let by_value = &bisect * to_indices * count.await?;
    Ok(EigenActors {
        alone: by_value.when(|(.., options)| matches!(options.wanted, Subset::Between), &bisect),
        together: together.await?,
    })
}

fn explain<T: Float>([word, ..]: Status) -> Error {
    if word == 1 {
        return Error::Overflow(format!("an eigenvalue does not fit {}", T::RUST_NAME));
    }
    let (index, which) = (!word / 2, if !word % 2 == 0 { "diagonal" } else { "off-diagonal" });
    Error::invalid(format!("the {which} has a NaN or an infinity at index {index}"))
}

async fn build<T: Float>(
    device: &Device,
    shape: Shape,
    planner: BisectionPlanner,
) -> Result<Program> {
    require(T::NAME, device)?;
    let BisectionPlanner { group_size, width, state_bytes, levels, .. } = planner;
    let source = Source::new(device)
        .groups(shape, group_size)?
        .define("REAL", T::NAME)
        .define("REAL_BYTES", size_of::<T>())
        .define("BITS", T::TYPE.unsigned().in_kernels())
        .define("KEY", &T::TYPE.unsigned().in_kernels()[1..])
        .define("WIDTH", width)
        .define("SUFFIX", if width > 1 { width.to_string() } else { String::new() })
        .define("LEVELS", levels)
        .define("STATE_BYTES", state_bytes);
    with_file!(with_file!(with_file!(source, "count.cl"), "examine.cl"), "bisect.cl").build().await
}
