//! The runtime under load. Each test has a process to itself, since it measures the whole process.

mod jobs;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::{AtomicIsize, Ordering};
use std::time::Duration;

use cl_actors::{Device, Error, ErrorKind, MemRef, NdRange, Pipeline, block_on};
use cl_actors_kernels::Scanner;
use cl_actors_tests::{eventually, in_own_process, seeded, system_with, wait};
use rand::RngExt;

static HEAP_BYTES: AtomicIsize = AtomicIsize::new(0);

struct Counting;

// SAFETY: every call is passed on unchanged.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        HEAP_BYTES.fetch_add(layout.size() as isize, Ordering::Relaxed);
        // SAFETY: as above.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        HEAP_BYTES.fetch_sub(layout.size() as isize, Ordering::Relaxed);
        // SAFETY: as above.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// The whole process, with the driver's own allocations.
fn resident_mib() -> i64 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    status
        .lines()
        .find_map(|line| {
            line.strip_prefix("VmRSS:")?.trim().strip_suffix(" kB")?.parse::<i64>().ok()
        })
        .unwrap()
        / 1024
}

const SOURCE: &str = "
kernel void add(global uint* values, global uint* scratch, uint amount, uint rounds) {
  uint x = 1;
  for (uint round = 0; round < rounds; round++) x = (x ^ (x >> 7)) * 2654435761u + 1;
  if (get_global_id(0) == 0) scratch[0] = x;
  values[get_global_id(0)] += amount;
}";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fate {
    Answered,
    Cancelled,
    Hurried,
    Rejected,
    PanicsInConfigurator,
    PanicsOnHost,
    Overflows,
    RunsOutOfMemory,
}

const BUDGET_MIB: usize = 256;

fn adder(device: &Device, rounds: u32) -> Pipeline<(Vec<u32>, Fate), (MemRef<u32>, Fate)> {
    let declared = wait(device.build(SOURCE))
        .kernel::<(Vec<u32>, Fate)>("add")
        .in_out::<MemRef<u32>>()
        .carry()
        .scratch::<u32>(
            |(_, fate)| if *fate == Fate::RunsOutOfMemory { BUDGET_MIB << 18 } else { 1 },
        )
        .scalar_with(|(_, fate)| if *fate == Fate::Overflows { 1u32 << 31 } else { 1 })
        .scalar(rounds)
        .try_range(|(values, fate)| match fate {
            Fate::Rejected => Err(Error::invalid("rejected")),
            Fate::PanicsInConfigurator => panic!("as planned"),
            _ => Ok(NdRange::new(values.len()).local(1)),
        });
    // SAFETY: a work-item touches its own element and the one of the scratch.
    wait(unsafe { declared.spawn() })
}

async fn mixed_requests(
    pipeline: Pipeline<(Vec<u32>, Fate), Vec<u32>>,
    seed: u64,
    count: usize,
) -> usize {
    use Fate::*;
    let random = &mut seeded(seed);
    for _ in 0..count {
        let troubles = [
            Cancelled,
            Hurried,
            Rejected,
            PanicsInConfigurator,
            PanicsOnHost,
            Overflows,
            RunsOutOfMemory,
        ];
        let fate = *troubles.get(random.random_range(0..20)).unwrap_or(&Answered);
        let len = if random.random_ratio(1, 100) { 70_000 } else { random.random_range(2..300) };
        let value = random.random_range(0..1000);
        let reply = pipeline.send((vec![value; len], fate));
        let patience = Duration::from_micros(random.random_range(0..3000));
        let outcome = match fate {
            Cancelled => {
                tokio::time::timeout(patience, reply).await.unwrap_or(Err(Error::Deadline))
            }
            Hurried => reply.timeout(patience).await,
            _ => reply.await,
        };
        match (fate, outcome.map_err(|error| error.kind())) {
            (Answered | Cancelled | Hurried, Ok(sums)) => {
                assert!(sums.into_iter().eq((1..=len as u32).map(|count| count * (value + 1))))
            }
            (Cancelled | Hurried, Err(ErrorKind::Deadline))
            | (Rejected, Err(ErrorKind::Invalid))
            | (PanicsInConfigurator | PanicsOnHost, Err(ErrorKind::Panic))
            | (Overflows, Err(ErrorKind::Overflow))
            | (RunsOutOfMemory, Err(ErrorKind::OutOfMemory)) => {}
            (fate, outcome) => panic!("{fate:?} ended as {outcome:?}"),
        }
    }
    count
}

