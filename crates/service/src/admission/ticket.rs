//! One request's share of the limits.

use std::sync::Arc;
use std::time::Duration;

use cl_actors::{Device, Piece};
use cl_actors_arrays::{DataType, Footprint};
use parking_lot::Mutex;
use tokio::sync::OwnedSemaphorePermit;

use super::answer_limit::AnswerLimit;
use super::arriving::ArrivingBody;
use super::limits::Capacity;
use crate::error::{Error, Result};
use crate::model::STREAMED_BYTES;

/// How often a request that waits for room looks again.
const RETRY: Duration = Duration::from_millis(10);

/// A request's share of the limits, until its last clone is dropped. The default has no limits.
#[derive(Clone, Debug, Default)]
pub(crate) struct Ticket(Option<Arc<Claim>>);

#[derive(Debug)]
struct Claim {
    capacity: Arc<Capacity>,
    held: Mutex<Held>,
}

/// What a request has taken of each of the totals, and the limits on its answer's way back.
#[derive(Debug, Default)]
struct Held {
    requests: u64,
    bytes: u64,
    /// `None` once the body is complete.
    arriving: Option<ArrivingBody>,
    /// Its part of the quota for streaming, once it has asked for one. It is 0 if there was no room.
    streaming: Option<u64>,
    device_bytes: u64,
    overdraft: Option<OwnedSemaphorePermit>,
    answer_limits: Vec<AnswerLimit>,
}

impl Ticket {
    /// Admits a request before any of it is read. `len` is its body's length, if the sender declared one.
    pub fn admit(capacity: &Arc<Capacity>, len: Option<u64>) -> Result<Self> {
        let declared = len.unwrap_or(0);
        capacity.check_size(declared)?;
        capacity.arriving.check_size(declared)?;
        if capacity.requests.free() == 0 {
            return Err(capacity.too_many_requests());
        } else if capacity.bytes.free() < declared {
            return Err(capacity.too_many_bytes(declared));
        }
        let held = Held { arriving: Some(ArrivingBody::new(declared)), ..Held::default() };
        let ticket = Self(Some(Arc::new(Claim { capacity: capacity.clone(), held: held.into() })));
        if len == Some(0) {
            ticket.finish_arriving()?;
        }
        Ok(ticket)
    }

    /// Claims a piece of the body that has arrived.
    pub fn receive(&self, bytes: u64) -> Result<()> {
        if let Some(claim) = &self.0
            && let Some(body) = &mut claim.held.lock().arriving
        {
            claim.capacity.check_size(body.count(bytes))?;
        }
        self.reserve(bytes)
    }

    /// Claims the inputs that a request has in shared memory, which count as its body would.
    pub fn receive_shared(&self, bytes: u64) -> Result<()> {
        self.0.iter().try_for_each(|claim| claim.capacity.check_size(bytes))?;
        self.reserve(bytes)
    }

    /// Notes that the body is complete, and counts the request among those under way.
    pub fn finish_arriving(&self) -> Result<()> {
        let Some(claim) = &self.0 else { return Ok(()) };
        let (capacity, mut held) = (&claim.capacity, claim.held.lock());
        let Some(body) = held.arriving.take() else { return Ok(()) };
        capacity.arriving.release(body);
        if !capacity.requests.take(1) {
            return Err(capacity.too_many_requests());
        }
        held.requests = 1;
        Ok(())
    }

    /// Takes a compressed message out of the count of requests, in which its content then stands.
    pub fn stop_counting(&self) {
        if let Some(claim) = &self.0 {
            claim.capacity.requests.give_back(std::mem::take(&mut claim.held.lock().requests));
        }
    }

    /// Marks the sender as stalled until its next piece. Ends if another request needs its memory.
    pub async fn stall(&self) {
        let eviction = self.0.as_ref().and_then(|claim| {
            Some(claim.capacity.arriving.stall(claim.held.lock().arriving.as_mut()?))
        });
        match eviction {
            Some(eviction) => eviction.await,
            None => std::future::pending().await,
        }
    }

    /// Claims host memory before the request's work has begun, or refuses at once. While the body is
    /// incomplete, the memory also counts against the quota of arriving bodies.
    pub fn reserve(&self, bytes: u64) -> Result<()> {
        let Some(claim) = &self.0 else { return Ok(()) };
        let (capacity, mut held) = (&claim.capacity, claim.held.lock());
        capacity.check_total(held.bytes.saturating_add(bytes))?;
        if let Some(body) = &mut held.arriving {
            capacity.arriving.charge(body, bytes)?;
        }
        if !capacity.take_bytes(bytes) {
            return Err(capacity.too_many_bytes(bytes));
        }
        held.bytes += bytes;
        Ok(())
    }

