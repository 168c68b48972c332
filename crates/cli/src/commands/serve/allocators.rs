//! Keeps the memory that allocators hold back small beside `limits.in_flight_mib`.
//!
//! Admission counts what requests hold. Allocators keep freed memory on top of that, which saves
//! page faults and is harmless as long as the next request can use it.

use libmimalloc_sys::{mi_option_set, mi_option_t};

/// `mi_option_purge_delay` in `mimalloc.h`, which the bindings leave out.
const PURGE_DELAY: mi_option_t = 15;

/// Below this limit, what the allocators hold back anyway is a large part of it.
const SMALL_LIMIT_MIB: u32 = 512;

/// `is_device_on_host` says whether the device's buffers are host memory.
pub fn fit(in_flight_mib: u32, is_device_on_host: bool) {
    let is_small = in_flight_mib < SMALL_LIMIT_MIB;
    // The driver takes its buffers from the C library, and the requests take theirs from mimalloc,
    // so neither can use what the other has kept.
    if is_device_on_host || is_small {
        // SAFETY: the option is a number that mimalloc reads whenever it frees a page.
        unsafe { mi_option_set(PURGE_DELAY, 0) };
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        // SAFETY: it sets the size from which glibc maps, and so unmaps, blocks one by one.
        unsafe {
            libc::mallopt(libc::M_MMAP_THRESHOLD, 256 << 10);
        }
    }
    // Huge pages round each thread's heaps up by several MiB.
    #[cfg(target_os = "linux")]
    if is_small {
        // SAFETY: it changes only the size of the pages that the process gets from now on.
        unsafe { libc::prctl(libc::PR_SET_THP_DISABLE, 1usize, 0usize, 0usize, 0usize) };
    }
}
