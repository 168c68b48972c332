//! A timed float scan, with the data on the device.

use std::io::Write;
use std::time::Instant;

use anyhow::Result;
use cl_actors_kernels::Scanner;
use rand::RngExt;

use crate::Setup;

const RUNS: u32 = 1000;

pub async fn run(setup: &mut Setup) -> Result<bool> {
    let len = setup.len_of::<f32>(1024 * 1024)?;
    let values: Vec<f32> = (0..len).map(|_| setup.random.random_range(0.0..10.0)).collect();
    let scanner = Scanner::<f32>::exclusive(&setup.device).await?;
    let on_device = setup.device.upload(values.clone()).await?.share();

    let mut sums = scanner.send(on_device.clone()).await?;
    sums.ready().await?;
    let start = Instant::now();
    for _ in 0..RUNS {
        sums = scanner.send(on_device.clone()).await?;
    }
    sums.ready().await?;
    let seconds = start.elapsed().as_secs_f64() / f64::from(RUNS);

    let sums = sums.read().await?;
    let (mut expected, mut largest, mut largest_ulps) = (0.0f64, 0.0f64, 0.0f64);
    let mut right = sums.len() == len;
    for (&value, &sum) in values.iter().zip(&sums) {
        let error = (f64::from(sum) - expected).abs();
        let ulp = f64::from((expected as f32).next_up() - expected as f32);
        right &= error <= ulp;
        (largest, largest_ulps) = (largest.max(error), largest_ulps.max(error / ulp));
        expected += f64::from(value);
    }

    let out = &mut setup.out;
    writeln!(out, "exclusive scan of {len} f32 values, {RUNS} times")?;
    writeln!(out, "time:          {:.4} ms a scan", seconds * 1e3)?;
    writeln!(out, "throughput:    {:.1} GB/s, read and written", 8.0 * len as f64 / seconds / 1e9)?;
    writeln!(
        out,
        "largest error: {largest:.3e} ({largest_ulps:.2} ulp) against the host's f64 sum"
    )?;
    Ok(right)
}
