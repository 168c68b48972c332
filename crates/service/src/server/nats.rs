//! A worker in the queue group, as a NATS service.

use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use async_nats::connection::State;
use async_nats::service::{Request as Delivery, ServiceExt, error};
use bytes::Bytes;
use futures::future::BoxFuture;
use futures::{FutureExt, StreamExt, TryFutureExt};
use tokio::time::{Instant, sleep, timeout};

use super::dispatcher::Dispatcher;
use super::subscriptions::Subscriptions;
use crate::admission::{ANSWER_LIMITS, AnswerLimit};
use crate::error::{Error, Result, invalid, status_of};
use crate::nats::connect::{Connection, connect};
use crate::nats::heartbeat::Heartbeat;
use crate::nats::protocol::{KEY, KIND, WORKER, WORKER_KEY, header, with_header};
use crate::nats::seal::Key;
use crate::nats::store::{Direction, NatsPayload, Store};
use crate::settings::Settings;
use crate::worker::Worker;

/// How long to wait for a NATS server that may be gone, on the way out.
const LEAVE_TIMEOUT: Duration = Duration::from_secs(2);

/// How often an answer that waits for room in the store looks again.
const STORE_RETRY: Duration = Duration::from_millis(100);

const FIRST_STORE_PAUSE: Duration = Duration::from_secs(2);

const LONGEST_ERROR: usize = 4000;

#[derive(Clone)]
pub(super) struct QueueMember(Arc<Inner>);

struct Inner {
    connection: Connection,
    store: Store,
    dispatcher: Arc<Dispatcher>,
    group: String,
    worker: Worker,
    has_joined: Arc<AtomicBool>,
    /// The bytes that the object store can hold, or 0 if there has never been one.
    store_capacity: AtomicU64,
}

