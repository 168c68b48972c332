//! Statistics and sorts of segments, and their offsets.

use cl_actors::{Device, ErrorKind, MemRef};
use cl_actors_kernels::{BySegment, Select, Sort, Totalled, Tuning};
use cl_actors_tests::{
    Sample, arrangements, assert_same, device, device_with, fails, seeded, wait,
};
use rand::RngExt;

use crate::reference::{
    self, Summed, assert_statistic, cuts, segments, stable_order, whole_numbers,
};
use crate::{LENS, in_turn};

pub fn sums_agree<T: Summed>(device: &Device, tunings: &[Tuning], lens: &[usize]) {
    for &tuning in tunings {
        let sum = wait(BySegment::<T>::new().tuning(tuning).sum(device));
        for &len in lens {
            let values = whole_numbers::<T>(len, &mut seeded(1));
            for (cut, offsets) in cuts(len).into_iter().enumerate() {
                let groups = segments(&values, &offsets);
                let sums = wait(sum.send((values.clone(), offsets)));
                assert_statistic(&sums, &groups, reference::sum, (tuning, len, cut));
            }
        }
    }
}

pub fn sorts_agree<T: Sample + Totalled>(
    device: &Device,
    descending: bool,
    tunings: &[Tuning],
    lens: &[usize],
) {
    let sort = if descending { Sort::<T>::descending() } else { Sort::ascending() };
    for &tuning in tunings {
        let sorter = wait(BySegment::new().tuning(tuning).sort_with_indices(sort, device));
        for &len in lens {
            let arranged = arrangements::<T>(len);
            for (cut, offsets) in cuts(len).into_iter().enumerate() {
                let values = &arranged[cut % 2];
                let (mut expected, mut places) = (Vec::new(), Vec::new());
                for group in segments(values, &offsets) {
                    let order = stable_order(group, descending);
                    expected.extend(order.iter().map(|&place| group[place as usize]));
                    places.extend(order);
                }
                let (sorted, indices) = wait(sorter.send((values.clone(), offsets)));
                assert_same(&indices, &places, (tuning, len, cut));
                assert_same(&sorted, &expected, (tuning, len, cut));
            }
        }
    }
}

#[test]
fn float_sums_agree_with_a_loop_whatever_the_lengths() {
    let device = device();
    sums_agree::<f32>(&device, &in_turn(&device, 0, 1), &LENS);
}

#[test]
fn sums_of_other_types_agree_with_a_loop() {
    let device = device();
    sums_agree::<i64>(&device, &in_turn(&device, 0, 4), &LENS);
    sums_agree::<u8>(&device, &in_turn(&device, 1, 4), &LENS);
    sums_agree::<f64>(&device, &in_turn(&device, 2, 4), &LENS);
}

#[test]
fn long_input_is_finished_by_a_launch_of_its_own() {
    let device = device();
    sums_agree::<f32>(&device, &in_turn(&device, 2, 5), &[5_000_001]);
}

#[test]
fn floats_are_summed_in_double_precision_even_without_f64() {
    for device in [device(), device_with(|config| config.use_f64 = false)] {
        let sum = wait(BySegment::<f32>::new().sum(&device));
        let values = [vec![1e8, 1.0, -1e8, 1e-30], vec![0.1; 100_000]].concat();
        let sums = wait(sum.send((values, vec![0, 3, 4, 100_004])));
        assert_eq!(sums, [1.0, 1e-30, (f64::from(0.1f32) * 1e5) as f32]);
    }
}

#[test]
fn means_and_extremes_follow_numpy() {
    let (device, jobs) = (device(), BySegment::<f32>::new());
    let (mean, min) = (wait(jobs.mean(&device)), wait(jobs.min(&device)));
    let values = vec![1.0, f32::NAN, 3e38, 3e38, -2.0, f32::INFINITY];
    let means = wait(mean.send((values.clone(), vec![0, 2, 2, 4, 6])));
    assert_same(&means, &[f32::NAN, f32::NAN, 3e38, f32::INFINITY], "means");
    assert_same(
        &wait(min.send((values.clone(), vec![0, 2, 4, 6]))),
        &[f32::NAN, 3e38, -2.0],
        "minima",
    );
    fails(
        min.send((values, vec![0, 2, 2, 6])),
        ErrorKind::Invalid,
        &["segment 1 is empty", "minimum"],
    );
}

#[test]
fn long_integers_are_summed_in_32_kib_of_local_memory() {
    cl_actors_tests::pretending("cramped", || {
        let device = device();
        let tuning = Tuning::of_shape(cl_actors_kernels::Shape::Gpu, device.info());
        let sum = wait(BySegment::<i64>::new().tuning(tuning).sum(&device));
        assert_eq!(wait(sum.send((vec![3; 9000], vec![0, 5, 9000]))), [15, 26_985]);
    });
}

