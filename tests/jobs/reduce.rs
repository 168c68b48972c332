//! Sums, minima and maxima, and where those stand.

use cl_actors::{Device, ErrorKind, MemRef};
use cl_actors_kernels::{Holds, Op, Reduce, Reducer, Tuning};
use cl_actors_tests::{
    Sample, arrangements, assert_same, device, device_with, fails, on_oclgrind, on_pocl, seeded,
    small_tunings, tunings, wait,
};
use rand::RngExt;

use crate::{LENS, SHORT_LENS};

/// A reduction has no look-back to try.
fn without_look_back(mut tunings: Vec<Tuning>) -> Vec<Tuning> {
    tunings.iter_mut().for_each(|tuning| tuning.look_back = false);
    tunings.dedup();
    tunings
}

fn reducers<T: Sample, S: Holds<T>>(device: &Device, reduce: Reduce<T, S>) -> Vec<Reducer<T, S>> {
    let spawn = |tuning| wait(reduce.tuning(tuning).spawn(device));
    without_look_back(tunings(device)).into_iter().map(spawn).collect()
}

fn extremes_agree<T: Sample>(device: &Device, op: Op, tunings: Vec<Tuning>, lens: &[usize]) {
    for tuning in without_look_back(tunings) {
        let reduce = Reduce::<T>::new(op).tuning(tuning);
        let (value, index) = (wait(reduce.spawn(device)), wait(reduce.index(device)));
        for values in lens.iter().filter(|&&len| len > 0).flat_map(|&len| arrangements::<T>(len)) {
            let beats = |new: T, old: T| {
                !old.is_nan() && (new.is_nan() || if op == Op::Min { new < old } else { new > old })
            };
            let first = (0..values.len()).fold(0, |best, place| {
                if beats(values[place], values[best]) { place } else { best }
            });
            let context = (T::RUST_NAME, op, tuning, values.len());
            assert_same(&[wait(value.send(values.clone()))], &[values[first]], context);
            assert_eq!(wait(index.send(values)), first as u64, "{context:?}");
        }
    }
}

fn integer_sums_agree<T, S>(device: &Device, tunings: Vec<Tuning>, lens: &[usize])
where
    T: Sample + Into<i128>,
    S: Sample + Holds<T> + TryFrom<i128>,
{
    for tuning in without_look_back(tunings) {
        let sum = wait(Reduce::<T, S>::new(Op::Sum).tuning(tuning).spawn(device));
        for &len in lens {
            let random = &mut seeded(len as u64);
            let small = (0..len).map(|_| T::small(random)).collect();
            for values in arrangements::<T>(len).into_iter().chain([small]) {
                match S::try_from(values.iter().map(|&value| value.into()).sum()) {
                    Ok(exact) => assert_eq!(wait(sum.send(values)), exact, "{tuning:?} {len}"),
                    Err(_) => drop(fails(sum.send(values), ErrorKind::Overflow, &[S::RUST_NAME])),
                }
            }
        }
    }
}

#[test]
fn the_first_minimum_and_maximum_are_those_of_a_plain_loop() {
    let device = device();
    extremes_agree::<f32>(&device, Op::Min, tunings(&device), &LENS);
    extremes_agree::<u32>(&device, Op::Max, tunings(&device), &LENS);
    extremes_agree::<i32>(&device, Op::Min, small_tunings(&device), &LENS);
    extremes_agree::<u64>(&device, Op::Min, small_tunings(&device), &LENS);
    extremes_agree::<i64>(&device, Op::Max, small_tunings(&device), &LENS);
    extremes_agree::<f64>(&device, Op::Max, small_tunings(&device), &LENS);
}

#[test]
fn an_integer_sum_is_exact_or_an_overflow() {
    let device = device();
    integer_sums_agree::<u32, u32>(&device, tunings(&device), &LENS);
    integer_sums_agree::<i64, i64>(&device, tunings(&device), &LENS);
    integer_sums_agree::<u32, u64>(&device, small_tunings(&device), &LENS);
    integer_sums_agree::<i32, i32>(&device, small_tunings(&device), &LENS);
    integer_sums_agree::<i32, i64>(&device, small_tunings(&device), &LENS);
    integer_sums_agree::<u64, u64>(&device, small_tunings(&device), &LENS);
}

