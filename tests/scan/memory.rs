//! Where a scan's data lives, and what it costs.

use cl_actors::{ErrorKind, MemRef, Pipeline, SharedMemRef};
use cl_actors_kernels::{Scan, Scanner};
use cl_actors_tests::{device, device_with, fails, wait};

use crate::scanners;

#[test]
fn three_phases_make_one_upload_one_download_and_one_wait() {
    let device = device();
    let (phase1, phase2, phase3) = wait(Scan::<u32>::exclusive().phases(&device));
    let scanner: Pipeline<Vec<u32>, Vec<u32>> = phase3 * phase2 * phase1;
    for len in [23, 5000, 1 << 20] {
        let before = device.stats();
        assert_eq!(wait(scanner.send(vec![1; len])), Vec::from_iter(0..len as u32));
        let after = device.stats();
        assert_eq!(after.launches - before.launches, 3);
        assert_eq!(
            [
                after.uploads - before.uploads,
                after.downloads - before.downloads,
                after.waits - before.waits
            ],
            [1, 1, 1]
        );
    }
}

#[test]
fn a_warm_pipeline_allocates_nothing() {
    let device = device();
    let (phase1, phase2, phase3) = wait(Scan::<u32>::exclusive().phases(&device));
    for scanner in [
        phase3 * phase2 * phase1,
        wait(Scanner::<u32>::exclusive(&device)).pipeline::<Vec<u32>, Vec<u32>>(),
    ] {
        let run = || {
            [23, 5000, 300_000].into_iter().for_each(|len| {
                assert_eq!(wait(scanner.send(vec![1; len]))[len - 1], len as u32 - 1)
            })
        };
        run();
        let warm = device.stats().allocations;
        (0..100).for_each(|_| run());
        assert_eq!(device.stats().allocations, warm);
    }
}

#[test]
fn short_input_takes_a_single_launch() {
    let device = device();
    wait(wait(Scanner::<u32>::exclusive(&device)).send(vec![1; 1000]));
    assert_eq!(device.stats().launches, 1);
}

#[test]
fn owned_memory_is_scanned_in_place_and_shared_memory_is_left_alone() {
    let device = device();
    for (tuning, scanner) in scanners(&device, Scan::<u32>::exclusive()) {
        for (values, expected) in
            [(vec![3, 1, 4, 1, 5], vec![0, 3, 4, 8, 9]), (vec![1; 300_001], (0..300_001).collect())]
        {
            let shared = wait(device.upload(values.clone())).share();
            assert!(wait(wait(scanner.send(shared.clone())).read()) == expected, "{tuning:?}");
            assert!(wait(shared.read()) == values);

            let handle = shared.as_raw();
            let sums = wait(scanner.send(shared.try_unshare().unwrap()));
            assert_eq!(sums.as_raw(), handle);
            assert!(wait(sums.read()) == expected, "{tuning:?}");
        }
    }
}

#[test]
fn either_end_can_be_on_the_host_or_the_device() {
    let device = device();
    let scanner = wait(Scanner::<u32, u64>::inclusive(&device));
    for len in [0, 3, 200_000] {
        let expected: Vec<u64> =
            (1..=len as u64).map(|count| count * u64::from(u32::MAX)).collect();
        let on_device =
            wait(scanner.pipeline::<Vec<u32>, SharedMemRef<u64>>().send(vec![u32::MAX; len]));
        assert_eq!(wait(on_device.read()), expected);
        let values = wait(device.upload(vec![u32::MAX; len]));
        assert_eq!(wait(scanner.pipeline::<MemRef<u32>, Vec<u64>>().send(values)), expected);
    }
}

#[test]
fn a_result_on_the_device_carries_its_overflow_to_whoever_uses_it() {
    let device = device();
    let (checked, wrapping) = (
        wait(Scanner::<u32>::inclusive(&device)),
        wait(Scan::<u32>::inclusive().wrapping().spawn(&device)),
    );
    let mut sums = wait(checked.send(wait(device.upload(vec![u32::MAX, 1]))));
    fails(wait(wrapping.send(wait(sums.copy()))).read(), ErrorKind::Overflow, &["scan"]);
    fails(sums.read_range(..1), ErrorKind::Overflow, &[]);
    fails(sums.ready(), ErrorKind::Overflow, &[]);
    wait(sums.fill(1));
    assert_eq!(wait(sums.read()), [1, 1]);
}

#[test]
fn memory_beyond_input_and_output_stays_under_one_percent() {
    let (device, len) = (device(), (1 << 24) + 1);
    let scanner = wait(Scanner::<u32>::exclusive(&device));
    let values = wait(device.zeros::<u32>(len)).share();
    for _ in 0..3 {
        wait(wait(scanner.send(values.clone())).ready());
    }
    assert!(device.stats().bytes_reserved - 8 * len as u64 <= 4 * len as u64 / 100);
}

#[test]
fn an_array_too_large_for_the_device_gets_both_sizes() {
    let scanner =
        wait(Scanner::<u32>::exclusive(&device_with(|config| config.memory_limit_mib = 1)));
    fails(
        scanner.pipeline::<_, MemRef<u32>>().send(vec![0; 300_000]),
        ErrorKind::Invalid,
        &["1200000 bytes", "1048576 bytes"],
    );
    assert_eq!(wait(scanner.send(vec![1, 1])), [0, 1]);
}

#[test]
fn phase_3_refuses_bases_that_are_not_for_its_values() {
    let device = device();
    let (_, _, phase3) = wait(Scan::<u32>::exclusive().phases::<Vec<u32>, Vec<u32>>(&device));
    let tiles = (wait(device.zeros(1 << 20)).share(), wait(device.zeros(1)));
    fails(phase3.send(tiles), ErrorKind::Invalid, &["phase3", "1 bases"]);
}
