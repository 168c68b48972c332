//! Keeps a random half of the values, with the data on the device, beside CUB and Boost.Compute.

use std::time::Instant;

use anyhow::{Context, Result, ensure};
use cl_actors::{MemRef, SharedMemRef};
use cl_actors_kernels::{Expression, Select};
use futures::{TryStreamExt, stream};

use crate::harness::{Bench, ROUNDS, median, size};
use crate::scan::Scanned;

/// An answer waits for its length, so calls go back to back only while several are under way.
const IN_FLIGHT: usize = 3;

pub async fn run(bench: &Bench) -> Result<()> {
    // SAFETY: the expression only reads its variable.
    let is_low = unsafe { Expression::new("x < 8") };
    let select = Select::<u32>::new().keep_if(&is_low, &bench.device).await?;
    let select = select.pipeline::<SharedMemRef<u32>, MemRef<u32>>();
    let large = if bench.on_gpu() { 1 << 28 } else { 1 << 26 };
    for len in [1 << 24, large].into_iter().filter(|&len| bench.has_room(4 * len, "select")) {
        let (mut values, calls) = (u32::random(len), bench.calls_for(4 * len));
        let on_device = bench.device.upload(values.clone()).await?.share();
        let (mut seconds, mut last) = (Vec::new(), None);
        for _ in 0..=ROUNDS {
            let start = Instant::now();
            let inputs = stream::iter(std::iter::repeat_n(on_device.clone(), calls));
            last = select
                .stream(inputs, IN_FLIGHT)
                .try_fold(None, async |_, kept| Ok(Some(kept)))
                .await?;
            seconds.push(start.elapsed().as_secs_f64() / calls as f64);
        }
        let case = format!("u32 {}, half", size(len));
        values.retain(|&value| value < 8);
        ensure!(
            last.context("no call was made")?.read().await? == values,
            "select {case} is wrong"
        );
        let seconds = median(seconds.split_off(1));
        bench.beside_libraries("select", &case, seconds, calls, &[&"select", &"u32", &len])?;
    }
    Ok(())
}
