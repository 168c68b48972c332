//! Arrays that the caller only lends.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, mpsc};
use std::task::{Context, Waker};
use std::time::Duration;

use cl_actors::{
    BorrowedSlices, Device, Error, ErrorKind, Limits, MemRef, NdRange, Pipeline, SharedMemRef,
    bytemuck,
};
use cl_actors_tests::{device, eventually, fails, system_with, wait};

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

const CHUNK: usize = 1 << 18;

/// A stage that copies a slice in chunks, and stops before its second step until that is let go.
fn halting(device: &Device) -> (Pipeline<BorrowedSlices, ()>, Arc<AtomicUsize>, mpsc::Sender<()>) {
    let (steps, (go_on, halt)) = (Arc::<AtomicUsize>::default(), mpsc::channel());
    let (counted, halt) = (steps.clone(), Mutex::new(halt));
    let stage = device.conveyor("halting", move |slices, conveyor| {
        conveyor.each_borrowed(slices, [CHUNK; 2], |values, _| {
            if counted.fetch_add(1, Ordering::SeqCst) == 1 {
                let _ = halt.lock().unwrap().recv();
            }
            Ok(values)
        })
    });
    (stage.with_limits(Limits { requests: 1, input_bytes: 0 }), steps, go_on)
}

/// Polls a future, which must not end, until `condition` holds.
fn poll_until(future: &mut (impl Future + Unpin), condition: impl Fn() -> bool) {
    let mut context = Context::from_waker(Waker::noop());
    eventually(|| {
        assert!(std::pin::Pin::new(&mut *future).poll(&mut context).is_pending());
        condition()
    });
}

#[test]
fn nothing_touches_a_slice_once_its_future_is_dropped_or_forgotten() {
    for forgets in [false, true] {
        let device = device();
        let (stage, steps, go_on) = halting(&device);
        let (values, mut results) = (vec![1; 16 * CHUNK], vec![0; 16 * CHUNK]);
        let mut copy = BorrowedSlices::send(&values, &mut results, |slices| stage.send(slices));
        poll_until(&mut copy, || steps.load(Ordering::SeqCst) == 2);
        if forgets {
            std::mem::forget(copy)
        } else {
            drop(copy)
        }
        results.fill(7);
        drop(go_on);
        std::thread::sleep(Duration::from_millis(100));
        assert!(results.iter().all(|&value| value == 7));
        assert!(device.stats().uploads <= 3);
        eventually(|| forgets || device.stats().bytes_in_use == 0);
        // The stage admits one request at a time.
        wait(BorrowedSlices::send(&values, &mut results, |slices| stage.send(slices)));
        assert!(results == values);
    }
}

#[test]
fn a_shutdown_waits_for_borrowed_work_that_is_polled_and_fails_the_rest() {
    let system = system_with(|_| {});
    let device = system.default_device().unwrap();
    let (values, mut results) = (vec![1; 16 * CHUNK], [(); 2].map(|()| vec![0; 16 * CHUNK]));
    let [(stage, polled, go_on), (_, neglected, also_go_on)] = results.each_mut().map(|results| {
        let (stage, steps, go_on) = halting(&device);
        let mut copy = BorrowedSlices::send(&values, results, |slices| stage.send(slices));
        poll_until(&mut copy, || steps.load(Ordering::SeqCst) == 2);
        (stage, copy, go_on)
    });
    let mut shutdown = Box::pin(system.shutdown());
    poll_until(&mut shutdown, || true);
    drop((go_on, also_go_on));
    wait(polled);
    cl_actors::block_on(shutdown);
    fails(neglected, ErrorKind::ShutDown, &[]);
    assert!(results[0] == values && results[1] != values);
    let late = BorrowedSlices::send(&values, &mut results[1], |slices| stage.send(slices));
    fails(late, ErrorKind::ShutDown, &[]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_task_can_block_on_a_long_slice() {
    let task = tokio::spawn(async { wait(device().upload_slice(&counting(2_000_000))).len() });
    assert_eq!(task.await.unwrap(), 2_000_000);
}

#[test]
fn a_cpu_works_in_the_slices_themselves_unless_another_request_is_under_way() {
    let device = device();
    let mut memory = vec![0u8; 2 * (1 << 20) + 4096];
    let start = memory.as_ptr().align_offset(4096);
    let (input, output) = memory[start..][..2 << 20].split_at_mut(1 << 20);
    input.copy_from_slice(bytemuck::cast_slice(&counting(1 << 18)));
    let source = "kernel void f(global const int* x, global int* y) {
        y[get_global_id(0)] = 2 * x[get_global_id(0)]; }";
    let double = wait(device.build(source)).kernel::<SharedMemRef<i32>>("f").input();
    let double = double.output_over::<SharedMemRef<i32>>(0, |x| x.len());
    let double = spawn!(double.range(|x| NdRange::new(x.len())));
    let stage = device.conveyor("doubling", move |(slices, rounds), conveyor| {
        let step = |mut values: SharedMemRef<u8>, _| {
            for _ in 0..rounds {
                values = conveyor.run(&double, values.cast().unwrap())?.cast().unwrap();
            }
            Ok(values)
        };
        // SAFETY: the kernel needs only the alignment of an `int`.
        unsafe { conveyor.each_in_place(slices, [2 * CHUNK; 2], step) }
    });
    // Tells whether it took no transfer.
    let mut run = |rounds: usize| {
        let before = device.stats();
        wait(BorrowedSlices::send(input, output, |slices| stage.send((slices, rounds))));
        let scaled = counting(1 << 18).into_iter().map(|value| value << rounds);
        assert!(bytemuck::cast_slice::<_, i32>(output) == Vec::from_iter(scaled), "{rounds}");
        (device.stats().uploads, device.stats().downloads) == (before.uploads, before.downloads)
    };
    let is_cpu = device.info().kind == cl_actors::DeviceKind::Cpu;
    eventually(|| run(1) == is_cpu);
    for rounds in [0, 2, 3] {
        run(rounds);
    }
    let (go_on, halt) = mpsc::channel::<()>();
    let waiting = device.conveyor("waiting", |halt: mpsc::Receiver<()>, _| Ok(halt.recv().ok()));
    let other = waiting.try_send(halt).unwrap();
    assert!(!run(1));
    drop(go_on);
    wait(other);
    assert!(bytemuck::cast_slice::<_, i32>(input) == counting(1 << 18));
    eventually(|| device.stats().bytes_in_use == 0);
}
