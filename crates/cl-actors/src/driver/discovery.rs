//! Finds the platforms' devices and reads their properties.

use std::fmt;
use std::sync::{Arc, LazyLock};

use opencl3::device::{
    self as cl, CL_DEVICE_TYPE_ALL, CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_DEFAULT, CL_DEVICE_TYPE_GPU,
};
use opencl3::error_codes::{CL_PLATFORM_NOT_FOUND_KHR, ClError, DLOPEN_RUNTIME_LOAD_FAILED};
use opencl3::platform::{Platform, get_platforms};
use parking_lot::Mutex;
use serde::Serialize;

use super::{Context, failed, quirks, serial};
use crate::error::{Error, Result};

/// What sort of processor a device is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum DeviceKind {
    /// A graphics processor.
    Gpu,
    /// The host's processor.
    Cpu,
    /// An accelerator or a simulator.
    Other,
}

impl fmt::Display for DeviceKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Gpu => "gpu",
            Self::Cpu => "cpu",
            Self::Other => "other",
        })
    }
}

/// A device's properties. Sizes are in bytes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// Its place in [`ComputeSystem::devices`](crate::ComputeSystem::devices).
    pub index: usize,
    /// Its name.
    pub name: String,
    /// GPU, CPU or other.
    pub kind: DeviceKind,
    /// Its maker.
    pub vendor: String,
    /// The name of its OpenCL platform.
    pub platform: String,
    /// The OpenCL version that it supports.
    pub version: String,
    /// The OpenCL C version that it compiles.
    pub c_version: String,
    /// The driver's own version.
    pub driver_version: String,
    /// `FULL_PROFILE` or `EMBEDDED_PROFILE`.
    pub profile: String,
    /// Its cores or multiprocessors.
    pub compute_units: u32,
    /// Its highest clock rate.
    pub clock_mhz: u32,
    /// The width of its addresses.
    pub address_bits: u32,
    /// Whether its byte order is little-endian.
    pub little_endian: bool,
    /// All of its memory.
    pub global_memory: u64,
    /// The cache in front of that memory.
    pub global_cache: u64,
    /// A line of that cache.
    pub cache_line: u32,
    /// The largest single buffer.
    pub max_buffer: u64,
    /// What the addresses of its buffers are multiples of.
    pub alignment: usize,
    /// Whether it has images and samplers.
    pub has_images: bool,
    /// The most pixels of a 2D image along each dimension.
    pub max_image_2d: [usize; 2],
    /// The same for a 3D image.
    pub max_image_3d: [usize; 3],
    /// The largest `constant` argument.
    pub max_constant_buffer: u64,
    /// The most `constant` arguments of a kernel.
    pub max_constant_args: u32,
    /// The local memory of a work-group.
    pub local_memory: u64,
    /// Whether its memory is the host's.
    pub shares_host_memory: bool,
    /// The most work-items in a group.
    pub max_work_group_size: usize,
    /// The most work-items in a group along each dimension.
    pub max_work_item_sizes: Vec<usize>,
    /// The resolution of its event times.
    pub timer_resolution_ns: usize,
    /// Whether it has double precision that can be trusted, and [`Config::use_f64`](crate::Config::use_f64) is on.
    pub has_f64: bool,
    /// Whether its `f32` arithmetic keeps subnormal numbers. Otherwise it takes them for zeros.
    pub has_subnormals: bool,
    /// The compute capability, major and minor, under NVIDIA's own driver.
    pub compute_capability: Option<(u32, u32)>,
    /// Its OpenCL extensions.
    pub extensions: Vec<String>,
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} ({}, {})", self.index, self.name, self.kind, self.platform)
    }
}

/// A device as the whole process sees it.
#[derive(Debug)]
pub(crate) struct Found {
    pub info: DeviceInfo,
    id: cl::Device,
    context: Mutex<Option<Arc<Context>>>,
}

