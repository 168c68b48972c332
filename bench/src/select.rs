//! Keeps a random half of the values, with the data on the device, beside CUB and Boost.Compute.

use anyhow::{Result, ensure};
use cl_actors_kernels::{Expression, Select};

use crate::harness::{Bench, back_to_back, size};
use crate::scan::Scanned;

pub async fn run(bench: &Bench) -> Result<()> {
    // SAFETY: the expression only reads its variable.
    let is_low = unsafe { Expression::new("x < 8") };
    let select = Select::<u32>::new().keep_if(&is_low, &bench.device).await?;
    let large = if bench.on_gpu() { 1 << 28 } else { 1 << 26 };
    for len in [1 << 24, large].into_iter().filter(|&len| bench.has_room(4 * len, "select")) {
        let (mut values, calls) = (u32::random(len), bench.calls_for(4 * len));
        let on_device = bench.device.upload(values.clone()).await?.share();
        let (seconds, kept) = back_to_back(calls, || select.send(on_device.clone())).await?;
        let case = format!("u32 {}, half", size(len));
        values.retain(|&value| value < 8);
        ensure!(kept.read().await? == values, "select {case} is wrong");
        bench.beside_libraries("select", &case, seconds, calls, &[&"select", &"u32", &len])?;
    }
    Ok(())
}
