//! Lower bounds of random keys with the data on the device, beside Thrust and the standard library.

use std::time::Instant;

use anyhow::{Result, ensure};
use cl_actors::{MemRef, SharedMemRef};
use cl_actors_kernels::Search;
use rand::RngExt;

use crate::by_hand::ByHand;
use crate::harness::{Bench, ROUNDS, back_to_back, median, random, rounds_of, size};

pub async fn run(bench: &Bench) -> Result<()> {
    let search = Search::<u32>::new(&bench.device).await?;
    let (count, calls, powers): (usize, _, &[u32]) =
        if bench.on_gpu() { (1 << 24, 10, &[11, 20, 24, 28]) } else { (1 << 21, 1, &[11, 20, 24]) };
    let keys = random(count, |generator| generator.random::<u32>());
    let keys_on_device = bench.device.upload(keys.clone()).await?.share();
    for &power in powers.iter().filter(|&&power| bench.has_room(4 << power, "search")) {
        // One value at random from each equal share of the range: sorted, and as even as the keys.
        let (len, mut shares) = (1usize << power, 0u32..);
        let values = random(len, |generator| {
            shares.next().unwrap_or_default() << (32 - power) | generator.random::<u32>() >> power
        });
        let on_device = bench.device.upload(values.clone()).await?.share();
        let mut loads = Vec::new();
        for _ in 0..ROUNDS {
            let start = Instant::now();
            search.load(on_device.clone()).await?;
            loads.push(start.elapsed().as_secs_f64());
        }
        let sorted = search.load(on_device).await?;
        let lower_bound = sorted.lower_bound::<SharedMemRef<u32>, MemRef<u64>>();
        let (seconds, bounds) =
            back_to_back(calls, || lower_bound.send(keys_on_device.clone())).await?;

        let is_bound = |(&bound, key): (&u64, &u32)| {
            let (below, rest) = values.split_at(bound as usize);
            below.last().is_none_or(|value| value < key)
                && rest.first().is_none_or(|value| value >= key)
        };
        let case = format!("u32 2^{} keys in 2^{power}", count.ilog2());
        ensure!(bounds.read().await?.iter().zip(&keys).all(is_bound), "search {case} is wrong");
        if !bench.on_gpu() {
            bench.row(
                "search",
                &case,
                seconds,
                "partition_point",
                partition_points(bench, &values, &keys)?,
            )?;
        } else if bench.has_cuda()
            && let Some(peer_seconds) =
                bench.peer("cuda", calls, &[&"search", &"u32", &len, &count])?
        {
            bench.row("search", &case, seconds, "thrust", peer_seconds)?;
        }
        let share = 100 * sorted.index_bytes() / (4 * len);
        let copy = ByHand::new(&bench.device)?.copy_seconds(&values, 1)?;
        bench.row(
            "search",
            &format!("check and index u32 {} ({share}%)", size(len)),
            median(loads),
            "copy",
            copy,
        )?;
    }
    Ok(())
}

/// On as many threads as the device has cores.
fn partition_points(bench: &Bench, values: &[u32], keys: &[u32]) -> Result<f64> {
    let share = keys.len().div_ceil(bench.device.info().compute_units as usize);
    let mut bounds = vec![0; keys.len()];
    rounds_of(1, || {
        std::thread::scope(|scope| {
            for (keys, bounds) in keys.chunks(share).zip(bounds.chunks_mut(share)) {
                scope.spawn(move || {
                    keys.iter().zip(bounds).for_each(|(key, bound)| {
                        *bound = values.partition_point(|value| value < key)
                    })
                });
            }
        });
        std::hint::black_box(&bounds);
        Ok(())
    })
}
