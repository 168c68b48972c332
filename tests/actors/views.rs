//! Views, copies between ranges, and lengths that a kernel finds.

use cl_actors::{AnyArray, ArrayKind, Device, ErrorKind, MemRef, NdRange, Pipeline, SharedMemRef};
use cl_actors_tests::{device, fails, wait};

use crate::{counting, spawn, twice};

const SOURCE: &str = "
kernel void negate(global const int* x, global int* y) { y[get_global_id(0)] = -x[get_global_id(0)]; }

kernel void keep_positive(global const int* x, uint len, global int* kept, global ulong* count) {
  *count = 0;
  for (uint i = 0; i < len; i++) if (x[i] > 0) kept[(*count)++] = x[i];
}

kernel void widen(global const uchar* buffer, global const ulong* count, ulong4 extent, global long* y) {
  const ulong len = (count ? min(*count * extent.z, extent.y) : extent.y) / sizeof(int);
  const size_t i = get_global_id(0);
  if (i < len) y[i] = ((global const int*)(buffer + extent.x))[i];
}";

fn negate(device: &Device) -> Pipeline<SharedMemRef<i32>, Vec<i32>> {
    let declared = wait(device.build(SOURCE)).kernel::<SharedMemRef<i32>>("negate").input();
    spawn!(declared.whole_output::<Vec<i32>>(|x| x.len()).range(crate::each))
}

fn keep_positive(device: &Device) -> Pipeline<Vec<i32>, MemRef<i32>> {
    let declared = wait(device.build(SOURCE)).kernel::<Vec<i32>>("keep_positive").input();
    let declared = declared.scalar_with(|x| x.len() as u32);
    spawn!(declared.whole_output::<MemRef<i32>>(Vec::len).counted(4).range(|_| NdRange::new(1)))
}

fn widen(device: &Device) -> Pipeline<SharedMemRef<u8>, MemRef<i64>> {
    let declared = wait(device.build(SOURCE)).kernel::<SharedMemRef<u8>>("widen");
    let declared = declared.input().with_extent().whole_output::<MemRef<i64>>(|x| x.max_len() / 4);
    spawn!(declared.as_long_as(0).range(|x| NdRange::new(x.max_len() / 4)))
}

#[test]
fn a_view_is_its_range_at_any_offset() {
    let device = device();
    let (negate, widen) = (negate(&device), widen(&device));
    let all = wait(device.upload(counting(100_000))).share();
    for range in [0..0, 0..5, 1..2, 3..70_001, 1024..2000, 99_999..100_000, 100_000..100_000] {
        let view = all.slice(range.start as usize..range.end as usize).unwrap();
        assert_eq!((view.as_raw(), view.raw_offset()), (all.as_raw(), 4 * range.start as usize));
        assert!(wait(view.read()).into_iter().eq(range.clone()));
        assert!(wait(wait(view.copy()).read()).into_iter().eq(range.clone()));
        assert!(wait(negate.send(view.clone())).into_iter().eq(range.clone().map(|x| -x)));
        let widened = wait(widen.send(view.cast().unwrap()));
        assert!(wait(widened.read()).into_iter().eq(range.map(i64::from)));
    }
    assert_eq!(wait(all.slice(10..).unwrap().slice(2..=3).unwrap().read()), [12, 13]);
    fails(async { all.slice(5..100_001) }, ErrorKind::Invalid, &["5..100001", "100000"]);
    assert!(all.slice(1..5).unwrap().cast::<u64>().is_err());
}

#[test]
fn writing_what_a_view_became_leaves_its_array_alone() {
    let device = device();
    let all = wait(device.upload(counting(8))).share();
    assert!(all.slice(..4).unwrap().try_unshare().is_err());
    let doubled = twice::<MemRef<i32>, Vec<i32>>(&device) * device.transfer();
    assert_eq!(wait(doubled.send(all.slice(2..4).unwrap())), [4, 6]);
    assert_eq!(wait(all.read()), counting(8));
}

