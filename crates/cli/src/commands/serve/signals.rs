//! The signals that stop the service, and the one that reloads it.

use anyhow::Result;
use tokio::sync::oneshot;

/// SIGHUP, on systems that have it.
pub struct Hangups(#[cfg(unix)] tokio::signal::unix::Signal);

impl Hangups {
    /// Several that come during one reload count as one.
    pub async fn next(&mut self) {
        #[cfg(unix)]
        if self.0.recv().await.is_some() {
            return;
        }
        std::future::pending().await
    }
}

/// The first SIGTERM or Ctrl-C, and each SIGHUP. A second signal to stop ends the process at once.
pub fn listen() -> Result<(oneshot::Receiver<()>, Hangups)> {
    let (sender, stop) = oneshot::channel();
    let mut sender = Some(sender);
    ctrlc::set_handler(move || match sender.take() {
        Some(sender) => drop(sender.send(())),
        None => crate::signals::exit_interrupted(),
    })?;
    #[cfg(unix)]
    let hangups = {
        // ctrlc has taken SIGHUP too, and tokio would call that handler beside its own.
        // SAFETY: ignoring a signal runs no code.
        unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) };
        Hangups(tokio::signal::unix::signal(tokio::signal::unix::SignalKind::hangup())?)
    };
    #[cfg(not(unix))]
    let hangups = Hangups();
    Ok((stop, hangups))
}