#[test]
fn a_sum_that_does_not_fit_names_its_segment() {
    let device = device();
    let sum = wait(BySegment::<i64>::new().sum(&device));
    let values = vec![i64::MAX, 1, -2, i64::MAX, 1];
    assert_eq!(wait(sum.send((values[..3].to_vec(), vec![0, 3]))), [i64::MAX - 1]);
    fails(sum.send((values, vec![0, 3, 5])), ErrorKind::Overflow, &["segment 1", "i64"]);
    let sum = wait(BySegment::<f32>::new().sum(&device));
    fails(sum.send((vec![3e38; 2], vec![0, 2])), ErrorKind::Overflow, &["segment 0", "f32"]);
}

pub fn wrong_offsets_fail(device: &Device, tunings: &[Tuning], len: u64) {
    let random = &mut seeded(2);
    for &tuning in tunings {
        let jobs = BySegment::<f32>::new().tuning(tuning);
        let (sum, sort) =
            (wait(jobs.sum(device)), wait(jobs.sort_with_indices(Sort::ascending(), device)));
        let mut any = |most| (0..len / 4).map(|_| random.random_range(0..=most)).collect();
        let cases = [
            (vec![], "no offsets"),
            (vec![1, len], "start with 0"),
            (vec![0, len - 1], "end with the number of values"),
            (vec![0, 5, 3, len], "after offset 1"),
            (vec![0, u64::MAX, len], "after offset 1"),
            ([vec![0], any(len), vec![len]].concat(), "never fall"),
            ([vec![0], any(u64::MAX), vec![len]].concat(), "never fall"),
        ];
        for (offsets, words) in cases {
            let input = (vec![1.0; len as usize], offsets);
            fails(sum.send(input.clone()), ErrorKind::Invalid, &[words]);
            fails(sort.send(input), ErrorKind::Invalid, &[words]);
        }
    }
}

#[test]
fn wrong_offsets_are_an_error_that_names_the_cause() {
    let device = device();
    wrong_offsets_fail(&device, &in_turn(&device, 0, 2), 30_000);
}

#[test]
fn sorts_of_floats_are_stable_whatever_the_lengths() {
    let device = device();
    sorts_agree::<f32>(&device, false, &in_turn(&device, 0, 2), &LENS);
}

#[test]
fn descending_sorts_of_long_integers_are_stable() {
    let device = device();
    sorts_agree::<i64>(&device, true, &in_turn(&device, 1, 2), &LENS[..9]);
}

#[test]
fn keys_alone_keep_their_bits_and_the_order_of_equal_ones() {
    let (device, random) = (device(), &mut seeded(12));
    let sorter = wait(BySegment::<f32>::new().sort(Sort::descending(), &device));
    let plain = Vec::from_iter((0..70_001).map(|_| random.random_range(-1e3..1e3)));
    for values in [plain, arrangements::<f32>(70_001)[1].clone()] {
        let even =
            [40, 100, 129, 333, 1024].map(|len| (0..70_001).step_by(len).chain([70_001]).collect());
        for offsets in cuts(values.len()).into_iter().chain(even) {
            let sorted = |group: &[f32]| {
                Vec::from_iter(
                    stable_order(group, true).iter().map(|&at| group[at as usize].to_bits()),
                )
            };
            let expected = Vec::from_iter(segments(&values, &offsets).into_iter().flat_map(sorted));
            let got = wait(sorter.send((values.clone(), offsets)));
            assert_same(&Vec::from_iter(got.into_iter().map(f32::to_bits)), &expected, "bits");
        }
    }
}

#[test]
fn bytes_are_sorted_in_one_pass() {
    let device = device();
    let sorter = wait(BySegment::<u8>::new().sort(Sort::ascending(), &device));
    let values = whole_numbers::<u8>(40_000, &mut seeded(3));
    let mut expected = values.clone();
    [0..5, 5..30_000, 30_000..40_000].into_iter().for_each(|segment| expected[segment].sort());
    assert!(wait(sorter.send((values, vec![0, 5, 30_000, 40_000]))) == expected);
}

#[test]
fn run_lengths_become_offsets_on_the_device() {
    let (device, jobs) = (device(), BySegment::<f32>::new());
    let (offsets, sum) = (wait(jobs.offsets(&device)), wait(jobs.sum(&device)));
    assert_eq!(wait(offsets.send(Vec::new())), [0]);
    fails(offsets.send(vec![u64::MAX, 1]), ErrorKind::Overflow, &["u64"]);

    let keys = wait(device.upload(vec![7u32, 7, 2, 7]));
    let (_, lengths) = wait(wait(Select::<u32>::new().run_lengths(&device)).send(keys));
    let offsets: MemRef<u64> = wait(offsets.send(lengths));
    // A view starts where no vector does.
    let values = wait(device.upload(vec![9.0, 1.0, 2.0, 4.0, 8.0])).share().slice(1..).unwrap();
    assert_eq!(wait(wait(sum.send((values, offsets))).read()), [3.0, 4.0, 8.0]);
}
