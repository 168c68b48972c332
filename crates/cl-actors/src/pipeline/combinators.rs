//! How a request passes through the compositions of `compose.rs`.

use std::any::Any;
use std::sync::Arc;

use parking_lot::Mutex;

use super::parcel::Pairs;
use super::{Next, Parcel, RequestState, Setting, Stage, host, pack, unpack};
use crate::error::{Error, Result, guarded};

type Condition = Arc<dyn Fn(&dyn Any) -> bool + Send + Sync>;

impl Stage {
    /// Makes a stage that takes the same input as this one and is implemented by `run`.
    pub(super) fn wrapped(
        &self,
        name: &str,
        setting: Setting,
        run: impl Fn(Parcel, Next) + Send + Sync + 'static,
    ) -> Self {
        Self::new(name.into(), Arc::new(run), self.weigh(), setting)
    }

    pub(super) fn when(&self, condition: Condition, other: &Self) -> Self {
        let name = format!("({} | {})", self.name(), other.name());
        let mut setting = self.setting().with(other.setting());
        setting.resources.visits =
            self.setting().resources.visits.max(other.setting().resources.visits);
        let (this, other, stage) = (self.clone(), other.clone(), Arc::from("when"));
        self.wrapped(&name, setting, move |input, next| match guarded(|| Ok(condition(&*input))) {
            Ok(true) => this.run(input, next),
            Ok(false) => other.run(input, next),
            Err(error) => next.answer(Err(error.at(&stage))),
        })
    }

    pub(super) fn carrying(&self, Pairs { halves, split, join }: Pairs) -> Self {
        let (this, weigh) = (self.clone(), self.weigh());
        let run = move |pair, next: Next| {
            let [input, value] = split(pair);
            this.run(input, next.after(move |answer, next| next.answer(Ok(join([answer, value])))));
        };
        let weigh = Arc::new(move |pair: &dyn Any| weigh(halves(pair)[0]));
        Self::new(self.name().into(), Arc::new(run), weigh, self.setting().clone())
    }

    pub(super) fn beside(&self, other: &Self, Pairs { halves, split, join }: Pairs) -> Self {
        let (left, right) = (self.clone(), other.clone());
        let run = move |pair, next: Next| {
            let ([first, second], [to_left, to_right]) = (split(pair), Join::split(next, join));
            left.run(first, to_left);
            right.run(second, to_right);
        };
        let weighs = [self.weigh(), other.weigh()];
        let weigh = move |pair: &dyn Any| {
            weighs.iter().zip(halves(pair)).map(|(weigh, half)| weigh(half)).sum()
        };
        let name = format!("({}, {})", self.name(), other.name());
        Self::new(name.into(), Arc::new(run), Arc::new(weigh), self.setting().with(other.setting()))
    }

    pub(super) fn repeat_until(&self, max_rounds: usize, done: Condition) -> Self {
        let judge = move |state: Parcel| Ok(pack((done(&*state), state)));
        let round = self.then(&host::blocking("repeat_until", Arc::new(judge)));
        let name = format!("repeat({})", self.name());
        let mut setting = self.setting().clone();
        // No round is known to be the last.
        setting.resources.visits = setting.resources.visits.saturating_mul(usize::MAX);
        self.wrapped(&name, setting, move |state, next| {
            repeat(round.clone(), (1, max_rounds), state, next);
        })
    }
}

/// A round answers with whether it is the last, and the state.
fn repeat(round: Stage, (count, max): (usize, usize), state: Parcel, next: Next) {
    round.clone().run(
        state,
        next.after(move |judged, next| {
            let (done, state) = unpack::<(bool, Parcel)>(judged);
            if done {
                next.answer(Ok(state));
            } else if count < max {
                repeat(round, (count + 1, max), state, next);
            } else {
                drop(state);
                let error =
                    Error::invalid(format!("the condition did not hold after {count} rounds"));
                next.answer(Err(error.at(&"repeat_until".into())));
            }
        }),
    );
}

/// Two branches of one request. Whichever ends last answers; if both fail, the left error wins.
struct Join {
    answers: [Option<Result<Parcel>>; 2],
    next: Option<Next>,
    pair: fn([Parcel; 2]) -> Parcel,
}

impl Join {
    fn split(next: Next, pair: fn([Parcel; 2]) -> Parcel) -> [Next; 2] {
        let request = next.request().clone();
        let join = Arc::new(Mutex::new(Self { answers: [None, None], next: Some(next), pair }));
        [Self::branch(join.clone(), request.clone(), 0), Self::branch(join, request, 1)]
    }

    fn branch(join: Arc<Mutex<Self>>, request: Arc<RequestState>, side: usize) -> Next {
        Next::new(request, move |result, request| {
            drop(request);
            let mut join = join.lock();
            join.answers[side] = Some(result);
            if join.answers.iter().all(Option::is_some)
                && let ([Some(left), Some(right)], Some(next)) =
                    (std::mem::take(&mut join.answers), join.next.take())
            {
                let pair = join.pair;
                drop(join);
                next.answer(left.and_then(|left| Ok(pair([left, right?]))));
            }
        })
    }
}
