//! Keeps a caller's value alive until the device has finished a request's work, even if the request
//! is cancelled.

use std::any::Any;
use std::sync::Arc;

pub(super) type KeptValues = Arc<dyn Any + Send + Sync>;

tokio::task_local! {
    static KEPT: KeptValues;
}

/// Runs `work`, and keeps `value` until the device is done with every request that it sent.
///
/// Dropping a [`Reply`](crate::Reply) does not stop the kernels that are launched, and they hold their
/// memory until they end. A server that counts its load by permits keeps each one this way, so that
/// callers who give up cannot pile up work.
///
/// ```
/// # use std::sync::Arc;
/// # #[tokio::main] async fn main() -> cl_actors::Result<()> {
/// # let device = cl_actors::ComputeSystem::start()?.best_device()?;
/// let permit = Arc::new(tokio::sync::Semaphore::new(8)).acquire_owned().await.unwrap();
/// let values = cl_actors::keeping(Arc::new(permit), async { device.upload(vec![1, 2]).await }).await?;
/// assert_eq!(values.len(), 2);
/// # Ok(()) }
/// ```
pub fn keeping<F: Future>(
    value: Arc<dyn Any + Send + Sync>,
    work: F,
) -> impl Future<Output = F::Output> {
    KEPT.scope(value, work)
}

/// What a request that is made now must keep.
pub(super) fn kept() -> Option<KeptValues> {
    KEPT.try_with(KeptValues::clone).ok()
}
