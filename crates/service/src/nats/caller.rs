//! A client of a queue group.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use async_nats::connection::State;
use async_nats::service::NATS_SERVICE_ERROR;
use async_nats::{Client, StatusCode};
use futures::StreamExt;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use futures::future::BoxFuture;

use super::connect::connect;
use super::roll::Roll;
use super::store::{Payload, Role, Store};
use super::{KIND, WORKER, header, subject, unavailable};
use crate::admission::Ticket;
use crate::client::Tries;
use crate::error::{Error, Result, ensure};
use crate::model::{Parameter, Request, Response};
use crate::settings::Settings;
use crate::wire::{Pace, Parts, frame};
use crate::worker::worker_of;

/// For how long after a reconnection a missing worker may still be on its way back.
const REGROUPING: Duration = Duration::from_secs(10);

const POLL: Duration = Duration::from_millis(100);

pub(crate) struct Caller {
    client: Client,
    store: Store,
    roll: Roll,
    group: String,
    attempts: u32,
    silence: Duration,
    pace: Pace,
    /// How many connections there have been, and when the last one was noticed, unless it was the first.
    connections: Mutex<(u64, Option<Instant>)>,
}

/// Why a try gave no response, and which worker that was, if known.
enum Miss {
    Nobody,
    Silence(Option<String>),
    Failure(Option<String>, Error),
}

impl From<Error> for Miss {
    fn from(error: Error) -> Self {
        Self::Failure(None, error)
    }
}

impl Caller {
    pub fn connect<'a>(url: &'a str, settings: &'a Settings) -> BoxFuture<'a, Result<Self>> {
        Box::pin(async move {
            let client = connect(url, "cl-actors client", settings, Arc::default()).await?;
            let (group, silence) = (settings.nats.group.clone(), settings.client.silence_s);
            Ok(Self {
                store: Store::new(&client, &settings.nats),
                roll: Roll::new(&client, &group, silence),
                connections: Mutex::new((
                    client.statistics().connects.load(Ordering::Relaxed),
                    None,
                )),
                client,
                group,
                attempts: settings.client.attempts,
                silence,
                pace: Pace::new(&settings.limits),
            })
        })
    }

    pub fn run<'a>(
        &'a self,
        request: Request,
        ticket: &'a Ticket,
    ) -> BoxFuture<'a, Result<Response>> {
        Box::pin(async move {
            let home = home_of(&request)?;
            let (frame, mut sent) = (frame::write_request(request)?, self.store.guard(None));
            let answer = self.keep_trying(&frame, &mut sent.payload, home, ticket).await;
            sent.delete().await;
            answer
        })
    }

    async fn keep_trying(
        &self,
        frame: &Parts,
        payload: &mut Option<Payload>,
        home: Option<String>,
        ticket: &Ticket,
    ) -> Result<Response> {
        let (mut tries, mut tried) = (Tries::new(self.attempts), Vec::new());
        loop {
            while self.client.connection_state() != State::Connected {
                sleep(POLL).await;
            }
            let target = if home.is_some() { home.clone() } else { self.roll.pick(&tried).await };
            let connection = self.connection().0;
            let miss = match self.try_once(frame, payload, target.as_deref(), ticket).await {
                Ok(response) => return Ok(response),
                Err(miss) => miss,
            };
            let (now, is_regrouping) = self.connection();
            if now != connection
                && let Some(stale) = payload.take()
            {
                // A server that restarted may have lost it.
                self.store.delete(&stale).await;
            }
            let error = match (miss, target) {
                (Miss::Nobody, Some(gone)) if home.is_none() => {
                    self.roll.strike(&gone).await;
                    sleep(POLL).await;
                    continue;
                }
                (Miss::Nobody, _) if is_regrouping => {
                    sleep(POLL).await;
                    continue;
                }
                (Miss::Nobody, Some(home)) => Error::NotFound(format!(
                    "the handle belongs to the worker {home}, which is gone; upload the data again"
                )),
                (Miss::Nobody, None) => Error::Unreachable(format!(
                    "no worker is in the NATS group {}; start one with `cl-actors serve --nats URL`",
                    self.group
                )),
                (Miss::Silence(worker), target) => {
                    self.roll.note_silence();
                    if let Some(worker) = worker.or(target) {
                        self.roll.strike(&worker).await;
                        tried.push(worker);
                    }
                    Error::Unavailable(format!(
                        "the worker gave no sign of life for {:?}",
                        self.silence
                    ))
                }
                (Miss::Failure(worker, error), _) => {
                    tried.extend(worker);
                    error
                }
            };
            tries.after(error).await?;
        }
    }

    /// The number of the present connection, and whether it is a recent reconnection.
    fn connection(&self) -> (u64, bool) {
        let (count, mut known) =
            (self.client.statistics().connects.load(Ordering::Relaxed), self.connections.lock());
        if count > known.0 {
            *known = (count, Some(Instant::now()));
        }
        (count, known.1.is_some_and(|when| when.elapsed() < REGROUPING))
    }

    async fn try_once(
        &self,
        frame: &Parts,
        payload: &mut Option<Payload>,
        target: Option<&str>,
        ticket: &Ticket,
    ) -> Result<Response, Miss> {
        let subject = subject(&self.group, target);
        let payload = match payload {
            Some(payload) => payload,
            None => {
                // With nobody there, there may be no store either, and it is no use to fill one.
                if self.store.is_needed_for(frame) {
                    self.exchange(
                        subject.clone(),
                        Payload::Inline(Request::new(crate::model::DESCRIBE).into_frame()?),
                    )
                    .await?;
                }
                payload.insert(self.store.put(frame.clone(), Role::Request).await?)
            }
        };
        let answer = self.exchange(subject, payload.clone()).await?;
        let unread = self.store.guard(Some(answer.clone()));
        let response =
            async { frame::read_response(self.store.get(&answer, self.pace).await?, ticket).await }
                .await;
        unread.delete().await;
        Ok(response?)
    }

    async fn exchange(&self, subject: String, payload: Payload) -> Result<Payload, Miss> {
        let (inbox, (headers, bytes)) = (self.client.new_inbox(), payload.into_message());
        let mut replies = self
            .client
            .subscribe(inbox.clone())
            .await
            .map_err(|error| unavailable("NATS", &error))?;
        self.client
            .publish_with_reply_and_headers(subject, inbox, headers, bytes)
            .await
            .map_err(|error| unavailable("NATS", &error))?;
        let mut worker = None;
        while let Ok(Some(reply)) = timeout(self.silence, replies.next()).await {
            if reply.status == Some(StatusCode::NO_RESPONDERS) {
                return Err(Miss::Nobody);
            }
            worker = header(&reply, WORKER).map(str::to_owned);
            if let Some(kind) = header(&reply, KIND) {
                let message = header(&reply, NATS_SERVICE_ERROR).unwrap_or(kind).to_owned();
                return Err(Miss::Failure(worker, Error::from_kind(kind, message)));
            } else if worker.is_none() {
                return Ok(Payload::of(&reply)?);
            }
        }
        Err(Miss::Silence(worker))
    }
}

/// The worker that holds the request's resident data.
fn home_of(request: &Request) -> Result<Option<String>> {
    let mut homes =
        request.parameters.0.values().filter_map(|value| {
            if let Parameter::Text(text) = value { worker_of(text) } else { None }
        });
    let home = homes.next();
    ensure!(
        homes.all(|other| Some(other) == home),
        "the request's handles belong to different workers; upload one with the other as the parameter beside"
    );
    Ok(home.map(str::to_owned))
}
