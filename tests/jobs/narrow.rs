//! Values below 32 bits give what their wide copies give, and keep their type where they only move.

use cl_actors::bytemuck::{cast_slice, pod_collect_to_vec};
use cl_actors::{Device, ErrorKind};
use cl_actors_kernels::{
    Bool, Holds, Map, Op, Reduce, Scan, Search, Select, Sort, Tuning, Value, f16,
};
use cl_actors_tests::{
    Sample, assert_same, device, fails, numpy_order, on_oclgrind_across_groups, seeded,
    small_tunings, wait,
};
use rand::RngExt;

use crate::expression;

/// Any bits, but for a float whole numbers, whose sums are exact.
fn values<T: Value>(len: usize) -> Vec<T> {
    let random = &mut seeded(len as u64);
    let bytes = (0..len).flat_map(|_| match T::TYPE == f16::TYPE {
        true => f16::from(random.random::<i8>()).to_ne_bytes().to_vec(),
        false => vec![random.random::<u8>() * u8::from(random.random_bool(0.7)); size_of::<T>()],
    });
    pod_collect_to_vec(&bytes.collect::<Vec<u8>>())
}

fn wide<T: Value, S: Holds<T>>(values: &[T]) -> Vec<S> {
    values.iter().map(|&value| value.into()).collect()
}

fn folds_agree<T: Value, S: Holds<T> + Sample>(device: &Device, tuning: Tuning, lens: &[usize]) {
    let scan = Scan::<T, S>::inclusive().tuning(tuning);
    let (segmented, scan) = (wait(scan.segmented(device)), wait(scan.spawn(device)));
    let sum = wait(Reduce::<T, S>::new(Op::Sum).tuning(tuning).spawn(device));
    let argmax = wait(Reduce::<T, S>::new(Op::Max).tuning(tuning).index(device));
    for &len in lens {
        let (values, context) = (values::<T>(len + 1), (T::TYPE, tuning, len));
        let view = wait(device.upload(values.clone())).share().slice(1..).unwrap();
        let (values, widened) = (values[1..].to_vec(), wide::<T, S>(&values[1..]));
        let add = |sum: &mut S, &value: &S| {
            *sum = sum.plus(value).0;
            Some(*sum)
        };
        let sums: Vec<S> = widened.iter().scan(S::NOTHING, add).collect();
        assert_same(&wait(scan.send(values.clone())), &sums, context);
        assert_same(&wait(wait(scan.send(view.clone())).read()), &sums, context);
        assert_same(&wait(segmented.send(values.clone(), vec![0, len as u64])), &sums, context);
        assert_eq!(wait(sum.send(values.clone())), sums[len - 1], "{context:?}");
        assert_eq!(wait(wait(sum.send(view)).read()), [sums[len - 1]], "{context:?}");
        let first = (0..len).rev().max_by(|&a, &b| numpy_order(&widened[a], &widened[b]));
        assert_eq!(Some(wait(argmax.send(values)) as usize), first, "{context:?}");
    }
}

fn moves_agree<T: Value<Wide: Sample>>(device: &Device, tuning: Tuning, lens: &[usize]) {
    let sort = wait(Sort::<T>::ascending().tuning(tuning).spawn(device));
    let runs = wait(Select::<T>::new().tuning(tuning).run_lengths(device));
    let search = wait(Search::<T>::with_shape(device, tuning.shape));
    let order = |a: &T, b: &T| numpy_order::<T::Wide>(&(*a).into(), &(*b).into());
    for &len in lens {
        // Here a float is any bits too.
        let bytes = values::<u8>(len * size_of::<T>());
        let (values, context) = (pod_collect_to_vec::<u8, T>(&bytes), (T::TYPE, tuning, len));
        let mut sorted = values.clone();
        sorted.sort_by(order);
        let same =
            |got: &[T], expected: &[T]| cast_slice::<_, u8>(got) == cast_slice::<_, u8>(expected);
        assert!(same(&wait(sort.send(values.clone())), &sorted), "{context:?}");

        let (firsts, lengths): (Vec<T>, Vec<u64>) = sorted
            .chunk_by(|a, b| order(a, b).is_eq())
            .map(|run| (run[0], run.len() as u64))
            .unzip();
        let got = wait(runs.send(sorted.clone()));
        assert_eq!(got.1, lengths, "{context:?}");
        assert!(same(&got.0, &firsts), "{context:?}");

        let below = |key| sorted.partition_point(|value| order(value, key).is_lt()) as u64;
        let lower = wait(search.send(sorted.clone(), values.clone())).lower;
        assert!(lower.into_iter().eq(values.iter().map(below)), "{context:?}");
    }
}

const LENS: [usize; 4] = [1, 37, 3073, 150_001];

/// Each type takes the best tuning, and one of the others in turn.
fn tunings_for(device: &Device, turn: usize) -> [Tuning; 2] {
    let others = small_tunings(device);
    [Tuning::best(device.info()), others[1 + turn % (others.len() - 1)]]
}

#[test]
fn scans_and_reductions_widen_as_they_load() {
    let device = device();
    let cases = [
        folds_agree::<u8, u64>,
        folds_agree::<i8, i32>,
        folds_agree::<u16, i64>,
        folds_agree::<i16, i64>,
        folds_agree::<Bool, u32>,
        folds_agree::<f16, f32>,
    ];
    for (turn, case) in cases.into_iter().enumerate() {
        tunings_for(&device, turn).into_iter().for_each(|tuning| case(&device, tuning, &LENS));
    }
}

#[test]
fn sorts_selections_and_searches_keep_the_type() {
    let device = device();
    let cases = [moves_agree::<i8>, moves_agree::<i16>, moves_agree::<Bool>, moves_agree::<f16>];
    for (turn, case) in cases.into_iter().enumerate() {
        tunings_for(&device, turn).into_iter().for_each(|tuning| case(&device, tuning, &LENS));
    }
}

#[test]
fn narrow_loads_are_clean_under_oclgrind() {
    // Optimised, these kernels have 128-bit integers, which Oclgrind cannot run.
    on_oclgrind_across_groups("-cl-opt-disable", || {
        let device = device();
        let tuning = *small_tunings(&device).last().unwrap();
        folds_agree::<u8, u64>(&device, tuning, &[1101]);
        moves_agree::<i16>(&device, tuning, &[1101]);
    });
}

#[test]
fn expressions_see_a_half_as_a_float() {
    let device = device();
    let halves = [0.5, -2.0, 3.0].map(f16::from_f32).to_vec();
    let positive = wait(Select::<f16>::new().keep_if(&expression("x > 0"), &device));
    assert_eq!(wait(positive.send(halves.clone())), [halves[0], halves[2]]);
    let square = wait(Map::<f16, f32>::new(expression("x * x")).spawn(&device));
    assert_eq!(wait(square.send(halves)), [0.25, 4.0, 9.0]);
    let negative = wait(Select::<i8>::new().keep_if(&expression("x < 0"), &device));
    assert_eq!(wait(negative.send(vec![-128, 127, -1])), [-128, -1]);
}

#[test]
fn a_sum_of_narrow_values_overflows_its_own_type() {
    let device = device();
    let sum = wait(Reduce::<u16>::new(Op::Sum).spawn(&device));
    assert_eq!(wait(sum.send(vec![u16::MAX; 65_537])), u32::MAX);
    fails(sum.send(vec![u16::MAX; 65_538]), ErrorKind::Overflow, &["u32"]);
}
