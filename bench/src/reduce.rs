//! Reductions with the data on the device, beside CUB and Boost.Compute.

use anyhow::{Result, ensure};
use cl_actors_kernels::{Op, Reduce};

use crate::harness::{Bench, back_to_back, size};
use crate::scan::Scanned;

pub async fn run(bench: &Bench) -> Result<()> {
    let large = if bench.on_gpu() { 1 << 28 } else { 1 << 26 };
    for len in [1 << 24, large].into_iter().filter(|&len| bench.has_room(4 * len, "reduce")) {
        sum::<u32>(bench, len, |sum| sum.into(), 0.0).await?;
    }
    if bench.has_room(4 * large, "reduce") {
        sum::<f32>(bench, large, |sum| sum.into(), f32::EPSILON.into()).await?;
    }
    Ok(())
}

async fn sum<T: Scanned>(
    bench: &Bench,
    len: usize,
    wide: fn(T) -> f64,
    tolerance: f64,
) -> Result<()> {
    let (values, calls) = (T::random(len), bench.calls_for(4 * len));
    let expected: f64 = values.iter().map(|&value| wide(value)).sum();
    let values = bench.device.upload(values).await?.share();
    let reduce = Reduce::<T>::new(Op::Sum).spawn(&bench.device).await?;
    let (seconds, total) = back_to_back(calls, || reduce.send(values.clone())).await?;
    let case = format!("{} {}", T::RUST_NAME, size(len));
    let error = wide(total.read().await?[0]) - expected;
    ensure!(error.abs() <= tolerance * expected, "reduce {case} is wrong");
    bench.beside_libraries("reduce", &case, seconds, calls, &[&"reduce", &T::RUST_NAME, &len])
}
