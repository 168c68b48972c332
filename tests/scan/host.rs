//! From host to host: chunks, batches, pinned and lent memory, and several devices.

use std::time::Duration;

use cl_actors::{DeviceKind, ErrorKind, MemRef, PinnedVec, Pipeline, block_on};
use cl_actors_kernels::{Scan, Scanner};
use cl_actors_tests::{
    assert_same, device, device_with, fails, on_oclgrind, on_pocl, seeded, system_with, wait,
};
use rand::RngExt;

use crate::{small_tunings, tunings};

fn rough(seed: u64, len: usize) -> Vec<f32> {
    let random = &mut seeded(seed);
    (0..len).map(|_| random.random::<f32>().powi(20)).collect()
}

#[test]
fn a_scan_larger_than_the_device_has_the_bits_of_one_at_once() {
    let (large, small) = (device(), device_with(|config| config.memory_limit_mib = 4));
    let values = rough(1, 2_000_001);
    for tuning in tunings(&large) {
        let scan = Scan::<f32>::exclusive().start(0.1).tuning(tuning);
        let expected =
            wait(wait(wait(scan.spawn(&large)).send(wait(large.upload(values.clone())))).read());
        let scanner = wait(scan.spawn(&small));
        assert_same(&wait(scanner.send(values.clone())), &expected, tuning);
        assert_same(
            &wait(scanner.pipeline::<_, Vec<f32>>().send(values.clone())),
            &expected,
            tuning,
        );

        let (mut chunks, mut results) = (scanner.in_chunks(values.len()), Vec::new());
        fails(chunks.send(vec![]), ErrorKind::Invalid, &["must have"]);
        while let Some(len) = chunks.next_len() {
            results.extend(wait(chunks.send(values[results.len()..][..len].to_vec())));
        }
        assert_same(&results, &expected, tuning);
    }
}

#[test]
fn overflow_is_found_at_the_edges_of_chunks() {
    let (device, len) = (device_with(|config| config.memory_limit_mib = 4), 1_500_000);
    for tuning in tunings(&device) {
        let scanner = wait(Scan::<u32>::exclusive().start(u32::MAX).tuning(tuning).spawn(&device));
        let chunk = scanner.in_chunks(len).next_len().unwrap();
        for place in [chunk - 1, chunk, 3 * chunk - 1, len - 2, len - 1] {
            let mut values = vec![0; len];
            values[place] = 1;
            assert_eq!(
                block_on(scanner.send(values)).err().map(|error| error.kind()),
                (place < len - 1).then_some(ErrorKind::Overflow)
            );
        }
    }
    let widened = wait(wait(Scanner::<u32, u64>::inclusive(&device)).send(vec![u32::MAX; len]));
    assert!(widened.into_iter().eq((1..=len as u64).map(|count| count * u64::from(u32::MAX))));
}

#[test]
fn a_large_vector_is_reused_for_its_answer() {
    let device = device();
    let scanner = wait(Scanner::<u32>::exclusive(&device));
    for len in [100_000, 20_000_000] {
        let values = vec![1; len];
        let address = values.as_ptr();
        let sums = wait(scanner.send(values));
        assert!(sums.as_ptr() == address && sums.into_iter().eq(0..len as u32));
    }
    // Other drivers need more alignment than a vector has.
    if device.info().platform.contains("Portable") {
        assert_eq!((device.stats().uploads, device.stats().downloads), (0, 0));
    }
}

#[test]
fn a_cancelled_request_keeps_its_lent_vector_until_the_device_is_done() {
    let scanner = wait(Scanner::<u32>::exclusive(&device()));
    for _ in 0..5 {
        drop(block_on(scanner.send(vec![1; 20_000_000]).timeout(Duration::from_millis(1))));
    }
    assert_eq!(wait(scanner.send(vec![1; 20_000_000]))[19_999_999], 19_999_999);
}

#[test]
fn pinned_vectors_go_in_and_come_out() {
    let device = device();
    let (scanner, widening) =
        (wait(Scanner::<u32>::inclusive(&device)), wait(Scanner::<u32, u64>::inclusive(&device)));
    for len in [0, 23, 100_000, 17_000_000] {
        let ones = || {
            let mut pinned = wait(device.pinned::<u32>(len));
            assert!(pinned.iter().all(|&value| value == 0));
            pinned.fill(1);
            pinned
        };
        let pinned = ones();
        let address = pinned.as_ptr();
        let sums = wait(scanner.send(pinned));
        assert!(
            sums.iter().copied().eq(1..=len as u32) && (len < 100_000 || sums.as_ptr() == address)
        );
        assert!(wait(widening.send(ones())).iter().copied().eq(1..=len as u64));
        let through = device.transfer::<PinnedVec<u32>, Vec<u32>>()
            * device.transfer::<MemRef<u32>, _>()
            * device.transfer::<PinnedVec<u32>, _>();
        assert!(wait(through.send(sums)).into_iter().eq(1..=len as u32));
    }
}

