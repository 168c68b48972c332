//! Notices a device that is lost or hangs. It has a thread of its own, since a stuck driver can hold up any other.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use cl_actors::{Device, ErrorKind, MemRef, block_on};
use tokio_util::sync::CancellationToken;

use crate::error::{Error, Result};

/// The thread ends when this is dropped.
pub(super) struct Watchdog {
    failure: Arc<OnceLock<Error>>,
    failed: CancellationToken,
    /// Asks the thread to probe the device now.
    suspicions: SyncSender<()>,
}

impl Watchdog {
    /// `patience` is how long the device's work may make no progress. `each_round` runs about once a second.
    pub fn start(
        worker: &str,
        device: &Device,
        patience: Duration,
        each_round: impl Fn() + Send + 'static,
    ) -> Result<Self> {
        let (suspicions, receiver) = mpsc::sync_channel(1);
        let watchdog =
            Self { failure: Arc::default(), failed: CancellationToken::new(), suspicions };
        let (failure, failed) = (watchdog.failure.clone(), watchdog.failed.clone());
        let (worker, device) = (worker.to_owned(), device.clone());
        let run = move || {
            if let Err(error) = watch(&device, patience, &receiver, each_round) {
                failure.get_or_init(|| {
                    Error::Device(format!("the worker {worker} has lost its device: {error}"))
                });
                failed.cancel();
            }
        };
        let thread = std::thread::Builder::new().name("cl-actors-watchdog".into());
        thread.spawn(run).map_err(|error| Error::Internal(error.to_string()))?;
        Ok(watchdog)
    }

    /// An error if the device has failed.
    pub fn check(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Ends when the device fails, with what happened.
    pub async fn failure(&self) -> Error {
        self.failed.cancelled().await;
        self.failure.wait().clone()
    }

    /// One request's trouble with the driver need not mean that the device is lost, so it leads to a probe.
    pub fn notice(&self, error: &Error) {
        if let Error::Device(_) = error {
            let _ = self.suspicions.try_send(());
        }
    }
}

/// Returns when the watchdog is dropped, or with an error when the device fails.
fn watch(
    device: &Device,
    patience: Duration,
    suspicions: &Receiver<()>,
    each_round: impl Fn(),
) -> cl_actors::Result<()> {
    let period = (patience / 4).min(Duration::from_secs(1));
    let mut failed_before = false;
    loop {
        let suspicion = suspicions.recv_timeout(period);
        if suspicion == Err(RecvTimeoutError::Disconnected) {
            return Ok(());
        }
        each_round();
        let health = device.check_health(patience).and_then(|()| {
            if suspicion.is_ok() || failed_before { probe(device, patience) } else { Ok(()) }
        });
        // A process that was suspended looks hung for a moment, so it takes two failures in a row.
        match health {
            Err(error) if failed_before => return Err(error),
            _ => failed_before = health.is_err(),
        }
    }
}

/// Sends one value to the device and back.
fn probe(device: &Device, patience: Duration) -> cl_actors::Result<()> {
    let there_and_back = device.transfer::<MemRef<u32>, Vec<u32>>() * device.transfer();
    match block_on(there_and_back.send(vec![1]).timeout(patience)) {
        Err(error) if matches!(error.kind(), ErrorKind::Device | ErrorKind::Deadline) => Err(error),
        _ => Ok(()),
    }
}
