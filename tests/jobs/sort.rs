//! The radix sort, against the standard library's stable sort.

use cl_actors::bytemuck::{Pod, Zeroable, cast_slice, cast_slice_mut};
use cl_actors::{Device, Element, ErrorKind, MemRef, SharedMemRef};
use cl_actors_kernels::{Map, Select, Shape, Sort, Tuning};
use cl_actors_tests::{
    Sample, arrangements, device, fails, numpy_order, on_oclgrind_across_groups, on_pocl, seeded,
    small_tunings, tunings, wait,
};

use rand::Rng;

use crate::{LENS, SHORT_LENS, expression};

fn sort<T: Sample>(descending: bool, tuning: Tuning) -> Sort<T> {
    if descending { Sort::descending() } else { Sort::ascending() }.tuning(tuning)
}

/// Each input, with the indices of its stable sort.
fn inputs<T: Sample>(descending: bool, lens: &[usize]) -> Vec<(Vec<T>, Vec<u32>)> {
    let with_order = |keys: Vec<T>| {
        let mut order = Vec::from_iter(0..keys.len() as u32);
        order.sort_by(|&a, &b| {
            let ascending = numpy_order(&keys[a as usize], &keys[b as usize]);
            if descending { ascending.reverse() } else { ascending }
        });
        (keys, order)
    };
    lens.iter().flat_map(|&len| arrangements(len)).map(with_order).collect()
}

/// To the bit, so that the order of NaNs and zeros shows too.
fn is_in_order<T: Element>(sorted: &[T], input: &[T], order: &[u32]) -> bool {
    let expected: Vec<T> = order.iter().map(|&place| input[place as usize]).collect();
    cast_slice::<T, u8>(sorted) == cast_slice::<T, u8>(&expected)
}

fn keys_agree<T: Sample>(device: &Device, descending: bool, tunings: &[Tuning], lens: &[usize]) {
    let inputs = inputs::<T>(descending, lens);
    for &tuning in tunings {
        let sorter = wait(sort::<T>(descending, tuning).spawn(device));
        for (seed, (keys, order)) in inputs.iter().enumerate() {
            assert!(
                is_in_order(&wait(sorter.send(keys.clone())), keys, order),
                "{tuning:?} {seed}"
            );
        }
    }
}

fn indices_agree<T: Sample>(device: &Device, descending: bool, tunings: &[Tuning], lens: &[usize]) {
    let inputs = inputs::<T>(descending, lens);
    for &tuning in tunings {
        let sorter = wait(sort::<T>(descending, tuning).with_indices::<u32>(device));
        for (seed, (keys, order)) in inputs.iter().enumerate() {
            let (sorted, indices) = wait(sorter.send(keys.clone()));
            assert!(indices == *order && is_in_order(&sorted, keys, order), "{tuning:?} {seed}");
        }
    }
}

fn values_agree<T: Sample, V: Element>(device: &Device, tunings: &[Tuning], lens: &[usize]) {
    let inputs = inputs::<T>(false, lens);
    for &tuning in tunings {
        let sorter = wait(sort::<T>(false, tuning).with_values::<V>(device));
        for (seed, (keys, order)) in inputs.iter().enumerate() {
            let mut values = vec![V::zeroed(); keys.len()];
            Rng::fill_bytes(&mut seeded(seed as u64), cast_slice_mut(&mut values));
            let (sorted, moved) = wait(sorter.send((keys.clone(), values.clone())));
            assert!(is_in_order(&sorted, keys, order), "{tuning:?} {seed}");
            assert!(is_in_order(&moved, &values, order), "{tuning:?} {seed}");
        }
    }
}

#[repr(transparent)]
#[derive(Clone, Copy, Pod, Zeroable)]
struct Record<const BYTES: usize>([u8; BYTES]);

impl<const BYTES: usize> Element for Record<BYTES> {
    const NAME: &'static str = "Record";
}

#[test]
fn keys_of_32_bits_come_in_numpy_s_order() {
    let device = device();
    keys_agree::<u32>(&device, false, &tunings(&device), &LENS);
    keys_agree::<f32>(&device, false, &small_tunings(&device), &LENS);
    keys_agree::<i32>(&device, true, &small_tunings(&device), &LENS);
}

#[test]
fn keys_of_64_bits_come_in_numpy_s_order() {
    let device = device();
    keys_agree::<i64>(&device, false, &tunings(&device), &LENS);
    keys_agree::<f64>(&device, true, &small_tunings(&device), &LENS);
    keys_agree::<u64>(&device, true, &small_tunings(&device), &LENS);
}

#[test]
fn equal_keys_keep_their_order_in_both_directions() {
    let device = device();
    indices_agree::<f32>(&device, true, &tunings(&device), &LENS);
    indices_agree::<u64>(&device, false, &small_tunings(&device), &LENS);
    let argsort = wait(Sort::<f64>::ascending().argsort::<u64>(&device));
    let keys = vec![f64::NAN, 0.0, -0.0, f64::INFINITY, -f64::NAN, -1.0, 0.0];
    assert_eq!(wait(argsort.send(keys)), [5, 1, 2, 6, 3, 0, 4]);
}

