//! The library's entry point: the devices, and what is common to all work on them.

use std::sync::Arc;

use parking_lot::Mutex;

use crate::config::Config;
use crate::device::Device;
use crate::driver::{DeviceInfo, DeviceKind, Found, discover};
use crate::error::{Error, Result};
use crate::pipeline::SystemState;
use crate::trace::Trace;

/// The machine's OpenCL devices under one [`Config`]. Clones are handles to the same system.
///
/// A device is opened on first use, and goes on working if the system's handles are dropped.
#[derive(Clone, Debug)]
pub struct ComputeSystem(Arc<SystemInner>);

#[derive(Debug)]
struct SystemInner {
    config: Config,
    found: &'static [Found],
    problems: &'static [String],
    infos: Vec<DeviceInfo>,
    opened: Mutex<Vec<Option<Device>>>,
    state: Arc<SystemState>,
}

impl ComputeSystem {
    /// Finds the devices, with the default settings. Works from any thread or runtime.
    pub fn start() -> Result<Self> {
        Self::with_config(Config::default())
    }

    /// Finds the devices, with the given settings.
    pub fn with_config(config: Config) -> Result<Self> {
        config.check()?;
        let discovery = discover()?;
        let masked = |found: &Found| {
            let mut info = found.info.clone();
            info.has_f64 &= config.use_f64;
            info
        };
        Ok(Self(Arc::new(SystemInner {
            found: &discovery.devices,
            problems: &discovery.problems,
            infos: discovery.devices.iter().map(masked).collect(),
            opened: Mutex::new(vec![None; discovery.devices.len()]),
            state: Arc::default(),
            config,
        })))
    }

    /// Every usable device, in the order that the platforms list them.
    pub fn devices(&self) -> &[DeviceInfo] {
        &self.0.infos
    }

    /// Why any platforms or devices are missing from [`devices`](Self::devices).
    pub fn problems(&self) -> &[String] {
        self.0.problems
    }

    /// The best GPU, else a CPU. A card with its own memory comes before an integrated GPU; then
    /// compute units times clock rate decide.
    pub fn best_device(&self) -> Result<Device> {
        self.device("auto")
    }

    /// The device that [`Config::device`] names.
    pub fn default_device(&self) -> Result<Device> {
        self.device(&self.0.config.device)
    }

    /// A device by its index, by `gpu`, `cpu` or `auto`, or by part of its name, vendor or platform
    /// in any letter case. Of several that match, the best. If none does, the error lists them all.
    pub fn device(&self, wanted: &str) -> Result<Device> {
        self.find_device(|info| is_wanted(info, wanted))?.ok_or_else(|| Error::DeviceNotFound {
            wanted: wanted.to_owned(),
            devices: self
                .devices()
                .iter()
                .map(DeviceInfo::to_string)
                .chain(self.problems().iter().cloned())
                .collect(),
        })
    }

    /// The best device that suits, or `None`, so that the caller can fall back. One that suits but
    /// does not open is passed over; that is an error only if no other is left.
    pub fn find_device(&self, suits: impl Fn(&DeviceInfo) -> bool) -> Result<Option<Device>> {
        let mut first_failure = None;
        for info in self.ranked(suits) {
            match self.open(info) {
                Ok(device) => return Ok(Some(device)),
                Err(error) => {
                    tracing::warn!(device = %info, %error, "passing over a device that does not open");
                    first_failure.get_or_insert(error);
                }
            }
        }
        first_failure.map_or(Ok(None), Err)
    }

    /// Every device that suits, the best first, for [`Pipeline::replicated`](crate::Pipeline::replicated).
    pub fn find_devices(&self, suits: impl Fn(&DeviceInfo) -> bool) -> Result<Vec<Device>> {
        self.ranked(suits).into_iter().map(|info| self.open(info)).collect()
    }

    fn ranked(&self, suits: impl Fn(&DeviceInfo) -> bool) -> Vec<&DeviceInfo> {
        let mut candidates: Vec<_> = self.devices().iter().filter(|info| suits(info)).collect();
        candidates.sort_by_key(|info| std::cmp::Reverse(rank(info)));
        candidates
    }

    fn open(&self, info: &DeviceInfo) -> Result<Device> {
        let SystemInner { config, found, opened, state, .. } = &*self.0;
        let slot = &mut opened.lock()[info.index];
        match slot {
            Some(device) => Ok(device.clone()),
            None => Ok(slot
                .insert(Device::open(found[info.index].context()?, info.clone(), config, state)?)
                .clone()),
        }
    }

    /// Records each stage of every request, on the host and on the devices, until the last handle
    /// to the trace is dropped. While one lives, this gives another handle to it.
    pub fn trace(&self) -> Trace {
        let mut current = self.0.state.recording.lock();
        let recording = current.upgrade().unwrap_or_default();
        *current = Arc::downgrade(&recording);
        Trace(recording)
    }

    /// Refuses new requests with [`Error::ShutDown`], waits until those already sent are answered
    /// and the devices are done, and frees the pools. Device memory that you hold can still be read.
    pub async fn shutdown(&self) {
        self.0.state.requests.close();
        self.0.state.requests.wait().await;
        self.0.opened.lock().iter().flatten().for_each(Device::trim);
    }
}

fn rank(info: &DeviceInfo) -> (u8, u64, u64) {
    let class = match info.kind {
        DeviceKind::Gpu if !info.shares_host_memory => 3,
        DeviceKind::Gpu => 2,
        DeviceKind::Cpu => 1,
        DeviceKind::Other => 0,
    };
    (class, u64::from(info.compute_units) * u64::from(info.clock_mhz), info.global_memory)
}

fn is_wanted(info: &DeviceInfo, wanted: &str) -> bool {
    let wanted = wanted.trim().to_lowercase();
    match (wanted.as_str(), wanted.parse::<usize>()) {
        ("auto" | "", _) => true,
        ("gpu", _) => info.kind == DeviceKind::Gpu,
        ("cpu", _) => info.kind == DeviceKind::Cpu,
        // A longer number is a model, as in "4090".
        (_, Ok(index)) if index < 100 => info.index == index,
        _ => [&info.name, &info.vendor, &info.platform]
            .iter()
            .any(|text| text.to_lowercase().contains(&wanted)),
    }
}
