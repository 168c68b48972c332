//! A client of a queue group.

use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use async_nats::connection::State;
use async_nats::service::NATS_SERVICE_ERROR;
use async_nats::{Client, StatusCode};
use cl_actors_arrays::Parameter;
use futures::StreamExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::time::{sleep, timeout};

use super::retries::Retries;
use crate::admission::{ANSWER_LIMITS, Ticket};
use crate::error::{Error, Result, ensure};
use crate::model::{Answer, DESCRIBE, Request, worker_of};
use crate::nats::connect::{Connection, connect};
use crate::nats::discovery::LiveWorkers;
use crate::nats::protocol::{KEY, KIND, WORKER, header, holders_of, subject, unavailable};
use crate::nats::refusals::Refusals;
use crate::nats::seal::Key;
use crate::nats::store::{Direction, NatsPayload, Store};
use crate::settings::Settings;
use crate::wire::{MinimumRate, OutgoingBody, frame};

/// For how long after a reconnection a missing worker may still be on its way back.
const REJOIN_GRACE: Duration = Duration::from_secs(10);

const POLL: Duration = Duration::from_millis(100);

pub(super) struct NatsTransport {
    client: Client,
    store: Store,
    refusals: Refusals,
    workers: LiveWorkers,
    group: String,
    attempts: u32,
    silence: Duration,
    reconnect: Duration,
    rate: MinimumRate,
    /// How many connections there have been, and when the last one was noticed, unless it was the first.
    connections: Mutex<(u64, Option<Instant>)>,
}

/// What all tries of one request share.
struct Attempts<'a> {
    frame: OutgoingBody,
    key: Key,
    /// The worker that holds its resident data.
    owner: Option<String>,
    /// The value of the header [`ANSWER_LIMITS`], if this client is a front's.
    answer_limits: Option<String>,
    /// The last word of the subject that reaches the workers that have its pipeline in its version.
    holders: Option<String>,
    ticket: &'a Ticket,
}

/// Why a try gave no response, and which worker that was, if known.
enum Failure {
    NoWorker,
    Silence(Option<String>),
    Error(Option<String>, Error),
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(None, error)
    }
}

impl NatsTransport {
    pub fn connect<'a>(url: &'a str, settings: &'a Settings) -> BoxFuture<'a, Result<Self>> {
        Box::pin(async move {
            let connection = connect(url, "cl-actors client", settings).await?;
            let store = Store::new(&connection, &settings.nats);
            let Connection { client, refusals, .. } = connection;
            let (group, silence) = (settings.nats.group.clone(), settings.client.silence_s);
            Ok(Self {
                store,
                refusals,
                reconnect: settings.client.reconnect_s,
                workers: LiveWorkers::new(&client, &group, silence),
                connections: Mutex::new((
                    client.statistics().connects.load(Ordering::Relaxed),
                    None,
                )),
                client,
                group,
                attempts: settings.client.attempts,
                silence,
                rate: MinimumRate::new(&settings.limits),
            })
        })
    }

