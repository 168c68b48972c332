//! The totals that all requests of one server share.

use std::sync::Arc;

use cl_actors::Device;
use tokio::sync::Semaphore;

use super::arriving::ArrivingBodies;
use super::quota::{Quota, mib};
use crate::error::{Error, Result};
use crate::settings::Limits;

/// A smaller claim never trims the device's pool, since reading the pool's size takes a lock.
const SMALLEST_TO_TRIM_FOR: u64 = 64 << 10;

/// What the threads, the connections' buffers and the allocators take under load, whatever the limit is.
const FIXED_OVERHEAD: u64 = 16 << 20;

/// The memory of a server's own device.
#[derive(Clone, Debug)]
pub(crate) struct DeviceMemory {
    pub device: Device,
    /// What the requests under way have claimed, of all that the worker may use.
    pub claimed: Arc<Quota>,
    /// The memory of uploads, which is not available to requests.
    pub uploads: Arc<Quota>,
}

impl DeviceMemory {
    /// What all requests together may claim.
    pub(super) fn room(&self) -> u64 {
        self.claimed.limit.saturating_sub(self.uploads.used())
    }
}

/// A server's limits on all of its requests together, and how much of each is in use.
#[derive(Debug)]
pub(crate) struct Capacity {
    pub requests: Quota,
    /// Host memory.
    pub bytes: Quota,
    /// The part of `bytes` that holds incomplete bodies.
    pub(super) arriving: ArrivingBodies,
    /// The bodies that go to the device as they arrive. Each has its device memory from the start, so
    /// slow senders could hold all of this. A body that does not fit is gathered on the host.
    pub(super) streaming: Quota,
    /// Lets one request at a time exceed the limit on `bytes`.
    pub(super) overdraft: Arc<Semaphore>,
    pub(super) device: Option<DeviceMemory>,
    largest_request: u64,
}

impl Capacity {
    pub fn new(limits: &Limits, device: Option<DeviceMemory>) -> Arc<Self> {
        let on_device = device.as_ref().map_or(0, |memory| memory.claimed.limit / 16);
        Arc::new(Self {
            streaming: Quota::new(on_device.min(mib(limits.in_flight_mib) / 4)),
            requests: Quota::new(limits.in_flight_requests.into()),
            bytes: Quota::new(mib(limits.in_flight_mib)),
            arriving: ArrivingBodies::new(mib(limits.in_flight_mib)),
            overdraft: Arc::new(Semaphore::new(1)),
            device,
            largest_request: mib(limits.request_mib),
        })
    }

    /// The device, if its memory is the host's, as a CPU's is.
    pub(super) fn device_on_host(&self) -> Option<&Device> {
        let device = self.device.as_ref().map(|memory| &memory.device);
        device.filter(|device| device.info().shares_host_memory)
    }

    /// Takes host memory if there is room. Buffers that the device's pool keeps for reuse belong to
    /// no request, so they are released before they and the claims pass the limit by a quarter, less
    /// the fixed overhead.
    pub(super) fn take_bytes(&self, bytes: u64) -> bool {
        let is_taken = self.bytes.take(bytes);
        if is_taken
            && bytes >= SMALLEST_TO_TRIM_FOR
            && let Some(device) = self.device_on_host()
        {
            let stats = device.stats();
            let margin = (self.bytes.limit / 4).saturating_sub(FIXED_OVERHEAD);
            if stats.bytes_reserved - stats.bytes_in_use > self.bytes.free() + margin {
                device.trim();
            }
        }
        is_taken
    }

    pub(super) fn check_size(&self, bytes: u64) -> Result<()> {
        if bytes > self.largest_request {
            return Err(Error::TooLarge(format!(
                "a request of {bytes} bytes is above the limit of {} (limits.request_mib)",
                self.largest_request
            )));
        }
        Ok(())
    }

    /// An error if one request could never hold so many bytes.
    pub(super) fn check_total(&self, bytes: u64) -> Result<()> {
        if bytes > self.bytes.limit {
            return Err(Error::TooLarge(format!(
                "the request, its work and its results need {bytes} bytes, above the limit of {} (limits.in_flight_mib)",
                self.bytes.limit
            )));
        }
        Ok(())
    }

    pub(super) fn too_many_requests(&self) -> Error {
        Error::Busy(format!(
            "the service is full, with {} requests under way (limits.in_flight_requests); try again",
            self.requests.limit
        ))
    }

    pub(super) fn too_many_bytes(&self, bytes: u64) -> Error {
        Error::Busy(format!(
            "the service is full: {bytes} more bytes would pass its {} (limits.in_flight_mib); try again",
            self.bytes.limit
        ))
    }
}
