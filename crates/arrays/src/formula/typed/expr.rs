//! A formula's values in Rust, and what can stand for one.

use std::marker::PhantomData;
use std::ops::RangeFull;

use super::building::{Handle, add};
use super::elements::{Element, Integer, Many, One, Rank};
use crate::error::Result;
use crate::formula::graph::{Graph, Id};
use crate::formula::numbers;

/// A value in a formula, with elements of type `T`: an [`Array`] or a [`Scalar`].
///
/// It has the operators `+`, `-` and `*`; `/` for floats; and `&`, `|`, `^` and `!` for booleans and
/// integers. The other side may be an array, a scalar or a plain number.
#[derive(Clone, Copy, Debug)]
#[must_use = "a value is computed only if a result of the formula uses it"]
pub struct Expr<T, R> {
    pub(super) handle: Handle,
    types: PhantomData<(T, R)>,
}

/// An array in a formula.
pub type Array<T> = Expr<T, Many>;

/// A single number in a formula.
pub type Scalar<T> = Expr<T, One>;

/// A matrix in a formula. Multiply it by an [`Array`] with `*`, or take a statistic of its rows or columns.
#[derive(Clone, Copy, Debug)]
pub struct Matrix<T>(pub(super) Scalar<T>);

impl<T, R> Expr<T, R> {
    #[track_caller]
    pub(super) fn of(
        operands: &[Handle],
        make: impl FnOnce(&mut Graph, &[Id]) -> Result<Id>,
    ) -> Self {
        Self { handle: add(operands, make), types: PhantomData }
    }
}

/// What can stand for elements of type `T`: an [`Array`], a [`Scalar`] or a plain number.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot stand for elements of type `{T}`",
    note = "both sides need the same element type; change one with `.cast::<{T}>()`"
)]
pub trait Operand<T>: Copy {
    /// Whether it is one number or many.
    type Rank: Rank;

    /// It as a value of the formula.
    #[track_caller]
    fn into_expr(self) -> Expr<T, Self::Rank>;
}

impl<T: Element, R: Rank> Operand<T> for Expr<T, R> {
    type Rank = R;

    fn into_expr(self) -> Self {
        self
    }
}

impl<T: Element> Operand<T> for T {
    type Rank = One;

    fn into_expr(self) -> Scalar<T> {
        constant(self)
    }
}

/// A number as a value of the formula that is being made.
#[track_caller]
pub fn constant<T: Element>(number: T) -> Scalar<T> {
    Expr::of(&[], |graph, _| {
        let literal = graph.literal(numbers::from_bytes(bytemuck::bytes_of(&number), T::TYPE))?;
        graph.cast(literal, T::TYPE)
    })
}

/// The integers from 0 up to `stop`, without that.
#[track_caller]
pub fn arange(stop: impl Operand<i64, Rank = One>) -> Array<i64> {
    Expr::of(&[stop.into_expr().handle], Graph::range)
}

/// An end of a [slice](Expr::slice): an `i64`, a [`Scalar`] of integers, or `..` for the array's own end.
pub trait Bound: Copy {
    #[doc(hidden)]
    #[track_caller]
    fn handle(self) -> Option<Handle>;
}

impl Bound for RangeFull {
    fn handle(self) -> Option<Handle> {
        None
    }
}

impl Bound for i64 {
    fn handle(self) -> Option<Handle> {
        Some(constant(self).handle)
    }
}

impl<I: Integer> Bound for Scalar<I> {
    fn handle(self) -> Option<Handle> {
        Some(self.handle)
    }
}
