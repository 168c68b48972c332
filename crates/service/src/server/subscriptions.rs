//! The subjects on which a worker takes requests, which follow its pipelines.

use std::collections::BTreeSet;
use std::pin::Pin;
use std::task::{Context, Poll};

use async_nats::Error;
use async_nats::service::endpoint::Endpoint;
use async_nats::service::{Request, Service};
use futures::stream::SelectAll;
use futures::{Stream, StreamExt};

use crate::model::Metadata;
use crate::nats::protocol::{holders_of, subject};
use crate::worker::Worker;

pub(super) struct Subscriptions {
    service: Service,
    group: String,
    pub requests: SelectAll<Subscription>,
    /// How many endpoints for pipelines there have been.
    count: usize,
}

pub(super) struct Subscription {
    endpoint: Endpoint,
    /// The subject's last word, if it reaches all workers with some pipeline, and this worker has that.
    holders: Option<String>,
}

impl Stream for Subscription {
    type Item = Request;

    fn poll_next(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Request>> {
        self.endpoint.poll_next_unpin(context)
    }
}

impl Subscriptions {
    pub async fn new(service: Service, group: &str, worker: &Worker) -> Result<Self, Error> {
        let mut all =
            Self { service, group: group.to_owned(), requests: SelectAll::new(), count: 0 };
        for (name, last_word) in [("run", None), ("worker", Some(worker.id()))] {
            let endpoint = all.subscribe(name, last_word).await?;
            all.requests.push(Subscription { endpoint, holders: None });
        }
        all.follow(worker).await.map(|()| all)
    }

    async fn subscribe(&self, name: &str, last_word: Option<&str>) -> Result<Endpoint, Error> {
        self.service.endpoint_builder().name(name).add(subject(&self.group, last_word)).await
    }

    /// Subscribes for the pipelines and versions that the worker has now, and for no others.
    pub async fn follow(&mut self, worker: &Worker) -> Result<(), Error> {
        let words = |Metadata { name, versions: [version], .. }| {
            [holders_of(&name, None), holders_of(&name, Some(&version))]
        };
        let mut missing =
            BTreeSet::from_iter(worker.metadata().into_iter().flat_map(words).flatten());
        for own in Vec::from_iter(&mut self.requests) {
            if own.holders.take_if(|holders| !missing.remove(holders)).is_some() {
                own.endpoint.stop().await?;
            }
        }
        for holders in missing {
            let endpoint =
                self.subscribe(&format!("pipeline-{}", self.count), Some(&holders)).await?;
            self.count += 1;
            self.requests.push(Subscription { endpoint, holders: Some(holders) });
        }
        Ok(())
    }

    /// Leaves the group, and gives the requests that have already arrived.
    pub async fn stop(self) -> impl Stream<Item = Request> {
        let _ = self.service.stop().await;
        self.requests
    }
}
