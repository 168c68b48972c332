//! Which workers answer at present.
//!
//! A queue group picks a worker at random, and keeps a frozen one for minutes. So after a missed
//! heartbeat, the caller pings all workers, and for a while picks among those that replied.

use std::time::{Duration, Instant};

use async_nats::Client;
use async_nats::service::PingResponse;
use bytes::Bytes;
use futures::StreamExt;
use rand::seq::IndexedRandom;
use tokio::sync::Mutex;
use tokio::time::timeout;

use super::protocol::{WORKER_KEY, is_hex};

/// For how long after a silence the queue group is avoided.
const AVOID_QUEUE_FOR: Duration = Duration::from_secs(120);

/// For how long the list of workers that answered a ping is used.
const CACHE_FOR: Duration = Duration::from_secs(5);

/// Once one worker has answered, how much longer the others get.
const LATE_REPLY_WAIT: Duration = Duration::from_millis(100);

pub(crate) struct LiveWorkers {
    client: Client,
    subject: String,
    patience: Duration,
    last_silence: parking_lot::Mutex<Option<Instant>>,
    /// The workers that answered the last ping. It is locked during a ping, so that requests share one.
    present: Mutex<Option<(Instant, Vec<String>)>>,
}

impl LiveWorkers {
    pub fn new(client: &Client, group: &str, patience: Duration) -> Self {
        let subject = format!("$SRV.PING.{group}");
        Self {
            client: client.clone(),
            subject,
            patience,
            last_silence: Default::default(),
            present: Mutex::default(),
        }
    }

    /// A worker for the next try, if possible none of those `tried`. `None` leaves it to the queue group.
    pub async fn pick(&self, tried: &[String]) -> Option<String> {
        if tried.is_empty()
            && self.last_silence.lock().is_none_or(|when| when.elapsed() > AVOID_QUEUE_FOR)
        {
            return None;
        }
        let mut present = self.present.lock().await;
        if present.as_ref().is_none_or(|(when, _)| when.elapsed() > CACHE_FOR) {
            let workers = self.ping().await;
            *present = Some((Instant::now(), workers));
        }
        let (_, workers) = present.as_ref()?;
        let untried: Vec<&String> =
            workers.iter().filter(|worker| !tried.contains(worker)).collect();
        untried
            .choose(&mut rand::rng())
            .copied()
            .or_else(|| workers.choose(&mut rand::rng()))
            .cloned()
    }

    pub fn note_silence(&self) {
        *self.last_silence.lock() = Some(Instant::now());
    }

    /// Keeps a worker from being picked until the next ping.
    pub async fn forget(&self, worker: &str) {
        let mut present = self.present.lock().await;
        if let Some((_, workers)) =
            present.as_mut().filter(|(_, workers)| workers.iter().any(|known| known == worker))
        {
            workers.retain(|known| known != worker);
            present.take_if(|(_, workers)| workers.is_empty());
        }
    }

    async fn ping(&self) -> Vec<String> {
        let (inbox, mut workers) = (self.client.new_inbox(), Vec::new());
        let Ok(mut answers) = self.client.subscribe(inbox.clone()).await else { return workers };
        let _ = self.client.publish_with_reply(self.subject.clone(), inbox, Bytes::new()).await;
        let mut wait = self.patience;
        while let Ok(Some(answer)) = timeout(wait, answers.next()).await {
            let ping = serde_json::from_slice::<PingResponse>(&answer.payload);
            workers.extend(
                ping.ok()
                    .and_then(|mut ping| ping.metadata.remove(WORKER_KEY))
                    .filter(|id| is_hex(id)),
            );
            wait = LATE_REPLY_WAIT;
        }
        workers
    }
}
