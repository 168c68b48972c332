//! Copies host memory on several threads, since one thread is several times slower than the link.
//!
//! Waking a helper takes as long as copying a megabyte. So a short copy uses only the helpers that are
//! awake, and they stay awake for a moment, in which the same request's next copy usually comes.

use std::cell::Cell;
use std::mem::MaybeUninit;
use std::sync::LazyLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// More threads than this copy no faster.
const MAX_THREADS: usize = 12;

const PIECE: usize = 64 << 10;

/// One more thread is used for every this many bytes.
const BYTES_PER_THREAD: usize = 128 << 10;

/// From this size on, a copy is worth the wait for helpers that sleep.
const WORTH_WAKING: usize = 4 << 20;

/// How long a helper stays awake, and how long a copy polls for the helpers' end.
const LONGEST_SPIN: Duration = Duration::from_micros(500);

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
    awake: AtomicUsize,
    /// When they may fall asleep, in microseconds after `epoch`.
    awake_until: AtomicU64,
    epoch: Instant,
}

static HELPERS: LazyLock<Helpers> = LazyLock::new(|| {
    let threads = cores().clamp(2, MAX_THREADS);
    let builder = ThreadPoolBuilder::new()
        .num_threads(threads - 1)
        .thread_name(|_| "cl-actors-copy".to_owned());
    let pool = builder.build().expect("the operating system grants a few threads");
    Helpers { pool, awake: 0.into(), awake_until: 0.into(), epoch: Instant::now() }
});

fn cores() -> usize {
    static CORES: LazyLock<usize> =
        LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from));
    *CORES
}

impl Helpers {
    fn micros_in(&self, later: Duration) -> u64 {
        (self.epoch.elapsed() + later).as_micros() as u64
    }

    /// Takes the pool's work without sleeping, until no copy has been expected for a while.
    fn stay_awake(&self) {
        thread_local!(static IS_AWAKE: Cell<bool> = const { Cell::new(false) });
        if IS_AWAKE.replace(true) {
            return;
        }
        self.awake.fetch_add(1, Relaxed);
        while self.micros_in(Duration::ZERO) < self.awake_until.load(Relaxed) {
            rayon::yield_now();
        }
        self.awake.fetch_sub(1, Relaxed);
        IS_AWAKE.set(false);
    }
}

/// Has helpers get ready for a copy of so many bytes. They leave half of the cores to other threads.
pub(super) fn expect(bytes: usize) {
    let wanted = (bytes / BYTES_PER_THREAD).min(cores() / 2).min(MAX_THREADS).saturating_sub(1);
    if wanted > 0 {
        HELPERS.awake_until.store(HELPERS.micros_in(LONGEST_SPIN), Relaxed);
        for _ in HELPERS.awake.load(Relaxed)..wanted {
            HELPERS.pool.spawn(|| HELPERS.stay_awake());
        }
    }
}

/// Writes every byte of `to`, which is as long as `from`.
pub(super) fn copy(from: &[u8], to: &mut Room) {
    assert_eq!(from.len(), to.len());
    if from.len() < 2 * BYTES_PER_THREAD {
        to.write_copy_of_slice(from);
        return;
    }
    let ready = match from.len() {
        WORTH_WAKING.. => HELPERS.pool.current_num_threads(),
        _ => HELPERS.awake.load(Relaxed),
    };
    let helpers = (from.len() / BYTES_PER_THREAD - 1).min(ready);
    let pieces = Mutex::new(from.chunks(PIECE).zip(to.chunks_mut(PIECE)));
    let work = || {
        for (from, to) in std::iter::from_fn(|| pieces.lock().next()) {
            to.write_copy_of_slice(from);
        }
    };
    let working = AtomicUsize::new(helpers);
    HELPERS.pool.in_place_scope(|scope| {
        for _ in 0..helpers {
            scope.spawn(|_| {
                work();
                working.fetch_sub(1, Relaxed);
            });
        }
        expect(from.len());
        work();
        // The others are on their last piece, which takes less time than waking this thread would.
        let start = Instant::now();
        while working.load(Relaxed) > 0 && start.elapsed() < LONGEST_SPIN {
            std::hint::spin_loop();
        }
    });
}
