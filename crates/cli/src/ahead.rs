//! Work that threads do ahead of its reader, who gets the results in order.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result};
use parking_lot::{Condvar, Mutex};

/// More threads than this gain nothing, since one at a time reads the file.
const MOST_THREADS: usize = 16;

pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS)
}

/// How far the threads may run ahead: until the results that wait have so many bytes.
pub struct Room<B> {
    pub bytes: usize,
    pub bytes_of: fn(&B) -> usize,
}

/// The results. Dropping it stops the threads, each after its present task.
pub struct Ahead<B>(Arc<Shared<B>>);

struct Shared<B> {
    state: Mutex<State<B>>,
    has_result: Condvar,
    has_room: Condvar,
    room: Room<B>,
}

struct State<B> {
    /// A slot for each task that has begun. A panic is a result too, and goes on in the reader.
    slots: VecDeque<Option<thread::Result<Result<B>>>>,
    taken: usize,
    bytes: usize,
    has_ended: bool,
}

impl<B: Send + 'static> Ahead<B> {
    /// One thread at a time calls `next` for a task, and all call `work` at once. An error of
    /// `next` is the last result.
    pub fn start<A>(
        threads: usize,
        room: Room<B>,
        next: impl FnMut() -> Result<Option<A>> + Send + 'static,
        work: impl Fn(A) -> Result<B> + Send + Sync + 'static,
    ) -> Result<Self> {
        let state = State { slots: VecDeque::new(), taken: 0, bytes: 0, has_ended: false };
        let (has_result, has_room) = Default::default();
        let ahead = Self(Arc::new(Shared { state: Mutex::new(state), has_result, has_room, room }));
        let job = Arc::new((Mutex::new(next), work));
        for _ in 0..threads.max(1) {
            let (shared, job) = (ahead.0.clone(), job.clone());
            thread::Builder::new()
                .name("reader".to_owned())
                .spawn(move || while shared.step(&job.0, &job.1) {})
                .context("cannot start a thread")?;
        }
        Ok(ahead)
    }
}

impl<B> Shared<B> {
    /// Does one task, if there is one.
    fn step<A>(
        &self,
        next: &Mutex<impl FnMut() -> Result<Option<A>>>,
        work: &impl Fn(A) -> Result<B>,
    ) -> bool {
        let mut next = next.lock();
        let mut state = self.state.lock();
        self.has_room.wait_while(&mut state, |own| !own.has_ended && own.bytes >= self.room.bytes);
        if state.has_ended {
            return false;
        }
        drop(state);
        let task = catch_unwind(AssertUnwindSafe(&mut *next)).map(Result::transpose).transpose();
        let mut state = self.state.lock();
        state.has_ended |= !matches!(task, Some(Ok(Ok(_))));
        let Some(task) = task else {
            self.has_result.notify_one();
            return false;
        };
        let number = state.taken + state.slots.len();
        state.slots.push_back(None);
        drop((state, next));

        let result = task.and_then(|task| catch_unwind(AssertUnwindSafe(|| work(task?))));
        let mut state = self.state.lock();
        state.bytes += self.bytes_of(&result);
        let place = number - state.taken;
        state.slots[place] = Some(result);
        if place == 0 {
            self.has_result.notify_one();
        }
        true
    }

    fn bytes_of(&self, result: &thread::Result<Result<B>>) -> usize {
        // Even an empty result takes some room.
        1024 + if let Ok(Ok(result)) = result { (self.room.bytes_of)(result) } else { 0 }
    }
}

impl<B> Iterator for Ahead<B> {
    type Item = Result<B>;

    fn next(&mut self) -> Option<Result<B>> {
        let mut state = self.0.state.lock();
        self.0.has_result.wait_while(&mut state, |own| match own.slots.front() {
            Some(slot) => slot.is_none(),
            None => !own.has_ended,
        });
        let result = state.slots.pop_front()??;
        state.taken += 1;
        state.bytes -= self.0.bytes_of(&result);
        self.0.has_room.notify_one();
        Some(result.unwrap_or_else(|panic| resume_unwind(panic)))
    }
}

impl<B> Drop for Ahead<B> {
    fn drop(&mut self) {
        self.0.state.lock().has_ended = true;
        self.0.has_room.notify_all();
    }
}