impl QueueMember {
    pub fn connect<'a>(
        url: &'a str,
        dispatcher: Arc<Dispatcher>,
        settings: &'a Settings,
    ) -> BoxFuture<'a, Result<Self>> {
        Box::pin(async move {
            let worker = dispatcher.backend.worker().cloned().ok_or_else(|| {
                invalid!("only a server with a worker of its own can join a group")
            })?;
            let name = format!("cl-actors worker {}", worker.id());
            let connection = connect(url, &name, settings).await?;
            let (store, group) =
                (Store::new(&connection, &settings.nats), settings.nats.group.clone());
            let has_joined = Arc::new(AtomicBool::new(false));
            let (client, joined) = (connection.client.clone(), has_joined.clone());
            let _ = dispatcher.is_in_group.set(Box::new(move || {
                joined.load(Ordering::Acquire) && client.connection_state() == State::Connected
            }));
            let inner = Inner {
                connection,
                store,
                dispatcher,
                group,
                worker,
                has_joined,
                store_capacity: 0.into(),
            };
            Ok(Self(Arc::new(inner)))
        })
    }

    /// Takes requests from now on, until the server closes.
    pub fn join(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let Inner { connection, group, worker, dispatcher, .. } = &*self.0;
            let client = &connection.client;
            let _first = connection.connected.notified().now_or_never();
            let has_store = self.make_store().await;
            let joining = async {
                let service = client
                    .service_builder()
                    .description("OpenCL pipelines")
                    .queue_group(group)
                    .metadata(
                        [
                            (WORKER_KEY.to_owned(), worker.id().to_owned()),
                            ("device".to_owned(), worker.device().name().to_owned()),
                        ]
                        .into(),
                    )
                    .start(group, &env!("CARGO_PKG_VERSION").to_owned())
                    .await?;
                let ping = format!("$SRV.PING.{group}.{}", service.info().await.id);
                let subscriptions = Subscriptions::new(service, group, worker).await?;
                // A round trip proves that the server has registered the subscriptions; a flush
                // does not.
                client.request(ping, Bytes::new()).await?;
                Ok::<_, async_nats::Error>(subscriptions)
            };
            let joining = joining.map_err(|error| Error::Unreachable(error.to_string()));
            let is_needed =
                |subject: &str| subject.starts_with(group) || subject.starts_with("$SRV.");
            let subscriptions = (connection.refusals.or_run(is_needed, joining).await)
                .map_err(|error| error.within(format_args!("cannot join the group {group}")))?;
            self.0.has_joined.store(true, Ordering::Release);
            dispatcher.tasks.spawn(self.clone().listen(subscriptions));

            tokio::spawn(
                dispatcher
                    .closing
                    .clone()
                    .run_until_cancelled_owned(self.clone().keep_store(has_store)),
            );
            Ok(())
        })
    }

    /// Makes the store again after each reconnection, since a server that restarts may have lost it.
    /// A failure is tried again at longer and longer intervals, since a cluster may still be forming.
    async fn keep_store(self, mut has_store: bool) {
        let mut pause = FIRST_STORE_PAUSE;
        loop {
            tokio::select! {
                () = self.0.connection.connected.notified() => {
                    tracing::info!("connected to NATS");
                    pause = FIRST_STORE_PAUSE;
                }
                () = sleep(pause), if !has_store => pause *= 2,
            }
            has_store = self.make_store().await;
        }
    }

    /// Whether the store is there afterwards.
    async fn make_store(&self) -> bool {
        let made = self.0.store.permitted(self.0.store.create()).await;
        if let Err(error) = &made {
            tracing::warn!(
                %error,
                "large payloads will be refused; nats-server needs -js, room for nats.store_mib, and servers for nats.store_replicas"
            );
        }
        // A store that is away for a while keeps its capacity, so that callers get an error to try again on.
        made.map(|capacity| self.0.store_capacity.store(capacity, Ordering::Relaxed)).is_ok()
    }

    /// Flushes the answers that have not left yet.
    pub async fn leave(self) {
        let _ = timeout(LEAVE_TIMEOUT, self.0.connection.client.flush()).await;
    }

    async fn listen(self, mut subscriptions: Subscriptions) {
        let Inner { dispatcher, worker, .. } = &*self.0;
        let (mut reloads, mut closed) = (worker.reloads(), pin!(dispatcher.closing.cancelled()));
        reloads.mark_changed();
        loop {
            tokio::select! {
                request = subscriptions.requests.next() => match request {
                    Some(request) => drop(dispatcher.tasks.spawn(self.clone().serve(request))),
                    None => break,
                },
                _ = reloads.changed() => {
                    if let Err(error) = subscriptions.follow(worker).await {
                        tracing::warn!(%error, "cannot subscribe for a new pipeline");
                    }
                }
                () = &mut closed => break,
            }
        }
        // Requests that have already arrived are refused, so that their callers try another worker
        // at once.
        let late = subscriptions.stop().await.for_each(|request| self.clone().serve(request));
        let _ = timeout(LEAVE_TIMEOUT, late).await;
    }

    async fn serve(self, request: Delivery) {
        let Inner { connection, dispatcher, worker, .. } = &*self.0;
        // Ignore a request whose reply subject begins with `$`. Otherwise a caller could make the
        // worker publish to NATS's API with the worker's permissions.
        let Some(reply) = request.message.reply.as_ref().filter(|reply| !reply.starts_with('$'))
        else {
            return;
        };
        let signed = || with_header(WORKER, worker.id());
        let (mut heartbeat, cut_off) =
            (Heartbeat::new(&connection.client, reply, signed()), dispatcher.cut_off_signal());
        let answer = tokio::select! {
            answer = dispatcher.unless_cut_off(&cut_off, self.answer(&request)) => answer,
            // A caller that was only reconnecting gets this error, and tries again.
            () = heartbeat.until_caller_leaves() => {
                Err(Error::Unavailable("the caller seemed to have left".to_owned()))
            }
        };
        let handles = answer.as_ref().map(|(_, handles)| handles.clone()).unwrap_or_default();
        if !handles.is_empty() {
            heartbeat.send().await;
        }
        let (headers, answer) = match answer.map(|(payload, _)| payload.into_message()) {
            Ok((headers, bytes)) => (headers, Ok(bytes)),
            Err(failure) => {
                let mut headers = signed();
                headers.insert(KIND, failure.kind());
                // A line break would end the header.
                let status = failure
                    .to_string()
                    .replace(char::is_control, " ")
                    .chars()
                    .take(LONGEST_ERROR)
                    .collect();
                (headers, Err(error::Error { status, code: status_of(&failure).into() }))
            }
        };
        if let Err(error) = request.respond_with_headers(answer, headers).await {
            tracing::warn!(%error, "cannot answer over NATS");
        }
        if !handles.is_empty() && heartbeat.finds_nobody().await {
            dispatcher.abandon(handles).await;
        }
    }

    /// The answer, and the handles in it.
    async fn answer(&self, request: &Delivery) -> Result<(NatsPayload, Vec<String>)> {
        let Inner { store, dispatcher, store_capacity, .. } = &*self.0;
        let key = header(&request.message, KEY).map(Key::from_header).transpose()?;
        let payload = NatsPayload::of(&request.message)?;
        let mut limits = AnswerLimit::from_header(header(&request.message, ANSWER_LIMITS))?;
        let work = async {
            let mut reader = store.get(&payload, key.as_ref(), dispatcher.rate).await?;
            let stored = if let NatsPayload::Stored(_) = payload { reader.len() } else { 0 };
            limits.push(store.answer_limit(store_capacity.load(Ordering::Relaxed), stored));
            dispatcher.answer_frame(&mut reader, limits).await
        };
        let (frame, handles) = store.reading(&payload, work).await?;
        let frame = frame.fetched().await?;
        // The work is done, so a full store is waited for, for as long as a request may take.
        let start = Instant::now();
        loop {
            match store.put(&frame, Direction::Answer, key.as_ref()).await {
                Err(Error::Busy(_)) if start.elapsed() < dispatcher.timeout => {
                    sleep(STORE_RETRY).await
                }
                outcome => return outcome.map(|payload| (payload, handles)),
            }
        }
    }
}