    /// The device, if an input of `count` values should go there as it arrives. `rest` is the size of
    /// this input and all that follow it, for which the first such call claims device memory.
    pub fn streams_to(&self, data_type: DataType, count: usize, rest: u64) -> Option<Device> {
        let claim = self.0.as_ref().filter(|_| count * data_type.bytes() >= STREAMED_BYTES)?;
        let (memory, streaming) = (claim.capacity.device.as_ref()?, &claim.capacity.streaming);
        // A job takes a host array in chunks if its widest results would not fit the device.
        if memory.device.is_too_small_for(count * size_of::<u64>()) {
            return None;
        }
        let mut held = claim.held.lock();
        if held.streaming.is_none() {
            let share = rest.saturating_add(2 * Piece::CAPACITY as u64);
            held.streaming = Some(if streaming.take(share) { share } else { 0 });
            if held.streaming > Some(0) && memory.claimed.take_within(rest, memory.room()) {
                held.device_bytes += rest;
            }
        }
        (held.device_bytes > 0).then(|| memory.device.clone())
    }

    /// Claims all that the request's work and answer will take, or refuses at once.
    pub fn reserve_work(&self, footprint: Footprint) -> Result<()> {
        let Some(claim) = &self.0 else { return Ok(()) };
        self.reserve(claim.host_part(footprint))?;
        let Some(memory) = &claim.capacity.device else { return Ok(()) };
        // An estimate may be too high, so a request that seems too large for the device runs alone.
        let (room, mut held) = (memory.room(), claim.held.lock());
        claim.capacity.streaming.give_back(held.streaming.take().unwrap_or(0));
        let bytes = footprint.device.min(room.saturating_sub(held.device_bytes));
        if !memory.claimed.take_within(bytes, room) {
            return Err(Error::Busy(format!(
                "the device is full: {bytes} more bytes would pass the {room} that it has for requests; try again"
            )));
        }
        held.device_bytes += bytes;
        Ok(())
    }

    /// Notes what the answer must fit into on its way back.
    pub fn limit_answer(&self, limits: Vec<AnswerLimit>) {
        if let Some(claim) = self.0.as_ref().filter(|_| !limits.is_empty()) {
            claim.held.lock().answer_limits.extend(limits);
        }
    }

    /// An error if an answer of so many bytes and values could not get back to the caller.
    pub fn check_answer(&self, bytes: u64, values: u64) -> Result<()> {
        let Some(claim) = &self.0 else { return Ok(()) };
        claim.held.lock().answer_limits.iter().try_for_each(|limit| limit.check(bytes, values))
    }

    /// The header with which a front hands the request on: its own limit and those of the fronts before
    /// it. Here each value of the answer will take `per_value` bytes beside its own.
    pub fn answer_limits_header(&self, per_value: u64) -> Option<String> {
        let claim = self.0.as_ref()?;
        let held = claim.held.lock();
        let own =
            AnswerLimit::of_front(claim.capacity.bytes.limit.saturating_sub(held.bytes), per_value);
        let entries = held.answer_limits.iter().chain([&own]).map(AnswerLimit::to_string);
        Some(entries.collect::<Vec<_>>().join(","))
    }

    /// Claims host memory after the work. A refusal would waste that work, so this waits for room.
    /// One request at a time may exceed the limit instead, which prevents a deadlock.
    pub async fn extend(&self, bytes: u64) {
        let Some(claim) = &self.0 else { return };
        let capacity = &claim.capacity;
        while !capacity.take_bytes(bytes) {
            if claim.held.lock().overdraft.is_some() {
                capacity.bytes.overdraw(bytes);
                break;
            }
            match capacity.overdraft.clone().try_acquire_owned() {
                Ok(permit) => claim.held.lock().overdraft = Some(permit),
                Err(_) => tokio::time::sleep(RETRY).await,
            }
        }
        claim.held.lock().bytes += bytes;
    }

    /// Gives back the memory of the work. From now on the request holds only its answer, of so many bytes.
    pub async fn settle(&self, bytes: u64) {
        let Some(claim) = &self.0 else { return };
        let missing = {
            let mut held = claim.held.lock();
            let surplus = held.bytes.saturating_sub(bytes);
            held.bytes -= surplus;
            claim.capacity.bytes.give_back(surplus);
            // A large answer stays on the device until it has been sent.
            let on_device = if bytes >= STREAMED_BYTES as u64 { bytes } else { 0 };
            let freed = held.device_bytes.saturating_sub(on_device);
            held.device_bytes -= freed;
            claim.release_device(freed);
            bytes - held.bytes
        };
        self.extend(missing).await
    }

    /// Runs `work`, and keeps the share until the device has finished it, even if the future is dropped.
    pub async fn cover<T>(&self, work: impl Future<Output = T>) -> T {
        match &self.0 {
            Some(claim) => cl_actors::keeping(claim.clone(), work).await,
            None => work.await,
        }
    }
}

impl Claim {
    fn host_part(&self, footprint: Footprint) -> u64 {
        footprint.host.saturating_add(match self.capacity.device_on_host() {
            Some(_) => footprint.device,
            None => footprint.staging(),
        })
    }

    fn release_device(&self, bytes: u64) {
        if let Some(memory) = &self.capacity.device {
            memory.claimed.give_back(bytes);
        }
    }
}

impl Drop for Claim {
    fn drop(&mut self) {
        let held = std::mem::take(self.held.get_mut());
        self.capacity.bytes.give_back(held.bytes);
        if let Some(body) = held.arriving {
            self.capacity.arriving.release(body);
        }
        self.capacity.streaming.give_back(held.streaming.unwrap_or(0));
        self.release_device(held.device_bytes);
        self.capacity.requests.give_back(held.requests);
    }
}