#[test]
fn mixed_requests_each_get_their_own_answer_and_leave_nothing_behind() {
    in_own_process(&[], || {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            if panic.payload_as_str() != Some("as planned") {
                report(panic);
            }
        }));
        let system = system_with(|config| {
            (config.memory_limit_mib, config.max_requests) = (BUDGET_MIB as u32, 12)
        });
        let device = system.default_device().unwrap();
        let runtime = tokio::runtime::Runtime::new().unwrap();
        let run = |each: usize| {
            let judge = Pipeline::from_fn("judge", |(values, fate)| {
                if fate == Fate::PanicsOnHost { panic!("as planned") } else { Ok(values) }
            });
            let scan = wait(Scanner::<u32>::inclusive(&device)).pipeline::<MemRef<u32>, Vec<u32>>();
            let adder = adder(&device, 0);
            let pipelines = [(); 4].map(|()| &scan * &judge * &adder);
            let tasks: Vec<_> = (0..64)
                .map(|task| {
                    runtime.spawn(mixed_requests(
                        pipelines[task % 4].clone(),
                        (each + task) as u64,
                        each,
                    ))
                })
                .collect();
            let sent: usize = tasks.into_iter().map(|task| block_on(task).unwrap()).sum();
            drop((pipelines, adder, scan));
            eventually(|| device.stats().bytes_in_use == 0);
            device.trim();
            (sent, HEAP_BYTES.load(Ordering::Relaxed), resident_mib())
        };
        let (_, heap_before, resident_before) = run(200);
        let (sent, heap_after, resident_after) = run(1563);
        println!(
            "{sent} requests: heap {heap_before} to {heap_after} bytes, resident {resident_before} to {resident_after} MiB"
        );
        assert!(sent >= 100_000 && device.stats().bytes_reserved == 0);
        assert!(heap_after - heap_before < 200_000 && resident_after - resident_before < 32);
    });
}

#[test]
fn a_sender_far_faster_than_the_device_leaves_memory_flat() {
    in_own_process(&[], || {
        let system = system_with(|config| config.max_requests = 16);
        let device = system.default_device().unwrap();
        // A launch takes milliseconds, and its answer comes in microseconds.
        let adder = adder(&device, 1_000_000);
        let samples: Vec<_> = (0..2400)
            .map(|_| {
                wait(adder.send((vec![0; 2], Fate::Answered)));
                (HEAP_BYTES.load(Ordering::Relaxed), device.stats().allocations)
            })
            .collect();
        let most = |samples: &[(isize, u64)]| {
            samples.iter().fold((0, 0), |most, sample| (sample.0.max(most.0), sample.1.max(most.1)))
        };
        let (early, late) = (most(&samples[..100]), most(&samples[100..]));
        // The heap can reach its level late, in steps of 13 KB together. A leak of 8 bytes a request is more.
        assert!(
            late.0 <= early.0 + 16_384 && late.1 <= early.1 + 2 && late.1 < 30,
            "{early:?} {late:?}"
        );
    });
}

#[test]
fn an_idle_system_uses_no_cpu() {
    in_own_process(&[], || {
        let device = cl_actors_tests::device();
        let scanner = wait(Scanner::<u32>::inclusive(&device))
            .pipeline::<Vec<u32>, Vec<u32>>()
            .map(|sums| sums.len());
        assert_eq!(wait(scanner.send(vec![1; 1 << 20]).timeout(Duration::from_secs(600))), 1 << 20);
        std::thread::sleep(Duration::from_millis(200));
        // User and system time of the whole process, in hundredths of a second.
        let ticks = || -> u64 {
            let stat = std::fs::read_to_string("/proc/self/stat").unwrap();
            stat.rsplit(')')
                .next()
                .unwrap()
                .split(' ')
                .skip(12)
                .take(2)
                .map(|ticks| ticks.parse::<u64>().unwrap())
                .sum()
        };
        let before = ticks();
        std::thread::sleep(Duration::from_secs(2));
        assert!(before > 0 && ticks() - before <= 1, "{before} to {}", ticks());
    });
}
