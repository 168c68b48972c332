//! What a device or its compiler lacks, which the blocks make up for.

use cl_actors::{DeviceInfo, DeviceKind};

use super::Source;

/// Words in the names of GPUs, other than NVIDIA's, whose `f64` has at least a quarter of the rate of `f32`.
const FAST_F64: [&str; 7] =
    ["gfx906", "gfx908", "gfx90a", "gfx94", "gfx95", "Instinct", "Data Center GPU Max"];

/// Whether an instruction on `f64`, a conversion too, costs as much as 16 or more on 32 bits.
fn has_slow_f64(device: &DeviceInfo) -> bool {
    match device.compute_capability {
        Some(capability) => !matches!(capability, (3, 5 | 7) | (6..=10, 0)),
        None => {
            device.kind == DeviceKind::Gpu
                && !FAST_F64.iter().any(|word| device.name.contains(word))
        }
    }
}

impl Source {
    /// The flags that `prelude.cl` describes.
    pub(super) fn quirks(self) -> Self {
        let device = self.device().clone();
        let info = device.info();
        let is_pocl_7 =
            info.platform.starts_with("Portable") && info.driver_version.starts_with("7.");
        self.flag("RELOADS", is_pocl_7).flag("FLUSHES", !info.has_subnormals).flag(
            "REORDERS_SUMS",
            info.kind == DeviceKind::Cpu && info.platform.starts_with("Intel"),
        )
    }

    /// For sums of floats in double precision: `soft_f64.cl` if they need it, `SOFT_F64`, and
    /// `SOFT_CONVERSIONS`. Both ways give the bits that a device with full doubles gives.
    pub fn float_sums(self) -> Self {
        let info = self.device().info();
        let (is_soft, converts) = (!info.has_f64, !info.has_subnormals || has_slow_f64(info));
        let source = self.flag("SOFT_F64", is_soft).flag("SOFT_CONVERSIONS", converts);
        if is_soft || converts {
            source.file("soft_f64.cl", include_str!("soft_f64.cl"))
        } else {
            source
        }
    }
}
