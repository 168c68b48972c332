//! The families of kernels, and which one suits a device.

use cl_actors::{Device, DeviceInfo, DeviceKind, Error, Result};

/// How a job's kernels divide their work. Each job picks one for its device; tests force the others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// A work-item takes a long run of consecutive elements, with vectors and no barriers.
    Cpu,
    /// Work-groups share local memory, in plain OpenCL C 1.2.
    Gpu,
    /// The same kernels, with inline PTX for what a warp does together. Needs NVIDIA's driver and
    /// compute capability 7.0.
    Nvidia,
}

impl Shape {
    /// The fastest shape for a device.
    pub fn best(device: &DeviceInfo) -> Self {
        match device.kind {
            DeviceKind::Cpu => Self::Cpu,
            _ if Self::Nvidia.runs_on(device) => Self::Nvidia,
            _ => Self::Gpu,
        }
    }

    /// Every shape that a device can run.
    pub fn all(device: &DeviceInfo) -> impl Iterator<Item = Self> {
        [Self::Cpu, Self::Gpu, Self::Nvidia].into_iter().filter(|shape| shape.runs_on(device))
    }

    fn runs_on(self, device: &DeviceInfo) -> bool {
        self != Self::Nvidia || device.compute_capability >= Some((7, 0))
    }

    /// The work-items of a group, for kernels that need little local memory.
    pub(crate) fn group_size(self, device: &DeviceInfo) -> usize {
        let most = device.max_work_group_size.min(device.max_work_item_sizes[0]);
        if self == Self::Cpu { 1 } else { 1 << most.clamp(1, 256).ilog2() }
    }

    /// About how many work-items keep the device busy.
    pub(crate) fn busy_items(self, device: &DeviceInfo) -> usize {
        device.compute_units as usize * if self == Self::Cpu { 16 } else { 2048 }
    }

    /// The value of the kernels' `PTX` macro.
    pub(crate) fn ptx(self, device: &Device) -> Result<u32> {
        match device.info().compute_capability {
            _ if self != Self::Nvidia => Ok(0),
            Some((major, minor)) if self.runs_on(device.info()) => Ok(10 * major + minor),
            _ => Err(Error::Unsupported(format!(
                "{} cannot run kernels of the NVIDIA shape",
                device.name()
            ))),
        }
    }
}
