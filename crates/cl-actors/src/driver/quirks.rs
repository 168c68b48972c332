//! What the library must know of particular drivers before it uses them.

use super::DeviceInfo;

/// The first two numbers of a version, such as `25.0.7-2` or `7.2-RC1`.
fn version(text: &str) -> Option<(u32, u32)> {
    let mut numbers = text.split(|c: char| !c.is_ascii_digit()).map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}

/// Whether a platform's `f64` can be used. Mesa calls rusticl's experimental, and its compiler drops the
/// rounding of a conversion there and back.
pub(super) fn has_sound_f64(platform: &str) -> bool {
    platform != "rusticl"
}

impl DeviceInfo {
    /// PoCL's version if that is the driver, and 0.0 if it does not tell.
    pub(crate) fn pocl_version(&self) -> Option<(u32, u32)> {
        let is_pocl = self.platform == "Portable Computing Language";
        is_pocl.then(|| version(&self.driver_version).unwrap_or_default())
    }

    /// Why the library cannot use the device, if so.
    pub(super) fn defect(&self) -> Option<String> {
        let is_below_1_2 = |text: &str, prefix: &str| {
            text.strip_prefix(prefix).and_then(version).is_some_and(|version| version < (1, 2))
        };
        if is_below_1_2(&self.version, "OpenCL ") || is_below_1_2(&self.c_version, "OpenCL C ") {
            let (version, c_version) = (self.version.trim(), self.c_version.trim());
            Some(format!("it has {version} with {c_version}, and 1.2 is needed"))
        } else if self.global_memory == 0 || self.max_buffer == 0 {
            Some("it reports no memory".to_owned())
        } else if self.name.starts_with("llvmpipe") {
            // Mesa 22.3 ends a loop after 65,535 rounds. Mesa 25.0 spoils the private memory of a called
            // function, and gets other kernels wrong if every function is inlined.
            Some("its compiler gives valid kernels wrong results; use PoCL on a CPU".to_owned())
        } else {
            None
        }
    }

    /// Whether the driver works in host memory at this place, and makes no copy of it. PoCL's CPU takes
    /// any that suits a kernel. Others want the alignment of their own buffers, and whole lines of cache.
    pub(crate) fn can_borrow(&self, memory: *const [u8]) -> bool {
        let (start, size) = match self.pocl_version() {
            Some(_) if self.kind == super::DeviceKind::Cpu => (16, 1),
            _ => (self.alignment.max(16), (self.cache_line as usize).max(64)),
        };
        self.shares_host_memory
            && memory.addr().is_multiple_of(start.max(size))
            && memory.len().is_multiple_of(size)
    }
}

/// PoCL 7.0 to 7.2 may load a value again after a barrier, when other work-items have overwritten it.
/// This variable, which its compiler reads for each kernel, turns that off.
const POCL_RELOADS: &str = "POCL_PREGION_VALUE_REMAT";

/// Keeps the driver from miscompiling kernels, and gives the options that each build then needs. A user
/// who has set the variable keeps that choice.
pub(super) fn prepare_compiler(device: &DeviceInfo) -> &'static str {
    if !device.pocl_version().is_some_and(|version| ((7, 0)..=(7, 2)).contains(&version)) {
        return "";
    }
    static SET: std::sync::Once = std::sync::Once::new();
    SET.call_once(|| {
        if std::env::var_os(POCL_RELOADS).is_none() {
            add_variable(POCL_RELOADS, "0");
        }
    });
    // PoCL's cache does not know of the variable, and may hold what another program has miscompiled.
    match std::env::var_os(POCL_RELOADS).is_some_and(|value| value == "0") {
        true => "-D CL_ACTORS_NO_RELOADS",
        false => "",
    }
}

/// `setenv` may free the list of variables while another thread reads it. This replaces the list in
/// one step, and frees nothing.
#[cfg(target_os = "linux")]
fn add_variable(name: &str, value: &str) {
    use std::ffi::{CString, c_char};
    use std::sync::atomic::{AtomicPtr, Ordering};

    unsafe extern "C" {
        safe static environ: AtomicPtr<*mut c_char>;
    }
    let old = environ.load(Ordering::Acquire);
    // SAFETY: the list ends with a null pointer, and no sound program changes it while other threads run.
    let entry = |index| (!old.is_null()).then(|| unsafe { *old.add(index) });
    let mut list = Vec::from_iter((0..).map_while(entry).take_while(|entry| !entry.is_null()));
    let added = CString::new(format!("{name}={value}")).expect("neither holds a NUL");
    list.extend([added.into_raw(), std::ptr::null_mut()]);
    environ.store(list.leak().as_mut_ptr(), Ordering::Release);
}

#[cfg(not(target_os = "linux"))]
fn add_variable(name: &str, value: &str) {
    // SAFETY: Windows and macOS lock the environment for each access.
    unsafe { std::env::set_var(name, value) }
}
