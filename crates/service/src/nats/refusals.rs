//! Permissions that the NATS server refuses.
//!
//! The server drops a forbidden message and tells only the connection, so whoever waits for an
//! answer to it would see nothing but silence.

use tokio::sync::broadcast;

use super::protocol::INBOXES;
use crate::error::{Error, Result};

/// Refusals that a waiting request has not yet looked at.
const BACKLOG: usize = 64;

#[derive(Clone)]
pub(crate) struct Refusals(broadcast::Sender<String>);

impl Refusals {
    pub fn new() -> Self {
        Self(broadcast::Sender::new(BACKLOG))
    }

    /// Takes an error of the server, such as `Permissions Violation for Publish to "SUBJECT"`.
    pub fn note(&self, error: &str) {
        if error.to_lowercase().starts_with("permissions violation") {
            tracing::warn!(error, "NATS refused a permission");
            let _ = self.0.send(error.to_owned());
        } else {
            tracing::debug!(error, "NATS");
        }
    }

    /// Runs `work`, but fails at once if the server refuses an inbox, or a subject that the work `uses`.
    pub async fn or_run<T, E: From<Error>>(
        &self,
        uses: impl Fn(&str) -> bool,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let mut refusals = self.0.subscribe();
        let refused = async {
            loop {
                let Ok(refusal) = refusals.recv().await else { continue };
                let subject = refusal.split('"').nth(1).unwrap_or_default();
                if subject.starts_with(INBOXES) && refusal.contains("Subscription") {
                    return format!(
                        "{refusal}; set nats.inbox to the inbox that this user may read"
                    );
                } else if uses(subject) {
                    return format!("{refusal}; allow this user that subject");
                }
            }
        };
        tokio::select! {
            outcome = work => outcome,
            refusal = refused => Err(Error::Forbidden(format!("NATS refused: {refusal}")).into()),
        }
    }
}
