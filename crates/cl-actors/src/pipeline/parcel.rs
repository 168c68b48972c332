//! Messages without their types.
//!
//! A [`Pipeline`](super::Pipeline) checks the types and then erases them, so that the runtime is
//! compiled once and not for each pair of ends.

use std::any::Any;

/// A message on its way from stage to stage.
pub(crate) type Parcel = Box<dyn Any + Send>;

const MISMATCH: &str = "a pipeline's types say what each message is";

pub(crate) fn pack<T: Send + 'static>(value: T) -> Parcel {
    Box::new(value)
}

pub(crate) fn unpack<T: 'static>(parcel: Parcel) -> T {
    *parcel.downcast().expect(MISMATCH)
}

pub(crate) fn peek<T: 'static>(message: &dyn Any) -> &T {
    message.downcast_ref().expect(MISMATCH)
}

/// How to take pairs of one type apart, and to make pairs of another.
#[derive(Clone, Copy)]
pub(super) struct Pairs {
    pub halves: fn(&dyn Any) -> [&dyn Any; 2],
    pub split: fn(Parcel) -> [Parcel; 2],
    pub join: fn([Parcel; 2]) -> Parcel,
}

impl Pairs {
    /// From `(A, B)` to `(C, D)`.
    pub fn of<A: Send + 'static, B: Send + 'static, C: Send + 'static, D: Send + 'static>() -> Self
    {
        Self { halves: halves::<A, B>, split: split::<A, B>, join: join::<C, D> }
    }
}

fn halves<A: 'static, B: 'static>(pair: &dyn Any) -> [&dyn Any; 2] {
    let (first, second) = peek::<(A, B)>(pair);
    [first, second]
}

fn split<A: Send + 'static, B: Send + 'static>(pair: Parcel) -> [Parcel; 2] {
    let (first, second) = unpack::<(A, B)>(pair);
    [pack(first), pack(second)]
}

fn join<A: Send + 'static, B: Send + 'static>([first, second]: [Parcel; 2]) -> Parcel {
    pack((unpack::<A>(first), unpack::<B>(second)))
}
