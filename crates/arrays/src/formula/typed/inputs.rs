//! A formula's inputs, and what a call may give for them.

use cl_actors::{CallArrays, Input, MemRef, Memory, PinnedVec, SharedMemRef};
use cl_actors_kernels::Layout;

use super::elements::Element;
use super::expr::{Array, Expr, Matrix, Scalar};
use super::results::{OnDevice, OnHost, Pinned, Side, Undecided};
use crate::array::cast;
use crate::formula::graph::{Graph, InputKind, Rank};
use crate::formula::numbers;
use crate::formula::run::{Call, Detail};

/// What a formula's closure can take: an [`Array`], a [`Scalar`] or a [`Matrix`], or a tuple or a Rust
/// array of those.
pub trait Inputs: Sized + 'static {
    #[doc(hidden)]
    #[track_caller]
    fn declare() -> Self;
}

#[track_caller]
fn input<T: Element, R>(rank: Rank) -> Expr<T, R> {
    Expr::of(&[], |graph, _| {
        let name = format!("input_{}", graph.inputs.len() + 1);
        graph.input(&name, InputKind::Typed(rank, T::TYPE))
    })
}

impl<T: Element> Inputs for Array<T> {
    fn declare() -> Self {
        input(Rank::Vector)
    }
}

impl<T: Element> Inputs for Scalar<T> {
    fn declare() -> Self {
        input(Rank::Scalar)
    }
}

impl<T: Element> Inputs for Matrix<T> {
    fn declare() -> Self {
        Self(input(Rank::Matrix))
    }
}

impl<I: Inputs, const N: usize> Inputs for [I; N] {
    fn declare() -> Self {
        std::array::from_fn(|_| I::declare())
    }
}

/// Takes a call's arguments, input by input.
pub struct Giver<'g, 'a> {
    pub(super) graph: &'g Graph,
    pub(super) call: Box<Call>,
    pub(super) arrays: CallArrays<'a>,
    pub(super) next_slot: usize,
}

impl Giver<'_, '_> {
    fn slot(&mut self) -> usize {
        self.next_slot += 1;
        self.next_slot - 1
    }
}

/// What a call can give for a formula's inputs `In`.
///
/// | Input | Argument |
/// |---|---|
/// | [`Array<T>`] | `Vec<T>`, `PinnedVec<T>`, `MemRef<T>` or `SharedMemRef<T>`; for [`send_borrowed`](super::FormulaJob::send_borrowed) also `&[T]` |
/// | [`Scalar<T>`] | `T`, or a `MemRef<T>` or `SharedMemRef<T>` of one element |
/// | [`Matrix<T>`] | A [`cl_actors_kernels::Matrix`] of any such array |
#[diagnostic::on_unimplemented(message = "`{Self}` cannot be sent for the formula's input `{In}`")]
pub trait Arguments<In>: Send {
    /// Where [`send`](super::FormulaJob::send) leaves the results: with the first argument that is not
    /// a plain number.
    type Side: Side;

    #[doc(hidden)]
    fn host_bytes(&self) -> usize {
        0
    }

    #[doc(hidden)]
    fn give<'a>(self, giver: &mut Giver<'_, 'a>)
    where
        Self: 'a;
}

macro_rules! arrays {
    ($($form:ident $side:ident),*) => {$(
        impl<T: Element> Arguments<Array<T>> for $form<T> {
            type Side = $side;

            fn host_bytes(&self) -> usize {
                Memory::host_bytes(self)
            }

            fn give<'a>(self, giver: &mut Giver<'_, 'a>) where Self: 'a {
                giver.slot();
                giver.arrays.push(self);
            }
        }
    )*};
}

arrays!(Vec OnHost, PinnedVec Pinned, MemRef OnDevice, SharedMemRef OnDevice);

impl<T: Element> Arguments<Array<T>> for &[T] {
    type Side = OnHost;

    fn give<'a>(self, giver: &mut Giver<'_, 'a>)
    where
        Self: 'a,
    {
        giver.slot();
        giver.arrays.push_slice(self);
    }
}

