//! Jobs on slices that the caller only lends.

use std::task::{Context, Waker};
use std::time::Duration;

use cl_actors::ErrorKind;
use cl_actors_kernels::{Op, Reduce, Scan, Scanner, Search, Select, Sort};
use cl_actors_tests::{device, device_with, fails, seeded, wait};
use rand::RngExt;

#[test]
fn a_slice_gets_the_bits_that_a_vector_gets() {
    // The longest of these is larger than the device, and takes many chunks.
    let (device, mut random) = (device_with(|config| config.memory_limit_mib = 16), seeded(1));
    let values: Vec<f32> = (0..5_000_003).map(|_| random.random()).collect();
    let scanner = wait(Scan::<f32>::exclusive().start(2.0).spawn(&device));
    let wider = wait(Scan::<f32, f64>::inclusive().spawn(&device));
    let sum = wait(Reduce::<f32>::new(Op::Sum).spawn(&device));
    let argmax = wait(Reduce::<f32>::new(Op::Max).index(&device));
    for (start, end) in [(0, 0), (1, 24), (0, 100_000), (3, 1_000_000), (0, values.len())] {
        let (slice, vector) = (&values[start..end], || values[start..end].to_vec());
        let expected = wait(scanner.send(vector()));
        assert!(wait(scanner.send(slice)) == expected, "{end}");
        for offset in [0, 1] {
            let mut results = vec![-1.0; slice.len() + 2];
            wait(scanner.send_into(slice, &mut results[offset..][..slice.len()]));
            assert!(results[offset..][..slice.len()] == expected, "{end}");
            assert_eq!(results.iter().filter(|&&result| result == -1.0).count(), 2);
        }
        assert!(wait(wider.send(slice)) == wait(wider.send(vector())), "{end}");
        assert_eq!(wait(sum.send(slice)), wait(sum.send(vector())));
        assert!(end == 0 || wait(argmax.send(slice)) == wait(argmax.send(vector())));
    }
}

#[test]
fn a_long_scan_of_integers_streams_its_results_into_a_slice_at_any_offset() {
    let (scanner, ones) = (wait(Scanner::<u32>::inclusive(&device())), vec![1; 20_000_000]);
    let mut results = vec![0; ones.len() + 4];
    for offset in [0, 4] {
        wait(scanner.send_into(&ones, &mut results[offset..][..ones.len()]));
        assert!(results[offset..][..ones.len()].iter().copied().eq(1..=20_000_000));
    }
}

#[test]
fn the_other_jobs_take_slices() {
    let device = device();
    let sort = wait(Sort::<u32>::ascending().with_values::<u8>(&device));
    let flagged = wait(Select::<u32>::new().flagged(&device));
    let segments = wait(Scan::<u32>::inclusive().segmented(&device));
    let sorted = wait(wait(Search::new(&device)).load(vec![0u32, 2, 4]));
    for len in [5, 100_000] {
        let keys = Vec::from_iter((0..len).rev().map(|key| key % 7));
        let flags = Vec::from_iter(keys.iter().map(|&key| key as u8 % 2));
        let (slices, vectors) = ((&keys[..], &flags[..]), || (keys.clone(), flags.clone()));
        assert!(wait(sort.send(slices)) == wait(sort.send(vectors())));
        assert!(wait(flagged.send(slices)) == wait(flagged.send(vectors())));
        assert!(wait(sorted.send(&keys)) == wait(sorted.send(keys.clone())));
        let offsets = || vec![0, 3, u64::from(len)];
        assert!(
            wait(segments.send(&keys, offsets())) == wait(segments.send(keys.clone(), offsets()))
        );
    }
}

#[test]
fn a_scan_into_a_slice_fails_as_one_of_a_vector_does() {
    let scanner = wait(Scanner::<u32>::inclusive(&device()));
    let (values, mut results) = (vec![u32::MAX; 100_000], vec![0; 100_000]);
    fails(scanner.send_into(&values, &mut results), ErrorKind::Overflow, &[]);
    fails(scanner.send_into(&values[1..], &mut results), ErrorKind::Invalid, &["99999", "100000"]);
    fails(scanner.send(&values).timeout(Duration::ZERO), ErrorKind::Deadline, &[]);
}

#[test]
fn a_scan_that_is_dropped_or_forgotten_midway_never_touches_its_slices_again() {
    let device = device_with(|config| config.memory_limit_mib = 32);
    let (scanner, len) = (wait(Scanner::<u32>::inclusive(&device)), 4_000_000);
    for forgets in [false, true] {
        let (ones, mut results) = (vec![1; len], vec![0; len]);
        let (before, mut scan) =
            (device.stats().launches, Box::pin(scanner.send_into(&ones, &mut results)));
        while device.stats().launches < before + 9 {
            assert!(scan.as_mut().poll(&mut Context::from_waker(Waker::noop())).is_pending());
        }
        if forgets {
            std::mem::forget(scan)
        } else {
            drop(scan)
        }
        drop(ones);
        results.fill(7);
        assert_eq!(wait(scanner.send(vec![1; len]))[len - 1] as usize, len);
        assert!(results.iter().all(|&result| result == 7));
    }
}
