//! Keeps long loops off the threads that serve requests.

use crate::error::{Error, Result};

/// Runs work over so many bytes or values, on a thread of its own if that would hold up other requests.
pub(crate) async fn aside<T: Send + 'static>(
    size: usize,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    if size <= 1 << 16 {
        return work();
    }
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Internal(error.to_string()))?
}
