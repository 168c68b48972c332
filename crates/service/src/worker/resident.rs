//! Data that stays on the device between requests.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cl_actors_arrays::{
    Array, CallContext, DataType, Outline, Parameters, prepare_matrix, prepare_sorted,
};
use futures::future::BoxFuture;
use parking_lot::Mutex;

use crate::admission::{Quota, mib};
use crate::error::{Error, Result};
use crate::model::{ResidentKind, new_handle, worker_of};
use crate::settings::Limits;

/// The minimum size that an array is charged, so that the quota also limits the number of handles.
const SMALLEST_SHARE: u64 = 64 << 10;

/// What an array takes of the quota.
pub(super) fn charge_for(data: &Outline) -> u64 {
    charge_for_prepared(ResidentKind::Values, data)
}

/// The same with what is prepared beside it.
pub(super) fn charge_for_prepared(kind: ResidentKind, data: &Outline) -> u64 {
    let (own, wide) = (data.data_type, data.data_type.wide());
    let copy = |copied: DataType| if copied == own { 0 } else { data.count() * copied.bytes() };
    let beside = match kind {
        // The index takes at most a sixth of the values.
        ResidentKind::Sorted => copy(wide) + data.count() * wide.bytes() / 6,
        ResidentKind::Matrix => copy(DataType::float_for(&[own])),
        ResidentKind::Values => 0,
    };
    (data.count().saturating_mul(own.bytes()).saturating_add(beside) as u64).max(SMALLEST_SHARE)
}

/// Puts data on the device, with what its kind needs beside it.
pub(super) fn prepare(
    context: CallContext<'_>,
    kind: ResidentKind,
    data: Array,
) -> BoxFuture<'_, Result<Array>> {
    match kind {
        ResidentKind::Sorted => prepare_sorted(context, data),
        ResidentKind::Matrix => prepare_matrix(context, data),
        ResidentKind::Values => data.compacted(context.actors.device()),
    }
}

/// A part of the quota, which is given back when the last request that uses the data is done.
pub(super) struct Share(Arc<Quota>, u64);

impl Share {
    /// Takes up to so many of its bytes as a share of their own.
    fn split_off(&mut self, bytes: u64) -> Self {
        let bytes = bytes.min(self.1);
        self.1 -= bytes;
        Self(self.0.clone(), bytes)
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.0.give_back(self.1);
    }
}

pub(super) struct Residents {
    worker: String,
    pub quota: Arc<Quota>,
    expiry: Duration,
    /// Uploads and kept outputs, by their handles.
    all: Mutex<HashMap<String, Resident>>,
}

struct Resident {
    array: Array,
    /// What it takes of the quota.
    bytes: u64,
    expires: Instant,
    usage: Usage,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Usage {
    Unused,
    Used,
    /// Its handle seems not to have reached its caller. That is a guess, since some proxies reset
    /// every connection, so the data stays until another upload needs the room.
    Abandoned,
}

impl Residents {
    pub fn new(worker: &str, limits: &Limits) -> Self {
        let quota = Arc::new(Quota::new(mib(limits.resident_mib)));
        Self {
            worker: worker.to_owned(),
            quota,
            expiry: limits.resident_expiry_s,
            all: Mutex::default(),
        }
    }

    /// Takes so much of the quota, or refuses. `what` is what the message says needs it.
    pub fn take_share(&self, what: &str, bytes: u64) -> Result<Share> {
        let limit = self.quota.limit;
        if self.take_quota(bytes) {
            Ok(Share(self.quota.clone(), bytes))
        } else if bytes > limit {
            Err(Error::TooLarge(format!(
                "{what} needs {bytes} bytes, above the quota of {limit} (limits.resident_mib)"
            )))
        } else {
            Err(Error::Busy(format!(
                "{what} needs {bytes} bytes, but {} of the quota of {limit} are in use (limits.resident_mib); delete some",
                self.quota.used()
            )))
        }
    }

    /// Keeps arrays, and gives an answer's parameters: a handle under each name, and the time to expiry.
    pub fn insert<'a>(
        &self,
        arrays: impl IntoIterator<Item = (&'a str, Array, Share)>,
    ) -> Parameters {
        let mut parameters = Parameters::default().with("expiry_s", self.expiry.as_secs_f64());
        for (name, array, share) in arrays {
            let (handle, bytes, expires) =
                (new_handle(&self.worker), share.1, Instant::now() + self.expiry);
            let array = array.resident(Arc::new(share));
            self.all
                .lock()
                .insert(handle.clone(), Resident { array, bytes, expires, usage: Usage::Unused });
            parameters = parameters.with(name, handle);
        }
        parameters
    }

    /// The same for outputs, which give back what they do not need of the share that was taken for all.
    pub fn insert_outputs(&self, outputs: Vec<(&str, Array)>, mut share: Share) -> Parameters {
        self.insert(outputs.into_iter().map(|(name, array)| {
            let own = share.split_off(charge_for(&array.outline()));
            (name, array, own)
        }))
    }

    /// Takes so much of the quota, if need be from abandoned uploads.
    fn take_quota(&self, bytes: u64) -> bool {
        if bytes > self.quota.free() {
            self.expire();
        }
        while !self.quota.take(bytes) {
            let is_abandoned = |_: &_, own: &mut Resident| own.usage == Usage::Abandoned;
            if bytes > self.quota.limit || self.all.lock().extract_if(is_abandoned).next().is_none()
            {
                return false;
            }
        }
        true
    }

    /// The part of the quota that a new upload cannot have.
    pub fn charged_bytes(&self) -> u64 {
        let all = self.all.lock();
        let abandoned = all.values().filter(|own| own.usage == Usage::Abandoned);
        self.quota.used().saturating_sub(abandoned.map(|own| own.bytes).sum())
    }

    /// Lets another upload take the data's room, unless a request has used it.
    pub fn abandon(&self, handle: &str) -> Result<()> {
        let mut all = self.all.lock();
        let resident = all.get_mut(handle).ok_or_else(|| self.unknown(handle))?;
        if resident.usage == Usage::Unused {
            resident.usage = Usage::Abandoned;
        }
        Ok(())
    }

    pub fn remove(&self, handle: &str) -> Result<()> {
        let removed = self.all.lock().remove(handle);
        removed.map(drop).ok_or_else(|| self.unknown(handle))
    }

    /// The data of a handle. Each use restarts its time to expiry.
    pub fn get(&self, handle: &str) -> Result<Array> {
        let now = Instant::now();
        let mut all = self.all.lock();
        let live = all.get_mut(handle).filter(|resident| now < resident.expires);
        let resident = live.ok_or_else(|| self.unknown(handle))?;
        resident.expires = now + self.expiry;
        resident.usage = Usage::Used;
        Ok(resident.array.clone())
    }

    pub fn expire(&self) {
        let now = Instant::now();
        self.all.lock().retain(|_, resident| now < resident.expires);
    }

    /// The error for data that is not here. It leaves a handle out, since that is a secret and errors are logged.
    fn unknown(&self, handle: &str) -> Error {
        Error::NotFound(match worker_of(handle).filter(|&owner| owner != self.worker) {
            None => "the handle has expired or was deleted; upload the data again".to_owned(),
            Some(other) => format!(
                "the handle belongs to the worker {other}, and this is {}; upload the data again",
                self.worker
            ),
        })
    }
}
