//! The device's thread: it runs the kernel actors, and between their messages issues the backlog and
//! watches the lanes.

use std::future::poll_fn;
use std::sync::atomic::Ordering;
use std::sync::{Arc, mpsc};
use std::task::Poll;
use std::time::{Duration, Instant};

use actix::{ArbiterHandle, System};

use super::Core;
use super::lane::Lane;
use super::lanes::Due;
use crate::driver::DeviceKind;
use crate::error::{Error, Result};
use crate::pipeline::{DEVICE_THREAD, spawn_blocking};

/// With no new command for this long, the lanes are flushed and get an event at their ends.
const QUIET: Duration = Duration::from_micros(20);

/// How often the thread looks whether the lanes have got work. Each look costs the next sender a miss
/// of its cache.
const LOOK_FOR_NEWS: Duration = Duration::from_micros(10);

/// The polling interval while commands keep arriving and nobody waits for a result. Polling more
/// often would contend with the sender for the lock.
const STREAMING_POLL: Duration = Duration::from_micros(200);

/// The longest that an idle device's thread polls for the next request.
const LONGEST_IDLE_POLL: Duration = Duration::from_micros(200);

pub(super) fn start(core: Arc<Core>) -> Result<ArbiterHandle> {
    // The tokio runtime has no I/O or time driver, so waking this thread while it polls needs no
    // system call.
    let bare_runtime = move || {
        tokio::runtime::Builder::new_current_thread()
            .build()
            .expect("this runtime needs no resources")
    };
    let (sender, receiver) = mpsc::channel();
    std::thread::Builder::new()
        .name(format!("cl-actors-dev{}", core.info.index))
        .spawn(move || {
            DEVICE_THREAD.set(core.id);
            let system = System::with_tokio_rt(bare_runtime);
            let _ = sender.send(System::current().arbiter().clone());
            system.block_on(watch(&core));
        })
        .map_err(Error::custom)?;
    receiver.recv().map_err(Error::custom)
}

/// Polls briefly, then sleeps. Ends when the last handle is gone and the lanes are done.
async fn watch(core: &Core) {
    let mut due = Due::default();
    let mut last_change = Instant::now();
    let (mut last_poll, mut last_look) = (last_change, last_change);
    let (backlog, mut issuer) = (&core.context.backlog, None);
    loop {
        if core.defers && issuer.is_none() {
            issuer = Some(backlog.issuer());
        }
        backlog.issue();
        let now = Instant::now();
        if now - last_look >= LOOK_FOR_NEWS.min(core.poll) {
            last_look = now;
            if core.has_news.swap(false, Ordering::SeqCst) {
                last_change = now;
            }
        }
        let quiet_for = now - last_change;
        let quiet = quiet_for >= QUIET.min(core.poll);
        let is_time =
            quiet || core.awaited.load(Ordering::Relaxed) || now - last_poll >= STREAMING_POLL;
        if !(is_time && try_poll(core, quiet, &mut due)) {
            pause(core).await;
            continue;
        }
        last_poll = now;
        due.settle();
        if due.progressed {
            last_change = Instant::now();
            let_actors_run().await;
        } else if quiet_for < if due.busy { core.poll } else { core.poll.min(LONGEST_IDLE_POLL) } {
            pause(core).await;
        } else if core.has_news.swap(false, Ordering::SeqCst) {
            last_change = now;
        } else {
            issuer = None;
            if due.busy {
                wake_on_progress(core);
            } else if core.closing.load(Ordering::Acquire) {
                return;
            }
            core.wake.notified().await;
        }
    }
}

/// Polls the lanes, unless a sender has them locked.
fn try_poll(core: &Core, quiet: bool, due: &mut Due) -> bool {
    let Some(mut lanes) = core.lanes.try_lock() else { return false };
    lanes.poll(&core.finished, quiet, core.awaited.load(Ordering::Relaxed), due);
    core.counters.busy_ns.store(lanes.busy.as_nanos() as u64, Ordering::Relaxed);
    core.awaited.fetch_and(due.busy, Ordering::Relaxed);
    true
}

/// Has a helper thread wait for each busy lane's next event. A failure shows in the next poll.
fn wake_on_progress(core: &Core) {
    for event in core.lanes.lock().all.iter_mut().filter_map(Lane::unwatched_event) {
        let (wake, wait_spins) = (core.wake.clone(), core.info.compute_capability.is_some());
        spawn_blocking(move || {
            if wait_spins {
                event.wait_in_naps()
            } else {
                drop(event.wait())
            }
            wake.notify_one();
        });
    }
}

async fn pause(core: &Core) {
    if core.info.kind != DeviceKind::Gpu {
        // Yield the core: on a CPU device the kernels may need it.
        std::thread::yield_now();
    }
    let_actors_run().await;
}

/// Unlike tokio's `yield_now`, this does not poll tokio's I/O and time driver.
async fn let_actors_run() {
    let mut yielded = false;
    poll_fn(|context| {
        if std::mem::replace(&mut yielded, true) {
            return Poll::Ready(());
        }
        context.waker().wake_by_ref();
        Poll::Pending
    })
    .await;
}
