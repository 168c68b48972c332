//! Requests that take one launch, alone or in a batch, and the sort's choice of its steps.

use cl_actors::{Device, ErrorKind, block_on};
use cl_actors_kernels::{Op, Reduce, Scan, Sort, Tuning};
use cl_actors_tests::{Sample, assert_same, device, numpy_order, seeded, small_tunings, wait};
use futures::future::join_all;
use rand::RngExt;

/// Those with look-back that the device can run.
fn tunings(device: &Device) -> impl Iterator<Item = Tuning> {
    small_tunings(device)
        .into_iter()
        .chain([Tuning::best(device.info())])
        .filter(|tuning| tuning.look_back)
}

#[test]
fn with_look_back_each_job_is_one_launch() {
    let device = device();
    for tuning in tunings(&device) {
        let sum = wait(Reduce::<u64>::new(Op::Sum).tuning(tuning).spawn(&device));
        let sort = wait(Sort::<u64>::ascending().tuning(tuning).spawn(&device));
        let segmented = wait(Scan::<u64>::inclusive().tuning(tuning).segmented(&device));
        for len in [1, 1000, 50_000] {
            let (values, before) =
                (wait(device.upload(vec![1; len])).share(), device.stats().launches);
            let sums = wait(segmented.send(wait(sort.send(values.clone())), vec![0, len as u64]));
            let total = wait(sum.send(values));
            assert_eq!(device.stats().launches - before, 3, "{tuning:?} {len}");
            assert_eq!(wait(sums.read_range(len - 1..)), wait(total.read()));
        }
    }
}

#[test]
fn a_sort_is_stable_whichever_bytes_tell_its_keys_apart() {
    let (device, len) = (device(), 40_001);
    let random = &mut seeded(15);
    let any: Vec<u64> = (0..len).map(|_| random.random()).collect();
    let mix = |seed: u64| seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) & !0xffff_ffff;
    let shapes: [&dyn Fn(usize) -> u64; 9] = [
        &|place| any[place],
        &|place| any[place / 3],
        &|place| any[place] & 0xff00_00ff_0000_f000,
        &|place| any[place] >> 8,
        // Long runs that the counts show, and a few that they do not: in order, and not.
        &|place| mix(any[place] % 50) | any[place] >> 32,
        &|place| if place % 500 == 0 { 1 << 63 } else { any[place] },
        &|place| if place % 500 == 0 { any[place] >> 40 } else { any[place] },
        &|place| if place % 500 == 0 { any[place] >> 40 } else { any[place] >> 8 },
        // Runs on both sides of the longest that is finished in local memory.
        &|place| {
            if place < 200 {
                mix((place as u64 + 1).isqrt() / 2) | any[place] >> 48
            } else {
                any[place]
            }
        },
    ];
    for tuning in tunings(&device) {
        let sort = wait(Sort::<u64>::descending().tuning(tuning).with_values::<u32>(&device));
        for (index, shape) in shapes.iter().enumerate() {
            let (keys, places) =
                (Vec::from_iter((0..len).map(shape)), Vec::from_iter(0..len as u32));
            let mut order = places.clone();
            order.sort_by_key(|&place| !keys[place as usize]);
            let shared = wait(device.upload(keys.clone())).share();
            for keys in [shared.clone(), wait(shared.copy()).share()] {
                let (_, moved) =
                    wait(sort.send((keys, wait(device.upload(places.clone())).share())));
                assert_same(&wait(moved.read()), &order, (tuning, index));
            }
            let places = wait(device.upload(places)).share();
            let (sorted, moved) = wait(sort.send((shared.clone(), places.clone())));
            assert_same(&wait(moved.read()), &order, (tuning, index));
            assert!(
                wait(sorted.read()).into_iter().eq(order.iter().map(|&place| keys[place as usize]))
            );
        }
    }
}

#[test]
fn waiting_sums_and_sorts_go_together_and_keep_their_bits() {
    let (device, random) = (device(), &mut seeded(16));
    let mut requests: Vec<Vec<f32>> =
        (0..200).map(|len| (0..len * 7).map(|_| f32::small(random) / 3.0).collect()).collect();
    requests[77] = vec![f32::MAX; 2];
    for tuning in small_tunings(&device).into_iter().chain([Tuning::best(device.info())]) {
        let before = device.stats();
        for op in [Op::Sum, Op::Min] {
            let reducer = wait(Reduce::<f32>::new(op).tuning(tuning).spawn(&device));
            let bits = |answer: cl_actors::Result<f32>| {
                answer.map(f32::to_bits).map_err(|error| error.kind())
            };
            let together =
                block_on(join_all(requests.iter().map(|values| reducer.send(values.clone()))));
            let alone = requests.iter().map(|values| bits(block_on(reducer.send(values.clone()))));
            let together = Vec::from_iter(together.into_iter().map(bits));
            assert_eq!(together, Vec::from_iter(alone), "{tuning:?}");
            let (failed, kind) =
                if op == Op::Sum { (77, ErrorKind::Overflow) } else { (0, ErrorKind::Invalid) };
            assert_eq!(together[failed], Err(kind));
        }
        let sort = wait(Sort::<f32>::ascending().tuning(tuning).spawn(&device));
        let sorted = block_on(join_all(requests.iter().map(|keys| sort.send(keys.clone()))));
        for (sorted, mut keys) in sorted.into_iter().zip(requests.clone()) {
            keys.sort_by(numpy_order);
            assert_same(&sorted.unwrap(), &keys, tuning);
        }
        assert!(device.stats().batches[1..] != before.batches[1..], "nothing went together");
    }
}
