//! Messages and replies as lists of parts, for the compiler and at run time.

use std::any::Any;

use crate::memory::{Element, Image, MemRef, PinnedVec, Pixel, SharedMemRef};
use crate::pipeline::{Parcel, unpack};

/// What a kernel actor takes: one array, one image, one number, or a tuple of up to eight parts of any types.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a message for a kernel actor",
    note = "a message is an array, a number or a tuple; write `({Self},)`, or use `map_input` for a type of your own"
)]
#[expect(private_bounds)]
pub trait Message: Split + Send + 'static {
    /// The parts, as a tuple.
    type Parts;
}

/// Takes a message apart. It is private, so that a kernel gets the very parts that its closures saw.
pub(super) trait Split {
    fn into_parts(self) -> Vec<Parcel>;

    fn part(&self, index: usize) -> &dyn Any;
}

macro_rules! single {
    ($([$($generics:tt)*] $type:ty),*) => {$(
        impl<$($generics)*> Message for $type {
            type Parts = (Self,);
        }

        impl<$($generics)*> Split for $type {
            fn into_parts(self) -> Vec<Parcel> {
                vec![Box::new(self)]
            }

            fn part(&self, _: usize) -> &dyn Any {
                self
            }
        }
    )*};
}

single! {
    [T: Element] Vec<T>, [T: Element] PinnedVec<T>, [T: Element] MemRef<T>, [T: Element] SharedMemRef<T>,
    [P: Pixel, const D: usize] Image<P, D>,
    [] u8, [] i8, [] u16, [] i16, [] u32, [] i32, [] u64, [] i64, [] usize, [] f32, [] f64
}

/// The parts of a message that no argument has taken yet.
#[diagnostic::on_unimplemented(
    message = "this argument takes a part of the message, but none is left",
    note = "each of input, input_kept, in_out, scalar_sent, carry and skip takes the message's next part"
)]
pub trait Remaining {
    type First: Send + 'static;
    type Rest;
}

#[diagnostic::on_unimplemented(
    message = "the message's parts `{Self}` are not used",
    note = "give each an argument, `carry` it into the reply, or `skip` it"
)]
pub trait AllUsed {}

impl AllUsed for () {}

/// Marks a [`Declaration`](super::Declaration) that has no range yet.
#[derive(Debug)]
pub struct NoRange;

/// Marks one that has its range.
#[derive(Debug)]
pub struct WithRange;

#[diagnostic::on_unimplemented(
    message = "the kernel has no range",
    note = "call `range` or `try_range` before `spawn`"
)]
pub trait HasRange {}

impl HasRange for WithRange {}

/// The parts of a reply so far.
#[diagnostic::on_unimplemented(message = "a reply has at most eight parts")]
pub trait Append<T> {
    type Longer;
}

/// All parts of a reply. A reply of one part is that part, and not a tuple.
pub trait Assemble {
    type Reply: Send + 'static;

    fn assemble(parts: Vec<Parcel>) -> Self::Reply;
}

macro_rules! tuples {
    ($(($($name:ident $index:tt),*))*) => {$(
        #[allow(unused_variables, unused_mut, unused_parens, clippy::unused_unit, clippy::double_parens)]
        const _: () = {
            impl<$($name: Send + 'static),*> Message for ($($name,)*) {
                type Parts = Self;
            }

            impl<$($name: Send + 'static),*> Split for ($($name,)*) {
                fn into_parts(self) -> Vec<Parcel> {
                    vec![$(Box::new(self.$index)),*]
                }

                fn part(&self, index: usize) -> &dyn Any {
                    let parts: &[&dyn Any] = &[$(&self.$index),*];
                    parts[index]
                }
            }

            impl<$($name: Send + 'static),*> Assemble for ($($name,)*) {
                type Reply = ($($name),*);

                fn assemble(parts: Vec<Parcel>) -> Self::Reply {
                    let mut parts = parts.into_iter();
                    ($(unpack::<$name>(parts.next().expect("the declaration has made each part"))),*)
                }
            }
        };
    )*};
}

tuples! {
    ()
    (A 0)
    (A 0, B 1)
    (A 0, B 1, C 2)
    (A 0, B 1, C 2, D 3)
    (A 0, B 1, C 2, D 3, E 4)
    (A 0, B 1, C 2, D 3, E 4, F 5)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6)
    (A 0, B 1, C 2, D 3, E 4, F 5, G 6, H 7)
}

macro_rules! lists {
    () => {};
    ($first:ident $($name:ident)*) => {
        impl<$first: Send + 'static, $($name),*> Remaining for ($first, $($name,)*) {
            type First = $first;
            type Rest = ($($name,)*);
        }

        impl<$first, $($name),*> Append<$first> for ($($name,)*) {
            type Longer = ($($name,)* $first,);
        }

        lists!($($name)*);
    };
}

lists!(A B C D E F G H);