impl Found {
    /// The device's context, made on first use and never released: it is slow to make, holds the
    /// built programs, and must not be torn down on one thread while another exits the process.
    pub fn context(&self) -> Result<Arc<Context>> {
        let mut slot = self.context.lock();
        serial::prepare_for(&self.info.platform);
        match &*slot {
            Some(context) => Ok(context.clone()),
            None => Ok(slot.insert(Arc::new(Context::new(self.id, &self.info)?)).clone()),
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Discovery {
    pub devices: Vec<Found>,
    pub problems: Vec<String>,
}

/// Every usable device. The loader reads its list of platforms once, and so does this.
pub(crate) fn discover() -> Result<&'static Discovery> {
    static DISCOVERY: LazyLock<Result<Discovery>> = LazyLock::new(|| {
        let platforms = match get_platforms() {
            Ok(platforms) => platforms,
            Err(ClError(DLOPEN_RUNTIME_LOAD_FAILED)) => return Err(Error::NoDriver),
            Err(ClError(CL_PLATFORM_NOT_FOUND_KHR)) => Vec::new(),
            Err(ClError(code)) => return Err(failed("clGetPlatformIDs")(code)),
        };
        let mut discovery = Discovery::default();
        platforms.iter().for_each(|platform| discovery.add(platform));
        if discovery.devices.is_empty() {
            return Err(Error::NoDevice { problems: discovery.problems });
        }
        Ok(discovery)
    });
    DISCOVERY.as_ref().map_err(Clone::clone)
}

impl Discovery {
    fn add(&mut self, platform: &Platform) {
        let name = platform.name().unwrap_or_else(|_| "unnamed".to_owned());
        let ids = platform.get_devices(CL_DEVICE_TYPE_ALL).unwrap_or_else(|error| {
            self.problems.push(format!("the platform {name} cannot list its devices: {error}"));
            Vec::new()
        });
        for id in ids.into_iter().map(cl::Device::new) {
            match describe(&id, self.devices.len(), &name) {
                Ok(Some(info)) => match info.defect() {
                    None => self.devices.push(Found { info, id, context: Mutex::default() }),
                    Some(defect) => {
                        self.problems
                            .push(format!("{} of {name} is left out: {defect}", info.name));
                    }
                },
                Ok(None) => self
                    .problems
                    .push(format!("a device of {name} is unavailable or has no compiler")),
                Err(error) => self
                    .problems
                    .push(format!("a device of {name} cannot describe itself: {error}")),
            }
        }
    }
}

fn describe(
    device: &cl::Device,
    index: usize,
    platform: &str,
) -> opencl3::Result<Option<DeviceInfo>> {
    if !device.available()? || !device.compiler_available()? {
        return Ok(None);
    }
    let extensions: Vec<String> =
        device.extensions()?.split_whitespace().map(str::to_owned).collect();
    let has = |name: &str| extensions.iter().any(|extension| extension == name);
    // Other drivers for NVIDIA's cards answer these queries too, but do not take inline PTX.
    let compute_capability = if platform == "NVIDIA CUDA" && has("cl_nv_device_attribute_query") {
        Some((device.compute_capability_major_nv()?, device.compute_capability_minor_nv()?))
    } else {
        None
    };
    let has_images = device.image_support()?;
    let (max_image_2d, max_image_3d) = match has_images {
        true => (
            [device.image2d_max_width()?, device.image2d_max_height()?],
            [
                device.image3d_max_width()?,
                device.image3d_max_height()?,
                device.image3d_max_depth()?,
            ],
        ),
        false => Default::default(),
    };
    Ok(Some(DeviceInfo {
        index,
        name: device.name()?.trim().to_owned(),
        kind: match device.dev_type()? & !CL_DEVICE_TYPE_DEFAULT {
            CL_DEVICE_TYPE_GPU => DeviceKind::Gpu,
            CL_DEVICE_TYPE_CPU => DeviceKind::Cpu,
            _ => DeviceKind::Other,
        },
        vendor: device.vendor()?,
        platform: platform.to_owned(),
        version: device.version()?,
        c_version: device.opencl_c_version()?,
        driver_version: device.driver_version()?,
        profile: device.profile()?,
        compute_units: device.max_compute_units()?,
        clock_mhz: device.max_clock_frequency()?,
        address_bits: device.address_bits()?,
        little_endian: device.endian_little()?,
        global_memory: device.global_mem_size()?,
        global_cache: device.global_mem_cache_size()?,
        cache_line: device.global_mem_cacheline_size()?,
        max_buffer: device.max_mem_alloc_size()?,
        alignment: device.mem_base_addr_align()? as usize / 8,
        has_images,
        max_image_2d,
        max_image_3d,
        max_constant_buffer: device.max_constant_buffer_size()?,
        max_constant_args: device.max_constant_args()?,
        local_memory: device.local_mem_size()?,
        // Deprecated since OpenCL 2.0, so a driver may not answer.
        shares_host_memory: device.host_unified_memory().unwrap_or(false),
        max_work_group_size: device.max_work_group_size()?,
        max_work_item_sizes: device.max_work_item_sizes()?,
        timer_resolution_ns: device.profiling_timer_resolution()?,
        has_f64: has("cl_khr_fp64") && quirks::has_sound_f64(platform),
        has_subnormals: device.single_fp_config()? & cl::CL_FP_DENORM != 0,
        compute_capability,
        extensions,
    }))
}
