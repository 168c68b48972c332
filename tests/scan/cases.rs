//! Inputs that other libraries have got wrong.

use cl_actors::{Device, ErrorKind};
use cl_actors_kernels::{Holds, Op, Scan, Scanner};
use cl_actors_tests::{Sample, assert_same, device, fails, wait};

use crate::{plain_loop, scanners};

#[track_caller]
pub fn gives<T: Sample, S: Sample + Holds<T>>(
    device: &Device,
    scan: Scan<T, S>,
    values: &[T],
    expected: &[S],
) {
    for (tuning, scanner) in scanners(device, scan) {
        assert_same(&wait(scanner.send(values.to_vec())), expected, tuning);
    }
}

#[test]
fn two_ones_among_zeros_show_at_the_right_places() {
    let mut values = [0u32; 1024];
    (values[511], values[599]) = (1, 1);
    let expected: Vec<u32> =
        (0..1024).map(|index| u32::from(index > 511) + u32::from(index > 599)).collect();
    gives(&device(), Scan::exclusive(), &values, &expected);
}

#[test]
fn a_start_value_counts_once() {
    gives(&device(), Scan::inclusive().start(1), &[1u32; 513], &Vec::from_iter(2u32..=514));
}

#[test]
fn an_exclusive_scan_starts_with_the_identity() {
    let device = device();
    let first = |op| wait(wait(Scan::<f32>::exclusive().op(op).spawn(&device)).send(vec![5.0]));
    assert_same(
        &[Op::Sum, Op::Min, Op::Max].map(first).concat(),
        &[0.0, f32::INFINITY, f32::NEG_INFINITY],
        (),
    );
}

#[test]
fn overflow_is_an_error_unless_wrapping_is_asked_for() {
    let device = device();
    for (_, scanner) in scanners(&device, Scan::<u32>::inclusive()) {
        fails(scanner.send(vec![u32::MAX, 1, 1]), ErrorKind::Overflow, &["u32"]);
        assert_eq!(wait(scanner.send(vec![1, 1])), [1, 2]);
    }
    gives(&device, Scan::inclusive().wrapping(), &[u32::MAX, 1, 1], &[u32::MAX, 0, 1]);
}

#[test]
fn only_an_output_can_overflow() {
    let device = device();
    gives(&device, Scan::exclusive(), &[u32::MAX, 1], &[0, u32::MAX]);
    gives(
        &device,
        Scan::inclusive(),
        &[i32::MIN, i32::MAX, i32::MAX],
        &[i32::MIN, -1, i32::MAX - 1],
    );
    gives(&device, Scan::exclusive(), &[f32::MAX, f32::MAX], &[0.0, f32::MAX]);
}

#[test]
fn an_overflow_is_found_at_each_edge_of_a_row_and_a_tile() {
    for (tuning, scanner) in scanners(&device(), Scan::<i32>::exclusive().start(i32::MAX)) {
        let tile = tuning.tile_len::<i32, i32>();
        for place in [0, 7, 8, tile / tuning.group_size, tile - 1, tile, 2 * tile - 1] {
            let mut values = vec![0; place + 1];
            values[place] = 1;
            assert_eq!(wait(scanner.send(values.clone())), vec![i32::MAX; place + 1]);
            // The sum comes back into range at once, so only one output shows the overflow.
            values.extend([-1, 0]);
            fails(scanner.send(values), ErrorKind::Overflow, &[]);
        }
    }
}

#[test]
fn sums_with_all_bits_set_are_not_taken_for_flags() {
    let device = device();
    let mut integers = vec![0u64; 300_000];
    integers[0] = u64::MAX;
    gives(&device, Scan::inclusive(), &integers, &vec![u64::MAX; 300_000]);
    let ones = vec![u64::MAX; 300_000];
    gives(&device, Scan::inclusive().wrapping(), &ones, &plain_loop(&ones, Op::Sum, true, 0u64).0);
    gives(
        &device,
        Scan::inclusive(),
        &vec![f64::from_bits(u64::MAX); 300_000],
        &vec![f64::NAN; 300_000],
    );
    gives(
        &device,
        Scan::inclusive(),
        &vec![f32::from_bits(u32::MAX); 300_000],
        &vec![f32::NAN; 300_000],
    );
}

#[test]
fn many_tasks_at_once_always_get_the_same_answer() {
    let device = device();
    let ones = wait(device.upload(vec![1u32; 524_288])).share();
    let expected = Vec::from_iter(0..524_288);
    for (tuning, scanner) in scanners(&device, Scan::<u32>::exclusive()) {
        let is_default = tuning == cl_actors_kernels::Tuning::best(device.info());
        std::thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    // A pipeline each, so that launches of one actor overlap on the device.
                    let own = scanner.pipeline::<_, Vec<u32>>();
                    for _ in 0..if is_default { 125 } else { 8 } {
                        assert!(wait(own.send(ones.clone())) == expected, "{tuning:?}");
                    }
                });
            }
        });
    }
}

#[test]
#[ignore = "big: needs 17 GiB on the device"]
fn big_offsets_pass_32_bits() {
    let (device, len) = (device(), (1 << 32) + 1);
    let scanner = wait(Scanner::<u32>::inclusive(&device));
    let (phase1, phase2, phase3) = wait(Scan::<u32>::inclusive().phases(&device));
    for pipeline in [
        scanner.pipeline::<cl_actors::MemRef<u32>, cl_actors::MemRef<u32>>(),
        phase3 * phase2 * phase1,
    ] {
        let mut values = wait(device.zeros::<u32>(len));
        wait(values.write(1, vec![1]));
        wait(values.write(len - 1, vec![1]));
        let sums = wait(pipeline.send(values));
        assert_eq!(wait(sums.read_range(..3)), [0, 1, 1]);
        assert_eq!(wait(sums.read_range(len - 2..)), [1, 2]);
    }
}
