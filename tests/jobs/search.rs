//! Bounds in a sorted array.

use std::cmp::Ordering;

use cl_actors::{Device, ErrorKind, MemRef, NdRange};
use cl_actors_kernels::{Bounds, Search};
use cl_actors_tests::{Sample, device, fails, numpy_order, on_oclgrind, on_pocl, seeded, wait};
use rand::RngExt;

use crate::each_shape;

/// Every way to ask gives these bounds: with and without an index, together and apart.
#[track_caller]
fn gives<T: Sample>(search: &Search<T>, values: &[T], keys: &[T], expected: &Bounds) {
    assert!(
        wait(search.send(values.to_vec(), keys.to_vec())) == *expected,
        "{} keys in {}",
        keys.len(),
        values.len()
    );
    let sorted = wait(search.load(values.to_vec()));
    assert!(sorted.index_bytes() <= size_of_val(values) / 4 + 128);
    assert!(
        wait(sorted.send(keys.to_vec())) == *expected,
        "{} keys in {}",
        keys.len(),
        values.len()
    );
    assert!(wait(sorted.lower_bound::<_, Vec<u64>>().send(keys.to_vec())) == expected.lower);
    assert!(
        wait(wait(sorted.upper_bound::<_, MemRef<u64>>().send(keys.to_vec())).read())
            == expected.upper
    );
    assert!(
        wait(sorted.found::<_, Vec<u8>>().send(keys.to_vec()))
            .into_iter()
            .eq(expected.found().into_iter().map(u8::from))
    );
}

fn agrees_with_the_standard_library<T: Sample>(device: &Device, lens: &[usize]) {
    for (_, search) in each_shape(device, Search::<T>::with_shape) {
        for (seed, &len) in lens.iter().enumerate() {
            let random = &mut seeded(seed as u64);
            let mut draw = || match random.random_range(0..if seed % 4 == 3 { 2 } else { 12 }) {
                0 => T::small(random),
                1 => [T::LEAST, T::GREATEST, T::NOTHING][random.random_range(0..3)],
                _ => T::any(random),
            };
            let mut values: Vec<T> = (0..len).map(|_| draw()).collect();
            values.sort_by(numpy_order);
            let mut keys: Vec<T> = (0..[3, 300][seed % 2]).map(|_| draw()).collect();
            keys.extend(values.iter().rev().step_by(len / keys.len() + 1));
            let bound = |is_before: fn(Ordering) -> bool| {
                keys.iter()
                    .map(|key| {
                        values.partition_point(|value| is_before(numpy_order(value, key))) as u64
                    })
                    .collect()
            };
            gives(
                &search,
                &values,
                &keys,
                &Bounds { lower: bound(Ordering::is_lt), upper: bound(Ordering::is_le) },
            );
        }
    }
}

/// Around every node, level, top and step of either shape.
fn lens() -> Vec<usize> {
    [1, 8, 16, 64, 256, 257, 2048, 4096, 8192, 32_776, 65_536, 65_544, 66_049, 600_000]
        .into_iter()
        .flat_map(|len| len - 1..=len + 1)
        .collect()
}

macro_rules! for_types {
    ($($name:ident: $type:ty,)*) => {$(
        #[test]
        fn $name() {
            agrees_with_the_standard_library::<$type>(&device(), &lens());
        }
    )*};
}

for_types! {
    u32_bounds_agree_with_the_standard_library: u32,
    i32_bounds_agree_with_the_standard_library: i32,
    u64_bounds_agree_with_the_standard_library: u64,
    i64_bounds_agree_with_the_standard_library: i64,
    f32_bounds_agree_with_the_standard_library: f32,
    f64_bounds_agree_with_the_standard_library: f64,
}

#[test]
fn work_groups_of_64_are_enough() {
    on_pocl(&[("POCL_MAX_WORK_GROUP_SIZE", "64")], || {
        agrees_with_the_standard_library::<i32>(&device(), &lens())
    });
}

#[test]
fn the_portable_kernels_are_clean_under_oclgrind() {
    on_oclgrind(|| {
        agrees_with_the_standard_library::<f32>(&device(), &[0, 1, 64, 301]);
        agrees_with_the_standard_library::<i64>(&device(), &[9, 17_001]);
    });
}

#[track_caller]
fn case<T: Sample>(values: &[T], keys: &[T], lower: &[u64], upper: &[u64]) {
    for (_, search) in each_shape(&device(), Search::<T>::with_shape) {
        gives(&search, values, keys, &Bounds { lower: lower.to_vec(), upper: upper.to_vec() });
    }
}