#[test]
fn a_copy_between_ranges_stays_on_the_device() {
    let device = device();
    let (source, mut target) = (wait(device.upload(counting(9))).share(), wait(device.zeros(6)));
    let before = device.stats();
    wait(target.copy_from(1, &source.slice(5..8).unwrap()));
    let after = device.stats();
    assert_eq!((after.uploads, after.downloads), (before.uploads, before.downloads));
    fails(target.copy_from(1, &source), ErrorKind::Invalid, &["1..10", "6 elements"]);
    let elsewhere = wait(cl_actors_tests::device().upload(vec![1])).share();
    fails(target.copy_from(0, &elsewhere), ErrorKind::Invalid, &["to_device"]);
    assert_eq!(wait(target.read()), [0, 5, 6, 7, 0, 0]);
}

#[test]
fn a_length_on_the_device_goes_to_the_next_kernel_with_no_wait() {
    let device = device();
    let (keep, widen) = (keep_positive(&device), widen(&device));
    let kept = wait(keep.send(vec![3, -1, 4, -1, 5])).share();
    let widened = wait(widen.send(kept.cast().unwrap()));
    assert_eq!((widened.max_len(), device.stats().waits), (5, 0));
    assert_eq!(wait(widened.read()), [3, 4, 5]);
    assert_eq!((widened.len(), device.stats().waits), (3, 1));
}

#[test]
fn everything_else_sees_the_true_length() {
    let device = device();
    let (keep, negate) = (keep_positive(&device), negate(&device));
    let kept = || wait(keep.send(vec![3, -1, 4, -1, 5]));
    assert_eq!(kept().len(), 3);
    assert!(wait(keep.send(vec![-1])).is_empty());
    assert_eq!(wait(negate.send(kept().share())), [-3, -4, -5]);
    assert_eq!(wait(twice::<MemRef<i32>, Vec<i32>>(&device).send(kept())), [6, 8, 10]);
    assert_eq!(wait(kept().read_range(1..)), [4, 5]);
    assert_eq!(wait(kept().copy()).max_len(), 3);
    assert_eq!(wait(wait(kept().to_device(&cl_actors_tests::device())).read()), [3, 4, 5]);
    assert!(kept().cast::<u64>().is_err());
    fails(kept().read_range(..4), ErrorKind::Invalid, &["3 elements"]);
    fails(kept().write(2, vec![1, 2]), ErrorKind::Invalid, &["3 elements"]);

    let (mut filled, mut cut) = (kept(), kept());
    wait(filled.fill(7));
    cut.truncate(4);
    assert_eq!([wait(filled.read()), wait(cut.read())], [[7, 7, 7], [3, 4, 5]]);
}

#[test]
fn a_length_survives_a_cast_to_wider_elements() {
    let device = device();
    let keep = keep_positive(&device);
    let kept = wait(keep.send(vec![1, 2, 3, 4, 0]));
    let mut pairs = kept.cast::<[i32; 2]>().unwrap();
    assert_eq!((pairs.max_len(), wait(pairs.read())), (2, vec![[1, 2], [3, 4]]));
    wait(pairs.fill([5, 6]));
    assert_eq!(wait(wait(widen(&device).send(pairs.share().cast().unwrap())).read()), [5, 6, 5, 6]);

    let declared =
        wait(device.build(SOURCE)).kernel::<SharedMemRef<u8>>("widen").input().with_extent();
    let halve = declared.whole_output::<MemRef<i64>>(|x| x.max_len() / 8).as_long_as(0);
    let halve = spawn!(halve.range(|x| NdRange::new(x.max_len() / 8)));
    let kept = wait(keep.send(vec![1, 2, 3, 0])).share();
    fails(halve.send(kept.cast().unwrap()), ErrorKind::Invalid, &["whole number"]);
}

#[test]
fn bytes_that_are_no_whole_elements_are_refused() {
    let device = device();
    let (transfer, wanted) = (device.transfer_all("transfer"), ArrayKind::of::<Vec<u64>>());
    for len in [3, 300_001] {
        for array in
            [AnyArray::new(counting(len)), AnyArray::new(wait(device.upload(counting(len))))]
        {
            fails(
                transfer.send(vec![(array, wanted)]),
                ErrorKind::Invalid,
                &["elements of 8 bytes"],
            );
        }
    }
}