    pub fn run<'a>(
        &'a self,
        request: Request,
        ticket: &'a Ticket,
    ) -> BoxFuture<'a, Result<Answer>> {
        Box::pin(async move {
            let (owner, key) = (owner_of(&request)?, Key::random());
            let holders = holders_of(request.wanted_pipeline(), request.version.as_deref());
            let answer_limits = ticket.answer_limits_header(request.json_outputs.bytes_per_value());
            let frame = frame::write_request(request)?;
            let call = Attempts { frame, key, owner, answer_limits, holders, ticket };
            let mut sent = self.store.delete_on_drop(None);
            let answer = self.keep_trying(&call, &mut sent.payload).await;
            sent.delete().await;
            answer
        })
    }

    async fn keep_trying(
        &self,
        call: &Attempts<'_>,
        payload: &mut Option<NatsPayload>,
    ) -> Result<Answer> {
        let (mut retries, mut tried) = (Retries::new(self.attempts), Vec::new());
        // The last try's error, if its worker lacked the pipeline or the version.
        let mut not_found = None;
        loop {
            self.until_connected().await?;
            let target = match (&call.owner, &not_found) {
                (Some(owner), _) => Some(owner.clone()),
                (None, Some(_)) => call.holders.clone(),
                (None, None) => self.workers.pick(&tried).await,
            };
            let connection = self.connection().0;
            let failure = match self.try_once(call, payload, target.as_deref()).await {
                Ok(response) => return Ok(response),
                Err(failure) => failure,
            };
            let (now, may_be_rejoining) = self.connection();
            if now != connection
                && let Some(stale) = payload.take()
            {
                // A server that restarted may have lost it.
                self.store.delete(&stale).await;
            }
            let may_redirect =
                call.owner.is_none() && call.holders.is_some() && not_found.is_none();
            if let (Some(error), Failure::NoWorker) = (not_found.take(), &failure) {
                return Err(error);
            }
            let error = match (failure, target) {
                (Failure::Error(worker, error @ Error::NotFound(_)), _) if may_redirect => {
                    tried.extend(worker);
                    not_found = Some(error);
                    continue;
                }
                (Failure::Silence(_), _) if now != connection || !self.is_connected() => {
                    Error::Unavailable("the connection to NATS was lost".to_owned())
                }
                (Failure::NoWorker, Some(gone)) if call.owner.is_none() => {
                    self.workers.forget(&gone).await;
                    sleep(POLL).await;
                    continue;
                }
                (Failure::NoWorker, _) if may_be_rejoining => {
                    sleep(POLL).await;
                    continue;
                }
                (Failure::NoWorker, Some(owner)) => Error::NotFound(format!(
                    "the handle belongs to the worker {owner}, which is gone; upload the data again"
                )),
                (Failure::NoWorker, None) => Error::Unreachable(format!(
                    "no worker is in the NATS group {}; start one with `cl-actors serve --nats URL`",
                    self.group
                )),
                (Failure::Silence(worker), target) => {
                    self.workers.note_silence();
                    if let Some(worker) = worker.or(target) {
                        self.workers.forget(&worker).await;
                        tried.push(worker);
                    }
                    Error::Unavailable(format!(
                        "the worker sent no heartbeat for {:?}",
                        self.silence
                    ))
                }
                (Failure::Error(worker, error), _) => {
                    tried.extend(worker);
                    error
                }
            };
            retries.after(error).await?;
        }
    }

    fn is_connected(&self) -> bool {
        self.client.connection_state() == State::Connected
    }

    async fn until_connected(&self) -> Result<()> {
        let start = Instant::now();
        while !self.is_connected() {
            if start.elapsed() > self.reconnect {
                return Err(Error::Unreachable(format!(
                    "the NATS server is gone or silent, and has not come back within {:?} (client.reconnect_s)",
                    self.reconnect
                )));
            }
            sleep(POLL).await;
        }
        Ok(())
    }

    /// The number of the present connection, and whether it is a recent reconnection.
    fn connection(&self) -> (u64, bool) {
        let (count, mut known) =
            (self.client.statistics().connects.load(Ordering::Relaxed), self.connections.lock());
        if count > known.0 {
            *known = (count, Some(Instant::now()));
        }
        (count, known.1.is_some_and(|when| when.elapsed() < REJOIN_GRACE))
    }

    async fn try_once(
        &self,
        call @ Attempts { frame, key, ticket, .. }: &Attempts<'_>,
        payload: &mut Option<NatsPayload>,
        target: Option<&str>,
    ) -> Result<Answer, Failure> {
        let subject = subject(&self.group, target);
        let exchange = |payload| {
            let is_own = |refused: &str| refused == subject;
            self.refusals.or_run(is_own, self.exchange(subject.clone(), payload, call))
        };
        let payload = match payload {
            Some(payload) => payload,
            None => {
                // Before storing a large payload, send a short request to check that a worker is
                // there to read it.
                if self.store.is_needed_for(frame) {
                    exchange(NatsPayload::Inline(Request::new(DESCRIBE).into_frame()?)).await?;
                }
                payload.insert(self.store.put(frame, Direction::Request, Some(key)).await?)
            }
        };
        let answer = exchange(payload.clone()).await?;
        let unread = self.store.delete_on_drop(Some(answer.clone()));
        let read = async {
            frame::read_response(self.store.get(&answer, Some(key), self.rate).await?, ticket).await
        };
        let response = self.store.reading(&answer, read).await;
        unread.delete().await;
        Ok(response?)
    }

    async fn exchange(
        &self,
        subject: String,
        payload: NatsPayload,
        call: &Attempts<'_>,
    ) -> Result<NatsPayload, Failure> {
        let (inbox, (mut headers, bytes)) = (self.client.new_inbox(), payload.into_message());
        headers.insert(KEY, call.key.to_header());
        if let Some(limits) = &call.answer_limits {
            headers.insert(ANSWER_LIMITS, limits.as_str());
        }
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
                return Err(Failure::NoWorker);
            }
            worker = header(&reply, WORKER).map(str::to_owned);
            if let Some(kind) = header(&reply, KIND) {
                let message = header(&reply, NATS_SERVICE_ERROR).unwrap_or(kind).to_owned();
                return Err(Failure::Error(worker, Error::from_kind(kind, message)));
            } else if worker.is_none() {
                return Ok(NatsPayload::of(&reply)?);
            }
        }
        Err(Failure::Silence(worker))
    }
}

/// The worker that holds the request's resident data.
fn owner_of(request: &Request) -> Result<Option<String>> {
    let mut owners =
        request.parameters.0.values().filter_map(|value| {
            if let Parameter::Text(text) = value { worker_of(text) } else { None }
        });
    let owner = owners.next();
    ensure!(
        owners.all(|other| Some(other) == owner),
        "the request's handles belong to different workers; upload one with the other as the parameter beside"
    );
    Ok(owner.map(str::to_owned))
}
