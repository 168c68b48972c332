//! Short requests whose kernels read and write host memory.

use cl_actors::{Activity, Device, Error, ErrorKind, MemRef, NdRange, Pipeline, SharedMemRef, Use};
use cl_actors_kernels::{Op, Reduce, Scan, Select, Sort};
use cl_actors_tests::{device_with, fails, is_left_out, system_with, wait};
use futures::future::try_join_all;

use crate::{counting, evens, spawn, twice};

fn device() -> Device {
    device_with(|config| config.host_buffers = Use::Always)
}

#[test]
fn a_short_request_is_its_launches_and_no_other_command() {
    if is_left_out("host buffers") {
        return;
    }
    let system =
        system_with(|config| (config.host_buffers, config.poison_memory) = (Use::Always, false));
    let device = system.default_device().unwrap();
    let scanner = wait(Scan::<i32>::inclusive().spawn(&device)).pipeline();
    let sort = wait(Sort::<i32>::descending().spawn(&device)).pipeline();
    let (phase1, phase2, phase3) = wait(Scan::<i32>::inclusive().phases(&device));
    let cases: [(Pipeline<Vec<i32>, Vec<i32>>, _, _); 4] = [
        (twice(&device), [6, 2, 8], 1),
        (scanner, [3, 4, 8], 1),
        (sort, [4, 3, 1], 1),
        (phase3 * phase2 * phase1, [3, 4, 8], 3),
    ];
    let trace = system.trace();
    for (pipeline, expected, launches) in cases {
        // A new buffer on the device takes a command.
        wait(pipeline.send(vec![3, 1, 4]));
        cl_actors::block_on(trace.take());
        assert_eq!(wait(pipeline.send(vec![3, 1, 4])), expected);
        let commands =
            cl_actors::block_on(trace.take()).into_iter().filter(|span| span.device.is_some());
        assert_eq!(
            Vec::from_iter(commands.map(|span| span.activity)),
            vec![Activity::Kernel; launches]
        );
    }
}

#[test]
fn a_slow_kernel_goes_back_to_writing_device_memory() {
    let system = system_with(|config| config.host_buffers = Use::Always);
    let program = crate::program(&system.default_device().unwrap());
    let declared = program.kernel::<Vec<u32>>("slow").in_out::<Vec<u32>>().scalar(1_000_000u32);
    let (slow, trace) = (spawn!(declared.range(|_| NdRange::new(1))), system.trace());
    let downloads = Vec::from_iter((0..24).map(|_| {
        assert_eq!(wait(slow.send(vec![4, 0]))[0], 5);
        cl_actors::block_on(trace.take()).iter().any(|span| span.activity == Activity::Download)
    }));
    let in_host = (0..24).filter(|&request| !downloads[request]);
    assert_eq!(Vec::from_iter(in_host), [0, 1, 2, 19]);
}

#[test]
fn statuses_lengths_and_zeros_come_through_host_memory() {
    let device = device();
    let sum = wait(Reduce::<u32>::new(Op::Sum).spawn(&device));
    let unique = wait(Select::<u32>::new().unique(&device));
    let source = "kernel void first(global const int* x, global int* y, global uint* status) {
      y[0] = x[0];
      if (x[0] < 0) status[0] = 1, status[3] = -x[0];
    }";
    let first =
        wait(device.build(source)).kernel::<Vec<i32>>("first").input().output::<Vec<i32>>(Vec::len);
    let first = first.status(|status| Error::invalid(format!("{status:?}")));
    let first = spawn!(first.range(|_| NdRange::new(1)));
    for round in 1..5 {
        fails(sum.send(vec![u32::MAX, round]), ErrorKind::Overflow, &["u32"]);
        assert_eq!(wait(sum.send(vec![7, round])), 7 + round);
        assert_eq!(wait(unique.send(vec![9, 9, round, round])), [9, round]);
        fails(first.send(vec![-5, 1]), ErrorKind::Invalid, &["[1, 0, 0, 5]"]);
        assert_eq!(wait(first.send(vec![5, 1, 1])), [5, 0, 0]);
    }
}

#[test]
fn an_input_that_is_kept_is_device_memory_like_any_other() {
    let device = device();
    let (phase1, ..) = wait(Scan::<i32>::inclusive().phases::<Vec<i32>, Vec<i32>>(&device));
    let kept = || -> SharedMemRef<i32> { wait(phase1.send(counting(100))).0 };
    assert_eq!(wait(kept().slice(97..).unwrap().read()), [97, 98, 99]);
    assert_eq!(wait(wait(kept().copy()).read()), counting(100));
    let mut owned = kept().try_unshare().unwrap();
    wait(owned.write(0, vec![0]));
    assert_eq!(wait(twice::<MemRef<i32>, Vec<i32>>(&device).send(owned)), evens(100));
}

#[test]
fn more_requests_than_host_buffers_are_all_answered() {
    let device = device();
    let (twice, lens) = (twice::<Vec<i32>, Vec<i32>>(&device), (0..600).map(|index| index * 17));
    let answers = wait(try_join_all(lens.clone().map(|len| twice.send(counting(len)))));
    assert!(answers.into_iter().eq(lens.map(evens)));
}
