//! The ways to make one pipeline of several.

use std::ops::Mul;
use std::sync::Arc;

use parking_lot::Mutex;

use super::{Next, Pipeline, Request, Setting};
use crate::error::{Error, Result, guarded};

impl<In: Send + 'static, Out: Send + 'static> Pipeline<In, Out> {
    /// A pipeline with this one's input, which `run` serves.
    fn wrapped<New: Send + 'static>(
        &self,
        name: String,
        setting: Setting,
        run: impl Fn(In, Next<New>) + Send + Sync + 'static,
    ) -> Pipeline<In, New> {
        Pipeline::new(name, Arc::new(run), self.0.weigh.clone(), setting)
    }

    /// This pipeline, and then `second` on its answer: `second * self`.
    pub fn then<New: Send + 'static>(&self, second: &Pipeline<Out, New>) -> Pipeline<In, New> {
        let name = [second.name(), " * ", self.name()].concat();
        let setting = self.0.setting.with(&second.0.setting);
        let (first, second) = (self.clone(), second.clone());
        self.wrapped(name, setting, move |input, next| {
            let second = second.clone();
            first.run(input, next.after(move |middle, next| second.run(middle, next)));
        })
    }

    /// Turns the answer into a type of your own, in a host stage.
    pub fn map<New: Send + 'static>(
        &self,
        mapper: impl Fn(Out) -> New + Send + Sync + 'static,
    ) -> Pipeline<In, New> {
        self.then(&Pipeline::from_fn("map", move |answer| Ok(mapper(answer))))
    }

    /// Takes a type of your own as the input, which a host stage turns into this pipeline's.
    /// To have it count towards [`Limits::input_bytes`](super::Limits), see [`weighed`](Self::weighed).
    pub fn map_input<New: Send + 'static>(
        &self,
        mapper: impl Fn(New) -> In + Send + Sync + 'static,
    ) -> Pipeline<New, Out> {
        Pipeline::from_fn("map_input", move |input| Ok(mapper(input))).then(self)
    }

    /// Sends each request here if `condition` holds, else to `other`. The condition runs
    /// [`inline`](Self::inline).
    pub fn when(
        &self,
        condition: impl Fn(&In) -> bool + Send + Sync + 'static,
        other: &Self,
    ) -> Self {
        let name = format!("({} | {})", self.name(), other.name());
        let setting = self.0.setting.with(&other.0.setting);
        let (this, other, stage) = (self.clone(), other.clone(), Arc::from("when"));
        self.wrapped(name, setting, move |input, next| match guarded(|| Ok(condition(&input))) {
            Ok(true) => this.run(input, next),
            Ok(false) => other.run(input, next),
            Err(error) => next.answer(Err(error.at(&stage))),
        })
    }

    /// Carries a value past this pipeline, beside its input and its answer.
    pub fn carrying<Value: Send + 'static>(&self) -> Pipeline<(In, Value), (Out, Value)> {
        let (this, weigh) = (self.clone(), self.0.weigh.clone());
        let run = move |(input, value): (In, Value), next: Next<(Out, Value)>| {
            this.run(input, next.after(|answer, next| next.answer(Ok((answer, value)))));
        };
        Pipeline::new(
            self.name(),
            Arc::new(run),
            Arc::new(move |(input, _)| weigh(input)),
            self.0.setting.clone(),
        )
    }

    /// Gives the halves of a pair to this pipeline and `other`, and joins their answers.
    pub fn beside<In2: Send + 'static, Out2: Send + 'static>(
        &self,
        other: &Pipeline<In2, Out2>,
    ) -> Pipeline<(In, In2), (Out, Out2)> {
        let (left, right) = (self.clone(), other.clone());
        let run = move |(first, second): (In, In2), next: Next<(Out, Out2)>| {
            let (to_left, to_right) = Join::split(next);
            left.run(first, to_left);
            right.run(second, to_right);
        };
        let weighs = (self.0.weigh.clone(), other.0.weigh.clone());
        Pipeline::new(
            format!("({}, {})", self.name(), other.name()),
            Arc::new(run),
            Arc::new(move |(first, second)| weighs.0(first) + weighs.1(second)),
            self.0.setting.with(&other.0.setting),
        )
    }

    /// Gives the input to both this pipeline and `other`, and joins their answers. The input is
    /// cloned [`inline`](Self::inline), which for a [`SharedMemRef`](crate::SharedMemRef) copies nothing.
    pub fn fan_out<Out2: Send + 'static>(
        &self,
        other: &Pipeline<In, Out2>,
    ) -> Pipeline<In, (Out, Out2)>
    where
        In: Clone,
    {
        let weigh = self.0.weigh.clone();
        Pipeline::inline("fan_out", |input: In| Ok((input.clone(), input)))
            .weighed(move |input| weigh(input))
            .then(&self.beside(other))
    }
}

