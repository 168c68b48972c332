//! The scan on a small device, and under Oclgrind.

use cl_actors::{ErrorKind, NdRange};
use cl_actors_kernels::Tuning;
use cl_actors_kernels::{Op, Scan, Shape};
use cl_actors_tests::{device, device_with, fails, oclgrind_reports, on_oclgrind, on_pocl, wait};

use crate::properties::{agrees_with_a_loop, crosses_every_boundary};
use crate::{floats, small_tunings, tunings};

#[test]
fn work_groups_of_64_are_enough() {
    on_pocl(&[("POCL_MAX_WORK_GROUP_SIZE", "64")], || {
        let device = device();
        assert_eq!(Tuning::of_shape(Shape::Gpu, device.info()).group_size, 64);
        for tuning in tunings(&device) {
            crosses_every_boundary::<u32, u32>(&device, tuning);
            crosses_every_boundary::<f64, f64>(&device, tuning);
            agrees_with_a_loop::<i32, i64>(&device, tuning, Op::Sum, 4, 12);
        }
        floats::f32_keeps_its_promises(&device);
    });
}

#[test]
fn a_tuning_that_the_device_cannot_run_is_refused() {
    let device = device();
    let mut tuning = Tuning::of_shape(Shape::Gpu, device.info());
    for (group_size, vectors) in [(48, 3), (0, 3), (64, 0), (256, 100_000)] {
        (tuning.group_size, tuning.vectors) = (group_size, vectors);
        fails(
            Scan::<u32>::exclusive().tuning(tuning).spawn(&device),
            ErrorKind::Invalid,
            &["Tuning"],
        );
    }
}

#[test]
fn the_portable_kernels_are_clean_under_oclgrind() {
    on_oclgrind(|| {
        let (device, masked) = (device(), device_with(|config| config.use_f64 = false));
        for mut tuning in small_tunings(&device) {
            tuning.launch_len = 2000;
            agrees_with_a_loop::<u32, u32>(&device, tuning, Op::Sum, 5, 4);
            agrees_with_a_loop::<i32, i64>(&device, tuning, Op::Sum, 5, 2);
            agrees_with_a_loop::<i64, i64>(&device, tuning, Op::Min, 5, 2);
            agrees_with_a_loop::<f32, f32>(&device, tuning, Op::Max, 5, 2);
            agrees_with_a_loop::<f64, f64>(&device, tuning, Op::Sum, 5, 2);
            agrees_with_a_loop::<f32, f32>(&masked, tuning, Op::Sum, 3, 2);
            // Tiles so small that phase 2 takes several rounds.
            tuning.group_size = tuning.group_size.min(2);
            agrees_with_a_loop::<u32, u32>(&device, tuning, Op::Sum, 50, 2);
            agrees_with_a_loop::<f32, f32>(&device, tuning, Op::Sum, 50, 2);
        }
        agrees_with_a_loop::<u32, u32>(&device, Tuning::best(device.info()), Op::Sum, 3, 2);
    });
}

#[test]
fn oclgrind_takes_work_from_several_threads() {
    on_oclgrind(|| {
        let scan_often = || {
            for len in 1..40 {
                let (device, tuning) = (device(), small_tunings(&device())[0]);
                let scanner = wait(Scan::<u32>::inclusive().tuning(tuning).spawn(&device));
                assert!(wait(scanner.send(vec![1; len])).into_iter().eq(1..=len as u32));
            }
        };
        std::thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(scan_often))));
    });
}

#[test]
fn oclgrind_does_notice_a_race() {
    let reports = oclgrind_reports("", || {
        let program =
            wait(device().build("kernel void race(global int* x) { x[0] = get_global_id(0); }"));
        let declared = program
            .kernel::<Vec<i32>>("race")
            .in_out::<Vec<i32>>()
            .range(|_| NdRange::groups(1, 2));
        // SAFETY: the one message below has an element.
        wait(wait(unsafe { declared.spawn() }).send(vec![0]));
    });
    assert!(reports.is_none_or(|reports| reports.contains("data race")));
}
