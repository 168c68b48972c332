//! Launches that are cut into slices and passes.

use cl_actors::{Device, DeviceKind, ErrorKind, NdRange, Pipeline};
use cl_actors_tests::{device, eventually, fails, wait};
use futures::FutureExt;

use crate::{program, spawn};

/// Counts to a number in the first of two elements, by a launch of some milliseconds for each step.
fn count_slowly(device: &Device) -> Pipeline<(Vec<u32>, usize), Vec<u32>> {
    let rounds: u32 = if device.info().kind == DeviceKind::Gpu { 200_000 } else { 2_000_000 };
    let declared =
        program(device).kernel::<(Vec<u32>, usize)>("slow").in_out().skip().scalar(rounds);
    spawn!(declared.range(|&(_, steps)| NdRange::groups(steps, 1).sliced(1)))
}

#[test]
fn a_request_that_nobody_waits_for_gets_no_further_launch() {
    let device = device();
    let reply = count_slowly(&device).try_send((vec![0; 2], 1 << 30)).unwrap();
    eventually(|| device.stats().launches > 4);
    drop(reply);
    let launches = device.stats().launches;
    eventually(|| device.stats().bytes_in_use == 0);
    // The device's thread may have been enqueuing at that moment.
    assert!(device.stats().launches <= launches + 2);
}

#[test]
fn a_short_request_passes_a_long_one_to_the_same_actor() {
    let count = count_slowly(&device());
    let mut long = count.try_send((vec![0; 2], 1 << 30)).unwrap();
    let middling = count.try_send((vec![0; 2], 20)).unwrap();
    assert_eq!(wait(count.send((vec![0; 2], 1)))[0], 1);
    assert_eq!(wait(middling)[0], 20);
    assert!((&mut long).now_or_never().is_none());
}

#[test]
fn a_chain_of_full_launches_stops_early_too() {
    let device = device();
    let declared = program(&device).kernel::<cl_actors::MemRef<u32>>("slow").in_out();
    let step = spawn!(declared.scalar(2_000_000u32).range(|_| NdRange::groups(1, 1).sliced(1)));
    let chain = (1..200).fold(step.clone(), |chain, _| &step * chain);
    let reply = chain.try_send(wait(device.zeros(2))).unwrap();
    eventually(|| device.stats().launches > 0);
    drop(reply);
    eventually(|| device.stats().bytes_in_use == 0);
    assert!(device.stats().launches < 200);
}

#[test]
fn each_slice_runs_its_passes_in_order() {
    let source = "kernel void digits(global uint* x) {
      x[get_global_id(0)] = 10 * x[get_global_id(0)] + get_global_offset(1) + 1;
    }";
    let program = wait(device().build(source));
    let with = |range: NdRange| {
        spawn!(program.kernel::<Vec<u32>>("digits").in_out::<Vec<u32>>().range(move |_| range))
    };
    assert_eq!(wait(with(NdRange::new(5).sliced(2).in_passes(4)).send(vec![0; 5])), [1234; 5]);
    assert_eq!(wait(with(NdRange::new(1).in_passes(0)).send(vec![7])), [7]);
    let square = with(NdRange::new([1, 1]).in_passes(2));
    fails(square.send(vec![0]), ErrorKind::Invalid, &["one dimension"]);
}
