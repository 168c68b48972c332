//! The memory of bodies that are still arriving. They may fill half of the limit, which leaves the
//! rest for work.

use std::time::Duration;

use tokio::sync::Notify;
use tokio::sync::futures::Notified;

use super::quota::Quota;
use crate::error::{Error, Result};

/// A sender that is this far behind the minimum rate counts as stalled.
pub(crate) const STALL: Duration = Duration::from_secs(1);

/// A body up to this size can take the room of stalled senders.
const SMALL_BODY: u64 = 1 << 20;

/// What all incomplete bodies hold together.
#[derive(Debug)]
pub(super) struct ArrivingBodies {
    bytes: Quota,
    /// The part of `bytes` that stalled senders hold.
    stalled: Quota,
    /// Cuts off the stalled senders.
    eviction: Notify,
}

/// One incomplete body's part of [`ArrivingBodies`].
#[derive(Debug, Default)]
pub(super) struct ArrivingBody {
    /// The length that the sender declared, or 0.
    declared: u64,
    received: u64,
    /// The memory that it holds, which includes what has been parsed from it.
    bytes: u64,
    stalled: u64,
}

impl ArrivingBody {
    pub fn new(declared: u64) -> Self {
        Self { declared, ..Self::default() }
    }

    /// Counts a piece, and returns how many bytes have arrived.
    pub fn count(&mut self, bytes: u64) -> u64 {
        self.received += bytes;
        self.received
    }
}

impl ArrivingBodies {
    pub fn new(in_flight_bytes: u64) -> Self {
        let half = || Quota::new(in_flight_bytes / 2);
        Self { bytes: half(), stalled: half(), eviction: Notify::new() }
    }

    /// An error if one body could never hold so many bytes.
    pub fn check_size(&self, bytes: u64) -> Result<()> {
        if bytes > self.bytes.limit {
            return Err(Error::TooLarge(format!(
                "the request needs {bytes} bytes while it arrives, above the limit of {} (half of limits.in_flight_mib)",
                self.bytes.limit
            )));
        }
        Ok(())
    }

    /// Charges a body for more bytes. If they do not fit, a small body evicts the stalled senders.
    pub fn charge(&self, body: &mut ArrivingBody, bytes: u64) -> Result<()> {
        self.stalled.give_back(std::mem::take(&mut body.stalled));
        self.check_size(body.bytes.saturating_add(bytes))?;
        if !self.bytes.take(bytes) {
            let stalled = if body.declared.max(body.received) <= SMALL_BODY {
                self.stalled.used()
            } else {
                0
            };
            if !self.bytes.take_within(bytes, self.bytes.limit + stalled) {
                return Err(Error::Busy(
                    "the service is full: requests that are still arriving take half of its memory (limits.in_flight_mib); try again".to_owned(),
                ));
            }
            self.eviction.notify_waiters();
        }
        body.bytes += bytes;
        Ok(())
    }

    /// Marks a body as stalled until its next charge. The future ends if the body is evicted.
    pub fn stall(&self, body: &mut ArrivingBody) -> Notified<'_> {
        let eviction = self.eviction.notified();
        self.stalled.overdraw(body.bytes - body.stalled);
        body.stalled = body.bytes;
        eviction
    }

    pub fn release(&self, body: ArrivingBody) {
        self.bytes.give_back(body.bytes);
        self.stalled.give_back(body.stalled);
    }
}
