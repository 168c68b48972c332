//! Counts the requests and bytes in flight. Past a limit it refuses at once: nothing waits here.

use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::error::{Error, Result};
use crate::settings::Limits;

/// An amount with a ceiling.
#[derive(Debug)]
pub(crate) struct Budget {
    used: AtomicU64,
    pub limit: u64,
}

impl Budget {
    pub fn new(limit: u64) -> Self {
        Self { used: AtomicU64::new(0), limit }
    }

    pub fn used(&self) -> u64 {
        self.used.load(Relaxed)
    }

    pub fn take(&self, amount: u64) -> bool {
        let fits = |used: u64| used.checked_add(amount).filter(|&total| total <= self.limit);
        self.used.fetch_update(Relaxed, Relaxed, fits).is_ok()
    }

    pub fn give_back(&self, amount: u64) {
        self.used.fetch_sub(amount, Relaxed);
    }
}

pub(crate) fn mib(count: u32) -> u64 {
    u64::from(count) << 20
}

#[derive(Debug)]
pub(crate) struct Admission {
    pub requests: Budget,
    pub bytes: Budget,
    largest_request: u64,
}

impl Admission {
    pub fn new(limits: &Limits) -> Arc<Self> {
        Arc::new(Self {
            requests: Budget::new(limits.in_flight_requests.into()),
            bytes: Budget::new(mib(limits.in_flight_mib)),
            largest_request: mib(limits.request_mib),
        })
    }

    /// Lets in a request of so many bytes, before any of them is read.
    pub fn admit(self: &Arc<Self>, bytes: u64) -> Result<Ticket> {
        self.check_size(bytes)?;
        if !self.requests.take(1) {
            return Err(Error::Busy(format!(
                "the service is full, with {} requests under way (limits.in_flight_requests); try again",
                self.requests.limit
            )));
        }
        let ticket =
            Ticket(Some(Arc::new(Claim { admission: self.clone(), bytes: AtomicU64::new(0) })));
        ticket.reserve(bytes)?;
        Ok(ticket)
    }

    pub fn check_size(&self, bytes: u64) -> Result<()> {
        if bytes > self.largest_request {
            return Err(Error::TooLarge(format!(
                "a request of {bytes} bytes is above the limit of {} (limits.request_mib)",
                self.largest_request
            )));
        }
        Ok(())
    }
}

/// A request's share of the limits, until its last clone is dropped. The default has no limits.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ticket(Option<Arc<Claim>>);

#[derive(Debug)]
struct Claim {
    admission: Arc<Admission>,
    bytes: AtomicU64,
}

impl Ticket {
    /// Runs `work` so that the share lasts as long as its work on the device, even if it is given up.
    pub async fn cover<T>(&self, work: impl Future<Output = T>) -> T {
        match &self.0 {
            Some(claim) => cl_actors::keeping(claim.clone(), work).await,
            None => work.await,
        }
    }

    /// Claims memory that is about to be allocated.
    pub fn reserve(&self, bytes: u64) -> Result<()> {
        let Some(claim) = &self.0 else { return Ok(()) };
        let (budget, total) =
            (&claim.admission.bytes, claim.bytes.load(Relaxed).saturating_add(bytes));
        if total > budget.limit {
            return Err(Error::TooLarge(format!(
                "the request and its results need {total} bytes, above the limit of {} (limits.in_flight_mib)",
                budget.limit
            )));
        } else if !budget.take(bytes) {
            return Err(Error::Busy(format!(
                "the service is full: {bytes} more bytes would pass its {} (limits.in_flight_mib); try again",
                budget.limit
            )));
        }
        claim.bytes.fetch_add(bytes, Relaxed);
        Ok(())
    }

    /// The same for so many values of this size.
    pub fn reserve_each(&self, count: usize, size: usize) -> Result<()> {
        self.reserve((count as u64).saturating_mul(size as u64))
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        self.admission.requests.give_back(1);
        self.admission.bytes.give_back(*self.bytes.get_mut());
    }
}
