//! The jobs beside the scan, in every shape that the device can run.

mod batches;
mod custom;
mod eigen;
mod eigen_accuracy;
mod matvec;
mod narrow;
mod on_device;
mod one_launch;
mod other_cards;
mod reduce;
mod search;
mod select;
mod slices;
mod sort;

use cl_actors::Device;
use cl_actors_kernels::{Expression, Shape};

/// Lengths around a vector, a row, a warp and the tiles of the small tunings, and across launches.
const LENS: [usize; 16] =
    [0, 1, 2, 7, 33, 191, 192, 193, 767, 1023, 1024, 1025, 3072, 4097, 20_001, 270_001];

/// Those that a simulator has time for.
const SHORT_LENS: [usize; 3] = [0, 5, 3100];

fn expression(text: &str) -> Expression {
    // SAFETY: the tests' expressions only read their variables.
    unsafe { Expression::new(text) }
}

/// What `make` gives for each shape of a device.
fn each_shape<T>(
    device: &Device,
    make: impl AsyncFn(&Device, Shape) -> cl_actors::Result<T>,
) -> Vec<(Shape, T)> {
    Shape::all(device.info())
        .map(|shape| (shape, cl_actors_tests::wait(make(device, shape))))
        .collect()
}