#[test]
fn values_of_any_size_move_with_their_keys() {
    let device = device();
    values_agree::<i32, f64>(&device, &tunings(&device), &LENS);
    values_agree::<u64, Record<3>>(&device, &small_tunings(&device), &LENS);
    values_agree::<u32, Record<64>>(&device, &[Tuning::best(device.info())], &LENS);
}

#[test]
fn millions_of_short_keys_keep_their_order() {
    let device = device();
    let keys = Vec::from_iter(
        (0..6_000_001u32).map(|place| place.wrapping_mul(2_654_435_761) & 0xff00_0fff),
    );
    let sort = wait(Sort::<u32>::ascending().argsort::<u32>(&device));
    let order = wait(sort.send(keys.clone()));
    assert_eq!(order.len(), keys.len());
    assert!(order.is_sorted_by(|&a, &b| (keys[a as usize], a) < (keys[b as usize], b)));
}

#[test]
fn millions_of_one_digit_are_counted_right() {
    let device = device();
    let mut tuning = Tuning::of_shape(Shape::Gpu, device.info());
    (tuning.group_size, tuning.look_back) = (2, true);
    let mut keys = vec![1; 1 << 22];
    keys.push(0);
    let sorted = wait(wait(sort::<u32>(false, tuning).spawn(&device)).send(keys));
    assert!(sorted[0] == 0 && sorted[1..] == vec![1; 1 << 22]);
}

#[test]
fn values_that_do_not_suit_are_refused() {
    let device = device();
    let sorter = wait(Sort::<i32>::ascending().with_values::<f64>(&device));
    fails(sorter.send((vec![1, 2], vec![1.0])), ErrorKind::Invalid, &["2 keys", "1 values"]);
    let too_large = Sort::<i32>::ascending().with_values::<Record<65>>(&device);
    fails(too_large, ErrorKind::Invalid, &["64 bytes", "indices"]);
}

#[test]
fn a_sort_takes_one_more_copy_of_its_input_and_a_tenth() {
    let len = (1 << 22) + 1;
    let device = device();
    let sorter = wait(Sort::<u32>::ascending().spawn(&device));
    let sort = sorter.pipeline::<MemRef<u32>, MemRef<u32>>();
    let mut keys = wait(device.upload((0..len).map(|key| key * 511 % len).collect()));
    for _ in 0..3 {
        keys = wait(sort.send(keys));
    }
    assert!(device.stats().bytes_reserved as f64 <= 2.1 * 4.0 * f64::from(len));
    assert!(wait(keys.read()).is_sorted());
}

#[test]
fn shared_keys_are_left_as_they_are() {
    let device = device();
    let keys = wait(device.upload(vec![3, 1, 2])).share();
    let sort = wait(Sort::<u32>::ascending().spawn(&device));
    assert_eq!(wait(sort.pipeline::<SharedMemRef<u32>, Vec<u32>>().send(keys.clone())), [1, 2, 3]);
    assert_eq!(wait(keys.read()), [3, 1, 2]);
}

#[test]
fn work_groups_of_64_are_enough() {
    on_pocl(&[("POCL_MAX_WORK_GROUP_SIZE", "64")], || {
        let device = device();
        keys_agree::<u32>(&device, false, &[*tunings(&device).last().unwrap()], &LENS);
    });
}

#[test]
fn the_portable_kernels_are_clean_under_oclgrind() {
    // Optimised, the choice of a step is a switch on four bits, which Oclgrind gets wrong.
    on_oclgrind_across_groups("-cl-opt-disable", || {
        let device = device();
        indices_agree::<f32>(&device, true, &small_tunings(&device), &SHORT_LENS[..2]);
        values_agree::<u32, u16>(&device, &small_tunings(&device), &[1600, 3200]);
        // It has the least local memory that OpenCL allows.
        keys_agree::<i64>(&device, false, &[Tuning::best(device.info())], &[40]);
        values_agree::<u32, Record<64>>(&device, &[Tuning::best(device.info())], &[9]);
    });
}

#[test]
#[ignore = "big: needs 26 GiB on the device"]
fn big_places_pass_31_bits() {
    let (device, len) = (device(), 3_000_000_001);
    let keys = Map::<u32>::new(expression("3000000000u - i"));
    let sort = wait(Sort::<u32>::ascending().spawn(&device)).pipeline::<MemRef<u32>, MemRef<u32>>()
        * wait(keys.spawn(&device)).pipeline::<MemRef<u32>, _>();
    let wrong = Select::<u32>::new();
    let wrong = wait(wrong.keep_if(&expression("x != i"), &device)).pipeline::<_, Vec<u32>>();
    assert_eq!(wait((wrong * sort).send(wait(device.zeros(len)))).len(), 0);
}
