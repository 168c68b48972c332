//! Handles that may never reach their caller.

use crate::client::Client;
use crate::model::Request;

/// The handles of an answer on its way. Unless it is delivered, their data gives up its quota.
pub(super) struct Undelivered(Option<(Client, Vec<String>)>);

impl Undelivered {
    pub fn new(backend: &Client, handles: Vec<String>) -> Self {
        Self((!handles.is_empty()).then(|| (backend.clone(), handles)))
    }

    pub fn deliver(mut self) {
        self.0 = None;
    }
}

impl Drop for Undelivered {
    fn drop(&mut self) {
        if let Some((backend, handles)) = self.0.take()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(async move { abandon(&backend, handles).await });
        }
    }
}

/// Frees the quota of data whose handles seem not to have reached their caller.
pub(super) async fn abandon(backend: &Client, handles: Vec<String>) {
    for handle in handles {
        let request =
            Request::new("delete").parameter("handle", handle).parameter("unless_used", true);
        if let Err(error) = backend.call(request).await {
            tracing::debug!(%error, "an abandoned upload is left to expire");
        }
    }
}
