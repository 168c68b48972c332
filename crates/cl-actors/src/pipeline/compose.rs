//! The ways to make one pipeline of several.

use std::ops::Mul;
use std::sync::Arc;

use super::parcel::Pairs;
use super::{Pipeline, peek};

impl<In: Send + 'static, Out: Send + 'static> Pipeline<In, Out> {
    /// This pipeline, and then `second` on its answer: `second * self`.
    pub fn then<New: Send + 'static>(&self, second: &Pipeline<Out, New>) -> Pipeline<In, New> {
        Pipeline::new(self.stage.then(&second.stage))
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
        Self::new(self.stage.when(Arc::new(move |input| condition(peek(input))), &other.stage))
    }

    /// Carries a value past this pipeline, beside its input and its answer.
    pub fn carrying<Value: Send + 'static>(&self) -> Pipeline<(In, Value), (Out, Value)> {
        Pipeline::new(self.stage.carrying(Pairs::of::<In, Value, Out, Value>()))
    }

    /// Gives the halves of a pair to this pipeline and `other`, and joins their answers.
    pub fn beside<In2: Send + 'static, Out2: Send + 'static>(
        &self,
        other: &Pipeline<In2, Out2>,
    ) -> Pipeline<(In, In2), (Out, Out2)> {
        Pipeline::new(self.stage.beside(&other.stage, Pairs::of::<In, In2, Out, Out2>()))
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
        let twice = Pipeline::inline("fan_out", |input: In| Ok((input.clone(), input)));
        Pipeline::new(twice.stage.weighed(self.stage.weigh()).then(&self.beside(other).stage))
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
        Self::new(self.stage.repeat_until(max_rounds, Arc::new(move |state| done(peek(state)))))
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
