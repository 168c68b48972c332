//! What a signal does to a job.

/// Lets Ctrl-C, SIGTERM and SIGHUP end the process without leaving a temporary file. A signal that
/// the process was started to ignore, as by `nohup`, stays without effect.
///
/// Call this before any thread is started, since threads inherit which signals are blocked.
pub fn end_cleanly() {
    #[cfg(unix)]
    [libc::SIGHUP, libc::SIGINT, libc::SIGTERM].into_iter().for_each(block_if_ignored);
    let _ = ctrlc::set_handler(|| {
        crate::staged::remove_unfinished();
        exit_interrupted();
    });
}

/// Ends the process without its exit handlers. A driver's would destroy what its threads still use.
pub fn exit_interrupted() -> ! {
    // SAFETY: it takes no pointer, and does not return.
    unsafe { libc::_exit(130) }
}

/// Blocks a signal that is ignored. Leaving it ignored is not enough, since ctrlc sets a handler
/// regardless, and so does the LLVM in some drivers.
#[cfg(unix)]
fn block_if_ignored(signal: libc::c_int) {
    // SAFETY: the structure is plain data for which zeros are valid, and it outlives the call.
    let is_ignored = unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action);
        action.sa_sigaction == libc::SIG_IGN
    };
    if is_ignored {
        block(&[signal]);
    }
}

/// Blocks the signals in this thread and in those that it starts, and gives them as a set.
#[cfg(unix)]
pub fn block(signals: &[libc::c_int]) -> libc::sigset_t {
    // SAFETY: a set is plain data for which zeros are valid, and it outlives the calls.
    unsafe {
        let mut set: libc::sigset_t = std::mem::zeroed();
        libc::sigemptyset(&mut set);
        for &signal in signals {
            libc::sigaddset(&mut set, signal);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, &set, std::ptr::null_mut());
        set
    }
}
