//! Statistics and scans by key.

use cl_actors::{Device, ErrorKind, f16};
use cl_actors_kernels::{Bool, ByKey, Op, Scan, Statistic, Tuning, Value};
use cl_actors_tests::{assert_same, device, device_with, fails, seeded, wait};
use rand::RngExt;
use rand::seq::SliceRandom;

use crate::in_turn;
use crate::reference::{self, Summed, Whole, assert_statistic, order, stable_order, whole_numbers};

/// A length that every tuning sorts.
const SHORT: usize = 3000;

/// A length that this tuning takes to its tables.
fn long(tuning: Tuning) -> usize {
    (4 * tuning.group_size.pow(2) * tuning.vectors + 3).max(60_003)
}

/// Both, for the device's best tuning.
fn both_lens(device: &Device) -> [usize; 2] {
    [SHORT, long(Tuning::best(device.info()))]
}

/// Keys that take each way: all equal; few and many, dense and sparse; skewed; with one that the sample
/// misses; multiples of 2^32; and all different.
fn key_sets<K: Whole>(len: usize) -> Vec<Vec<K>> {
    let random = &mut seeded(len as u64);
    let mut of = |key: &dyn Fn(usize, f64) -> i64| {
        (0..len).map(|row| K::of(key(row, random.random()))).collect()
    };
    vec![
        of(&|_, _| 0),
        of(&|_, unit| (16.0 * unit) as i64 - 3),
        of(&|_, unit| (1000.0 * unit) as i64 * 1_000_003),
        of(&|_, unit| (5000.0 * unit) as i64),
        of(&|_, unit| (unit.powi(-2)) as i64),
        of(&|row, unit| if row == len / 2 { -1 << 30 } else { (9.0 * unit) as i64 }),
        of(&|_, unit| ((300.0 * unit) as i64) << 32),
        of(&|row, _| row as i64 * 7919),
    ]
}

/// Each key once, and its values in the order of the rows.
fn grouped<K: Value, V: Copy>(keys: &[K], values: &[V]) -> (Vec<K>, Vec<Vec<V>>) {
    let rows = stable_order(keys, false);
    let runs = rows.chunk_by(|&a, &b| order(&keys[a as usize], &keys[b as usize]).is_eq());
    runs.map(|run| (keys[run[0] as usize], run.iter().map(|&row| values[row as usize]).collect()))
        .unzip()
}

pub fn statistics_agree<K: Whole, V: Summed>(
    device: &Device,
    statistics: &[Statistic],
    tunings: &[Tuning],
    lens: &[usize],
    sets: &[usize],
) {
    for &tuning in tunings {
        let job = wait(ByKey::<K, V>::new().tuning(tuning).statistics(statistics, device));
        for len in lens.iter().map(|&len| len.min(long(tuning))) {
            let values = whole_numbers::<V>(len, &mut seeded(4));
            for (set, keys) in
                key_sets::<K>(len).into_iter().enumerate().filter(|own| sets.contains(&own.0))
            {
                let ((distinct, groups), context) = (grouped(&keys, &values), (tuning, len, set));
                let got = wait(job.send(keys, values.clone()));
                assert!(got.keys == distinct, "{context:?}");
                for statistic in statistics {
                    match statistic {
                        Statistic::Sum => assert_statistic(
                            got.sum.as_ref().unwrap(),
                            &groups,
                            reference::sum,
                            context,
                        ),
                        Statistic::Mean => assert_statistic(
                            got.mean.as_ref().unwrap(),
                            &groups,
                            reference::mean,
                            context,
                        ),
                        Statistic::Min => assert_statistic(
                            got.min.as_ref().unwrap(),
                            &groups,
                            reference::min,
                            context,
                        ),
                        Statistic::Max => assert_statistic(
                            got.max.as_ref().unwrap(),
                            &groups,
                            reference::max,
                            context,
                        ),
                        Statistic::Count => assert_statistic(
                            got.count.as_ref().unwrap(),
                            &groups,
                            |group| group.len() as f64,
                            context,
                        ),
                    }
                }
            }
        }
    }
}

const ALL_SETS: &[usize] = &[0, 1, 2, 3, 4, 5, 6, 7];
/// The last stands for the tuning's own [`long`].
const LENS: &[usize] = &[0, 1, SHORT, usize::MAX];

#[test]
fn float_sums_agree_with_a_loop_whatever_the_keys() {
    let device = device();
    statistics_agree::<i32, f32>(
        &device,
        &[Statistic::Sum],
        &in_turn(&device, 0, 2),
        LENS,
        ALL_SETS,
    );
}

#[test]
fn all_statistics_of_long_integers_come_at_once() {
    let device = device();
    statistics_agree::<i64, i64>(&device, &Statistic::ALL, &in_turn(&device, 1, 5), LENS, ALL_SETS);
}

#[test]
fn floats_can_be_the_keys_of_doubles() {
    let (device, statistics) = (device(), [Statistic::Max, Statistic::Mean]);
    statistics_agree::<f32, f64>(&device, &statistics, &in_turn(&device, 3, 5), LENS, ALL_SETS);
}