fn batches_are_as_if_alone(
    count: u64,
    longest: usize,
    tunings: fn(&cl_actors::Device) -> Vec<cl_actors_kernels::Tuning>,
) {
    let device = device();
    for tuning in tunings(&device) {
        let scanner = wait(Scan::<f32>::exclusive().start(0.1).tuning(tuning).spawn(&device));
        let request = |seed: u64| match seed % 7 {
            3 => vec![f32::MAX; 3],
            _ => {
                rough(seed, seeded(seed).random_range(0..if seed % 7 == 5 { longest } else { 30 }))
            }
        };
        let alone: Vec<_> = (0..count).map(|seed| scanner.send_blocking(request(seed))).collect();
        let requests: Vec<_> = (0..count).map(request).collect();
        let replies: Vec<_> =
            requests.into_iter().map(|request| scanner.try_send(request).unwrap()).collect();
        // Every eleventh is cancelled.
        let kept: Vec<_> = replies
            .into_iter()
            .zip(alone)
            .enumerate()
            .filter(|(index, _)| index % 11 != 10)
            .collect();
        for (index, (reply, alone)) in kept {
            match (block_on(reply), alone) {
                (Ok(batched), Ok(alone)) => assert_same(&batched, &alone, (index, tuning)),
                (batched, alone) => {
                    assert_eq!(batched.unwrap_err().to_string(), alone.unwrap_err().to_string())
                }
            }
        }
    }
}

#[test]
fn batched_requests_get_the_bits_and_errors_that_they_would_alone() {
    batches_are_as_if_alone(700, 10_000, tunings);
}

#[test]
fn waiting_requests_share_a_launch() {
    let device = device();
    let scanner = wait(Scanner::<u32, u64>::inclusive(&device));
    let answers =
        wait(futures::future::try_join_all((0..1000).map(|value| scanner.send(vec![value; 23]))));
    assert!(
        (0..)
            .zip(answers)
            .all(|(value, sums)| sums.into_iter().eq((1..=23).map(|count| count * value)))
    );
    assert!(device.stats().launches < 500, "{:?}", device.stats());
}

#[test]
fn batches_and_chunks_are_clean_under_oclgrind() {
    on_oclgrind(|| {
        batches_are_as_if_alone(12, 150, small_tunings);
        let device = device();
        for tuning in small_tunings(&device) {
            let mut chunks =
                wait(Scan::<u32>::exclusive().tuning(tuning).spawn(&device)).in_chunks(1000);
            assert_eq!(wait(chunks.send(vec![1; 1000])), Vec::from_iter(0..1000));
        }
    });
}

#[test]
fn replicas_share_the_load_and_go_on_when_a_device_fails() {
    on_pocl(&[("POCL_DEVICES", "pthread pthread")], || {
        let devices =
            system_with(|_| {}).find_devices(|info| info.kind == DeviceKind::Cpu).unwrap();
        let [first, second] = [0, 1].map(|index| {
            wait(Scanner::<u32>::inclusive(&devices[index])).pipeline::<Vec<u32>, Vec<u32>>()
        });
        let all_right = |pipeline: &Pipeline<Vec<u32>, Vec<u32>>| {
            let answers = wait(futures::future::try_join_all(
                (0..40).map(|value| pipeline.send(vec![value; 100_000])),
            ));
            assert!((0..).zip(answers).all(|(value, sums)| sums[99_999] == 100_000 * value));
        };
        all_right(&Pipeline::replicated([first.clone(), second.clone()]).unwrap());
        assert!(devices.iter().all(|device| device.stats().launches > 0));

        let lost = first
            * Pipeline::from_fn("lost", |_| {
                Err(cl_actors::Error::Driver { call: "clFinish", code: -5 })
            });
        let survivors = Pipeline::replicated([lost.clone(), second]).unwrap();
        all_right(&survivors);
        fails(survivors.send(vec![u32::MAX; 2]), ErrorKind::Overflow, &[]);
        all_right(&survivors);
        fails(
            Pipeline::replicated([lost.clone(), lost]).unwrap().send(vec![1]),
            ErrorKind::Device,
            &["clFinish"],
        );
    });
}
