//! Notices a device that is lost or hangs. It has a thread of its own, since a stuck driver can hold up any other.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError, SyncSender};
use std::sync::{OnceLock, Weak};
use std::time::Duration;

use cl_actors::{Device, ErrorKind, MemRef, block_on};
use tokio_util::sync::CancellationToken;

use super::Inner;
use crate::error::{Error, Result};

pub(super) struct Watchdog {
    failure: OnceLock<Error>,
    failed: CancellationToken,
    suspicions: SyncSender<()>,
}

/// The thread's half.
pub(super) struct Rounds {
    patience: Duration,
    suspicions: Receiver<()>,
}

impl Watchdog {
    pub fn new(patience: Duration) -> (Self, Rounds) {
        let (sender, receiver) = mpsc::sync_channel(1);
        let watchdog =
            Self { failure: OnceLock::new(), failed: CancellationToken::new(), suspicions: sender };
        (watchdog, Rounds { patience, suspicions: receiver })
    }

    pub fn check(&self) -> Result<()> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    pub async fn failure(&self) -> Error {
        self.failed.cancelled().await;
        self.failure.wait().clone()
    }

    /// One request's trouble with the driver need not be the device's end. A probe tells.
    pub fn notice(&self, error: &Error) {
        if let Error::Device(_) = error {
            let _ = self.suspicions.try_send(());
        }
    }
}

impl Rounds {
    /// The thread ends with the worker.
    pub fn start(self, worker: Weak<Inner>) -> Result<()> {
        let thread = std::thread::Builder::new().name("cl-actors-watchdog".into());
        thread
            .spawn(move || self.run(&worker))
            .map(drop)
            .map_err(|error| Error::Internal(error.to_string()))
    }

    fn run(self, worker: &Weak<Inner>) {
        let period = (self.patience / 4).min(Duration::from_secs(1));
        let mut was_unwell = false;
        loop {
            let suspicion = self.suspicions.recv_timeout(period);
            let Some(worker) =
                worker.upgrade().filter(|_| suspicion != Err(RecvTimeoutError::Disconnected))
            else {
                return;
            };
            worker.residents.expire();
            let device = &worker.actors.device;
            let health = device.check_health(self.patience);
            let health = health.and_then(|()| {
                if suspicion.is_ok() || was_unwell { probe(device, self.patience) } else { Ok(()) }
            });
            // A process that was suspended looks hung for a moment, so it takes two rounds.
            match health {
                Err(error) if was_unwell => {
                    worker.watchdog.failure.get_or_init(|| {
                        Error::Device(format!(
                            "the worker {} has lost its device: {error}",
                            worker.id
                        ))
                    });
                    return worker.watchdog.failed.cancel();
                }
                _ => was_unwell = health.is_err(),
            }
        }
    }
}

fn probe(device: &Device, patience: Duration) -> cl_actors::Result<()> {
    let there_and_back = device.transfer::<MemRef<u32>, Vec<u32>>() * device.transfer();
    match block_on(there_and_back.send(vec![1]).timeout(patience)) {
        Err(error) if matches!(error.kind(), ErrorKind::Device | ErrorKind::Deadline) => Err(error),
        _ => Ok(()),
    }
}
