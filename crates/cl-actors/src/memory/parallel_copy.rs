//! Copies host memory on several threads, since one thread is several times slower than the link.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rayon::{ThreadPool, ThreadPoolBuilder};

/// More threads than this copy no faster.
const MAX_THREADS: usize = 12;

const PIECE: usize = 128 << 10;

/// One more thread is used for every this many pieces.
const PIECES_PER_THREAD: usize = 2;

const LONGEST_SPIN: Duration = Duration::from_micros(200);

static HELPERS: LazyLock<ThreadPool> = LazyLock::new(|| {
    let threads = std::thread::available_parallelism().map_or(1, usize::from).clamp(2, MAX_THREADS);
    let builder = ThreadPoolBuilder::new()
        .num_threads(threads - 1)
        .thread_name(|_| "cl-actors-copy".to_owned());
    builder.build().expect("the operating system grants a few threads")
});

pub(super) fn copy(from: &[u8], to: &mut [u8]) {
    let helpers = (from.len() / (PIECES_PER_THREAD * PIECE)).min(HELPERS.current_num_threads());
    let pieces = Mutex::new(from.chunks(PIECE).zip(to.chunks_mut(PIECE)));
    let work = || {
        std::iter::from_fn(|| pieces.lock().next()).for_each(|(from, to)| to.copy_from_slice(from))
    };
    let working = AtomicUsize::new(helpers);
    HELPERS.in_place_scope(|scope| {
        for _ in 0..helpers {
            scope.spawn(|_| {
                work();
                working.fetch_sub(1, Ordering::Relaxed);
            });
        }
        work();
        // The others are on their last piece, which takes less time than waking this thread would.
        let start = Instant::now();
        while working.load(Ordering::Relaxed) > 0 && start.elapsed() < LONGEST_SPIN {
            std::hint::spin_loop();
        }
    });
}