/// The rows again and again, and then rows of another key with the value 0, so that a table takes them.
fn padded<K: Copy, V: Copy + Default>(rows: &[(K, V)], other: K, len: usize) -> (Vec<K>, Vec<V>) {
    let mut rows = [rows, &vec![(other, V::default()); len]].concat();
    rows.shuffle(&mut seeded(5));
    rows.into_iter().unzip()
}

#[test]
fn each_group_keeps_its_digits_whatever_the_others_hold() {
    let rows =
        [(0, 1e17), (1, 1.0), (1, 2.0), (1, 3.0), (2, 1e-30), (3, 1e30), (4, 1e-45), (4, 1e-45)];
    let infinite =
        [(5, f32::INFINITY), (5, 1.0), (6, f32::INFINITY), (6, f32::NEG_INFINITY), (7, f32::NAN)];
    let expected = [1e17, 6.0, 1e-30, 1e30, 3e-45, f32::INFINITY, f32::NAN, f32::NAN, 0.0];
    for device in [device(), device_with(|config| config.use_f64 = false)] {
        let sum = wait(ByKey::<i32, f32>::new().sum(&device));
        for len in both_lens(&device) {
            let (_, sums) = wait(sum.send(padded(&[&rows[..], &infinite].concat(), 9, len)));
            assert_same(&sums, &expected, len);
            fails(
                sum.send(padded(&[(8, 3e38), (8, 3e38), (-7, 3e38), (-7, 3e38)], -9, len)),
                ErrorKind::Overflow,
                &["the key -7 ", "f32"],
            );
        }
    }
}

#[test]
fn sums_in_tables_are_exact_and_so_do_not_depend_on_the_order() {
    let (device, random) = (device(), &mut seeded(6));
    let [_, long] = both_lens(&device);
    let (singles, doubles) = (ByKey::<i32, f32>::new(), ByKey::<i32, f64>::new());
    let (singles, doubles) = (wait(singles.sum(&device)), wait(doubles.sum(&device)));
    for (groups, binades) in [(3, 1), (3, 60), (700, 20), (9000, 40)] {
        // Multiples of 2^-40 with 24 digits, whose sums `i128` holds.
        let mut draw = || {
            i128::from(random.random_range(-1i32 << 22..1 << 24)) << random.random_range(0..binades)
        };
        let units = Vec::from_iter((0..long.max(1_000_000)).map(|_| draw()));
        let keys = Vec::from_iter((0..units.len()).map(|_| random.random_range(0..groups)));
        let mut exact = vec![0; groups as usize];
        keys.iter().zip(&units).for_each(|(&key, unit)| exact[key as usize] += unit);
        let single =
            |units: &[i128]| Vec::from_iter(units.iter().map(|&unit| unit as f32 / 2f32.powi(40)));
        let double =
            |units: &[i128]| Vec::from_iter(units.iter().map(|&unit| unit as f64 / 2f64.powi(40)));
        assert_same(&wait(singles.send((keys.clone(), single(&units)))).1, &single(&exact), groups);
        assert_same(&wait(doubles.send((keys, double(&units)))).1, &double(&exact), groups);
    }
    // The sample sees only ones, so the first table has no planes for these.
    let (keys, mut values) = padded(&[(0, 1e300), (0, 1.0), (0, -1e300), (1, 5e-324)], 2, long);
    keys.iter().zip(&mut values).filter(|row| *row.0 == 2).for_each(|row| *row.1 = 1.0);
    assert_eq!(wait(doubles.send((keys, values))).1, [1.0, 5e-324, long as f64]);
}

#[test]
fn a_group_has_the_same_bits_in_a_table_and_after_a_sort() {
    let (device, random) = (device(), &mut seeded(13));
    let job =
        wait(ByKey::<f32, f64>::new().statistics(&[Statistic::Sum, Statistic::Mean], &device));
    let mean = ByKey::<f32, f64>::new().statistics(&[Statistic::Max, Statistic::Mean], &device);
    let mean = wait(mean);
    // Values of all sizes that cancel, in groups of many lengths, leave only the tenth.
    let mut rows = Vec::new();
    for (key, pairs) in [(0.0, 1), (1.0, 40), (2.0, 5000)] {
        for _ in 0..pairs {
            let value = random.random::<f64>() * 2f64.powi(random.random_range(-1000..1023));
            rows.extend([(key, value), (key, -value)]);
        }
        rows.push((key, 0.1));
    }
    let [short, long] = both_lens(&device);
    let all_different = Vec::from_iter((0..long).map(|row| (row as f32 * 1.5 + 9.0, 0.0)));
    for (keys, values) in [
        padded(&rows, 9.0, 0),
        padded(&rows, 9.0, long),
        padded(&[&rows[..], &all_different].concat(), 9.0, 0),
    ] {
        let groups = wait(job.send(keys, values));
        assert_eq!(groups.sum.unwrap()[..3], [0.1; 3]);
        assert_eq!(groups.mean.unwrap()[..3], [0.1 / 3.0, 0.1 / 81.0, 0.1 / 10_001.0]);
    }
    for len in [short, long] {
        let (keys, values) = padded(&[(-2.5, 1.5e308); 2], 9.0, len);
        assert_eq!(wait(mean.send(keys.clone(), values.clone())).mean.unwrap(), [1.5e308, 0.0]);
        fails(job.send(keys, values), ErrorKind::Overflow, &["the key -2.5 ", "f64"]);
    }
}

