//! The scan with its data on the device, beside CUB, Boost.Compute and a copy.

use anyhow::{Result, ensure};
use cl_actors::{MemRef, Pipeline, SharedMemRef};
use cl_actors_kernels::{Number, Scan};
use rand::RngExt;

use crate::by_hand::ByHand;
use crate::harness::{Bench, back_to_back, random, size};

/// A type's random values and its check. Integers are below 16, so that 2^28 of them fit 32 bits.
pub trait Scanned: Number {
    fn random(len: usize) -> Vec<Self>;
    fn is_scan(values: &[Self], sums: &[Self]) -> bool;
}

macro_rules! scanned {
    ($($type:ty: $range:expr, $tolerance:expr;)*) => {$(
        impl Scanned for $type {
            fn random(len: usize) -> Vec<Self> {
                random(len, |generator| generator.random_range($range))
            }

            fn is_scan(values: &[Self], sums: &[Self]) -> bool {
                let mut expected = 0.0;
                values.len() == sums.len() && values.iter().zip(sums).all(|(&value, &sum)| {
                    let right = (sum as f64 - expected).abs() <= $tolerance * expected;
                    expected += value as f64;
                    right
                })
            }
        }
    )*};
}

scanned! {
    u32: 0..16, 0.0;
    u64: 0..16, 0.0;
    f32: 0.0..1.0, f64::from(f32::EPSILON);
    f64: 0.0..1.0, 1e-11;
}

pub async fn run(bench: &Bench) -> Result<()> {
    let large = if bench.on_gpu() { 28 } else { 26 };
    for power in [20, 24] {
        case::<u32>(bench, 1 << power, false).await?;
    }
    case::<f32>(bench, 1 << 20, false).await?;
    case::<u32>(bench, 1 << large, true).await?;
    case::<f32>(bench, 1 << large, true).await?;
    case::<u64>(bench, 1 << (large - 1), false).await?;
    if bench.device.info().has_f64 {
        case::<f64>(bench, 1 << (large - 1), false).await?;
    }
    Ok(())
}

async fn case<T: Scanned>(bench: &Bench, len: usize, three_phase_too: bool) -> Result<()> {
    let name = format!("{} {}", T::RUST_NAME, size(len));
    if !bench.has_room(len * size_of::<T>(), "scan") {
        return Ok(());
    }
    let calls = bench.calls_for(len * size_of::<T>());
    let values = T::random(len);
    let mut peers = vec![("copy", Some(ByHand::new(&bench.device)?.copy_seconds(&values, calls)?))];
    if bench.has_cuda() {
        peers.push(("cub", bench.peer("cuda", calls, &[&"scan", &T::RUST_NAME, &len])?));
    }
    peers.push((
        "boost.compute",
        bench.peer("boost", calls.min(50), &[&"scan", &T::RUST_NAME, &len])?,
    ));

    let on_device = bench.device.upload(values.clone()).await?.share();
    let scanner = Scan::<T>::exclusive().spawn(&bench.device).await?;
    let mut timed =
        vec![(name.clone(), back_to_back(calls, || scanner.send(on_device.clone())).await?)];
    if three_phase_too {
        let (phase1, phase2, phase3) = Scan::<T>::exclusive().phases(&bench.device).await?;
        let scanner: Pipeline<SharedMemRef<T>, MemRef<T>> = phase3 * phase2 * phase1;
        timed.push((
            format!("{name} three-phase"),
            back_to_back(calls, || scanner.send(on_device.clone())).await?,
        ));
    }
    for (name, (seconds, sums)) in timed {
        ensure!(T::is_scan(&values, &sums.read().await?), "scan {name} is wrong");
        for (peer, peer_seconds) in
            peers.iter().filter_map(|(peer, seconds)| Some((peer, (*seconds)?)))
        {
            bench.row("scan", &name, seconds, peer, peer_seconds)?;
        }
    }
    Ok(())
}

/// Segments' lengths are uniform from 0 to twice the mean.
pub async fn segments(bench: &Bench) -> Result<()> {
    let len = if bench.on_gpu() { 1 << 26 } else { 1 << 24 };
    let (values, calls) = (u32::random(len), bench.calls_for(4 * len));
    let scanner =
        Scan::<u32>::exclusive().segmented(&bench.device).await?.pipeline::<_, _, MemRef<u32>>();
    let on_device = bench.device.upload(values.clone()).await?.share();
    for mean in [8, 1000, 1_000_000] {
        let steps = random(2 * len / mean + 99, |generator| generator.random_range(0..=2 * mean));
        let starts =
            steps.into_iter().scan(0, |start, step| Some(std::mem::replace(start, *start + step)));
        let offsets: Vec<usize> = starts.take_while(|&start| start < len).chain([len]).collect();
        let ends = bench
            .device
            .upload(offsets.iter().map(|&offset| offset as u64).collect())
            .await?
            .share();
        let (seconds, sums) =
            back_to_back(calls, || scanner.send((on_device.clone(), ends.clone()))).await?;
        let (sums, case) = (sums.read().await?, format!("u32 {} in segments of {mean}", size(len)));
        ensure!(
            offsets
                .windows(2)
                .all(|ends| u32::is_scan(&values[ends[0]..ends[1]], &sums[ends[0]..ends[1]])),
            "scan {case} is wrong"
        );
        if !bench.has_cuda() {
            bench.row(
                "scan",
                &case,
                seconds,
                "copy",
                ByHand::new(&bench.device)?.copy_seconds(&values, calls)?,
            )?;
        } else if let Some(peer_seconds) =
            bench.peer("cuda", calls, &[&"segments", &"u32", &len, &mean])?
        {
            bench.row("scan", &case, seconds, "cub", peer_seconds)?;
        }
    }
    Ok(())
}
