//! Compaction, unique values and run lengths.

use cl_actors::{Device, ErrorKind, MemRef, SharedMemRef};
use cl_actors_kernels::{Search, Select, Sort, Tuning};
use cl_actors_tests::{
    Sample, arrangements, assert_same, device, fails, numpy_order, on_oclgrind, on_pocl, seeded,
    small_tunings, tunings, wait,
};
use rand::RngExt;

use crate::{LENS, SHORT_LENS, expression};

fn inputs<T: Sample>(lens: &[usize]) -> impl Iterator<Item = Vec<T>> {
    lens.iter().flat_map(|&len| arrangements(len))
}

fn flags_agree<T: Sample>(device: &Device, tuning: Tuning, lens: &[usize]) {
    let select = wait(Select::<T>::new().tuning(tuning).flagged(device));
    for (seed, values) in inputs::<T>(lens).enumerate() {
        let (random, share) = (&mut seeded(seed as u64), [0.5, 0.0, 1.0, 0.002][seed % 4]);
        let flags: Vec<u8> = (0..values.len())
            .map(|_| if random.random_bool(share) { random.random_range(1..=255) } else { 0 })
            .collect();
        let kept = values.iter().zip(&flags).filter(|(_, flag)| **flag != 0);
        let expected: Vec<T> = kept.map(|(&value, _)| value).collect();
        assert_same(&wait(select.send((values, flags))), &expected, (tuning, seed));
    }
}

fn predicates_agree<T: Sample>(device: &Device, tuning: Tuning, lens: &[usize]) {
    let predicate = expression("x > 0 || i % 7 == 3");
    let select = wait(Select::<T>::new().tuning(tuning).keep_if(&predicate, device));
    for values in inputs::<T>(lens) {
        let kept = values.iter().enumerate().filter(|(i, x)| **x > T::default() || i % 7 == 3);
        let expected: Vec<T> = kept.map(|(_, &value)| value).collect();
        assert_same(&wait(select.send(values)), &expected, tuning);
    }
}

fn runs_agree<T: Sample>(device: &Device, tuning: Tuning, lens: &[usize]) {
    let select = Select::<T>::new().tuning(tuning);
    let (unique, run_lengths) = (wait(select.unique(device)), wait(select.run_lengths(device)));
    for values in inputs::<T>(lens) {
        let runs = values.chunk_by(|a, b| numpy_order(a, b).is_eq());
        let (firsts, lengths): (Vec<T>, Vec<u64>) =
            runs.map(|run| (run[0], run.len() as u64)).unzip();
        assert_same(&wait(unique.send(values.clone())), &firsts, tuning);
        let (values, counts) = wait(run_lengths.send(values));
        assert_same(&values, &firsts, tuning);
        assert_same(&counts, &lengths, tuning);
    }
}

#[test]
fn flags_keep_what_a_filter_keeps() {
    let device = device();
    tunings(&device).into_iter().for_each(|tuning| flags_agree::<u32>(&device, tuning, &LENS));
    small_tunings(&device)
        .into_iter()
        .for_each(|tuning| flags_agree::<f64>(&device, tuning, &LENS));
}

#[test]
fn a_predicate_keeps_what_a_filter_keeps() {
    let device = device();
    for tuning in small_tunings(&device) {
        predicates_agree::<f32>(&device, tuning, &LENS);
        predicates_agree::<i64>(&device, tuning, &LENS);
    }
    predicates_agree::<u32>(&device, Tuning::best(device.info()), &LENS);
    predicates_agree::<i32>(&device, Tuning::best(device.info()), &LENS);
}

#[test]
fn runs_are_those_of_the_standard_library() {
    let device = device();
    tunings(&device).into_iter().for_each(|tuning| runs_agree::<f32>(&device, tuning, &LENS));
    small_tunings(&device).into_iter().for_each(|tuning| runs_agree::<u64>(&device, tuning, &LENS));
}

#[test]
fn flags_of_another_length_and_a_faulty_predicate_are_named() {
    let device = device();
    let flagged = wait(Select::<u32>::new().flagged(&device));
    fails(flagged.send((vec![1, 2, 3], vec![1])), ErrorKind::Invalid, &["3 values", "1 flags"]);
    fails(flagged.send((Vec::<u32>::new(), vec![1])), ErrorKind::Invalid, &["0 values"]);
    let faulty = expression("x > limit");
    fails(Select::<u32>::new().keep_if(&faulty, &device), ErrorKind::Invalid, &["limit"]);
}

#[test]
fn select_sort_and_search_stay_on_the_device() {
    let device = device();
    let select = wait(Select::<u32>::new().keep_if(&expression("x % 3 == 0"), &device));
    let sort = wait(Sort::<u32>::ascending().spawn(&device));
    let load = wait(Search::<u32>::new(&device)).loader()
        * sort.pipeline::<MemRef<u32>, SharedMemRef<u32>>()
        * select.pipeline::<Vec<u32>, _>();
    let sorted = wait(load.send((0..300_000).rev().collect()));
    let stats = device.stats();
    // The search waits for the array's length, by which it sizes its index.
    assert_eq!((stats.uploads, stats.downloads, stats.waits), (1, 0, 1));
    assert_eq!(wait(sorted.send(vec![30, 299_999])).lower, [10, 100_000]);
}

#[test]
fn work_groups_of_64_are_enough() {
    on_pocl(&[("POCL_MAX_WORK_GROUP_SIZE", "64")], || {
        let device = device();
        flags_agree::<u32>(&device, *tunings(&device).last().unwrap(), &LENS);
    });
}

#[test]
fn the_portable_kernels_are_clean_under_oclgrind() {
    on_oclgrind(|| {
        let device = device();
        for tuning in small_tunings(&device) {
            flags_agree::<u64>(&device, tuning, &SHORT_LENS);
            predicates_agree::<i32>(&device, tuning, &SHORT_LENS);
            runs_agree::<f32>(&device, tuning, &SHORT_LENS);
        }
    });
}

#[test]
#[ignore = "big: needs 33 GiB on the device"]
fn big_places_pass_32_bits() {
    let (device, len) = (device(), (1 << 32) + 3);
    let mut values = wait(device.zeros::<u32>(len));
    wait(values.write(len - 2, vec![7, 8]));
    let select = wait(Select::<u32>::new().keep_if(&expression("i != 1"), &device));
    let kept = wait(select.send(values));
    assert_eq!(wait(kept.read_range(len - 4..)), [0, 7, 8]);
}
