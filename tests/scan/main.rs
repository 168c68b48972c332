//! The scan, in every shape that the device can run.

mod cases;
mod devices;
mod floats;
mod host;
mod memory;
mod properties;
mod segments;
mod starts;

use cl_actors::Device;
use cl_actors_kernels::{Holds, Op, Scan, Scanner, Tuning};
use cl_actors_tests::{Sample, small_tunings, tunings, wait};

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
