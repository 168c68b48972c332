//! The portable kernels under Oclgrind, which finds races and stray accesses.

use cl_actors::Device;
use cl_actors_kernels::{Axis, Quantiles, Statistic, Tuning};
use cl_actors_tests::{
    device, oclgrind_reports, on_oclgrind, on_oclgrind_across_groups, small_tunings, wait,
};

use crate::{by_key, lines, ranks, segments};

/// The shapes for CPUs and for GPUs, without look-back.
fn shapes(device: &Device) -> Vec<Tuning> {
    small_tunings(device)[..2].to_vec()
}

#[test]
fn segments_are_clean_under_oclgrind() {
    on_oclgrind(|| {
        let device = device();
        segments::sums_agree::<f32>(&device, &shapes(&device), &[0, 2100]);
        segments::sorts_agree::<u32>(&device, false, &shapes(&device), &[600]);
    });
}

#[test]
fn wrong_offsets_lead_no_kernel_astray_under_oclgrind() {
    on_oclgrind_across_groups("", || {
        let device = device();
        segments::wrong_offsets_fail(&device, &shapes(&device), 1200);
        segments::sums_agree::<i64>(&device, &small_tunings(&device)[2..], &[1100]);
    });
}

#[test]
fn columns_and_histograms_with_look_back_stay_in_bounds_under_oclgrind() {
    on_oclgrind_across_groups("", || {
        let device = device();
        let tunings = &small_tunings(&device)[2..];
        lines::lines_agree(&device, Axis::Columns, tunings, &[[34, 33]]);
        ranks::histograms_agree(&device, ranks::SINGLES, tunings, &[1100]);
    });
}

/// The optimiser brings in `llvm.abs`, which Oclgrind lacks.
const AS_WRITTEN: &str = "-cl-opt-disable";
const STATISTICS: [Statistic; 3] = [Statistic::Sum, Statistic::Count, Statistic::Min];

#[test]
fn groups_by_key_are_clean_under_oclgrind() {
    let reports = oclgrind_reports(AS_WRITTEN, || {
        let device = device();
        let mut tuning = shapes(&device)[1];
        (tuning.group_size, tuning.vectors) = (32, 2);
        by_key::statistics_agree::<i32, f32>(
            &device,
            &STATISTICS,
            &[tuning],
            &[300, 8200],
            &[1, 5],
        );
        by_key::scans_agree(&device, &[tuning], &[0, 200]);
    });
    assert_eq!(reports.unwrap_or_default().lines().find(|line| !line.trim().is_empty()), None);
}

/// This shape reads the table without atomics where an old value does no harm.
#[test]
fn groups_by_key_in_the_cpu_shape_stay_in_bounds_under_oclgrind() {
    on_oclgrind_across_groups(AS_WRITTEN, || {
        let device = device();
        by_key::statistics_agree::<i64, f32>(
            &device,
            &STATISTICS,
            &shapes(&device)[..1],
            &[4100],
            &[2],
        );
    });
}

#[test]
fn lines_and_ranks_are_clean_under_oclgrind() {
    on_oclgrind(|| {
        let device = device();
        let tunings = shapes(&device);
        lines::lines_agree(&device, Axis::Columns, &tunings, &[[40, 17]]);
        ranks::tops_agree::<f32>(&device, true, &tunings[1..], &[2100]);
        ranks::quantiles_agree::<i16>(&device, &tunings, &[9]);
        // This is long enough for a launch for each pass.
        let median = wait(Quantiles::<i16>::new().tuning(tunings[1]).median(&device));
        assert_eq!(wait(median.send(Vec::from_iter(0..8301))), [4150.0]);
        // And this to be sieved.
        let median = wait(Quantiles::<i32>::new().tuning(tunings[0]).median(&device));
        assert_eq!(wait(median.send(Vec::from_iter(0..6201))), [3100.0]);
        ranks::histograms_agree(&device, ranks::SINGLES, &tunings, &[1100]);
    });
}
