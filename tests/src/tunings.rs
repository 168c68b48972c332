//! The kernels and sizes that the jobs which work in tiles are tried with.

use cl_actors::{Device, DeviceKind};
use cl_actors_kernels::{Shape, Tuning};

/// Each shape with tiles so small that short input crosses every boundary, with and without look-back.
pub fn small_tunings(device: &Device) -> Vec<Tuning> {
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
pub fn tunings(device: &Device) -> Vec<Tuning> {
    let is_meant_for =
        |shape: &Shape| *shape != Shape::Cpu || device.info().kind == DeviceKind::Cpu;
    let real = Shape::all(device.info())
        .filter(is_meant_for)
        .map(|shape| Tuning::of_shape(shape, device.info()));
    small_tunings(device).into_iter().chain(real).collect()
}
