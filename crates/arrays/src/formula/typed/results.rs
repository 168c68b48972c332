//! A formula's results, and the forms in which a call can get them.

use std::vec::IntoIter;

use cl_actors::{AnyArray, ArrayKind, MemRef, Memory, PinnedVec, SharedMemRef};

use super::building::Handle;
use super::elements::Element;
use super::expr::{Array, Scalar};

/// Where [`send`](super::FormulaJob::send) leaves a call's results.
pub trait Side {
    /// The form of an array there.
    type Array<T: Element>: Answers<Array<T>>;
    /// The form of a scalar there.
    type Scalar<T: Element>: Answers<Scalar<T>>;
    /// This side if it is decided, and else `Other`.
    type Or<Other: Side>: Side;
}

macro_rules! sides {
    ($($side:ident: $array:ty, $scalar:ty, $or:ty;)*) => {$(
        pub enum $side {}

        impl Side for $side {
            type Array<T: Element> = $array;
            type Scalar<T: Element> = $scalar;
            type Or<Other: Side> = $or;
        }
    )*};
}

sides! {
    OnHost: Vec<T>, T, Self;
    Pinned: PinnedVec<T>, T, Self;
    OnDevice: MemRef<T>, MemRef<T>, Self;
    Undecided: Vec<T>, T, Other;
}

/// What a formula's closure can give: an [`Array`] or a [`Scalar`], or a tuple of those.
pub trait Results: Sized + 'static {
    /// Their forms on one side.
    type On<S: Side>: Answers<Self>;

    #[doc(hidden)]
    fn add_to(self, handles: &mut Vec<Handle>);
}

impl<T: Element> Results for Array<T> {
    type On<S: Side> = S::Array<T>;

    fn add_to(self, handles: &mut Vec<Handle>) {
        handles.push(self.handle);
    }
}

impl<T: Element> Results for Scalar<T> {
    type On<S: Side> = S::Scalar<T>;

    fn add_to(self, handles: &mut Vec<Handle>) {
        handles.push(self.handle);
    }
}

/// The forms in which a call can get a formula's results `Out`. They are those of
/// [`Arguments`](super::Arguments).
#[diagnostic::on_unimplemented(message = "the formula's result `{Out}` cannot be a `{Self}`")]
pub trait Answers<Out>: Sized + Send + 'static {
    #[doc(hidden)]
    fn add_kinds(kinds: &mut Vec<ArrayKind>);

    #[doc(hidden)]
    fn take(results: &mut IntoIter<AnyArray>) -> Self;
}

fn next<M: Memory>(results: &mut IntoIter<AnyArray>) -> M {
    let next = results.next().and_then(|result| result.into_typed().ok());
    next.expect("each result has the form that was asked for")
}

macro_rules! arrays {
    ($($result:ident: $($form:ident)*;)*) => {$($(
        impl<T: Element> Answers<$result<T>> for $form<T> {
            fn add_kinds(kinds: &mut Vec<ArrayKind>) {
                kinds.push(ArrayKind::of::<Self>());
            }

            fn take(results: &mut IntoIter<AnyArray>) -> Self {
                next(results)
            }
        }
    )*)*};
}

arrays! {
    Array: Vec PinnedVec MemRef SharedMemRef;
    Scalar: MemRef SharedMemRef;
}

impl<T: Element> Answers<Scalar<T>> for T {
    fn add_kinds(kinds: &mut Vec<ArrayKind>) {
        kinds.push(ArrayKind::of::<Vec<T>>());
    }

    fn take(results: &mut IntoIter<AnyArray>) -> Self {
        next::<Vec<T>>(results)[0]
    }
}

macro_rules! tuples {
    ($last_result:ident $last_answer:ident) => {};
    ($($result:ident $answer:ident),*) => {
        #[expect(non_snake_case)]
        impl<$($result: Results),*> Results for ($($result,)*) {
            type On<S: Side> = ($($result::On<S>,)*);

            fn add_to(self, handles: &mut Vec<Handle>) {
                let ($($result,)*) = self;
                $($result.add_to(handles);)*
            }
        }

        impl<$($result, $answer: Answers<$result>),*> Answers<($($result,)*)> for ($($answer,)*) {
            fn add_kinds(kinds: &mut Vec<ArrayKind>) {
                $($answer::add_kinds(kinds);)*
            }

            fn take(results: &mut IntoIter<AnyArray>) -> Self {
                ($($answer::take(results),)*)
            }
        }

        tuples!(@without_first $($result $answer),*);
    };
    (@without_first $first_result:ident $first_answer:ident, $($result:ident $answer:ident),*) => {
        tuples!($($result $answer),*);
    };
}

tuples!(R1 A1, R2 A2, R3 A3, R4 A4, R5 A5, R6 A6, R7 A7, R8 A8, R9 A9, R10 A10, R11 A11, R12 A12);