#[test]
fn only_a_total_that_does_not_fit_is_an_overflow() {
    let device = device();
    for sum in reducers(&device, Reduce::<i64>::new(Op::Sum)) {
        let there_and_back = [vec![i64::MAX; 70_000], vec![-i64::MAX; 70_000], vec![i64::MIN]];
        assert_eq!(wait(sum.send(there_and_back.concat())), i64::MIN);
        fails(sum.send(vec![i64::MIN, -1]), ErrorKind::Overflow, &["reduce", "i64"]);
        fails(sum.send(vec![i64::MIN; 4]), ErrorKind::Overflow, &[]);
    }
    let wrapping = wait(Reduce::<u32>::new(Op::Sum).wrapping().spawn(&device));
    assert_eq!(wait(wrapping.send(vec![u32::MAX, 1, 1])), 1);
}

fn f32_sums_are_accurate(device: &Device, tunings: Vec<Tuning>, len: usize) {
    let random = &mut seeded(1);
    let values: Vec<f32> = (0..len).map(|_| random.random_range(0.0..1.0f32).powi(9)).collect();
    let exact: f64 = values.iter().map(|&value| f64::from(value)).sum();
    for tuning in without_look_back(tunings) {
        let sum = wait(Reduce::<f32>::new(Op::Sum).tuning(tuning).spawn(device));
        assert_eq!(wait(sum.send(values.clone())), exact as f32, "{tuning:?}");
        assert_eq!(wait(sum.send(vec![16_777_216.0, 1.0, 1.0, 0.0])), 16_777_218.0);
        assert_same(&[wait(sum.send(vec![])), wait(sum.send(vec![-0.0]))], &[0.0, -0.0], tuning);
        assert_eq!(wait(sum.send(vec![f32::MAX, f32::MAX, -f32::MAX])), f32::MAX);
        assert_eq!(wait(sum.send(vec![f32::MAX, f32::MAX, f32::INFINITY])), f32::INFINITY);
        assert!(wait(sum.send(vec![1.0, f32::NAN, 2.0])).is_nan());
        fails(sum.send(vec![f32::MAX; 2]), ErrorKind::Overflow, &["f32"]);
    }
}

#[test]
fn f32_sums_are_rounded_once_with_and_without_doubles() {
    for device in [device(), device_with(|config| config.use_f64 = false)] {
        f32_sums_are_accurate(&device, tunings(&device), 1_000_003);
    }
    let wide = wait(Reduce::<f32, f64>::new(Op::Sum).spawn(&device()));
    assert_eq!(wait(wide.send(vec![f32::MAX; 2])), 2.0 * f64::from(f32::MAX));
}

#[test]
fn f64_sums_repeat_their_bits_and_tell_an_overflow_from_an_infinity() {
    let random = &mut seeded(2);
    let whole: Vec<i64> = (0..400_001).map(|_| random.random_range(0..1 << 53)).collect();
    let values: Vec<f64> = whole.iter().map(|&value| value as f64).collect();
    let exact = whole.iter().map(|&value| i128::from(value)).sum::<i128>() as f64;
    for sum in reducers(&device(), Reduce::<f64>::new(Op::Sum)) {
        let first = wait(sum.send(values.clone()));
        assert!((first - exact).abs() <= exact * 2f64.powi(14 - 53));
        for zeros in [0, 1, 300_000] {
            assert_eq!(wait(sum.send([&values[..], &vec![0.0; zeros]].concat())), first);
        }
        fails(sum.send(vec![f64::MAX; 70_000]), ErrorKind::Overflow, &["f64"]);
        let below_all = [vec![f64::MAX; 70_000], vec![f64::NEG_INFINITY]].concat();
        assert_eq!(wait(sum.send(below_all)), f64::NEG_INFINITY);
        assert!(wait(sum.send(vec![f64::INFINITY, 1.0, f64::NEG_INFINITY])).is_nan());
    }
}