#[test]
fn integer_sums_are_exact_or_an_overflow_and_no_key_is_reserved() {
    let (device, most) = (device(), i64::MAX);
    let sum = wait(ByKey::<i64, i64>::new().sum(&device));
    for len in both_lens(&device) {
        let cancelling = (0..len as i64).map(|row| (0, if row % 2 == 0 { most } else { -most }));
        let rows = Vec::from_iter(cancelling.take(len / 2 * 2).chain([
            (i64::MIN, i64::MIN),
            (most, most),
            (-1, -7),
        ]));
        let expected = (vec![i64::MIN, -1, 0, most], vec![i64::MIN, -7, 0, most]);
        assert_eq!(wait(sum.send(padded(&rows, 0, 0))), expected);
        for rows in [[(4, most), (4, 1)], [(4, i64::MIN), (4, -1)]] {
            fails(sum.send(padded(&rows, 0, len)), ErrorKind::Overflow, &["the key 4 ", "i64"]);
        }
    }
    fails(sum.send((vec![1; 3], vec![1; 2])), ErrorKind::Invalid, &["3 keys, but 2 values"]);
}

#[test]
fn float_keys_are_grouped_as_numpy_unique_does() {
    let device = device();
    let count = wait(ByKey::<f32>::new().count(&device));
    for len in both_lens(&device) {
        let rows = [f32::NAN, -0.0, -f32::NAN, f32::NEG_INFINITY, 0.0].map(|key| (key, 0));
        let (keys, counts) = wait(count.send(padded(&rows, 2.5, len).0));
        assert!(keys[..3] == [f32::NEG_INFINITY, 0.0, 2.5] && keys[3].is_nan(), "{keys:?}");
        assert_eq!(counts, [1, 2, len as u64, 2]);
    }
}

#[test]
fn narrow_keys_and_values_work_as_they_are() {
    let device = device();
    let min = wait(ByKey::<Bool, f16>::new().min(&device));
    for len in both_lens(&device) {
        let rows =
            [(Bool::from(true), f16::ONE), (true.into(), f16::NAN), (false.into(), f16::NEG_ONE)];
        let (keys, least) = wait(min.send(padded(&rows, false.into(), len)));
        assert_eq!(keys, [false.into(), true.into()]);
        assert_same(&least, &[-1.0, f32::NAN], len);
    }
}

#[test]
fn few_groups_take_little_memory() {
    let device = device();
    let sum = wait(ByKey::<i32, f32>::new().sum(&device));
    let keys = wait(device.upload(Vec::from_iter((0..4_000_000).map(|row| row % 100 * 1_000_003))))
        .share();
    let values = wait(device.zeros(keys.len())).share();
    let before = device.stats().bytes_reserved;
    assert_eq!(wait(sum.send((keys.clone(), values.clone()))).0.len(), 100);
    assert!(device.stats().bytes_reserved - before < 2 << 20);
}

pub fn scans_agree(device: &Device, tunings: &[Tuning], lens: &[usize]) {
    for &tuning in tunings {
        let scan = Scan::<i32, i64>::exclusive().start(5);
        let job = wait(ByKey::<i32, i32>::new().tuning(tuning).scan(scan, device));
        for (&len, set) in lens.iter().zip([0, 1, 2, 4]) {
            let (keys, values) =
                (key_sets::<i32>(len).remove(set), whole_numbers(len, &mut seeded(7)));
            let mut sums = std::collections::HashMap::new();
            let next = |(&key, &value): (&i32, &i32)| {
                let sum = sums.entry(key).or_insert(5);
                std::mem::replace(sum, *sum + i64::from(value))
            };
            let expected = Vec::from_iter(keys.iter().zip(&values).map(next));
            assert_same(&wait(job.send((keys, values))), &expected, (tuning, len));
        }
    }
}

#[test]
fn a_scan_by_key_keeps_the_order_of_the_rows() {
    let device = device();
    scans_agree(&device, &in_turn(&device, 0, 2)[..2], &[0, 1, SHORT, 100_003]);
    let maxima = wait(ByKey::<i32, f32>::new().scan(Scan::<f32>::inclusive().op(Op::Max), &device));
    assert_eq!(
        wait(maxima.send((vec![2, 1, 2, 1], vec![3.0, 1.0, 2.0, 4.0]))),
        [3.0, 1.0, 3.0, 4.0]
    );
}
