//! The signals that stop the service, and the one that reloads it.

use std::sync::Mutex;

use anyhow::Result;
use tokio::sync::{Notify, oneshot};

static STOP: Mutex<Option<oneshot::Sender<()>>> = Mutex::new(None);
static HANGUP: Notify = Notify::const_new();

/// Blocks SIGHUP, SIGINT and SIGTERM, and starts a thread that waits for them. A handler would not do:
/// the LLVM in some drivers puts its own before it, which deletes the files of a build under way.
///
/// Call this before any thread is started, since threads inherit which signals are blocked.
#[cfg(unix)]
pub fn take_signals() -> Result<()> {
    let set = crate::signals::block(&[libc::SIGHUP, libc::SIGINT, libc::SIGTERM]);
    std::thread::Builder::new().name("signals".into()).spawn(move || {
        loop {
            let mut signal = 0;
            // SAFETY: both pointers are to locals that outlive the call.
            match (unsafe { libc::sigwait(&set, &mut signal) }, signal) {
                (0, libc::SIGHUP) => HANGUP.notify_one(),
                (0, _) => stop_or_exit(),
                _ => {}
            }
        }
    })?;
    Ok(())
}

#[cfg(not(unix))]
pub fn take_signals() -> Result<()> {
    Ok(ctrlc::set_handler(stop_or_exit)?)
}

fn stop_or_exit() {
    match STOP.lock().unwrap().take() {
        Some(sender) => drop(sender.send(())),
        None => crate::signals::exit_interrupted(),
    }
}

/// The next SIGTERM or Ctrl-C. One that comes before this call, or a second one, ends the process at once.
pub fn stop() -> oneshot::Receiver<()> {
    let (sender, stop) = oneshot::channel();
    *STOP.lock().unwrap() = Some(sender);
    stop
}

/// The next SIGHUP. Several that come during one reload count as one.
pub async fn hangup() {
    HANGUP.notified().await
}
