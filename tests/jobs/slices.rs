//! Jobs on slices that the caller only lends.

use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Waker};
use std::time::Duration;

use cl_actors::{BorrowedSlices, DeviceKind, ErrorKind, NdRange, SharedMemRef, block_on};
use cl_actors_kernels::{
    Eigen, Layout, MatVec, Matrix, Op, Reduce, Scan, Scanner, Search, Select, Sort, Top,
    Tridiagonal,
};
use cl_actors_tests::{device, device_with, eventually, fails, in_own_process, seeded, wait};
use rand::RngExt;

#[test]
fn a_slice_gets_the_bits_that_a_vector_gets() {
    // The longest of these is larger than the device, and takes many chunks.
    let (device, mut random) = (device_with(|config| config.memory_limit_mib = 16), seeded(1));
    let values: Vec<f32> = (0..5_000_003).map(|_| random.random()).collect();
    let scanner = wait(Scan::<f32>::exclusive().start(2.0).spawn(&device));
    let wider = wait(Scan::<f32, f64>::inclusive().spawn(&device));
    let sum = wait(Reduce::<f32>::new(Op::Sum).spawn(&device));
    let argmax = wait(Reduce::<f32>::new(Op::Max).index(&device));
    for (start, end) in [(0, 0), (1, 24), (0, 100_000), (3, 1_000_000), (0, values.len())] {
        let (slice, vector) = (&values[start..end], || values[start..end].to_vec());
        let expected = wait(scanner.send(vector()));
        assert!(wait(scanner.send(slice)) == expected, "{end}");
        for offset in [0, 1] {
            let mut results = vec![-1.0; slice.len() + 2];
            wait(scanner.send_into(slice, &mut results[offset..][..slice.len()]));
            assert!(results[offset..][..slice.len()] == expected, "{end}");
            assert_eq!(results.iter().filter(|&&result| result == -1.0).count(), 2);
        }
        assert!(wait(wider.send(slice)) == wait(wider.send(vector())), "{end}");
        assert_eq!(wait(sum.send(slice)), wait(sum.send(vector())));
        assert!(end == 0 || wait(argmax.send(slice)) == wait(argmax.send(vector())));
    }
}

#[test]
fn a_long_scan_of_integers_streams_its_results_into_a_slice_at_any_offset() {
    let (scanner, ones) = (wait(Scanner::<u32>::inclusive(&device())), vec![1; 20_000_000]);
    let mut results = vec![0; ones.len() + 4];
    for offset in [0, 4] {
        wait(scanner.send_into(&ones, &mut results[offset..][..ones.len()]));
        assert!(results[offset..][..ones.len()].iter().copied().eq(1..=20_000_000));
    }
}

#[test]
fn the_other_jobs_take_slices() {
    let device = device();
    let sort = wait(Sort::<u32>::ascending().with_values::<u8>(&device));
    let flagged = wait(Select::<u32>::new().flagged(&device));
    let segments = wait(Scan::<u32>::inclusive().segmented(&device));
    let sorted = wait(wait(Search::new(&device)).load(vec![0u32, 2, 4]));
    for len in [5, 100_000] {
        let keys = Vec::from_iter((0..len).rev().map(|key| key % 7));
        let flags = Vec::from_iter(keys.iter().map(|&key| key as u8 % 2));
        let (slices, vectors) = ((&keys[..], &flags[..]), || (keys.clone(), flags.clone()));
        assert!(wait(sort.send(slices)) == wait(sort.send(vectors())));
        assert!(wait(flagged.send(slices)) == wait(flagged.send(vectors())));
        assert!(wait(sorted.send(&keys)) == wait(sorted.send(keys.clone())));
        let offsets = || vec![0, 3, u64::from(len)];
        assert!(
            wait(segments.send(&keys, offsets())) == wait(segments.send(keys.clone(), offsets()))
        );
    }
}

