//! The sort with its data on the device, and the column index of the examples from host to host.

use std::time::Instant;

use anyhow::{Result, ensure};
use cl_actors::{Device, MemRef, Pipeline, SharedMemRef};
use cl_actors_kernels::{Scanner, Search, Select, Sort, Sorted};
use rand::RngExt;

use crate::harness::{Bench, ROUNDS, back_to_back, median, random, size};

/// The standard library takes seconds for these, so it gets fewer rounds.
const HOST_ROUNDS: usize = 3;

pub async fn run(bench: &Bench) -> Result<()> {
    let sort = Sort::<u32>::ascending().spawn(&bench.device).await?;
    let sort = sort.pipeline::<SharedMemRef<u32>, MemRef<u32>>();
    let lens: &[usize] = if bench.on_gpu() { &[1 << 20, 1 << 24, 1 << 28] } else { &[1 << 24] };
    for &len in lens.iter().filter(|&&len| bench.has_room(4 * len, "sort")) {
        let keys = random(len, |generator| generator.random::<u32>());
        let (on_device, calls) =
            (bench.device.upload(keys.clone()).await?.share(), bench.calls_for(32 * len));
        let (seconds, sorted) = back_to_back(calls, || sort.send(on_device.clone())).await?;
        let rounds = if bench.on_gpu() { 1 } else { HOST_ROUNDS };
        let (host_seconds, expected) = on_host(rounds, &keys, |mut keys| {
            keys.sort_unstable();
            keys
        });
        let case = format!("u32 {}", size(len));
        ensure!(sorted.read().await? == expected, "sort {case} is wrong");
        bench.beside_libraries("sort", &case, seconds, calls, &[&"sort", &"u32", &len])?;
        bench.row("sort", &case, seconds, "sort_unstable", host_seconds)?;
        if bench.has_cuda() && len > 1 << 20 {
            with_values(bench, keys, &expected, calls).await?;
        }
    }
    index(bench).await
}

/// Each key has a copy of itself as its value.
async fn with_values(bench: &Bench, keys: Vec<u32>, expected: &[u32], calls: usize) -> Result<()> {
    let (device, len) = (&bench.device, keys.len());
    let pair = (device.upload(keys.clone()).await?.share(), device.upload(keys).await?.share());
    let sort = Sort::<u32>::ascending().with_values::<u32>(device).await?;
    let sort = sort.pipeline::<(SharedMemRef<_>, SharedMemRef<_>), (MemRef<_>, MemRef<_>)>();
    let (seconds, values) =
        back_to_back(calls, async || Ok(sort.send(pair.clone()).await?.1)).await?;
    let case = format!("u32 {} with u32 values", size(len));
    ensure!(values.read().await? == expected, "sort {case} is wrong");
    bench.beside_libraries("sort", &case, seconds, calls, &[&"pairs", &"u32", &len])
}

/// The median seconds of `work` on a copy of `input`, and its result.
fn on_host<T>(rounds: usize, input: &[u32], work: impl Fn(Vec<u32>) -> T) -> (f64, T) {
    let mut seconds = Vec::new();
    loop {
        let (copy, start) = (input.to_vec(), Instant::now());
        let result = work(copy);
        seconds.push(start.elapsed().as_secs_f64());
        if seconds.len() == rounds {
            return (median(seconds), result);
        }
    }
}

/// Each value once, where its rows begin, and the rows.
type Index = ((Vec<u32>, Vec<u64>), Vec<u32>);

/// A value and its row as one number sort faster than pairs do, and need no stable sort.
fn index_on_host(column: Vec<u32>) -> Index {
    let mut pairs: Vec<u64> =
        column.into_iter().zip(0..).map(|(value, row)| u64::from(value) << 32 | row).collect();
    pairs.sort_unstable();
    let (mut values, mut offsets, mut offset) = (Vec::new(), Vec::new(), 0);
    for run in pairs.chunk_by(|a, b| a >> 32 == b >> 32) {
        values.push((run[0] >> 32) as u32);
        offsets.push(offset);
        offset += run.len() as u64;
    }
    ((values, offsets), pairs.into_iter().map(|pair| pair as u32).collect())
}

/// The stages of `examples/07_column_index.rs`, with all that they make read back.
async fn index_on_device(device: &Device) -> Result<Pipeline<Vec<u32>, Index>> {
    let sort = Sort::<u32>::ascending().with_indices::<u32>(device).await?;
    let count = Select::<u32>::new().run_lengths(device).await?;
    let (search, scan) = (Search::new(device).await?, Scanner::exclusive(device).await?);
    let values = device.transfer()
        * Pipeline::inline("values", |sorted: Sorted<u32>| Ok(sorted.values().clone()))
        * search.loader();
    let locate =
        values.beside(&scan.pipeline()) * count.pipeline::<MemRef<_>, (MemRef<_>, MemRef<_>)>();
    Ok(locate.beside(&device.transfer()) * sort.pipeline::<_, (_, MemRef<_>)>())
}

async fn index(bench: &Bench) -> Result<()> {
    let column = random(20_000_000, |generator| generator.random_range(0..1_000_000u32));
    let (host_seconds, expected) = on_host(HOST_ROUNDS, &column, index_on_host);
    let build = index_on_device(&bench.device).await?;
    let mut seconds = Vec::new();
    for _ in 0..=ROUNDS {
        let (copy, start) = (column.clone(), Instant::now());
        let index = build.send(copy).await?;
        seconds.push(start.elapsed().as_secs_f64());
        ensure!(index == expected, "the index is wrong");
    }
    let case = "index of 20000000, host to host";
    bench.row("sort", case, median(seconds.split_off(1)), "sort_unstable", host_seconds)
}
