//! Work at a lane that cannot be done at once, and when to try it again.
//!
//! Nothing that holds the lanes waits for the device. A sender's thread also waits neither for the
//! lanes' lock nor for the driver to allocate or release. Such work stops, and is tried again later.

use super::{Device, Point};
use crate::error::{Error, Result};

/// Why an attempt to enqueue work could not finish.
#[derive(Debug)]
pub(crate) enum Stop {
    Failed(Error),
    /// Only the device's thread may wait for the lock or the driver that the work needs.
    NeedsDeviceThread,
    /// The device must first reach this point.
    Until(Point),
}

/// The result of work that may be tried again. Such work keeps what it has done so far, or can repeat it.
pub(crate) type Attempt<T> = Result<T, Stop>;

impl From<Error> for Stop {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl Device {
    /// Calls `again` on the device's thread once the reason to stop has passed, or with the error if
    /// it never will.
    pub(crate) fn retry(&self, stop: Stop, again: impl FnOnce(Result<()>) + Send + 'static) {
        match stop {
            Stop::Failed(error) => again(Err(error)),
            Stop::NeedsDeviceThread => self.on_thread(|_| again(Ok(()))),
            Stop::Until(point) => self.on_thread(move |device| {
                let core = device.core();
                core.when_reached(&mut core.lanes.lock(), point, Box::new(again));
            }),
        }
    }

    /// Blocks a host thread until the device has reached `point`.
    pub(crate) fn block_until(&self, point: Point) -> Result<()> {
        let (sender, receiver) = std::sync::mpsc::channel();
        self.retry(Stop::Until(point), move |reached| drop(sender.send(reached)));
        receiver.recv().unwrap_or(Err(Error::ShutDown))
    }

    /// Returns a `Stop` on any thread but the device's, so that the work is retried there.
    pub(crate) fn may_block(&self) -> Attempt<()> {
        if self.is_own_thread() { Ok(()) } else { Err(Stop::NeedsDeviceThread) }
    }
}
