//! Keeps long loops off the threads that serve requests.

use crate::error::{Error, Result};

/// Runs work over `size` bytes or values. Long work goes to a blocking thread, where it holds up no other request.
pub async fn offload<T: Send + 'static>(
    size: usize,
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    if size <= 1 << 16 {
        return work();
    }
    tokio::task::spawn_blocking(work).await.map_err(|error| Error::Internal(error.to_string()))?
}
