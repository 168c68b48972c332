//! Arrays that the caller only lends.

use std::task::{Context, Waker};
use std::time::Duration;

use cl_actors::{Error, ErrorKind, MemRef, NdRange, SharedMemRef, bytemuck};
use cl_actors_tests::{device, eventually, fails, wait};

use crate::{counting, evens, spawn, twice};

#[test]
fn slices_of_any_size_and_offset_go_up_and_come_down() {
    let device = device();
    let twice = twice::<MemRef<i32>, MemRef<i32>>(&device);
    for len in [1, 4, 40_000, 600_001, 5_000_003] {
        let (values, mut results) = (counting(len), vec![-1; len as usize]);
        let doubled = wait(twice.send(wait(device.upload_slice(&values)))).share();
        wait(doubled.slice(1..).unwrap().read_into(&mut results[1..]));
        assert!(results[0] == -1 && results[1..] == evens(len)[1..], "{len}");
        let tail = wait(device.upload_slice(&values[1..]));
        assert!(wait(tail.read()) == values[1..]);
        let words = [format!("{} elements", len - 1), format!("slice of {len}")];
        fails(tail.read_into(&mut results), ErrorKind::Invalid, &[&words[0], &words[1]]);
    }
}

#[test]
fn a_failed_kernel_or_a_passed_deadline_leaves_the_slice_alone() {
    let device = device();
    let program = wait(device.build("kernel void f(global int* x, global uint* s) { s[0] = 1; }"));
    let fail = program.kernel::<Vec<i32>>("f").in_out::<MemRef<i32>>();
    let fail = spawn!(fail.status(|_| Error::invalid("spoilt")).range(|_| NdRange::new(1)));
    for len in [3, 100_000] {
        let (spoilt, mut results) = (wait(fail.send(counting(len))), vec![-1; len as usize]);
        fails(spoilt.read_into(&mut results), ErrorKind::Invalid, &["spoilt"]);
        let sound = wait(device.upload(counting(len)));
        fails(sound.read_into(&mut results).timeout(Duration::ZERO), ErrorKind::Deadline, &[]);
        assert!(results.iter().all(|&value| value == -1));
    }
}

#[test]
fn nothing_touches_a_slice_once_its_future_is_dropped_or_forgotten() {
    let (device, len) = (device(), 6_000_000);
    let (array, mut context) =
        (wait(device.upload(counting(len))), Context::from_waker(Waker::noop()));
    wait(array.read_into(&mut vec![0; len as usize]));
    let mut midway = 0;
    for polls in 1..10 {
        let mut results = vec![-1; len as usize];
        let mut read = Box::pin(array.read_into(&mut results));
        let has_ended = (0..polls).any(|_| {
            std::thread::sleep(Duration::from_millis(3));
            read.as_mut().poll(&mut context).is_ready()
        });
        if polls % 2 == 0 {
            drop(read)
        } else {
            std::mem::forget(read)
        }
        midway += usize::from(!has_ended && results[1] == 1);
        results.fill(7);
        std::thread::sleep(Duration::from_millis(10));
        assert!(results.iter().all(|&value| value == 7));
    }
    assert!(midway > 0);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_task_can_block_on_a_long_slice() {
    let task = tokio::spawn(async { wait(device().upload_slice(&counting(2_000_000))).len() });
    assert_eq!(task.await.unwrap(), 2_000_000);
}

#[test]
fn a_cpu_works_in_the_slices_themselves() {
    let device = device();
    let mut memory = vec![0u8; 2 * (1 << 20) + 4096];
    let start = memory.as_ptr().align_offset(4096);
    let (input, output) = memory[start..][..2 << 20].split_at_mut(1 << 20);
    input.copy_from_slice(bytemuck::cast_slice(&counting(1 << 18)));
    let is_cpu = device.info().kind == cl_actors::DeviceKind::Cpu;
    assert_eq!(device.can_work_in(input), is_cpu);
    assert!(!device.can_work_in(&input[4..]) && !device.can_work_in(&input[..64]));
    if !is_cpu {
        return;
    }
    let source = "kernel void f(global const int* x, global int* y) {
        y[get_global_id(0)] = 2 * x[get_global_id(0)]; }";
    let double = wait(device.build(source)).kernel::<SharedMemRef<i32>>("f").input();
    let double = double.output_over::<SharedMemRef<i32>>(0, |x| x.len());
    let double = spawn!(double.range(|x| NdRange::new(x.len())));
    let mut run = |rounds: usize| {
        let work = async |mut values: SharedMemRef<u8>| {
            for _ in 0..rounds {
                values = double.send(values.cast().unwrap()).await?.cast().unwrap();
            }
            Ok((values, ()))
        };
        // SAFETY: the kernel needs only the alignment of an `int`.
        wait(unsafe { device.work_in(input, output, work) });
        let scaled = counting(1 << 18).into_iter().map(|value| value << rounds);
        assert!(bytemuck::cast_slice::<_, i32>(output) == Vec::from_iter(scaled), "{rounds}");
    };
    run(1);
    let stats = device.stats();
    assert_eq!((stats.uploads, stats.downloads, stats.allocations), (0, 0, 0));
    [0, 2, 3].into_iter().for_each(run);
    assert!(bytemuck::cast_slice::<_, i32>(input) == counting(1 << 18));
    eventually(|| device.stats().bytes_in_use == 0);
}
