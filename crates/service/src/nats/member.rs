//! A worker in the queue group, as a NATS service.

use std::sync::Arc;
use std::time::Duration;

use async_nats::Client;
use async_nats::service::endpoint::Endpoint;
use async_nats::service::{Request, Service, ServiceExt, error};
use bytes::Bytes;
use futures::{FutureExt, StreamExt, stream};
use tokio::sync::Notify;
use tokio::time::{Instant, interval_at, timeout};

use futures::future::BoxFuture;

use super::connect::connect;
use super::store::{Payload, Role, Store};
use super::{KIND, PULSE, WORKER, WORKER_KEY, subject, with_header};
use crate::error::{Error, Result, invalid};
use crate::server::Front;
use crate::settings::Settings;

/// How long to wait for a NATS server that may be gone, on the way out.
const FAREWELL: Duration = Duration::from_secs(2);

const LONGEST_ERROR: usize = 4000;

#[derive(Clone)]
pub(crate) struct Member(Arc<Inner>);

struct Inner {
    client: Client,
    connected: Arc<Notify>,
    store: Store,
    front: Arc<Front>,
    group: String,
    id: String,
    device: String,
}

impl Member {
    pub fn connect<'a>(
        url: &'a str,
        front: Arc<Front>,
        settings: &'a Settings,
    ) -> BoxFuture<'a, Result<Self>> {
        Box::pin(async move {
            let worker = front.backend.worker().ok_or_else(|| {
                invalid!("only a server with a worker of its own can join a group")
            })?;
            let (id, device, connected) = (
                worker.id().to_owned(),
                worker.device().name().to_owned(),
                Arc::<Notify>::default(),
            );
            let client =
                connect(url, &format!("cl-actors worker {id}"), settings, connected.clone())
                    .await?;
            let (store, group) = (Store::new(&client, &settings.nats), settings.nats.group.clone());
            Ok(Self(Arc::new(Inner { client, connected, store, front, group, id, device })))
        })
    }

    /// Takes requests from now on, until the front closes.
    pub fn join(&self) -> BoxFuture<'_, Result<()>> {
        Box::pin(async move {
            let Inner { client, group, id, device, front, .. } = &*self.0;
            let _first = self.0.connected.notified().now_or_never();
            self.make_store().await;
            let joining = async {
                let service = client
                    .service_builder()
                    .description("OpenCL pipelines")
                    .queue_group(group)
                    .metadata(
                        [
                            (WORKER_KEY.to_owned(), id.clone()),
                            ("device".to_owned(), device.clone()),
                        ]
                        .into(),
                    )
                    .start(group, &env!("CARGO_PKG_VERSION").to_owned())
                    .await?;
                let any = service.endpoint_builder().name("run").add(subject(group, None)).await?;
                let own =
                    service.endpoint_builder().name("worker").add(subject(group, Some(id))).await?;
                // An answer from the server shows that it knows the subscriptions, which a flush does not.
                client
                    .request(format!("$SRV.PING.{group}.{}", service.info().await.id), Bytes::new())
                    .await?;
                Ok::<_, async_nats::Error>((service, [any, own]))
            };
            let (service, endpoints) = joining.await.map_err(|error| {
                Error::Unreachable(format!("cannot join the group {group}: {error}"))
            })?;
            front.tasks.spawn(self.clone().listen(service, endpoints));

            // A server that restarts may have lost the store.
            let (this, closing) = (self.clone(), front.closing.clone());
            tokio::spawn(closing.run_until_cancelled_owned(async move {
                loop {
                    this.0.connected.notified().await;
                    tracing::info!("connected to NATS");
                    this.make_store().await;
                }
            }));
            Ok(())
        })
    }

    async fn make_store(&self) {
        if let Err(error) = self.0.store.create().await {
            tracing::warn!(
                %error,
                "large payloads will be refused; nats-server needs -js, and room for nats.store_mib"
            );
        }
    }

    /// Sends off what is left to send.
    pub async fn leave(self) {
        let _ = timeout(FAREWELL, self.0.client.flush()).await;
    }

    async fn listen(self, service: Service, endpoints: [Endpoint; 2]) {
        let (front, mut requests) = (&self.0.front, stream::select_all(endpoints));
        while let Some(Some(request)) = front.closing.run_until_cancelled(requests.next()).await {
            front.tasks.spawn(self.clone().serve(request));
        }
        let _ = service.stop().await;
        // Those that had already arrived are refused, so that their callers go elsewhere at once.
        let _ = timeout(FAREWELL, requests.for_each(|request| self.clone().serve(request))).await;
    }

    async fn serve(self, request: Request) {
        let Inner { client, front, id, .. } = &*self.0;
        let Some(reply) = &request.message.reply else { return };
        let signed = || with_header(WORKER, id);
        let pulse = async {
            let mut ticks = interval_at(Instant::now() + PULSE, PULSE);
            ticks.set_missed_tick_behavior(tokio::time::MissedTickBehavior::Delay);
            loop {
                ticks.tick().await;
                let _ = client.publish_with_headers(reply.clone(), signed(), Bytes::new()).await;
            }
        };
        let cut_off = front.cut_off_signal();
        let answer = tokio::select! {
            answer = front.unless_cut_off(&cut_off, self.answer(&request)) => answer,
            never = pulse => never,
        };
        let (headers, answer) = match answer.map(Payload::into_message) {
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
                (headers, Err(error::Error { status, code: failure.status().into() }))
            }
        };
        if let Err(error) = request.respond_with_headers(answer, headers).await {
            tracing::warn!(%error, "cannot answer over NATS");
        }
    }

    async fn answer(&self, request: &Request) -> Result<Payload> {
        let Inner { store, front, .. } = &*self.0;
        let mut source = store.get(&Payload::of(&request.message)?, front.pace).await?;
        store.put(front.answer_frame(&mut source).await?, Role::Answer).await
    }
}
