//! Times a case's job in each mode.

use std::sync::Arc;
use std::time::Instant;

use anyhow::{Context, Result};
use cl_actors::{AnyArray, ArrayKind, Device, MemRef, SharedMemRef};
use futures::future::try_join_all;

use super::case::{Case, Mode};
use super::check::result_types;
use super::data::Column;
use super::groups;
use super::jobs::{Ready, has_resident, spawn};
use crate::harness::median;

const CALLERS: usize = 256;

/// A case's job with its arrays, which it can send again and again.
pub struct Prepared {
    device: Device,
    case: Case,
    ready: Ready,
    on_device: Vec<SharedMemRef<u8>>,
    on_host: Vec<Column>,
}

impl Prepared {
    pub async fn new(device: &Device, case: Case, inputs: &[Column]) -> Result<Arc<Self>> {
        let (resident, mut on_device) = (usize::from(has_resident(&case)), Vec::new());
        let (uploaded, on_host) =
            inputs.split_at(if case.mode == Mode::Device { inputs.len() } else { resident });
        for input in uploaded {
            on_device.push(device.upload(input.bytes.clone()).await?.share());
        }
        let first = on_device.drain(..resident).next();
        let first = first.map_or_else(|| AnyArray::new(Vec::<u8>::new()), AnyArray::new);
        let ready = match case.job {
            "groups" => groups::jobs::spawn(&case, device).await?,
            _ => spawn(&case, device, first).await?,
        };
        Ok(Arc::new(Self {
            device: device.clone(),
            case,
            ready,
            on_device,
            on_host: on_host.to_vec(),
        }))
    }

    fn arrays(&self) -> Result<Vec<AnyArray>> {
        let vector = |input: &Column| {
            let mut vector = self.ready.kind.zeros(&self.device, input.bytes.len())?;
            vector.on_host_mut().unwrap_or_default().copy_from_slice(&input.bytes);
            Ok(vector)
        };
        let shared = self.on_device.iter().cloned().map(AnyArray::new).map(Ok);
        shared.chain(self.on_host.iter().map(vector)).collect()
    }

    /// The results of one call, on the host.
    pub async fn results(&self) -> Result<Vec<Column>> {
        let mut columns = Vec::new();
        let results = (self.ready.send)(self.arrays()?).await?;
        let types =
            if self.case.job == "groups" { groups::check::result_types } else { result_types };
        for (result, data_type) in results.into_iter().zip(types(&self.case)) {
            let bytes = match result.on_host() {
                Some(bytes) => bytes.to_vec(),
                None => Self::as_bytes(result)?.read().await?,
            };
            columns.push(Column { data_type, bytes });
        }
        Ok(columns)
    }

    fn as_bytes(result: AnyArray) -> Result<SharedMemRef<u8>> {
        match result.is(ArrayKind::of::<MemRef<u8>>()) {
            true => result.into_typed().map(MemRef::share).ok(),
            false => result.into_typed().ok(),
        }
        .context("a result is on the device")
    }

    /// The median seconds of a call, over so many rounds after one that warms up.
    pub async fn seconds(self: &Arc<Self>, rounds: usize, calls: usize) -> Result<f64> {
        let mut seconds = Vec::new();
        for _ in 0..=rounds {
            seconds.push(match self.case.mode {
                Mode::Device => self.back_to_back(calls).await?,
                Mode::Host => self.one_at_a_time(calls).await?,
                Mode::Callers => self.at_once(calls.div_ceil(20)).await?,
            });
        }
        Ok(median(seconds.split_off(1)))
    }

    async fn back_to_back(&self, calls: usize) -> Result<f64> {
        let start = Instant::now();
        for _ in 1..calls {
            (self.ready.send)(self.arrays()?).await?;
        }
        let last = (self.ready.send)(self.arrays()?).await?.pop().context("a job has results")?;
        Self::as_bytes(last)?.ready().await?;
        Ok(start.elapsed().as_secs_f64() / calls as f64)
    }

    /// Making the input and dropping the result are not timed.
    async fn one_at_a_time(&self, calls: usize) -> Result<f64> {
        let mut seconds = Vec::new();
        for _ in 0..calls {
            let (arrays, start) = (self.arrays()?, Instant::now());
            let _results = (self.ready.send)(arrays).await?;
            seconds.push(start.elapsed().as_secs_f64());
        }
        Ok(median(seconds))
    }

    async fn at_once(self: &Arc<Self>, calls: usize) -> Result<f64> {
        let start = Instant::now();
        let caller = |_| {
            let this = self.clone();
            tokio::spawn(async move { this.one_at_a_time(calls).await })
        };
        try_join_all((0..CALLERS).map(caller))
            .await?
            .into_iter()
            .try_for_each(|done| done.map(drop))?;
        Ok(start.elapsed().as_secs_f64() / (CALLERS * calls) as f64)
    }
}
