//! The only code that calls OpenCL.
//!
//! opencl3's owning types panic when a release fails, as it may on a lost device, and its enqueue
//! functions always make an event, which can cost more than the launch. So this layer keeps handles
//! of its own, and enqueues through the function table that opencl3 has loaded.

mod arguments;
mod backlog;
mod buffer;
mod command;
mod context;
mod discovery;
mod event;
mod host_buffer;
mod image;
mod loan;
mod program;
mod queue;
mod quirks;
mod serial;
mod variants;

use std::ffi::c_void;

use arguments::Arguments;
use backlog::Backlog;
pub(crate) use buffer::{Buffer, Pinned};
pub(crate) use command::Grid;
pub(crate) use context::Context;
pub use discovery::{DeviceInfo, DeviceKind};
pub(crate) use discovery::{Found, discover};
pub(crate) use event::Event;
pub use image::{Addressing, Sampler};
pub(crate) use image::{Channel, ImageKind, ImageLayout, PixelFormat};
pub(crate) use loan::Loan;
pub(crate) use program::{Access, Kernel, KernelParameter, Program, Space};
pub(crate) use queue::{EventSlot, Queue};
use serial::serial;

use opencl3::error_codes::{
    CL_MEM_OBJECT_ALLOCATION_FAILURE, CL_OUT_OF_HOST_MEMORY, CL_OUT_OF_RESOURCES,
};

use crate::error::Error;

/// One reference to an OpenCL object, released on drop.
#[derive(Debug)]
struct RawHandle {
    raw: *mut c_void,
    release: unsafe fn(*mut c_void) -> Result<(), i32>,
}

// SAFETY: every OpenCL 1.2 call is thread-safe but clSetKernelArg, which only a kernel's one launch
// at a time makes.
unsafe impl Send for RawHandle {}
// SAFETY: as above.
unsafe impl Sync for RawHandle {}

impl Drop for RawHandle {
    fn drop(&mut self) {
        let _serial = serial();
        // SAFETY: the handle owns this reference, and `release` is the function for its type.
        if let Err(code) = unsafe { (self.release)(self.raw) } {
            tracing::debug!(code, "the driver did not release an object");
        }
    }
}

fn failed(call: &'static str) -> impl Fn(i32) -> Error {
    move |code| Error::Driver { call, code }
}

/// Whether the driver failed for want of memory.
pub(crate) fn lacks_memory(error: &Error) -> bool {
    matches!(
        error,
        Error::Driver {
            code: CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_RESOURCES | CL_OUT_OF_HOST_MEMORY,
            ..
        }
    )
}
