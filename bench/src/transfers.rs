//! The scan from host to host, where the kernel is the smallest cost.

use std::time::Instant;

use anyhow::{Result, ensure};
use cl_actors_kernels::Tuning;
use cl_actors_kernels::{Scan, Scanner};
use opencl3::memory::ClMem;

use crate::by_hand::{ByHand, NO_BUFFER, extent, kernel};
use crate::harness::{Bench, ROUNDS, median, one_at_a_time, rounds_of, size};
use crate::scan::Scanned;

pub async fn run(bench: &Bench) -> Result<()> {
    let (scanner, hand) =
        (Scanner::<u32>::exclusive(&bench.device).await?, ByHand::new(&bench.device)?);
    vectors(bench, &scanner).await?;
    slices(bench, &scanner).await?;
    if !bench.device.info().shares_host_memory && bench.has_room(1 << 30, "a pinned scan") {
        pinned(bench, &scanner, &hand).await?;
    }
    many_tasks(bench, &scanner, &hand).await
}

async fn vectors(bench: &Bench, scanner: &Scanner<u32>) -> Result<()> {
    let cases = [(23, 200), (1 << 20, 20), (1 << 26, 1)];
    let mut peers = Vec::new();
    for peer in ["cupy", "torch"].into_iter().filter(|_| bench.has_cuda()) {
        let [a, b, c] = &cases.map(|(len, _)| len);
        peers.push((peer, bench.peer_times("python", 200, &[&peer, &"i32", a, b, c])?));
    }
    for (index, (len, calls)) in cases.into_iter().enumerate() {
        let (values, case) = (u32::random(len), format!("u32 {} host to host", size(len)));
        let copy = || {
            if peers.is_empty() {
                std::hint::black_box(values.clone());
            }
            Ok(())
        };
        let (seconds, copy_seconds) =
            one_at_a_time(calls, || values.clone(), |values| scanner.send(values), copy).await?;
        ensure!(
            u32::is_scan(&values, &scanner.send(values.clone()).await?),
            "scan {case} is wrong"
        );
        if peers.is_empty() {
            bench.row("scan", &case, seconds, "copy", copy_seconds)?;
        }
        for (peer, times) in peers.iter().filter(|(_, times)| !times.is_empty()) {
            bench.row("scan", &case, seconds, peer, times[index])?;
        }
    }
    Ok(())
}

/// From a borrowed slice into another. The peer is the same scan of a vector that the caller gives up.
async fn slices(bench: &Bench, scanner: &Scanner<u32>) -> Result<()> {
    let values = u32::random(1 << 26);
    let (mut vector, mut sums) = (values.clone(), values.clone());
    let (mut borrowed, mut owned) = (Vec::new(), Vec::new());
    for _ in 0..=3 * ROUNDS {
        vector.copy_from_slice(&values);
        let start = Instant::now();
        vector = scanner.send(vector).await?;
        owned.push(start.elapsed().as_secs_f64());
        sums.fill(0);
        let start = Instant::now();
        scanner.send_into(&values, &mut sums).await?;
        borrowed.push(start.elapsed().as_secs_f64());
    }
    ensure!(u32::is_scan(&values, &sums) && sums == vector, "the scan of a slice is wrong");
    let [borrowed, owned] = [borrowed, owned].map(|mut seconds| median(seconds.split_off(1)));
    bench.row("scan", "u32 2^26 slice to slice", borrowed, "vector", owned)
}

/// The peer is the link itself: the same bytes one way, in the faster direction.
async fn pinned(bench: &Bench, scanner: &Scanner<u32>, hand: &ByHand) -> Result<()> {
    let values = u32::random(1 << 28);
    let (mut pinned, mut seconds) = (bench.device.pinned::<u32>(values.len()).await?, Vec::new());
    for _ in 0..=ROUNDS {
        pinned.copy_from_slice(&values);
        let start = Instant::now();
        pinned = scanner.send(pinned).await?;
        seconds.push(start.elapsed().as_secs_f64());
    }
    ensure!(u32::is_scan(&values, &pinned), "the pinned scan is wrong");
    bench.row(
        "scan",
        "u32 2^28 pinned, there and back",
        median(seconds.split_off(1)),
        "copy",
        hand.link_seconds(&values)?,
    )
}

async fn many_tasks(bench: &Bench, scanner: &Scanner<u32>, hand: &ByHand) -> Result<()> {
    const TASKS: usize = 1000;
    const EACH: usize = 50;
    let (values, mut sums) = (u32::random(23), vec![0; 23]);
    let program = hand.program(Scan::<u32>::exclusive().program(&bench.device).await?.source())?;
    let (mut buffer, status) = (hand.buffer(&values)?, hand.buffer(&[0u32; 4])?);
    let scan = kernel!(
        &program,
        "scan_short",
        buffer.get(),
        NO_BUFFER,
        extent::<u32>(23),
        NO_BUFFER,
        0u64,
        buffer.get(),
        0u32,
        1u32,
        status.get()
    );
    let group = [Tuning::best(bench.device.info()).group_size];
    let by_hand = rounds_of(1000, || {
        (0..1000).try_for_each(|_| {
            // SAFETY: the read below waits for the queue, and the range is the scanner's own.
            unsafe {
                hand.start_write(&mut buffer, &values)?;
                hand.launch(&scan, &group, &group)?;
            }
            hand.read(&buffer, &mut sums)
        })
    })?;
    ensure!(u32::is_scan(&values, &sums), "the scan by hand is wrong");

    let (mut seconds, mut latencies) = (Vec::new(), Vec::new());
    for _ in 0..=ROUNDS {
        let task = |_| {
            let (scanner, values, sums) = (scanner.clone(), values.clone(), sums.clone());
            tokio::spawn(async move {
                let mut latencies = Vec::with_capacity(EACH);
                for _ in 0..EACH {
                    let start = Instant::now();
                    ensure!(scanner.send(values.clone()).await? == sums, "a batched scan is wrong");
                    latencies.push(start.elapsed().as_secs_f64());
                }
                Ok(latencies)
            })
        };
        let start = Instant::now();
        for task in (0..TASKS).map(task).collect::<Vec<_>>() {
            latencies.extend(task.await??);
        }
        seconds.push(start.elapsed().as_secs_f64() / (TASKS * EACH) as f64);
    }
    bench.row(
        "scan",
        "u32 23, 1000 tasks, a request",
        median(seconds.split_off(1)),
        "by-hand",
        by_hand,
    )?;
    // Served one at a time, each task would wait for all the others.
    let mut latencies = latencies.split_off(TASKS * EACH);
    latencies.sort_by(f64::total_cmp);
    for (name, percent) in [("median", 50), ("p99", 99)] {
        let latency = latencies[latencies.len() * percent / 100];
        bench.row(
            "scan",
            &format!("u32 23, 1000 tasks, {name} latency"),
            latency,
            "by-hand",
            by_hand * TASKS as f64,
        )?;
    }
    Ok(())
}