#[test]
fn what_has_no_answer_is_an_error() {
    let device = device();
    let least = Reduce::<f32>::new(Op::Min);
    fails(wait(least.spawn(&device)).send(vec![]), ErrorKind::Invalid, &["empty", "minimum"]);
    fails(wait(least.index(&device)).send(vec![]), ErrorKind::Invalid, &["empty"]);
    fails(Reduce::<u32>::new(Op::Sum).index(&device), ErrorKind::Invalid, &["no index"]);
}

#[test]
fn chunks_change_no_bit_and_count_places_on() {
    let (large, small) = (device(), device_with(|config| config.memory_limit_mib = 4));
    let random = &mut seeded(3);
    let mut values: Vec<f64> = (0..700_001).map(|_| random.random_range(-1.0..1.0)).collect();
    (values[600_000], values[650_000]) = (2.0, 2.0);
    let at_once = wait(Reduce::<f64>::new(Op::Sum).spawn(&large)).pipeline::<MemRef<f64>>();
    let expected = wait(at_once.send(wait(large.upload(values.clone()))));

    let sum = wait(Reduce::<f64>::new(Op::Sum).spawn(&small));
    assert_eq!(wait(sum.send(values.clone())), expected);
    let mut chunks = sum.in_chunks();
    values.chunks(chunks.chunk_len()).for_each(|chunk| wait(chunks.send(chunk.to_vec())));
    fails(chunks.send(vec![1.0]), ErrorKind::Invalid, &["only the last"]);
    assert_eq!(wait(chunks.finish()), expected);
    assert_eq!(wait(wait(Reduce::<f64>::new(Op::Max).index(&small)).send(values)), 600_000);
}

#[test]
fn a_result_can_stay_on_the_device_with_its_overflow() {
    let device = device();
    let sum = wait(Reduce::<u32>::new(Op::Sum).spawn(&device)).on_device::<Vec<u32>>();
    let (fits, overflows) = (wait(sum.send(vec![3, 4])), wait(sum.send(vec![u32::MAX, 1])));
    assert_eq!(device.stats().waits, 0);
    assert_eq!(wait(fits.read()), [7]);
    fails(overflows.read(), ErrorKind::Overflow, &["u32"]);
}

#[test]
fn work_groups_of_64_are_enough() {
    on_pocl(&[("POCL_MAX_WORK_GROUP_SIZE", "64")], || {
        integer_sums_agree::<u32, u32>(&device(), tunings(&device()), &LENS);
    });
}

#[test]
fn the_portable_kernels_are_clean_under_oclgrind() {
    on_oclgrind(|| {
        let (device, masked) = (device(), device_with(|config| config.use_f64 = false));
        integer_sums_agree::<i64, i64>(&device, small_tunings(&device), &SHORT_LENS);
        extremes_agree::<f32>(&device, Op::Min, small_tunings(&device), &SHORT_LENS);
        f32_sums_are_accurate(&device, small_tunings(&device), 5000);
        f32_sums_are_accurate(&masked, small_tunings(&device), 100);
    });
}

#[test]
#[ignore = "big: needs 17 GiB on the device"]
fn big_places_pass_32_bits() {
    let (device, len) = (device(), (1 << 32) + 3);
    let mut values = wait(device.zeros::<u32>(len));
    wait(values.fill(u32::MAX - 1));
    wait(values.write(len - 2, vec![u32::MAX]));
    let values = values.share();
    let index = wait(Reduce::<u32>::new(Op::Max).index(&device)).pipeline();
    assert_eq!(wait(index.send(values.clone())), len as u64 - 2);
    let sum = wait(Reduce::<u32, u64>::new(Op::Sum).spawn(&device)).pipeline();
    fails(sum.send(values), ErrorKind::Overflow, &["u64"]);
}