#[test]
fn a_scan_into_a_slice_fails_as_one_of_a_vector_does() {
    let scanner = wait(Scanner::<u32>::inclusive(&device()));
    let (values, mut results) = (vec![u32::MAX; 100_000], vec![0; 100_000]);
    fails(scanner.send_into(&values, &mut results), ErrorKind::Overflow, &[]);
    fails(scanner.send_into(&values[1..], &mut results), ErrorKind::Invalid, &["99999", "100000"]);
    fails(scanner.send(&values).timeout(Duration::ZERO), ErrorKind::Deadline, &[]);
}

#[test]
fn products_eigenvalues_and_top_k_take_slices() {
    let device = device();
    let (matvec, eigen) = (wait(MatVec::<f32>::new(&device)), wait(Eigen::<f32>::new(&device)));
    let top = wait(Top::<f32>::largest().spawn(&device));
    for len in [5, 32_769] {
        let values = Vec::from_iter((0..2 * len).map(|place| (place % 7) as f32));
        let (x, layout) = (&values[..len], Layout::RowMajor);
        let owned = || Matrix::new(values.clone(), 2, len, layout).unwrap();
        let borrowed = || Matrix::new(&values[..], 2, len, layout).unwrap();
        let expected = wait(matvec.send(owned(), x.to_vec()));
        assert_eq!(wait(matvec.send(borrowed(), x)), expected);
        assert_eq!(wait(matvec.send(borrowed(), x.to_vec())), expected);
        assert_eq!(wait(matvec.send(wait(owned().upload(&device)), x)), expected);
        fails(matvec.send(borrowed(), &x[1..]), ErrorKind::Invalid, &["takes a vector"]);

        let least = wait(eigen.send(Tridiagonal::new(x.to_vec(), x[1..].to_vec()).indices(0..1)));
        assert_eq!(wait(eigen.send(Tridiagonal::new(x, &x[1..]).indices(0..1))), least);
        assert_eq!(wait(top.send(x, 3)), wait(top.send(x.to_vec(), 3)));
    }
}

#[test]
fn scans_that_are_dropped_or_forgotten_midway_leave_the_scanner_working() {
    let device = device_with(|config| config.memory_limit_mib = 32);
    let (scanner, len) = (wait(Scanner::<u32>::inclusive(&device)), 8_000_000);
    for forgets in [false, true] {
        let (ones, mut results) = (vec![1; len], vec![0; len]);
        let mut scan = Box::pin(scanner.send_into(&ones, &mut results));
        let _ = scan.as_mut().poll(&mut Context::from_waker(Waker::noop()));
        if forgets {
            std::mem::forget(scan)
        } else {
            drop(scan)
        }
        drop(ones);
        results.fill(7);
        assert_eq!(wait(scanner.send(&vec![1; len]))[len - 1] as usize, len);
        assert!(results.iter().all(|&result| result == 7));
    }
}

#[test]
fn many_tasks_scan_slices_and_vectors_at_once_under_deadlines() {
    let scanner =
        wait(Scanner::<u32>::inclusive(&device_with(|config| config.memory_limit_mib = 256)));
    let scan = |task: u32| {
        let (values, mut results) = (vec![task; 3_000_000], vec![0; 3_000_000]);
        for round in 0..8 {
            let late = scanner.send_into(&values, &mut results);
            let late = block_on(late.timeout(Duration::from_micros(500 * round)));
            assert!(late.is_ok() || late.is_err_and(|error| error.kind() == ErrorKind::Deadline));
            wait(scanner.send_into(&values, &mut results));
            assert!(results.iter().copied().eq((1..=3_000_000).map(|count| count * task)));
            assert_eq!(wait(scanner.send(vec![task; 3])), [task, 2 * task, 3 * task]);
        }
    };
    std::thread::scope(|scope| (1..5).for_each(|task| drop(scope.spawn(move || scan(task)))));
}

