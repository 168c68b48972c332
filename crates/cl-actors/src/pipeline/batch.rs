//! Requests that wait for a busy stage go on together.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;

use super::request::{Progress, Tokens};
use super::{Next, Pipeline, Request, Visit, fresh_id, spawn};
use crate::error::{Error, Result};

/// The most requests in a batch, and the most host memory, unless one request holds more.
const MAX_REQUESTS: usize = 1024;
const MAX_BYTES: usize = 4 << 20;

/// Waking a caller takes longer than its share of a batch, so several threads answer so many each.
const ANSWERS_PER_TASK: usize = 64;

/// Requests, with the host memory that each holds.
type Waiting<In, Out> = VecDeque<(In, usize, Next<Out>)>;

struct Batcher<In, Out> {
    alone: Pipeline<In, Out>,
    together: Pipeline<Vec<In>, Vec<Result<Out>>>,
    name: Arc<str>,
    id: u64,
    /// `None` while nothing is under way.
    waiting: Mutex<Option<Waiting<In, Out>>>,
}

impl<In: Send + 'static, Out: Send + 'static> Pipeline<In, Out> {
    /// Serves a request with this pipeline, at once, if no other is under way. Those that arrive
    /// meanwhile go to `together` as one batch, which answers each in their order.
    ///
    /// A batch is a request of its own, so cancelling one of its members touches no other.
    pub fn batched(&self, name: &str, together: &Pipeline<Vec<In>, Vec<Result<Out>>>) -> Self {
        let (alone, together) = (self.clone(), together.clone());
        let setting = self.0.setting.with(&together.0.setting);
        let batcher = Arc::new(Batcher {
            alone,
            together,
            name: name.into(),
            id: fresh_id(),
            waiting: Mutex::new(None),
        });
        let run = move |input, next| batcher.clone().arrive(input, next);
        Self::new(name, Arc::new(run), self.0.weigh.clone(), setting)
    }
}

/// Sends the next batch off when dropped, whatever became of the work before it.
struct Turn<In: Send + 'static, Out: Send + 'static>(Arc<Batcher<In, Out>>);

impl<In: Send + 'static, Out: Send + 'static> Drop for Turn<In, Out> {
    fn drop(&mut self) {
        let mut waiting = self.0.waiting.lock();
        if waiting.take_if(|waiting| waiting.is_empty()).is_none() {
            let batcher = self.0.clone();
            spawn(async move { batcher.send_waiting() });
        }
    }
}

impl<In: Send + 'static, Out: Send + 'static> Batcher<In, Out> {
    fn arrive(self: Arc<Self>, input: In, next: Next<Out>) {
        let bytes = self.alone.weight_of(&input).unwrap_or(0);
        let mut guard = self.waiting.lock();
        if let Some(waiting) = &mut *guard {
            return waiting.push_back((input, bytes, next));
        }
        *guard = Some(VecDeque::new());
        drop(guard);
        let (alone, turn) = (self.alone.clone(), Turn(self));
        alone.run(input, next.inspect(move || drop(turn)));
    }

    fn send_waiting(self: Arc<Self>) {
        let turn = Turn(self.clone());
        let members: Vec<_> = {
            let mut guard = self.waiting.lock();
            let waiting = guard.get_or_insert_default();
            let totals = waiting
                .iter()
                .take(MAX_REQUESTS)
                .scan(0, |total, (_, bytes, _)| Some(std::mem::replace(total, *total + bytes)));
            let count = totals.take_while(|&before| before < MAX_BYTES).count();
            waiting.drain(..count).collect()
        };
        let (inputs, visits): (Vec<In>, Vec<Visit<Out>>) = members
            .into_iter()
            .filter_map(|(input, _, next)| Some((input, next.visit(&self.name)?)))
            .unzip();
        if inputs.is_empty() {
            return;
        }
        let progress = Arc::new(Progress::new(self.name.clone()));
        let request =
            Request::new(self.id, progress, &self.together.0.setting.homes, None, Tokens::new());
        self.together.run(
            inputs,
            Next::new(Arc::new(request), move |answers, _| {
                drop(turn);
                answer_all(visits, answers);
            }),
        );
    }
}

fn answer_all<Out: Send + 'static>(visits: Vec<Visit<Out>>, answers: Result<Vec<Result<Out>>>) {
    let count = visits.len();
    let fits = |answers: Vec<_>| {
        if answers.len() == count {
            Ok(answers)
        } else {
            Err(Error::invalid(format!("a batch of {count} got {} answers", answers.len())))
        }
    };
    let answers = answers
        .and_then(fits)
        .unwrap_or_else(|error| (0..count).map(|_| Err(error.clone())).collect());
    let mut pairs = visits.into_iter().zip(answers);
    while pairs.len() > ANSWERS_PER_TASK {
        let share: Vec<_> = pairs.by_ref().take(ANSWERS_PER_TASK).collect();
        spawn(async { share.into_iter().for_each(|(visit, answer)| visit.answer(answer)) });
    }
    pairs.for_each(|(visit, answer)| visit.answer(answer));
}
