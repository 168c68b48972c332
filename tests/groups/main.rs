//! The jobs on groups of values, in every shape that the device can run.

mod by_key;
mod formulas;
mod lines;
mod ranks;
mod reference;
mod segments;
mod simulated;

use cl_actors::{Device, DeviceKind};
use cl_actors_kernels::Tuning;
use cl_actors_tests::tunings;

/// Lengths around a step, a row and the tiles of each tuning.
const LENS: [usize; 10] = [0, 1, 2, 33, 255, 1024, 1025, 4097, 20_001, 270_001];

/// Every `turns`-th tuning, from `turn` on. Builds are slow, so a job's element types take turns with the
/// tunings. A GPU also tries each type with its best one.
fn in_turn(device: &Device, turn: usize, turns: usize) -> Vec<Tuning> {
    let best = (device.info().kind == DeviceKind::Gpu).then(|| Tuning::best(device.info()));
    let own = tunings(device).into_iter().skip(turn).step_by(turns);
    own.filter(|&tuning| Some(tuning) != best).chain(best).collect()
}
