//! The jobs beside the scan, in every shape that the device can run.

mod eigen;
mod matvec;
mod search;

use cl_actors::Device;
use cl_actors_kernels::Shape;

/// What `make` gives for each shape of a device.
fn each_shape<T>(
    device: &Device,
    make: impl AsyncFn(&Device, Shape) -> cl_actors::Result<T>,
) -> Vec<(Shape, T)> {
    Shape::all(device.info())
        .map(|shape| (shape, cl_actors_tests::wait(make(device, shape))))
        .collect()
}