#[test]
fn the_edges_are_as_in_numpy() {
    case(&Vec::from_iter(1..=1000), &[0, 1, 1000, 1001], &[0, 0, 999, 1000], &[0, 1, 1000, 1000]);
    case(
        &[&[0.0, 1.0, 2.0, 3.0][..], &[f64::NAN; 3], &[-f64::NAN; 3]].concat(),
        &[0.0, 3.0, f64::INFINITY, f64::NAN],
        &[0, 3, 4, 4],
        &[1, 4, 4, 10],
    );
    case(&[-2.0f32, -1.0, 0.0, -0.0, 1.0, 2.0], &[-0.0], &[2], &[4]);
    case(&Vec::from_iter((0..100).map(|k| (1i64 << 62) + k)), &[(1 << 62) + 25], &[25], &[26]);
    case(&[7, u32::MAX, u32::MAX], &[u32::MAX], &[1], &[3]);
    case(&[], &[5u32], &[0], &[0]);
    case(&[5u32], &[], &[], &[]);
}

#[test]
fn an_unsorted_array_is_an_error_that_names_the_first_place() {
    for (_, search) in each_shape(&device(), Search::<u32>::with_shape) {
        fails(search.load(vec![1, 3, 2]), ErrorKind::Invalid, &["not sorted", "index 2 "]);
        for place in [1, 4095, 4096, 4097, 99_999] {
            let mut values: Vec<u32> = (1..=100_000).collect();
            values[place..].iter_mut().step_by(1000).for_each(|value| *value = 0);
            for keys in [0, 1, 1000, 300_000] {
                fails(
                    search.send(values.clone(), vec![7; keys]),
                    ErrorKind::Invalid,
                    &[&format!("index {place} ")],
                );
            }
        }
    }
}

#[test]
fn a_loaded_array_is_checked_once_and_a_handful_of_keys_builds_no_index() {
    let device = device();
    let (search, values) = (wait(Search::<u32>::new(&device)), Vec::from_iter(0..1 << 20));
    wait(search.send(values.clone(), vec![1, 2, 3]));
    assert_eq!(device.stats().launches, 1);
    assert!(device.stats().bytes_reserved < (4 << 20) + 4096);
    let sorted = wait(search.load(values));
    let launches = device.stats().launches;
    assert_eq!(wait(sorted.send(vec![77])).lower, [77]);
    assert_eq!(device.stats().launches, launches + 1);
}

#[test]
#[ignore = "big: needs 10 GiB on the device"]
fn big_bounds_pass_31_bits() {
    let (device, key) = (device(), (1u32 << 31) + 1);
    let program = wait(
        device
            .build("kernel void count(global uint* x) { for (ulong i = get_global_id(0); i < (1ul << 31) + 2; i += 1 << 20) x[i] = i; }"),
    );
    let declared = program
        .kernel::<usize>("count")
        .skip()
        .whole_output::<MemRef<u32>>(|&len| len)
        .range(|_| NdRange::new(1 << 20));
    // SAFETY: the kernel writes exactly the length that is sent.
    let values = wait(wait(unsafe { declared.spawn() }).send(key as usize + 1)).share();
    let (search, expected) = (
        wait(Search::<u32>::new(&device)),
        Bounds { lower: vec![key.into()], upper: vec![u64::from(key) + 1] },
    );
    assert_eq!(wait(search.pipeline().send((values.clone(), vec![key]))), expected);
    assert_eq!(wait(wait(search.load(values)).send(vec![key])), expected);
}

#[test]
fn more_keys_than_the_device_holds_go_in_chunks() {
    let search = wait(Search::<u32>::new(&cl_actors_tests::device_with(|config| {
        config.memory_limit_mib = 4
    })));
    let (values, keys) = (
        Vec::from_iter((0..1000).map(|value| 2 * value)),
        Vec::from_iter((0..1_500_001).map(|key| key % 2000)),
    );
    let bound = |shift: u32| Vec::from_iter(keys.iter().map(|key| u64::from((key + shift) / 2)));
    let (sorted, expected) =
        (wait(search.load(values.clone())), Bounds { lower: bound(1), upper: bound(2) });
    assert!(
        wait(search.send(values, keys.clone())) == expected
            && wait(sorted.send(keys.clone())) == expected
    );
    assert!(wait(sorted.upper_bound::<_, Vec<u64>>().send(keys)) == expected.upper);
}

#[test]
fn waiting_keys_share_a_launch() {
    let device = device();
    let sorted = wait(wait(Search::<u32>::new(&device)).load(Vec::from_iter(0..1000)));
    let answers = wait(futures::future::try_join_all(
        (0..1000).map(|key| sorted.send(vec![key; key as usize % 4])),
    ));
    assert!((0..).zip(answers).all(|(key, bounds)| bounds
        == Bounds { lower: vec![key; key as usize % 4], upper: vec![key + 1; key as usize % 4] }));
    assert!(device.stats().launches < 500, "{:?}", device.stats());
}