impl<T: Send + 'static> Pipeline<T, T> {
    /// Feeds this pipeline its own answer until `done` holds for it, at least once. It is an error
    /// if `done` does not hold after `max_rounds`.
    ///
    /// Device memory in `T` stays on the device. `done` runs as a host stage, and decides from the
    /// parts of `T` that are on the host.
    pub fn repeat_until(
        &self,
        max_rounds: usize,
        done: impl Fn(&T) -> bool + Send + Sync + 'static,
    ) -> Self {
        let round =
            self.then(&Pipeline::from_fn("repeat_until", move |state| Ok((done(&state), state))));
        self.wrapped(
            format!("repeat({})", self.name()),
            self.0.setting.clone(),
            move |state, next| {
                repeat(round.clone(), (1, max_rounds), state, next);
            },
        )
    }
}

fn repeat<T: Send + 'static>(
    round: Pipeline<T, (bool, T)>,
    (count, max): (usize, usize),
    state: T,
    next: Next<T>,
) {
    round.clone().run(
        state,
        next.after(move |(done, state), next| {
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
struct Join<A, B> {
    left: Option<Result<A>>,
    right: Option<Result<B>>,
    next: Option<Next<(A, B)>>,
}

impl<A: Send + 'static, B: Send + 'static> Join<A, B> {
    fn split(next: Next<(A, B)>) -> (Next<A>, Next<B>) {
        let request = next.request().clone();
        let join = Arc::new(Mutex::new(Self { left: None, right: None, next: Some(next) }));
        let left = Self::branch(join.clone(), request.clone(), |join| &mut join.left);
        (left, Self::branch(join, request, |join| &mut join.right))
    }

    fn branch<T: 'static>(
        join: Arc<Mutex<Self>>,
        request: Arc<Request>,
        slot: fn(&mut Self) -> &mut Option<Result<T>>,
    ) -> Next<T> {
        Next::new(request, move |result, request| {
            drop(request);
            let mut join = join.lock();
            *slot(&mut join) = Some(result);
            if join.left.is_some()
                && join.right.is_some()
                && let (Some(left), Some(right), Some(next)) =
                    (join.left.take(), join.right.take(), join.next.take())
            {
                drop(join);
                next.answer(left.and_then(|left| Ok((left, right?))));
            }
        })
    }
}

macro_rules! multiply {
    ($($second:ty, $first:ty;)*) => {$(
        impl<In: Send + 'static, Middle: Send + 'static, Out: Send + 'static> Mul<$first> for $second {
            type Output = Pipeline<In, Out>;

            /// `second * first` runs `first`, then `second`.
            fn mul(self, first: $first) -> Pipeline<In, Out> {
                first.then(&self)
            }
        }
    )*};
}

multiply! {
    Pipeline<Middle, Out>, Pipeline<In, Middle>;
    Pipeline<Middle, Out>, &Pipeline<In, Middle>;
    &Pipeline<Middle, Out>, Pipeline<In, Middle>;
    &Pipeline<Middle, Out>, &Pipeline<In, Middle>;
}
