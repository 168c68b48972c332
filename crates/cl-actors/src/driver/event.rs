//! The progress of one command.

use std::ffi::c_void;
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use opencl3::event as e;

use super::{Backlog, RawHandle, failed, serial};
use crate::error::Result;

/// Clones are the same event.
#[derive(Clone, Debug)]
pub(crate) struct Event(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    /// Empty until the driver has got the command.
    handle: OnceLock<Result<RawHandle>>,
    backlog: Option<Arc<Backlog>>,
}

impl PartialEq for Event {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Event {
    pub(super) fn adopt(raw: *mut c_void) -> Self {
        let event = Self::unissued(None);
        event.settle(Ok(raw));
        event
    }

    /// The event of a command that is about to be issued, or to wait in this backlog.
    pub(super) fn unissued(backlog: Option<Arc<Backlog>>) -> Self {
        Self(Arc::new(Shared { handle: OnceLock::new(), backlog }))
    }

    /// Takes over the driver's event, or the reason why there is none.
    pub(super) fn settle(&self, issued: Result<*mut c_void>) {
        let _ = self.0.handle.set(issued.map(|raw| RawHandle { raw, release: e::release_event }));
    }

    /// The `cl_event`, if the command has been issued.
    pub(super) fn issued(&self) -> Option<Result<*mut c_void>> {
        Some(self.0.handle.get()?.as_ref().map(|handle| handle.raw).map_err(Clone::clone))
    }

    /// The `cl_event`. This issues the command if it still waits.
    pub(super) fn raw(&self) -> Result<*mut c_void> {
        self.issued().unwrap_or_else(|| {
            self.0.backlog.iter().for_each(|backlog| backlog.issue());
            self.issued().expect("a command is issued at once, or from its backlog")
        })
    }

    /// Whether the command has ended and the host sees what it wrote. This does not block. An error
    /// means that the command was aborted.
    pub fn has_ended(&self) -> Result<bool> {
        let Some(raw) = self.issued().transpose()? else { return Ok(false) };
        let _serial = serial();
        let status = e::get_event_info(raw, e::CL_EVENT_COMMAND_EXECUTION_STATUS);
        match i32::from(status.map_err(failed("clGetEventInfo"))?) {
            code if code < 0 => Err(failed("a command on the device")(code)),
            // The specification makes the status no synchronisation point. A wait is one.
            e::CL_COMPLETE => self.wait().map(|()| true),
            _ => Ok(false),
        }
    }

    /// Blocks until the command ends.
    pub fn wait(&self) -> Result<()> {
        let (raw, _serial) = (self.raw()?, serial());
        e::wait_for_events(&[raw]).map_err(failed("clWaitForEvents"))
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
        let (raw, _serial) = (self.raw()?, serial());
        let at = |moment| {
            let nanos =
                e::get_event_profiling_info(raw, moment).map_err(failed("clGetEventProfilingInfo"));
            nanos.map(|nanos| Duration::from_nanos(nanos.into()))
        };
        let start = at(e::CL_PROFILING_COMMAND_START)?;
        Ok((
            start.saturating_sub(at(e::CL_PROFILING_COMMAND_QUEUED)?),
            at(e::CL_PROFILING_COMMAND_END)?.saturating_sub(start),
        ))
    }
}
