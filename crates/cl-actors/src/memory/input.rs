//! Owned arrays and borrowed slices, as one argument of a job.

use super::{Element, Memory, SMALL_TRANSFER};
use crate::error::Result;
use crate::pipeline::{Borrowing, Reply};

/// What a job's `send` takes: any [`Memory`], a borrowed slice, or a pair of either. A job answers a
/// slice as it answers a `Vec`.
#[expect(private_bounds)]
pub trait Input: Sealed + Sized {
    /// The arrays themselves, or the vectors that slices stand for.
    type Owned;
    /// A [`Reply`], or for slices a [`Borrowing`].
    type Reply<Out: Send + 'static>: Future<Output = Result<Out>> + Send;

    /// Sends arrays with `owned`, and the bytes of slices with `long`. Short slices go to `owned` as
    /// vectors, since that copy costs less than a request of their own for the transfer.
    fn send_by<Out: Send + 'static>(
        self,
        owned: impl FnOnce(Self::Owned) -> Reply<Out>,
        long: impl for<'a> FnOnce(Vec<&'a [u8]>) -> Borrowing<'a, Out>,
    ) -> Self::Reply<Out>;
}

trait Sealed {}

macro_rules! owned {
    ($([$($array:ident),*] $type:ty;)*) => {$(
        impl<$($array: Memory),*> Sealed for $type {}

        impl<$($array: Memory),*> Input for $type {
            type Owned = Self;
            type Reply<Out: Send + 'static> = Reply<Out>;

            fn send_by<Out: Send + 'static>(
                self,
                owned: impl FnOnce(Self) -> Reply<Out>,
                _: impl for<'a> FnOnce(Vec<&'a [u8]>) -> Borrowing<'a, Out>,
            ) -> Reply<Out> {
                owned(self)
            }
        }
    )*};
}

owned! {
    [A] A;
    [A, B] (A, B);
}

macro_rules! borrowed {
    ($([$($element:ident),*] $type:ty => $owned:ty, |$this:ident| $($slice:expr),*;)*) => {$(
        impl<'s, $($element: Element),*> Sealed for $type {}

        impl<'s, $($element: Element),*> Input for $type {
            type Owned = $owned;
            type Reply<Out: Send + 'static> = Borrowing<'s, Out>;

            fn send_by<Out: Send + 'static>(
                self,
                owned: impl FnOnce($owned) -> Reply<Out>,
                long: impl for<'a> FnOnce(Vec<&'a [u8]>) -> Borrowing<'a, Out>,
            ) -> Borrowing<'s, Out> {
                let $this = self;
                let slices: Vec<&[u8]> = vec![$(bytemuck::cast_slice($slice)),*];
                match slices.iter().all(|slice| slice.len() <= SMALL_TRANSFER) {
                    true => Borrowing::new(owned(($($slice.to_vec()),*))),
                    false => long(slices),
                }
            }
        }
    )*};
}

borrowed! {
    [T] &'s [T] => Vec<T>, |slice| slice;
    [T] &'s Vec<T> => Vec<T>, |vector| vector;
    [T, U] (&'s [T], &'s [U]) => (Vec<T>, Vec<U>), |pair| pair.0, pair.1;
}
