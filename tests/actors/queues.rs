//! Who waits for the device, and who does not.

use std::time::Duration;

use cl_actors::{Device, ErrorKind, Limits, MemRef, NdRange, Pipeline, SharedMemRef};
use cl_actors_tests::{
    device, eventually, fails, in_own_process, is_left_out, on_pocl, system_with, wait,
};

use crate::{program, slow, slower, spawn, twice};

#[test]
fn a_stage_with_device_outputs_answers_before_its_kernel_ends() {
    let device = device();
    let slow = slow(&device).with_limits(Limits { requests: 1, input_bytes: 0 });
    let state = wait(slow.send(wait(device.zeros(2))));
    assert_eq!(device.stats().waits, 0);
    // The request holds its permit for as long as the kernel runs.
    let refused = slow.try_send(state).unwrap_err();
    assert_eq!(refused.error.kind(), ErrorKind::Busy);
    assert_eq!(wait(refused.input.read())[0], 1);
}

#[test]
fn short_requests_are_answered_between_the_launches_of_a_long_job() {
    if is_left_out("fair queues") {
        return;
    }
    // Other tests' launches would be in the way too.
    in_own_process(&[], || [false, true].into_iter().for_each(short_requests_pass_a_long_job));
}

fn short_requests_pass_a_long_job(traced: bool) {
    let system = system_with(|_| {});
    let (device, _trace) = (system.default_device().unwrap(), traced.then(|| system.trace()));
    // On a busy machine the short requests can outlast a job that they do not wait for. If they do wait
    // for it, they outlast one of any length.
    assert!([1, 4, 16].into_iter().any(|times| end_before_a_job(&device, times)));
}

fn end_before_a_job(device: &Device, times: u32) -> bool {
    let (slow, short) = (slower(device, times), twice::<Vec<i32>, MemRef<i32>>(device));
    let long = (&slow * &slow * &slow).with_limits(Limits { requests: 1, input_bytes: 0 });
    wait(wait(short.send(vec![1])).read());

    // The long job joins the lane of the two uploads, while they are not known to be done.
    let pair = device
        .transfer::<Vec<i32>, MemRef<i32>>()
        .beside(&device.transfer::<Vec<u32>, MemRef<u32>>());
    let (earlier, state) = wait(pair.send((vec![7], vec![0, 0])));
    let state = wait(long.send(state));
    let doubled = wait(short.send(vec![1]));
    wait(doubled.ready());
    assert_eq!(wait(doubled.read()), [2]);
    assert_eq!(wait(earlier.read()), [7]);
    // The long job holds its pipeline's only permit until its last launch has ended.
    let refused = match long.try_send(state) {
        Ok(again) => {
            wait(wait(again).ready());
            return false;
        }
        Err(refused) => refused,
    };
    assert_eq!(refused.error.kind(), ErrorKind::Busy);
    assert_eq!(wait(refused.input.read())[0], 3);
    true
}

#[test]
fn one_kernel_runs_in_several_pipelines_and_kinds_of_range_at_once() {
    on_pocl(&[("POCL_DEVICES", "pthread pthread"), ("POCL_MAX_PTHREAD_COUNT", "6")], || {
        let source = "kernel void spin(global uint* x) {
          if (get_global_id(0) != get_global_offset(0)) return;
          for (uint round = 0; round < 100000000; round++) x[1] = (x[1] ^ x[1] >> 7) * 2654435761u + 1;
          x[0]++;
        }";
        let devices =
            system_with(|_| {}).find_devices(|info| info.platform.contains("Portable")).unwrap();
        let (narrow, wide) = (NdRange::groups(1, 1), NdRange::groups(2, 1));
        let cases = [(0, narrow.offset(1)), (0, wide), (1, narrow.offset(1))];
        for (case, (second, range)) in cases.into_iter().enumerate() {
            // A source of its own, so that the driver has loaded no variant of it yet.
            let source = &format!("{source}\nconstant int number = {case};");
            let spin = |device: &Device, range: NdRange| {
                let declared = wait(device.build(source)).kernel::<Vec<u32>>("spin");
                spawn!(declared.in_out::<Vec<u32>>().range(move |_| range))
            };
            let (usual, other) =
                ([(); 3].map(|()| spin(&devices[0], narrow)), spin(&devices[second], range));
            let replies = usual.each_ref().map(|spin| spin.try_send(vec![0, 0]).unwrap());
            // Lets those start. If they have not, the test is only weaker.
            std::thread::sleep(Duration::from_millis(100));
            assert_eq!(wait(other.send(vec![0, 0]))[0], 1);
            assert_eq!(replies.map(|reply| wait(reply)[0]), [1; 3]);
        }
    });
}

#[test]
fn other_pipelines_wait_for_a_buffers_writer_and_readers() {
    let device = device();
    let slow = slow(&device);
    let copy = wait(device.build("kernel void late_copy(global const uint* gate, global const uint* from, global uint* to) { to[0] = from[0]; }"));
    let declared = copy
        .kernel::<(MemRef<u32>, SharedMemRef<u32>)>("late_copy")
        .input()
        .input()
        .output::<MemRef<u32>>(|_| 1);
    let late_copy = spawn!(declared.range(|_| NdRange::new(1))) * slow.carrying();

    let source = wait(device.upload(vec![7, 0])).share();
    let copied = wait(late_copy.send((wait(device.zeros(2)), source.clone())));
    // More work behind the reader, so that the writer does not simply join its lane.
    let behind = wait(late_copy.send((wait(device.zeros(2)), wait(device.zeros(2)).share())));
    let mut source = source.try_unshare().unwrap();
    wait(source.fill(9));
    assert_eq!([wait(copied.read())[0], wait(source.read())[0], wait(behind.read())[0]], [7, 9, 0]);
}

#[test]
fn a_dropped_reply_frees_its_memory_and_harms_no_later_request() {
    let device = device();
    let pipeline: Pipeline<Vec<u32>, Vec<u32>> =
        device.transfer() * slow(&device) * device.transfer();
    for len in [2, 1 << 20] {
        fails(
            pipeline.send(vec![5; len]).timeout(Duration::from_millis(20)),
            ErrorKind::Deadline,
            &[],
        );
        drop(pipeline.try_send(vec![5; len]).unwrap());
        assert_eq!(wait(wait(device.zeros::<u32>(len)).read_range(..2)), [0, 0]);
        assert_eq!(wait(pipeline.send(vec![1; len]))[0], 2);
    }
    eventually(|| device.stats().bytes_in_use == 0);
}

#[test]
fn without_polling_every_request_is_still_answered() {
    let device = cl_actors_tests::device_with(|config| {
        (config.cpu_poll_us, config.gpu_poll_us, config.max_requests) = (0, 0, 1)
    });
    let add = spawn!(
        program(&device)
            .kernel::<MemRef<i32>>("add")
            .in_out::<MemRef<i32>>()
            .scalar(1)
            .range(crate::each)
    );
    let counted = (0..500).fold(wait(device.zeros(1)), |count, _| wait(add.send(count)));
    assert_eq!(wait(counted.read()), [500]);
}
