//! The progress of one command.

use std::ffi::c_void;
use std::time::{Duration, Instant};

use opencl3::event as e;

use super::{RawHandle, failed, serial};
use crate::error::Result;

#[derive(Debug)]
pub(crate) struct Event {
    pub(super) handle: RawHandle,
}

impl Event {
    pub(super) fn adopt(raw: *mut c_void) -> Self {
        Self { handle: RawHandle { raw, release: e::release_event } }
    }

    /// Another reference to the same event.
    pub(super) fn retain(&self) -> Result<Self> {
        let _serial = serial();
        // SAFETY: the event is live, and the new handle owns the new reference.
        unsafe { e::retain_event(self.handle.raw) }.map_err(failed("clRetainEvent"))?;
        Ok(Self::adopt(self.handle.raw))
    }

    /// Whether the command has ended and the host sees what it wrote. This does not block. An error
    /// means that the command was aborted.
    pub fn has_ended(&self) -> Result<bool> {
        let _serial = serial();
        let status = e::get_event_info(self.handle.raw, e::CL_EVENT_COMMAND_EXECUTION_STATUS);
        match i32::from(status.map_err(failed("clGetEventInfo"))?) {
            code if code < 0 => Err(failed("a command on the device")(code)),
            // The specification makes the status no synchronisation point. A wait is one.
            e::CL_COMPLETE => self.wait().map(|()| true),
            _ => Ok(false),
        }
    }

    /// Blocks until the command ends.
    pub fn wait(&self) -> Result<()> {
        let _serial = serial();
        e::wait_for_events(&[self.handle.raw]).map_err(failed("clWaitForEvents"))
    }

    /// Blocks until the command ends, well or badly, with little use of the CPU and a delay of under
    /// one percent. NVIDIA's own wait spins a core, and its callbacks come up to 20 ms late.
    pub fn wait_in_naps(&self) {
        let start = Instant::now();
        while matches!(self.has_ended(), Ok(false)) {
            std::thread::sleep(
                (start.elapsed() / 128).clamp(Duration::from_micros(20), Duration::from_millis(5)),
            );
        }
    }

    /// How long a finished command of a profiling queue waited, and how long it ran.
    pub fn times(&self) -> Result<(Duration, Duration)> {
        let _serial = serial();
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
