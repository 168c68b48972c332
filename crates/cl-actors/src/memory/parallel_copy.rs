//! Copies host memory on several threads, since one thread is several times slower than the link.
//!
//! Waking a helper takes as long as copying a megabyte. So a copy begins at once, and helpers join it
//! as they wake. They stay awake for a moment, in which the same request's next copy usually comes.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::sync::{Arc, LazyLock};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

/// More threads than this copy no faster.
const MAX_THREADS: usize = 12;

const PIECE: usize = 32 << 10;

/// One more thread is used for every this many bytes.
const BYTES_PER_THREAD: usize = 96 << 10;

/// How long a helper stays awake. With fewer cores than this it does not, since others need them.
const AWAKE: Duration = Duration::from_micros(300);
const CORES_TO_STAY_AWAKE: usize = 8;

/// Bytes that are about to be written.
pub(super) type Room = [MaybeUninit<u8>];

/// # Safety
/// Only initialised bytes are written to the result.
pub(super) unsafe fn as_room(bytes: &mut [u8]) -> &mut Room {
    // SAFETY: the two have one layout, and the bytes stay initialised.
    unsafe { &mut *(&raw mut *bytes as *mut Room) }
}

struct Helpers {
    pool: ThreadPool,
    cores: usize,
    /// When they may fall asleep, in microseconds after `epoch`.
    awake_until: AtomicU64,
    epoch: Instant,
}

static HELPERS: LazyLock<Helpers> = LazyLock::new(|| {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let builder = ThreadPoolBuilder::new()
        .num_threads(cores.clamp(2, MAX_THREADS) - 1)
        .thread_name(|_| "cl-actors-copy".to_owned());
    let pool = builder.build().expect("the operating system grants a few threads");
    Helpers { pool, cores, awake_until: 0.into(), epoch: Instant::now() }
});

impl Helpers {
    /// Has helpers join a copy of so many bytes, or only get ready for one.
    fn call(&'static self, bytes: usize, copying: Option<Arc<Copying>>) {
        if self.cores >= CORES_TO_STAY_AWAKE {
            self.awake_until.store((self.epoch.elapsed() + AWAKE).as_micros() as u64, Relaxed);
        }
        self.start((bytes / BYTES_PER_THREAD - 1).min(self.pool.current_num_threads()), copying);
    }

    /// Waking a thread costs microseconds too, so each helper wakes two more.
    fn start(&'static self, helpers: usize, copying: Option<Arc<Copying>>) {
        let Some(others) = helpers.checked_sub(1) else { return };
        self.pool.spawn(move || {
            self.start(others / 2, copying.clone());
            self.start(others.div_ceil(2), copying.clone());
            copying.into_iter().for_each(|copying| copying.take_pieces());
            self.stay_awake();
        });
    }

    /// Takes the pool's work without sleeping, until there has been no call for a while.
    fn stay_awake(&self) {
        thread_local!(static IS_AWAKE: Cell<bool> = const { Cell::new(false) });
        if !IS_AWAKE.replace(true) {
            while (self.epoch.elapsed().as_micros() as u64) < self.awake_until.load(Relaxed) {
                rayon::yield_now();
            }
            IS_AWAKE.set(false);
        }
    }
}

/// A copy under way. A helper that comes after its end finds no piece, and so touches no memory.
struct Copying {
    from: *const u8,
    to: *mut u8,
    len: usize,
    /// The bytes that threads have taken, and those that they have copied.
    taken: AtomicUsize,
    copied: AtomicUsize,
}

// SAFETY: each piece is one thread's alone, and `copy` keeps the memory borrowed until all are done.
unsafe impl Send for Copying {}
// SAFETY: as above.
unsafe impl Sync for Copying {}

impl Copying {
    fn take_pieces(&self) {
        let starts = std::iter::repeat_with(|| self.taken.fetch_add(PIECE, Relaxed));
        for start in starts.take_while(|&start| start < self.len) {
            let bytes = PIECE.min(self.len - start);
            // SAFETY: see above.
            unsafe { self.to.add(start).copy_from_nonoverlapping(self.from.add(start), bytes) };
            self.copied.fetch_add(bytes, Release);
        }
    }
}

/// Wakes the helpers for a copy of so many bytes that will come soon.
pub(super) fn expect(bytes: usize) {
    if bytes >= 2 * BYTES_PER_THREAD && HELPERS.cores >= CORES_TO_STAY_AWAKE {
        HELPERS.call(bytes, None);
    }
}

/// Writes every byte of `to`, which is as long as `from`.
pub(super) fn copy(from: &[u8], to: &mut Room) {
    let len = from.len();
    if len < 2 * BYTES_PER_THREAD {
        to.write_copy_of_slice(from);
        return;
    }
    let (from, to) = (from.as_ptr(), to[..len].as_mut_ptr().cast());
    let copying = Arc::new(Copying { from, to, len, taken: 0.into(), copied: 0.into() });
    HELPERS.call(len, Some(copying.clone()));
    copying.take_pieces();
    // The others are on their last piece, which takes less time than waking this thread would.
    while copying.copied.load(Acquire) < len {
        std::thread::yield_now();
    }
}
