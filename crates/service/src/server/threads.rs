//! The threads that serve connections. A connection stays on one of them.
//!
//! A request sleeps while the device works. Woken on whichever thread is free, it would find its
//! memory in another core's cache, and free it to another thread's heap.

use std::io;

use tokio::runtime::{Builder, Handle};
use tokio::sync::oneshot;

/// One device cannot keep more threads busy, and each would be woken for fewer answers.
const MOST_THREADS: usize = 16;

/// The threads end, with all their tasks, when this is dropped.
pub(super) struct Threads(Vec<(Handle, oneshot::Sender<()>)>);

impl Threads {
    pub fn start() -> io::Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let start = |_| {
            let runtime = Builder::new_current_thread().enable_all().build()?;
            let (handle, (stop, stopped)) = (runtime.handle().clone(), oneshot::channel());
            std::thread::Builder::new().name("cl-actors-http".into()).spawn(move || {
                let _ = runtime.block_on(stopped);
                runtime.shutdown_background();
            })?;
            Ok((handle, stop))
        };
        (0..cores.min(MOST_THREADS)).map(start).collect::<io::Result<_>>().map(Self)
    }

    pub fn least_busy(&self) -> &Handle {
        let handles = self.0.iter().map(|(handle, _)| handle);
        handles.min_by_key(|handle| handle.metrics().num_alive_tasks()).expect("there is a thread")
    }
}
