//! A worker's heartbeats, which also tell it when its caller has left.
//!
//! Each is sent with a reply subject. If nobody listens at the caller's inbox any more, the NATS
//! server says so there.

use async_nats::{Client, HeaderMap, StatusCode, Subject, Subscriber};
use bytes::Bytes;
use futures::StreamExt;
use tokio::time::timeout;

use super::protocol::HEARTBEAT;

pub(crate) struct Heartbeat<'a> {
    client: &'a Client,
    caller: &'a Subject,
    headers: HeaderMap,
    /// Made for the first sign, since most requests are answered before one is due.
    echoes: Option<(String, Subscriber)>,
}

impl<'a> Heartbeat<'a> {
    pub fn new(client: &'a Client, caller: &'a Subject, headers: HeaderMap) -> Self {
        Self { client, caller, headers, echoes: None }
    }

    /// Sends one heartbeat.
    pub async fn send(&mut self) {
        if self.echoes.is_none() {
            let inbox = self.client.new_inbox();
            self.echoes = self.client.subscribe(inbox.clone()).await.ok().map(|own| (inbox, own));
        }
        if let Some((inbox, _)) = &self.echoes {
            let (caller, inbox, headers) =
                (self.caller.clone(), inbox.clone(), self.headers.clone());
            let _ = self
                .client
                .publish_with_reply_and_headers(caller, inbox, headers, Bytes::new())
                .await;
        }
    }

    /// Waits until the next heartbeat is due. Returns whether NATS reported no subscriber for an
    /// earlier one.
    pub async fn finds_nobody(&mut self) -> bool {
        let nobody = async {
            if let Some((_, echoes)) = &mut self.echoes {
                while let Some(echo) = echoes.next().await {
                    if echo.status == Some(StatusCode::NO_RESPONDERS) {
                        return;
                    }
                }
            }
            std::future::pending().await
        };
        timeout(HEARTBEAT, nobody).await.is_ok()
    }

    /// Sends heartbeats until the caller has left.
    pub async fn until_caller_leaves(&mut self) {
        while !self.finds_nobody().await {
            self.send().await;
        }
    }
}
