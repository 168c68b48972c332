//! The scan, in every shape that the device can run.

mod cases;
mod devices;
mod floats;
mod host;
mod memory;
mod properties;
mod segments;

use cl_actors::{Device, DeviceKind};
use cl_actors_kernels::scan::Tuning;
use cl_actors_kernels::{Holds, Op, Scan, Scanner, Shape};
use cl_actors_tests::{Sample, wait};

/// Each shape with tiles so small that short input crosses every boundary, with and without look-back.
fn small_tunings(device: &Device) -> Vec<Tuning> {
    let mut tunings = Vec::new();
    for shape in Shape::all(device.info()) {
        let mut tuning = Tuning::of_shape(shape, device.info());
        (tuning.group_size, tuning.vectors) = if shape == Shape::Cpu { (1, 48) } else { (64, 3) };
        (tuning.look_back, tuning.launch_len) = (false, 100_000);
        tunings.push(tuning);
        tuning.look_back = true;
        tunings.extend((shape != Shape::Cpu).then_some(tuning));
    }
    tunings
}

/// Those, and the sizes that devices really get.
fn tunings(device: &Device) -> Vec<Tuning> {
    let is_meant_for =
        |shape: &Shape| *shape != Shape::Cpu || device.info().kind == DeviceKind::Cpu;
    let real = Shape::all(device.info())
        .filter(is_meant_for)
        .map(|shape| Tuning::of_shape(shape, device.info()));
    small_tunings(device).into_iter().chain(real).collect()
}

fn scanners<T: Sample, S: Holds<T>>(
    device: &Device,
    scan: Scan<T, S>,
) -> Vec<(Tuning, Scanner<T, S>)> {
    tunings(device)
        .into_iter()
        .map(|tuning| (tuning, wait(scan.tuning(tuning).spawn(device))))
        .collect()
}

/// The wrapped results of a plain loop, and whether any of them overflowed.
fn plain_loop<T: Sample, S: Sample + Holds<T>>(
    values: &[T],
    op: Op,
    inclusive: bool,
    start: S,
) -> (Vec<S>, bool) {
    let (mut running, mut overflowed, mut shown) = (start, false, false);
    let step = |&value: &T| {
        let (before, value) = (running, S::from(value));
        shown |= overflowed;
        (running, overflowed) = match op {
            Op::Sum => before.plus(value),
            Op::Min => (if before.is_nan() || before <= value { before } else { value }, false),
            Op::Max => (if before.is_nan() || before >= value { before } else { value }, false),
        };
        shown |= inclusive && overflowed;
        if inclusive { running } else { before }
    };
    (values.iter().map(step).collect(), shown)
}
