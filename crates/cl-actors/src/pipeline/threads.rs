//! The threads that the library keeps for work that may block, and for timers.

use std::cell::Cell;
use std::sync::{LazyLock, Weak};

use futures::future::BoxFuture;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use super::RequestState;
use crate::error::{Error, Result, guarded};

/// A host stage may block on a nested call that needs a thread of its own, so this bound stands far
/// above what admission lets in. Threads are made on demand and end when idle.
const MAX_BLOCKING_THREADS: usize = 8192;

fn runtime() -> &'static Runtime {
    static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Builder::new_multi_thread()
            .thread_name("cl-actors-host")
            .worker_threads(cores.min(4))
            .max_blocking_threads(MAX_BLOCKING_THREADS)
            .enable_all()
            .build()
            .expect("the operating system grants a few threads")
    });
    &RUNTIME
}

/// Deadlines have a thread of their own, which no user's stage can hold up.
pub(super) fn timers() -> &'static Runtime {
    static TIMERS: LazyLock<Runtime> = LazyLock::new(|| {
        let mut builder = Builder::new_multi_thread();
        builder
            .thread_name("cl-actors-timer")
            .worker_threads(1)
            .enable_time()
            .build()
            .expect("the operating system grants a thread")
    });
    &TIMERS
}

// The work is boxed, so that tokio's task code is compiled once and not for each type of message.

/// Starts work that may block.
pub(crate) fn spawn_blocking(work: impl FnOnce() + Send + 'static) {
    fn start(work: Box<dyn FnOnce() + Send>) {
        runtime().spawn_blocking(work);
    }
    start(Box::new(work));
}

/// Starts work that does not block.
pub(super) fn spawn(work: impl Future<Output = ()> + Send + 'static) -> JoinHandle<()> {
    fn start(work: BoxFuture<'static, ()>) -> JoinHandle<()> {
        runtime().spawn(work)
    }
    start(Box::pin(work))
}

/// Runs blocking work away from the caller's executor.
pub(crate) async fn off_thread<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    let (sender, receiver) = oneshot::channel();
    spawn_blocking(|| drop(sender.send(guarded(work))));
    receiver.await.unwrap_or_else(|_| Err(Error::unanswered()))
}

tokio::task_local! {
    /// The request that a user's stage runs for. Calls made from that stage skip admission, since the
    /// outer request is already admitted.
    pub(super) static INSIDE_STAGE: Weak<RequestState>;
}

thread_local! {
    /// The device whose actors this thread runs, or 0.
    pub(crate) static DEVICE_THREAD: Cell<u64> = const { Cell::new(0) };
}

/// Waits for any future of this library from code that is not async.
///
/// ```
/// # fn main() -> cl_actors::Result<()> {
/// let device = cl_actors::ComputeSystem::start()?.best_device()?;
/// let values = cl_actors::block_on(device.upload(vec![1, 2, 3]))?;
/// assert_eq!(cl_actors::block_on(values.read())?, [1, 2, 3]);
/// # Ok(()) }
/// ```
///
/// # Panics
/// In a configurator or an inline stage on a device's thread, which would wait for itself.
pub fn block_on<F: Future>(future: F) -> F::Output {
    assert!(
        DEVICE_THREAD.get() == 0,
        "a configurator or inline stage may not block; use a host stage"
    );
    // Inside a tokio task, the task's budget could otherwise run out and never be renewed.
    pollster::block_on(tokio::task::unconstrained(future))
}
