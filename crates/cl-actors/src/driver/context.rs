//! A device's context, and the programs built in it.

use std::collections::HashMap;
use std::ffi::c_void;
use std::ptr;
use std::sync::{Arc, OnceLock};
use std::time::{Instant, SystemTime, UNIX_EPOCH};

use opencl3::context::context::{create_context, release_context};
use opencl3::device::Device;
use parking_lot::Mutex;

use super::{Backlog, DeviceInfo, Program, RawHandle, Sampler, failed, quirks, serial, variants};
use crate::error::Result;

/// How many programs stay built. Only code that generates its sources meets this.
const KEPT_PROGRAMS: usize = 256;

type Build = Arc<OnceLock<Result<Arc<Program>>>>;

#[derive(Debug)]
pub(crate) struct Context {
    pub(super) handle: RawHandle,
    pub(super) device: Device,
    /// What every build needs on this driver.
    pub(super) options: &'static str,
    pub(super) keeps_variants_apart: bool,
    pub(super) has_host_buffers: OnceLock<bool>,
    pub backlog: Arc<Backlog>,
    pub(super) samplers: Mutex<HashMap<Sampler, RawHandle>>,
    programs: Mutex<HashMap<(String, String), (Build, Instant)>>,
}

impl Context {
    pub(super) fn new(device: Device, info: &DeviceInfo) -> Result<Self> {
        let _serial = serial();
        let raw = create_context(&[device.id()], ptr::null(), None, ptr::null_mut())
            .map_err(failed("clCreateContext"))?;
        Ok(Self {
            handle: RawHandle { raw, release: release_context },
            device,
            options: quirks::prepare_compiler(info),
            keeps_variants_apart: variants::must_be_kept_apart(info),
            has_host_buffers: OnceLock::new(),
            backlog: Arc::default(),
            samplers: Mutex::default(),
            programs: Mutex::default(),
        })
    }

    /// The `cl_context` and the `cl_device_id`.
    pub fn raw(&self) -> (*mut c_void, *mut c_void) {
        (self.handle.raw, self.device.id())
    }

    /// Builds a program once, however many ask for it at the same time. Blocks.
    pub fn program(&self, source: &str, options: &str) -> Result<Arc<Program>> {
        if source.lines().any(|line| {
            line.trim_start()
                .strip_prefix('#')
                .is_some_and(|line| line.trim_start().starts_with("include"))
        }) {
            // A header may have changed, which neither this cache nor NVIDIA's would notice.
            let now = SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_nanos();
            return Program::build(self, &format!("{source}\n\n// {now}"), options).map(Arc::new);
        }
        let key = (source.to_owned(), options.to_owned());
        let build = {
            let mut programs = self.programs.lock();
            if programs.len() >= KEPT_PROGRAMS && !programs.contains_key(&key) {
                let oldest = programs.values().map(|(_, used)| *used).min();
                programs.retain(|_, (_, used)| Some(*used) != oldest);
            }
            let (build, used) =
                programs.entry(key.clone()).or_insert_with(|| (Build::default(), Instant::now()));
            *used = Instant::now();
            build.clone()
        };
        let built =
            build.get_or_init(|| Program::build(self, source, options).map(Arc::new)).clone();
        if built.is_err() {
            // The cause may pass: memory may have been short.
            self.programs.lock().remove(&key);
        }
        built
    }
}
