//! A matrix's dominant eigenvalue by power iteration. The matrix and the vector stay on the device;
//! one number a round comes back, to decide whether to go on.

use cl_actors::{ComputeSystem, MemRef, NdRange, Pipeline};
use cl_actors_kernels::{Layout, MatVec, Matrix};

const ORDER: usize = 200;

#[tokio::main]
async fn main() -> cl_actors::Result<()> {
    let device = ComputeSystem::start()?.best_device()?;

    // All ones, and 51 on the diagonal: the eigenvalues are 250 and, 199 times, 50.
    let entries = (0..ORDER * ORDER).map(|place| if place % (ORDER + 1) == 0 { 51.0 } else { 1.0 });
    let matrix = Matrix::new(entries.collect::<Vec<f32>>(), ORDER, ORDER, Layout::RowMajor)?;
    let multiply = MatVec::new(&device)
        .await?
        .resident::<MemRef<f32>, MemRef<f32>>(matrix.upload(&device).await?);

    let program = device.build(include_str!("06_power_iteration.cl")).await?;
    let normalise = program
        .kernel::<MemRef<f32>>("normalise")
        .in_out::<MemRef<f32>>()
        .scalar_with(|x| x.len() as u32)
        .output::<Vec<f32>>(|_| 1)
        .range(|_| NdRange::new(1));
    // SAFETY: the kernel stays below the length that it is given.
    let normalise = unsafe { normalise.spawn() }.await?;

    // The state is the vector, and the estimates so far.
    let note = Pipeline::inline("note", |((x, largest), estimates): ((_, Vec<f32>), Vec<f32>)| {
        Ok((x, [estimates, largest].concat()))
    });
    let has_settled = |(_, estimates): &(_, Vec<f32>)| matches!(estimates[..], [.., before, last] if (last - before).abs() < 1e-6 * last.abs());
    let power_iteration = (note * (normalise * multiply).carrying()).repeat_until(100, has_settled);

    let start = device.upload((0..ORDER).map(|index| index as f32).collect()).await?;
    let (_, estimates) = power_iteration.send((start, Vec::new())).await?;
    assert!((estimates[estimates.len() - 1] - 250.0).abs() < 1e-3);
    println!("the estimates: {estimates:?}");
    Ok(())
}
