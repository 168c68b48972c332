//! One call at a time, for a driver that is not thread-safe.
//!
//! OpenCL promises thread safety, but Oclgrind keeps its objects in tables without locks. Once it is
//! opened, every call into any driver takes one lock. Until then that costs the load of a flag.

use std::ffi::c_int;
use std::sync::atomic::{AtomicBool, Ordering};

use parking_lot::{ReentrantMutex, ReentrantMutexGuard};

static IS_ON: AtomicBool = AtomicBool::new(false);
static CALLS: ReentrantMutex<()> = ReentrantMutex::new(());

unsafe extern "C" {
    safe fn atexit(function: extern "C" fn()) -> c_int;
}

/// Comes before the first context of a platform is made.
pub(super) fn prepare_for(platform: &str) {
    // The driver's tables are destroyed at exit, while a device's thread may still be closing.
    extern "C" fn admit_no_more() {
        std::mem::forget(CALLS.lock());
    }
    if platform == "Oclgrind" && !IS_ON.swap(true, Ordering::AcqRel) {
        atexit(admit_no_more);
    }
}

/// Whoever calls the driver holds this meanwhile.
pub(super) fn serial() -> Option<ReentrantMutexGuard<'static, ()>> {
    IS_ON.load(Ordering::Acquire).then(|| CALLS.lock())
}