#[test]
fn work_on_slices_meets_its_deadline_behind_a_long_kernel() {
    // The kernel would hold up the other tests.
    in_own_process(&[], || {
        let device = device();
        let source = "kernel void spin(global uint* x, uint rounds) {
          uint own = get_global_id(0);
          for (uint round = 0; round < rounds; round++) own = (own ^ own >> 7) * 2654435761u + 1;
          x[get_global_id(0)] = own;
        }";
        let units = device.info().compute_units as usize;
        let (groups, size, rounds) = match device.info().kind {
            DeviceKind::Gpu => (8 * units, 256, 40_000_000u32),
            _ => (units, 1, 1_000_000_000),
        };
        let spin = wait(device.build(source)).kernel::<(u32,)>("spin");
        let spin = spin.output::<Vec<u32>>(move |_| groups * size).scalar_sent();
        // SAFETY: each work-item has an element.
        let spin = wait(unsafe { spin.range(move |_| NdRange::groups(groups, size)).spawn() });
        let scanner = wait(Scanner::<u32>::inclusive(&device));
        let (ones, mut results) = (vec![1; 1 << 22], vec![0; 1 << 22]);
        let array = wait(device.upload_slice(&ones));
        wait(spin.send((1,)));
        wait(scanner.send_into(&ones, &mut results));

        let (soon, mut rounds_in_time) = (Duration::from_millis(20), 0);
        let is_sent = AtomicBool::new(false);
        std::thread::scope(|scope| {
            // The kernel comes while a scan is under way.
            let before = device.stats().launches;
            let (device, is_sent) = (&device, &is_sent);
            let long = scope.spawn(move || {
                eventually(|| device.stats().launches > before);
                let reply = spin.try_send((rounds,)).unwrap();
                is_sent.store(true, Ordering::SeqCst);
                wait(reply)
            });
            while !long.is_finished() {
                let was_sent = is_sent.load(Ordering::SeqCst);
                let outcomes = [
                    block_on(scanner.send_into(&ones, &mut results).timeout(soon)),
                    block_on(device.upload_slice(&ones).timeout(soon)).map(drop),
                    block_on(array.read_into(&mut results).timeout(soon)),
                ];
                assert!(
                    outcomes
                        .iter()
                        .flat_map(|own| own.as_ref().err())
                        .all(|error| error.kind() == ErrorKind::Deadline)
                );
                rounds_in_time += usize::from(was_sent);
            }
        });
        assert!(rounds_in_time >= 3, "a call waited for the kernel");
        wait(scanner.send_into(&ones, &mut results));
        assert!(results.into_iter().eq(1..=1 << 22));
    });
}

#[test]
fn slices_wait_for_admission_as_vectors_do() {
    let device = device_with(|config| (config.memory_limit_mib, config.max_input_mib) = (32, 2));
    let (sort, values) = (wait(Sort::<u32>::ascending().spawn(&device)), vec![7; 1 << 18]);
    let sorted = wait(futures::future::try_join_all((0..48).map(|_| sort.send(&values[..]))));
    assert!(sorted.iter().all(|own| *own == values));

    // A call that is leaked does not keep the others out for good.
    let long = vec![7; 1 << 20];
    let mut leaked = Box::pin(sort.send(&long[..]));
    let _ = leaked.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    std::mem::forget(leaked);
    assert_eq!(wait(sort.send(&values[..]).timeout(Duration::from_secs(60))), values);
}

#[test]
fn a_step_may_send_requests_of_its_own_even_if_its_caller_gives_up() {
    let device = device();
    let (own, table) = (device.clone(), vec![1u32; 100_000]);
    let inner = device.conveyor("inner", move |chunk: SharedMemRef<u8>, _| {
        block_on(own.upload_slice(&table)).and_then(|table| block_on(table.ready())).map(|()| chunk)
    });
    let outer = device.conveyor("outer", move |slices, conveyor| {
        // SAFETY: no kernel gets the arrays.
        unsafe {
            conveyor.each_in_place(slices, [1 << 18; 2], |chunk, _| conveyor.run(&inner, chunk))
        }
    });
    let (values, mut results) = (vec![1u8; 1 << 23], vec![0; 1 << 23]);
    for millis in [60_000, 1, 2, 3, 4, 5, 6, 60_000] {
        results.fill(0);
        let send = |slices| outer.send(slices).timeout(Duration::from_millis(millis));
        match block_on(BorrowedSlices::send(&values, &mut results, send)) {
            Ok(()) => assert!(results == values),
            Err(error) => assert!(millis < 10 && error.kind() == ErrorKind::Deadline, "{error}"),
        }
    }
}
