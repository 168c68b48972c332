//! The segmented scan.

use cl_actors::{Device, ErrorKind};
use cl_actors_kernels::Tuning;
use cl_actors_kernels::{Holds, Op, Scan};
use cl_actors_tests::{Sample, assert_same, device, device_with, fails, on_oclgrind, seeded, wait};
use rand::RngExt;

use crate::{plain_loop, small_tunings, tunings};

/// Look-back plays no part here.
fn distinct(tunings: Vec<Tuning>) -> impl Iterator<Item = Tuning> {
    tunings.into_iter().filter(|tuning| !tuning.look_back || tuning.group_size > 64)
}

/// Tiny, huge and empty segments, and some that end with a row or a tile.
fn agrees_with_a_loop<T: Sample, S: Sample + Holds<T>>(
    device: &Device,
    tuning: Tuning,
    op: Op,
    tiles: usize,
    seeds: u64,
) {
    let tile = tuning.tile_len::<T, S>();
    for seed in 0..seeds {
        let random = &mut seeded(seed);
        let (inclusive, start) = (seed % 2 == 0, S::small(random));
        let scan = if inclusive { Scan::<T, S>::inclusive() } else { Scan::exclusive() };
        let scanner = wait(scan.op(op).start(start).tuning(tuning).segmented(device));
        let len = random.random_range(0..=(tiles * tile).min(600_000));
        let mut offsets = vec![0];
        while let Some(&last) = offsets.last().filter(|&&last| last < len) {
            let longest = [3, 100, 3 * tile, len]
                [(seed as usize / 2 + usize::from(random.random_ratio(1, 50))) % 4];
            let unit = [1, 1, tile / tuning.group_size, tile]
                [random.random_range(0..if longest > 100 { 4 } else { 2 })];
            offsets.push((last + random.random_range(0..=longest)).next_multiple_of(unit).min(len));
        }
        offsets.extend((seed % 3 == 0).then_some(len));
        let is_wild = !S::FLOAT && seed % 5 == 4;
        let values: Vec<T> = (0..len)
            .map(|_| {
                if is_wild && random.random_range(0..len) < 9 {
                    T::any(random)
                } else {
                    T::small(random)
                }
            })
            .collect();
        let (expected, overflows): (Vec<_>, Vec<_>) = offsets
            .windows(2)
            .map(|ends| plain_loop(&values[ends[0]..ends[1]], op, inclusive, start))
            .unzip();
        let reply =
            scanner.send(values, offsets.iter().map(|&offset| offset as u64).collect::<Vec<_>>());
        if overflows.contains(&true) {
            fails(reply, ErrorKind::Overflow, &[]);
        } else {
            assert_same(&wait(reply), &expected.concat(), (tuning, op, seed));
        }
    }
}

#[test]
fn random_segments_agree_with_a_plain_loop() {
    let device = device();
    for tuning in distinct(tunings(&device)) {
        agrees_with_a_loop::<u32, u32>(&device, tuning, Op::Sum, 1000, 20);
        agrees_with_a_loop::<f32, f32>(&device, tuning, Op::Sum, 1000, 16);
    }
    for tuning in distinct(small_tunings(&device)) {
        agrees_with_a_loop::<i32, i64>(&device, tuning, Op::Sum, 50, 16);
        agrees_with_a_loop::<i64, i64>(&device, tuning, Op::Min, 50, 16);
        agrees_with_a_loop::<f64, f64>(&device, tuning, Op::Max, 50, 16);
    }
}

#[test]
fn the_portable_kernels_are_clean_under_oclgrind() {
    on_oclgrind(|| {
        let (device, masked) = (device(), device_with(|config| config.use_f64 = false));
        for mut tuning in distinct(small_tunings(&device)) {
            agrees_with_a_loop::<i32, i64>(&device, tuning, Op::Sum, 4, 6);
            tuning.group_size = tuning.group_size.min(2);
            agrees_with_a_loop::<u32, u32>(&device, tuning, Op::Sum, 40, 6);
            agrees_with_a_loop::<f32, f32>(&masked, tuning, Op::Sum, 30, 6);
            bad_offsets_are_refused(&device, tuning);
        }
    });
}

#[test]
fn floats_keep_their_promises_in_each_segment() {
    let (device, random) = (device(), &mut seeded(1));
    let values: Vec<f64> = (0..300_000)
        .map(|index| if index % 3 == 0 { 0.0 } else { random.random::<f64>().powi(30) })
        .collect();
    for tuning in distinct(tunings(&device)) {
        let scanner = wait(Scan::<f64>::inclusive().tuning(tuning).segmented(&device));
        let sums = wait(scanner.send(
            values.clone(),
            (0..=300_000).step_by(75_000).chain([300_000]).collect::<Vec<_>>(),
        ));
        for index in (1..values.len()).filter(|index| index % 75_000 != 0) {
            assert!(
                sums[index] >= sums[index - 1]
                    && (values[index] != 0.0 || sums[index] == sums[index - 1]),
                "{index} {tuning:?}"
            );
        }
    }
}

fn bad_offsets_are_refused(device: &Device, tuning: Tuning) {
    let scanner = wait(Scan::<u32>::exclusive().tuning(tuning).segmented(device));
    for offsets in [
        &[][..],
        &[0],
        &[1, 900],
        &[0, 899],
        &[0, 901],
        &[0, 800, 5, 900],
        &[0, u64::MAX, 900],
        &[0, 7, 6, 900],
        &[0, 900, 0, 900],
    ] {
        fails(scanner.send(vec![1; 900], offsets.to_vec()), ErrorKind::Invalid, &["offsets"]);
    }
    fails(scanner.send(vec![], vec![0, 1, 0]), ErrorKind::Invalid, &["offsets"]);
    assert!(wait(scanner.send(vec![], vec![0, 0])).is_empty());
    assert_eq!(wait(scanner.send(vec![u32::MAX, 1, 1], vec![0, 2, 3])), [0, u32::MAX, 0]);
    fails(scanner.send(vec![u32::MAX, 1, 1], vec![0, 3]), ErrorKind::Overflow, &[]);
}

#[test]
fn offsets_are_checked_and_only_an_output_can_overflow() {
    let device = device();
    distinct(tunings(&device)).for_each(|tuning| bad_offsets_are_refused(&device, tuning));
}
