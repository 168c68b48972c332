//! Data that stays on the device between requests.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use cl_actors_arrays::{
    Array, CallContext, DataType, Footprint, Outline, Parameters, prepare_matrix, prepare_sorted,
};
use futures::future::BoxFuture;
use parking_lot::Mutex;

use crate::admission::{Quota, Ticket, mib};
use crate::error::{Error, Result, ensure, invalid, quoted};
use crate::model::{Request, ResidentKind, new_handle, worker_of};
use crate::settings::Limits;

/// The minimum size that an upload is charged, so that the quota also limits the number of uploads.
const SMALLEST_SHARE: u64 = 64 << 10;

/// The device memory that data takes with what is prepared beside it.
fn resident_bytes(kind: ResidentKind, data: &Outline) -> u64 {
    let (own, wide) = (data.data_type, data.data_type.wide());
    let copy = |copied: DataType| if copied == own { 0 } else { data.count() * copied.bytes() };
    let beside = match kind {
        // The index takes at most a sixth of the values.
        ResidentKind::Sorted => copy(wide) + data.count() * wide.bytes() / 6,
        ResidentKind::Matrix => copy(DataType::float_for(&[own])),
    };
    ((data.count() * own.bytes() + beside) as u64).max(SMALLEST_SHARE)
}

/// The memory that preparing the data takes for a while: a matrix of integers passes the host as `f64`.
fn loading_footprint(kind: ResidentKind, data: &Outline) -> Footprint {
    let is_converted = kind == ResidentKind::Matrix && !data.data_type.is_float();
    let uploaded = Outline::on_device(data.data_type, data.shape.clone());
    if is_converted { uploaded.host_copy(DataType::F64) } else { Footprint::default() }
}

async fn load(
    context: CallContext<'_>,
    kind: ResidentKind,
    data: Array,
    share: Share,
) -> Result<Array> {
    let prepared = match kind {
        ResidentKind::Sorted => prepare_sorted(context, data),
        ResidentKind::Matrix => prepare_matrix(context, data),
    };
    Ok(prepared.await?.resident(Arc::new(share)))
}

/// A part of the quota, which is given back when the last request that uses the data is done.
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
        context: CallContext<'a>,
        name: &'a str,
        kind: ResidentKind,
        array: Array,
    ) -> BoxFuture<'a, Result<()>> {
        Box::pin(async move {
            let array = load(context, kind, array, Share(self.quota.clone(), 0)).await?;
            self.all.lock().insert(
                name.to_owned(),
                Resident { array, bytes: 0, expires: None, usage: Usage::Used },
            );
            Ok(())
        })
    }

    /// The pipeline `upload`. Gives the response's parameters.
    pub async fn upload(
        &self,
        context: CallContext<'_>,
        ticket: &Ticket,
        mut request: Request,
    ) -> Result<Parameters> {
        // Behind NATS, this parameter has routed the request to the handle's worker. It has no other effect.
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
        let (bytes, limit) = (resident_bytes(kind, &array.outline()), self.quota.limit);
        ticket.reserve_work(loading_footprint(kind, &array.outline()))?;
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
        let array = load(context, kind, array, Share(self.quota.clone(), bytes)).await?;
        let handle = new_handle(&self.worker);
        let expires = Some(Instant::now() + self.expiry);
        let resident = Resident { array, bytes, expires, usage: Usage::Unused };
        self.all.lock().insert(handle.clone(), resident);
        Ok(Parameters::default().with("handle", handle).with("expiry_s", self.expiry.as_secs_f64()))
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

    /// The data of a handle or a name. Each use restarts its time to expiry.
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

    /// The error for data that is not here. It leaves a handle out, since that is a secret and errors are logged.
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
