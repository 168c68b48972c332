//! The global allocator, which can report a failed allocation as an error.

use std::alloc::{GlobalAlloc, Layout};
use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use mimalloc::MiMalloc;

/// This is mimalloc. With glibc's allocator, the service spends a quarter of a short request's time
/// on allocation.
#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

static ENDS_THE_JOB: AtomicBool = AtomicBool::new(false);

/// Makes a failed allocation end the process with a message and exit status 1, in place of an
/// abort. A damaged file can make a library ask for any amount of memory.
pub fn fail_cleanly() {
    ENDS_THE_JOB.store(true, Relaxed);
}

struct Allocator;

#[inline]
fn checked(memory: *mut u8, bytes: usize) -> *mut u8 {
    if memory.is_null() && ENDS_THE_JOB.load(Relaxed) {
        give_up(bytes);
    }
    memory
}

#[cold]
fn give_up(bytes: usize) -> ! {
    static IS_ENDING: AtomicBool = AtomicBool::new(false);
    if IS_ENDING.swap(true, Relaxed) {
        // Another thread has run out too, and is ending the process.
        std::thread::sleep(std::time::Duration::from_secs(10));
    } else {
        let _ = writeln!(
            std::io::stderr(),
            "error: there is no memory for {bytes} more bytes; a file is damaged, or too large to be read whole"
        );
        crate::staged::remove_unfinished();
    }
    // SAFETY: it has no precondition. Unlike `exit`, it runs no handler that could need memory.
    unsafe { libc::_exit(1) }
}

// SAFETY: each call goes to mimalloc as it is, and what comes back is returned as it is.
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        checked(unsafe { MiMalloc.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        checked(unsafe { MiMalloc.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, bytes: usize) -> *mut u8 {
        // SAFETY: the caller keeps the same contract.
        checked(unsafe { MiMalloc.realloc(memory, layout, bytes) }, bytes)
    }

    #[inline]
    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: the caller keeps the same contract.
        unsafe { MiMalloc.dealloc(memory, layout) }
    }
}