impl<T: Element, M> Arguments<Matrix<T>> for cl_actors_kernels::Matrix<M>
where
    M: Arguments<Array<T>> + Input<Owned: Memory>,
{
    type Side = Undecided;

    fn host_bytes(&self) -> usize {
        self.values().host_bytes()
    }

    fn give<'a>(self, giver: &mut Giver<'_, 'a>)
    where
        Self: 'a,
    {
        let (rows, columns) = (self.rows(), self.columns());
        let detail = match self.layout() {
            Layout::RowMajor => Detail::Matrix(vec![rows, columns], false),
            Layout::ColumnMajor => Detail::Matrix(vec![columns, rows], true),
        };
        giver.call.details.push((giver.next_slot, detail));
        self.into_values().give(giver);
    }
}

impl<T: Element> Arguments<Scalar<T>> for T {
    type Side = Undecided;

    fn give<'a>(self, giver: &mut Giver<'_, 'a>)
    where
        Self: 'a,
    {
        let node = giver.graph.inputs[giver.slot()].node;
        giver.call.sizes.tell(node, numbers::from_bytes(bytemuck::bytes_of(&self), T::TYPE));
    }
}

impl<T: Element> Arguments<Scalar<T>> for SharedMemRef<T> {
    type Side = OnDevice;

    fn give<'a>(self, giver: &mut Giver<'_, 'a>)
    where
        Self: 'a,
    {
        let slot = giver.slot();
        giver.call.slots[slot] = Some(cast(self));
    }
}

impl<T: Element> Arguments<Scalar<T>> for MemRef<T> {
    type Side = OnDevice;

    fn give<'a>(self, giver: &mut Giver<'_, 'a>)
    where
        Self: 'a,
    {
        Arguments::<Scalar<T>>::give(self.share(), giver);
    }
}

impl<I, A: Arguments<I>, const N: usize> Arguments<[I; N]> for [A; N] {
    type Side = A::Side;

    fn host_bytes(&self) -> usize {
        self.iter().map(A::host_bytes).sum()
    }

    fn give<'a>(self, giver: &mut Giver<'_, 'a>)
    where
        Self: 'a,
    {
        self.into_iter().for_each(|argument| argument.give(giver));
    }
}

/// A closure that makes a formula's results of up to twelve [`Inputs`]. `Marker` only tells the
/// compiler how many it takes.
pub trait Body<Marker> {
    /// Its one input, or a tuple of them.
    type In: Inputs;
    /// What it gives.
    type Out;

    #[doc(hidden)]
    fn results(self, inputs: Self::In) -> Self::Out;
}

impl<I: Inputs, Out, F: FnOnce(I) -> Out> Body<(I,)> for F {
    type In = I;
    type Out = Out;

    fn results(self, input: I) -> Out {
        self(input)
    }
}

/// The first of these sides that is decided.
macro_rules! first_side {
    ($last:ident) => { $last::Side };
    ($first:ident $($rest:ident)*) => { <$first::Side as Side>::Or<first_side!($($rest)*)> };
}

macro_rules! tuples {
    ($last_input:ident $last_argument:ident) => {};
    ($($input:ident $argument:ident),*) => {
        impl<$($input: Inputs),*> Inputs for ($($input,)*) {
            fn declare() -> Self {
                ($($input::declare(),)*)
            }
        }

        #[expect(non_snake_case)]
        impl<$($input: Inputs,)* Out, F: FnOnce($($input),*) -> Out> Body<($($input,)*)> for F {
            type In = ($($input,)*);
            type Out = Out;

            fn results(self, ($($input,)*): Self::In) -> Out {
                self($($input),*)
            }
        }

        #[expect(non_snake_case)]
        impl<$($input, $argument: Arguments<$input>),*> Arguments<($($input,)*)> for ($($argument,)*) {
            type Side = first_side!($($argument)*);

            fn host_bytes(&self) -> usize {
                let ($($argument,)*) = self;
                0 $(+ $argument.host_bytes())*
            }

            fn give<'a>(self, giver: &mut Giver<'_, 'a>) where Self: 'a {
                let ($($argument,)*) = self;
                $($argument.give(giver);)*
            }
        }

        tuples!(@without_first $($input $argument),*);
    };
    (@without_first $first_input:ident $first_argument:ident, $($input:ident $argument:ident),*) => {
        tuples!($($input $argument),*);
    };
}

tuples!(I1 A1, I2 A2, I3 A3, I4 A4, I5 A5, I6 A6, I7 A7, I8 A8, I9 A9, I10 A10, I11 A11, I12 A12);
