//! Owned arrays and borrowed slices, as one argument of a job.

use super::{CallArrays, Element, Memory, SMALL_TRANSFER};
use crate::error::Result;
use crate::pipeline::{Borrowing, Reply};

/// What a job's `send` takes: any [`Memory`], a borrowed slice, or a pair of these. A job answers a
/// slice as it answers a `Vec`.
#[expect(private_bounds)]
pub trait Input: Sealed + Sized {
    /// The arrays themselves, or the vectors that slices stand for.
    type Owned;
    /// A [`Reply`], or for slices a [`Borrowing`].
    type Reply<Out: Send + 'static>: Future<Output = Result<Out>> + Send;

    /// The number of elements in its arrays.
    fn element_count(&self) -> usize;

    /// Sends its arrays with `long` if there is a long slice among them. Otherwise they go to `owned`,
    /// and short slices as vectors.
    fn send_by<Out: Send + 'static>(
        self,
        owned: impl FnOnce(Self::Owned) -> Reply<Out>,
        long: impl for<'a> FnOnce(CallArrays<'a>) -> Borrowing<'a, Out>,
    ) -> Self::Reply<Out>;
}

trait Sealed {}

macro_rules! owned {
    ($([$($array:ident),*] $type:ty, |$this:ident| $count:expr;)*) => {$(
        impl<$($array: Memory),*> Sealed for $type {}

        impl<$($array: Memory),*> Input for $type {
            type Owned = Self;
            type Reply<Out: Send + 'static> = Reply<Out>;

            fn element_count(&self) -> usize {
                let $this = self;
                $count
            }

            fn send_by<Out: Send + 'static>(
                self,
                owned: impl FnOnce(Self) -> Reply<Out>,
                _: impl for<'a> FnOnce(CallArrays<'a>) -> Borrowing<'a, Out>,
            ) -> Reply<Out> {
                owned(self)
            }
        }
    )*};
}

owned! {
    [A] A, |array| array.len();
    [A, B] (A, B), |pair| pair.0.len() + pair.1.len();
}

/// One array or slice of an input that has slices.
trait Part<'a> {
    type Owned;

    fn is_long_slice(&self) -> bool;
    fn into_owned(self) -> Self::Owned;
    fn add_to(self, arrays: &mut CallArrays<'a>);
}

impl<M: Memory> Part<'_> for M {
    type Owned = M;

    fn is_long_slice(&self) -> bool {
        false
    }

    fn into_owned(self) -> M {
        self
    }

    fn add_to(self, arrays: &mut CallArrays) {
        arrays.push(self);
    }
}

impl<'a, T: Element> Part<'a> for &'a [T] {
    type Owned = Vec<T>;

    fn is_long_slice(&self) -> bool {
        size_of_val(*self) > SMALL_TRANSFER
    }

    fn into_owned(self) -> Vec<T> {
        self.to_vec()
    }

    fn add_to(self, arrays: &mut CallArrays<'a>) {
        arrays.push_slice(self);
    }
}

macro_rules! borrowed {
    ($([$($generics:tt)*] $type:ty => $owned:ty, |$this:ident| $($part:expr),*;)*) => {$(
        impl<'s, $($generics)*> Sealed for $type {}

        impl<'s, $($generics)*> Input for $type {
            type Owned = $owned;
            type Reply<Out: Send + 'static> = Borrowing<'s, Out>;

            fn element_count(&self) -> usize {
                let $this = self;
                0 $(+ $part.len())*
            }

            fn send_by<Out: Send + 'static>(
                self,
                owned: impl FnOnce($owned) -> Reply<Out>,
                long: impl for<'a> FnOnce(CallArrays<'a>) -> Borrowing<'a, Out>,
            ) -> Borrowing<'s, Out> {
                let $this = self;
                if !($(Part::is_long_slice(&$part))||*) {
                    return Borrowing::new(owned(($(Part::into_owned($part)),*)));
                }
                let mut arrays = CallArrays::default();
                $(Part::add_to($part, &mut arrays);)*
                long(arrays)
            }
        }
    )*};
}

borrowed! {
    [T: Element] &'s [T] => Vec<T>, |slice| slice;
    [T: Element] &'s Vec<T> => Vec<T>, |vector| vector.as_slice();
    [T: Element, U: Element] (&'s [T], &'s [U]) => (Vec<T>, Vec<U>), |pair| pair.0, pair.1;
    [T: Element, B: Memory] (&'s [T], B) => (Vec<T>, B), |pair| pair.0, pair.1;
    [A: Memory, U: Element] (A, &'s [U]) => (A, Vec<U>), |pair| pair.0, pair.1;
}
