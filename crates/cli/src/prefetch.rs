//! Runs tasks on threads ahead of a consumer, who gets the results in the tasks' order.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::thread;

use anyhow::{Context, Result};
use parking_lot::{Condvar, Mutex};

/// More threads than this gain nothing, since only one of them reads the file at a time.
const MOST_THREADS: usize = 16;

pub fn cores() -> usize {
    thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS)
}

/// How far the threads may run ahead. They pause while the unconsumed results have `bytes` bytes.
pub struct Backlog<B> {
    pub bytes: usize,
    pub bytes_of: fn(&B) -> usize,
}

/// An iterator over the results. Dropping it stops each thread after its present task.
pub struct Prefetch<B>(Arc<Queue<B>>);

struct Queue<B> {
    state: Mutex<State<B>>,
    has_result: Condvar,
    has_room: Condvar,
    backlog: Backlog<B>,
}

struct State<B> {
    /// A slot for each task that has begun. A task's panic is stored, and resumed in the consumer.
    slots: VecDeque<Option<thread::Result<Result<B>>>>,
    taken: usize,
    bytes: usize,
    has_ended: bool,
}

impl<B: Send + 'static> Prefetch<B> {
    /// The threads take turns to call `next` for a task, and call `work` on their tasks in
    /// parallel. An error from `next` is the last result.
    pub fn start<A>(
        threads: usize,
        backlog: Backlog<B>,
        next: impl FnMut() -> Result<Option<A>> + Send + 'static,
        work: impl Fn(A) -> Result<B> + Send + Sync + 'static,
    ) -> Result<Self> {
        let state = State { slots: VecDeque::new(), taken: 0, bytes: 0, has_ended: false };
        let (has_result, has_room) = Default::default();
        let prefetch =
            Self(Arc::new(Queue { state: Mutex::new(state), has_result, has_room, backlog }));
        let job = Arc::new((Mutex::new(next), work));
        for _ in 0..threads.max(1) {
            let (queue, job) = (prefetch.0.clone(), job.clone());
            thread::Builder::new()
                .name("reader".to_owned())
                .spawn(move || while queue.step(&job.0, &job.1) {})
                .context("cannot start a thread")?;
        }
        Ok(prefetch)
    }
}

impl<B> Queue<B> {
    /// Does the next task. Returns `false` when no task is left.
    fn step<A>(
        &self,
        next: &Mutex<impl FnMut() -> Result<Option<A>>>,
        work: &impl Fn(A) -> Result<B>,
    ) -> bool {
        let mut next = next.lock();
        let mut state = self.state.lock();
        self.has_room
            .wait_while(&mut state, |own| !own.has_ended && own.bytes >= self.backlog.bytes);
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
        let slot = number - state.taken;
        state.slots[slot] = Some(result);
        if slot == 0 {
            self.has_result.notify_one();
        }
        true
    }

    fn bytes_of(&self, result: &thread::Result<Result<B>>) -> usize {
        // An empty result counts too, so that the queue stays bounded.
        1024 + if let Ok(Ok(result)) = result { (self.backlog.bytes_of)(result) } else { 0 }
    }
}

impl<B> Iterator for Prefetch<B> {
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

impl<B> Drop for Prefetch<B> {
    fn drop(&mut self) {
        self.0.state.lock().has_ended = true;
        self.0.has_room.notify_all();
    }
}
