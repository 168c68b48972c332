//! Batches the requests that wait for a busy stage.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use parking_lot::Mutex;

use super::request::{Progress, Tokens};
use super::setting::SIZE_CLASSES;
use super::threads::spawn;
use super::{Next, Parcel, Pipeline, RequestState, Stage, Visit, fresh_id, pack, unpack};
use crate::error::{Error, Result};

/// The most requests in a batch, and the most host memory, unless one request holds more.
const MAX_REQUESTS: usize = 1 << (SIZE_CLASSES - 1);
const MAX_BYTES: usize = 2 << 20;

/// A batch that is full gains nothing by waiting. So many go at once, and their copies overlap.
const MAX_UNDER_WAY: usize = 4;

/// Waking a caller costs more than computing its part of a batch, so the answers are split among
/// threads, this many for each.
const ANSWERS_PER_TASK: usize = 64;

/// A request, with the host memory that it holds.
type Member = (Parcel, usize, Next);

#[derive(Default)]
struct Waiting {
    requests: VecDeque<Member>,
    /// The host memory that they hold.
    bytes: usize,
    /// The batches that are under way or about to be, a lone request included.
    under_way: usize,
}

type Gather = fn(Vec<Parcel>) -> Parcel;
type Scatter = fn(Parcel) -> Vec<Result<Parcel>>;

struct Batcher {
    alone: Stage,
    together: Stage,
    /// The functions that join requests into the input of `together`, and split its answer.
    gather: Gather,
    scatter: Scatter,
    name: Arc<str>,
    id: u64,
    waiting: Mutex<Waiting>,
}

impl<In: Send + 'static, Out: Send + 'static> Pipeline<In, Out> {
    /// Serves a request with this pipeline, at once, if no other is under way. Those that arrive
    /// meanwhile go to `together` as one batch, which answers each in their order.
    ///
    /// A batch is a request of its own, so cancelling one of its members touches no other. If either
    /// pipeline has [state](crate::State), which requests use one at a time, there are no batches.
    pub fn batched(&self, name: &str, together: &Pipeline<Vec<In>, Vec<Result<Out>>>) -> Self {
        if !self.stage.setting().with(together.stage.setting()).resources.is_empty() {
            return self.clone();
        }
        let gather: Gather = |inputs| pack(inputs.into_iter().map(unpack).collect::<Vec<In>>());
        let scatter: Scatter = |answers| {
            unpack::<Vec<Result<Out>>>(answers).into_iter().map(|answer| answer.map(pack)).collect()
        };
        Self::new(batched(name, [&self.stage, &together.stage], gather, scatter))
    }
}

fn batched(name: &str, [alone, together]: [&Stage; 2], gather: Gather, scatter: Scatter) -> Stage {
    let batcher = Arc::new(Batcher {
        alone: alone.clone(),
        together: together.clone(),
        gather,
        scatter,
        name: name.into(),
        id: fresh_id(),
        waiting: Mutex::default(),
    });
    let setting = alone.setting().with(together.setting());
    alone.wrapped(name, setting, move |input, next| batcher.clone().arrive(input, next))
}

/// Starts the next batch when dropped, even if the previous one failed or panicked.
struct InFlight(Arc<Batcher>);

impl Drop for InFlight {
    fn drop(&mut self) {
        let mut waiting = self.0.waiting.lock();
        waiting.under_way -= 1;
        self.0.start_if_due(&mut waiting);
    }
}

impl Batcher {
    fn count(&self, requests: usize) {
        if let Some(counts) = &self.together.setting().batches {
            counts.by_size[requests.next_power_of_two().ilog2() as usize].fetch_add(1, Relaxed);
            counts.requests.fetch_add(requests as u64, Relaxed);
        }
    }

    fn arrive(self: Arc<Self>, input: Parcel, next: Next) {
        let bytes = self.alone.weight_of(&*input).unwrap_or(0);
        let mut waiting = self.waiting.lock();
        if waiting.under_way > 0 {
            waiting.requests.push_back((input, bytes, next));
            waiting.bytes += bytes;
            return self.start_if_due(&mut waiting);
        }
        waiting.under_way = 1;
        drop(waiting);
        self.count(1);
        let (alone, in_flight) = (self.alone.clone(), InFlight(self));
        alone.run(input, next.inspect(move || drop(in_flight)));
    }

    /// Starts a batch of the oldest requests, if nothing is under way or they fill one.
    fn start_if_due(self: &Arc<Self>, waiting: &mut Waiting) {
        let is_full = waiting.bytes >= MAX_BYTES && waiting.under_way < MAX_UNDER_WAY;
        if waiting.requests.is_empty() || !(waiting.under_way == 0 || is_full) {
            return;
        }
        let (mut members, mut bytes) = (Vec::new(), 0);
        while members.len() < MAX_REQUESTS
            && bytes < MAX_BYTES
            && let Some(member) = waiting.requests.pop_front()
        {
            bytes += member.1;
            members.push(member);
        }
        waiting.bytes -= bytes;
        waiting.under_way += 1;
        let batcher = self.clone();
        spawn(async move { batcher.send_together(members) });
    }

    fn send_together(self: Arc<Self>, members: Vec<Member>) {
        let in_flight = InFlight(self.clone());
        let (inputs, visits): (Vec<Parcel>, Vec<Visit>) = members
            .into_iter()
            .filter_map(|(input, _, next)| Some((input, next.visit(&self.name)?)))
            .unzip();
        if inputs.is_empty() {
            return;
        }
        self.count(inputs.len());
        let progress = Arc::new(Progress::new(self.name.clone()));
        let request = RequestState::new(
            self.id,
            progress,
            &self.together.setting().systems,
            None,
            Tokens::new(),
        );
        let scatter = self.scatter;
        self.together.run(
            (self.gather)(inputs),
            Next::new(Arc::new(request), move |answers, _| {
                drop(in_flight);
                answer_all(visits, answers.map(scatter));
            }),
        );
    }
}

fn answer_all(visits: Vec<Visit>, answers: Result<Vec<Result<Parcel>>>) {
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
