//! Every ready-made job at once, on one device.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use cl_actors::{Device, Result, block_on};
use cl_actors_kernels::{
    Eigen, Job, Layout, MatVec, Matrix, Op, Reduce, Reducer, Scanner, Search, Select, Sort, Sorter,
    Tridiagonal,
};
use cl_actors_tests::{device, eventually, in_own_process, seeded, wait};
use rand::RngExt;
use rand::rngs::StdRng;

use crate::{HEAP_BYTES, resident_mib};

const TASKS: u64 = 16;

struct Jobs {
    scan: Scanner<u32>,
    sum: Reducer<u32>,
    unique: Job<Vec<u32>, Vec<u32>>,
    sort: Sorter<u32>,
    search: Search<u32>,
    matvec: MatVec<f32>,
    eigen: Eigen<f32>,
}

impl Jobs {
    async fn spawn(device: &Device) -> Result<Self> {
        Ok(Self {
            scan: Scanner::inclusive(device).await?,
            sum: Reduce::new(Op::Sum).spawn(device).await?,
            unique: Select::new().unique(device).await?,
            sort: Sort::ascending().spawn(device).await?,
            search: Search::new(device).await?,
            matvec: MatVec::new(device).await?,
            eigen: Eigen::new(device).await?,
        })
    }

    /// Sends one request, of a random job and size, and tells whether its answer is right.
    async fn try_one(&self, random: &mut StdRng) -> Result<bool> {
        let most = 1 << random.random_range(1..20);
        let len = random.random_range(1..=most);
        let values: Vec<u32> = (0..len).map(|_| random.random_range(0..8)).collect();
        let mut expected = values.clone();
        Ok(match random.random_range(0..8) {
            0 => {
                (1..len).for_each(|k| expected[k] += expected[k - 1]);
                self.scan.send(values).await? == expected
            }
            1 => self.sum.send(values).await? == expected.iter().sum::<u32>(),
            2 => {
                expected.dedup();
                self.unique.send(values).await? == expected
            }
            3 => {
                expected.sort_unstable();
                self.sort.send(values).await? == expected
            }
            4 => {
                let bounds = self.search.send(vec![0, 1, 2, 3, 4, 5, 6], values).await?;
                bounds.lower.into_iter().eq(expected.into_iter().map(u64::from))
            }
            5 => {
                let row: Vec<_> = values.iter().map(|&value| value as f32).collect();
                let matrix = Matrix::new(row, 1, len, Layout::RowMajor)?;
                self.matvec.send(matrix, vec![1.0; len]).await?
                    == [values.iter().sum::<u32>() as f32]
            }
            6 => {
                expected.truncate(100);
                let diagonal = expected.iter().map(|&value| value as f32).collect();
                let matrix = Tridiagonal::new(diagonal, vec![0.0; expected.len() - 1]);
                expected.sort_unstable();
                self.eigen
                    .send(matrix)
                    .await?
                    .into_iter()
                    .map(|value| value.round() as u32)
                    .eq(expected)
            }
            _ => {
                expected.sort_unstable();
                let patience = Duration::from_micros(random.random_range(0..2000));
                match tokio::time::timeout(patience, self.sort.send(values)).await {
                    Ok(sorted) => sorted? == expected,
                    Err(_cancelled) => true,
                }
            }
        })
    }
}

/// After a first round, which builds and warms everything, the second must leave nothing behind.
fn mixed_load(warm_up: Duration, duration: Duration) {
    let (device, runtime) = (device(), tokio::runtime::Runtime::new().unwrap());
    let run = |first_seed: u64, duration: Duration| {
        let (jobs, start) = (Arc::new(wait(Jobs::spawn(&device))), Instant::now());
        let task = |seed| {
            let jobs = jobs.clone();
            runtime.spawn(async move {
                let (mut random, mut sent) = (seeded(seed), 0);
                while sent < 50 || start.elapsed() < duration {
                    assert!(jobs.try_one(&mut random).await.unwrap(), "request {sent} of {seed}");
                    sent += 1;
                }
                sent
            })
        };
        let tasks: Vec<_> = (first_seed..first_seed + TASKS).map(task).collect();
        let sent: usize = tasks.into_iter().map(|task| block_on(task).unwrap()).sum();
        drop(jobs);
        eventually(|| device.stats().bytes_in_use == 0);
        device.trim();
        (sent, HEAP_BYTES.load(Ordering::Relaxed), resident_mib())
    };
    let (_, heap_before, resident_before) = run(0, warm_up);
    let (sent, heap_after, resident_after) = run(TASKS, duration);
    println!(
        "{sent} requests: heap {heap_before} to {heap_after} bytes, resident {resident_before} to {resident_after} MiB"
    );
    eventually(|| HEAP_BYTES.load(Ordering::Relaxed) - heap_before < 1 << 20);
    // The allocator and the driver keep some of what is freed, which only a long warm-up evens out.
    assert!(warm_up.is_zero() || resident_after - resident_before < 128);
}

#[test]
fn all_jobs_at_once_get_their_own_answers() {
    in_own_process(&[], || mixed_load(Duration::ZERO, Duration::ZERO));
}

#[test]
#[ignore = "long: five and a half minutes"]
fn five_minutes_of_all_jobs_leave_memory_flat() {
    in_own_process(&[], || mixed_load(Duration::from_secs(30), Duration::from_secs(300)));
}
