//! The progress of one command.

use std::ffi::c_void;
use std::sync::Arc;
use std::time::Duration;

use opencl3::event as e;
use tokio::sync::Notify;

use super::{Handle, failed};
use crate::error::Result;

#[derive(Debug)]
pub(crate) struct Event {
    pub(super) handle: Handle,
}

impl Event {
    pub(super) fn adopt(raw: *mut c_void) -> Self {
        Self { handle: Handle { raw, release: e::release_event } }
    }

    /// An error means that the command was aborted.
    pub fn is_complete(&self) -> Result<bool> {
        let status = e::get_event_info(self.handle.raw, e::CL_EVENT_COMMAND_EXECUTION_STATUS);
        match i32::from(status.map_err(failed("clGetEventInfo"))?) {
            code if code < 0 => Err(failed("a command on the device")(code)),
            status => Ok(status == e::CL_COMPLETE),
        }
    }

    /// Blocks until the command ends.
    pub fn wait(&self) -> Result<()> {
        e::wait_for_events(&[self.handle.raw]).map_err(failed("clWaitForEvents"))
    }

    /// Asks to be woken when the command ends. Some drivers stay silent about an aborted one.
    pub fn notify(&self, wake: &Arc<Notify>) -> Result<()> {
        extern "C" fn callback(_: *mut c_void, _: i32, wake: *mut c_void) {
            // SAFETY: this is the reference given below, and the driver calls back at most once.
            unsafe { Arc::from_raw(wake.cast::<Notify>()) }.notify_one();
        }
        let wake = Arc::into_raw(wake.clone()).cast_mut().cast();
        e::set_event_callback(self.handle.raw, e::CL_COMPLETE, callback, wake)
            .map_err(failed("clSetEventCallback"))
    }

    /// How long a finished command of a profiling queue waited, and how long it ran.
    pub fn times(&self) -> Result<(Duration, Duration)> {
        let at = |moment| {
            let nanos = e::get_event_profiling_info(self.handle.raw, moment)
                .map_err(failed("clGetEventProfilingInfo"));
            nanos.map(|nanos| Duration::from_nanos(nanos.into()))
        };
        let start = at(e::CL_PROFILING_COMMAND_START)?;
        Ok((
            start.saturating_sub(at(e::CL_PROFILING_COMMAND_QUEUED)?),
            at(e::CL_PROFILING_COMMAND_END)?.saturating_sub(start),
        ))
    }
}
