//! Data that stays on the device between requests.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde::Deserialize;

use futures::future::BoxFuture;

use crate::admission::{Quota, mib};
use crate::error::{Error, Result, ensure, invalid, quoted};
use crate::jobs::{Array, Context, Outline, keep_matrix, keep_sorted};
use crate::model::{Footprint, Parameters, Request};
use crate::settings::Limits;

/// What an upload counts as at the least, so that the quota bounds their number too.
const SMALLEST_SHARE: u64 = 64 << 10;

/// What resident data is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ResidentKind {
    /// A matrix. One of integers is kept as `f64` too.
    Matrix,
    /// An ascending array, which is checked and gets an index.
    Sorted,
}

impl ResidentKind {
    /// The input of `upload` that takes it.
    pub(crate) fn name(self) -> &'static str {
        if self == Self::Matrix { "matrix" } else { "sorted" }
    }

    fn bytes_for(self, array: &Array) -> u64 {
        let bytes = (array.len() * array.data_type.as_number().size()) as u64;
        let beside = match self {
            // The index.
            Self::Sorted => bytes / 6,
            Self::Matrix if array.data_type.is_float() => 0,
            Self::Matrix => (array.len() * size_of::<f64>()) as u64,
        };
        (bytes + beside).max(SMALLEST_SHARE)
    }

    /// The host memory that loading takes. What stays on the device counts against the quota.
    fn footprint(self, array: &Outline) -> Footprint {
        let is_widened = self == Self::Matrix && !array.data_type.is_float();
        let widened = if is_widened { 2 * size_of::<f64>() } else { 0 };
        array.host_copy(array.data_type.as_number()) + Footprint::on_host(array.count(), widened)
    }

    async fn load(self, context: Context<'_>, array: Array, share: Share) -> Result<Array> {
        let mut array = match self {
            Self::Sorted => keep_sorted(context, array).await?,
            Self::Matrix => keep_matrix(context, array).await?,
        };
        array.share = Some(Arc::new(share));
        Ok(array)
    }
}

struct Share(Arc<Quota>, u64);

impl Drop for Share {
    fn drop(&mut self) {
        self.0.give_back(self.1);
    }
}

pub(crate) struct Residents {
    worker: String,
    pub quota: Arc<Quota>,
    expiry: Duration,
    /// Uploads by their handles, and the configuration's data by its names.
    all: Mutex<HashMap<String, Resident>>,
}

struct Resident {
    array: Array,
    /// What it takes of the quota.
    bytes: u64,
    /// `None` for the configuration's data, which is kept for good.
    expires: Option<Instant>,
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

impl Resident {
    fn is_live(&self, now: Instant) -> bool {
        self.expires.is_none_or(|expires| now < expires)
    }
}

/// The id of the worker that made a handle. A handle is that, a dot, and 128 random bits.
pub(crate) fn worker_of(handle: &str) -> Option<&str> {
    let is_hex =
        |text: &str, len| text.len() == len && text.bytes().all(|byte| byte.is_ascii_hexdigit());
    handle
        .split_once('.')
        .filter(|(worker, secret)| is_hex(worker, 16) && is_hex(secret, 32))
        .map(|(worker, _)| worker)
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

    pub fn keep<'a>(
        &'a self,
        context: Context<'a>,
        name: &'a str,
        kind: ResidentKind,
        array: Array,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let array = kind.load(context, array, Share(self.quota.clone(), 0)).await?;
            self.all.lock().insert(
                name.to_owned(),
                Resident { array, bytes: 0, expires: None, usage: Usage::Used },
            );
            Ok(())
        })
    }

    /// The pipeline `upload`. Gives the response's parameters.
    pub async fn upload(&self, context: Context<'_>, mut request: Request) -> Result<Parameters> {
        // It only brings the request to this worker.
        if let Some(handle) = request.parameters.text("beside", "a handle", Some)? {
            self.get(handle)?;
        }
        let only = request.inputs.pop().filter(|_| request.inputs.is_empty());
        let (kind, array) = match only {
            Some((name, tensor)) if name == "matrix" => (ResidentKind::Matrix, Array::from(tensor)),
            Some((name, tensor)) if name == "sorted" => (ResidentKind::Sorted, Array::from(tensor)),
            _ => {
                return Err(invalid!("upload takes one input, matrix or sorted"));
            }
        };
        self.expire();
        let (bytes, limit) = (kind.bytes_for(&array), self.quota.limit);
        context.ticket.reserve_work(kind.footprint(&array.outline()))?;
        if !self.take_quota(bytes) {
            return Err(match bytes > limit {
                true => Error::TooLarge(format!(
                    "the upload needs {bytes} bytes, above the quota of {limit} (limits.resident_mib)"
                )),
                false => Error::Busy(format!(
                    "the upload needs {bytes} bytes, but {} of the quota of {limit} are in use (limits.resident_mib); delete some",
                    self.quota.used()
                )),
            });
        }
        let array = kind.load(context, array, Share(self.quota.clone(), bytes)).await?;
        let handle = format!("{}.{:032x}", self.worker, rand::random::<u128>());
        let expires = Some(Instant::now() + self.expiry);
        let resident = Resident { array, bytes, expires, usage: Usage::Unused };
        self.all.lock().insert(handle.clone(), resident);
        Ok(Parameters(
            [
                ("handle".to_owned(), handle.into()),
                ("expiry_s".to_owned(), self.expiry.as_secs_f64().into()),
            ]
            .into(),
        ))
    }

    /// Takes so much of the quota, if need be from abandoned uploads.
    fn take_quota(&self, bytes: u64) -> bool {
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

    /// The pipeline `delete`. Requests that are using the data still finish.
    pub fn delete(&self, request: &Request) -> Result<()> {
        ensure!(request.inputs.is_empty(), "delete takes no inputs");
        let handle = request
            .parameters
            .text("handle", "a handle that upload gave", |text| worker_of(text).map(|_| text))?;
        let handle = handle.ok_or_else(|| invalid!("the parameter handle is missing"))?;
        if request.parameters.flag("unless_used")? {
            let mut all = self.all.lock();
            let resident = all.get_mut(handle).ok_or_else(|| self.unknown(handle))?;
            if resident.usage == Usage::Unused {
                resident.usage = Usage::Abandoned;
            }
            return Ok(());
        }
        let removed = self.all.lock().remove(handle);
        removed.map(drop).ok_or_else(|| self.unknown(handle))
    }

    /// Each use puts the expiry off.
    pub fn get(&self, handle: &str) -> Result<Array> {
        let now = Instant::now();
        let mut all = self.all.lock();
        let live = all.get_mut(handle).filter(|resident| resident.is_live(now));
        let resident = live.ok_or_else(|| self.unknown(handle))?;
        resident.expires = resident.expires.map(|_| now + self.expiry);
        resident.usage = Usage::Used;
        Ok(resident.array.clone())
    }

    pub fn expire(&self) {
        let now = Instant::now();
        self.all.lock().retain(|_, resident| resident.is_live(now));
    }

    /// A handle is a secret, and errors are logged.
    fn unknown(&self, handle: &str) -> Error {
        Error::NotFound(match worker_of(handle) {
            Some(own) if own == self.worker => {
                "the handle has expired or was deleted; upload the data again".to_owned()
            }
            Some(other) => format!(
                "the handle belongs to the worker {other}, and this is {}; upload the data again",
                self.worker
            ),
            None => {
                format!("{} is no handle, and no name of the configuration's data", quoted(handle))
            }
        })
    }
}
