//! What a formula can do with whole arrays.

use cl_actors_kernels::{Bool, Op};

use super::elements::{Element, Integer, Many, Numeric, Rank};
use super::expr::{Array, Bound, Expr, Operand, Scalar};
use crate::formula::graph::{Graph, Reduction};

/// Each row is a method without arguments, its result, and what it adds to the graph.
macro_rules! of_array {
    ($($(#[$doc:meta])* $method:ident -> $result:ty = $add:expr;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method(self) -> $result {
            let add: fn(&mut Graph, _) -> _ = $add;
            Expr::of(&[self.handle], |graph, array| add(graph, array[0]))
        }
    )*};
}

impl<T: Element> Expr<T, Many> {
    of_array! {
        /// The number of elements.
        len -> Scalar<i64> = |graph, x| graph.len(x).and_then(|len| graph.typed(len));
        /// The sum, which is 0 for an empty array.
        sum -> Scalar<T::Sum> = |graph, x| graph.reduce(Reduction::By(Op::Sum), x);
        /// The mean, which is NaN for an empty array.
        mean -> Scalar<T::Mean> = |graph, x| graph.reduce(Reduction::Mean, x);
        /// The least element. A NaN wins, and an empty array fails the request.
        min -> Scalar<T> = |graph, x| graph.reduce(Reduction::By(Op::Min), x);
        /// The greatest element, with the same rules.
        max -> Scalar<T> = |graph, x| graph.reduce(Reduction::By(Op::Max), x);
        /// The index of the first minimum.
        argmin -> Scalar<i64> = |graph, x| graph.reduce(Reduction::PlaceOf(Op::Min), x);
        /// The index of the first maximum.
        argmax -> Scalar<i64> = |graph, x| graph.reduce(Reduction::PlaceOf(Op::Max), x);
        /// The running sums, each with its own element.
        cumsum -> Array<T::Sum> = |graph, x| graph.scan(Op::Sum, x);
        /// The running minima.
        cummin -> Self = |graph, x| graph.scan(Op::Min, x);
        /// The running maxima.
        cummax -> Self = |graph, x| graph.scan(Op::Max, x);
        /// The elements in ascending order, with NaN last.
        sort -> Self = Graph::sort;
        /// The indices that sort the array. Equal elements keep their order.
        argsort -> Array<i64> = Graph::argsort;
        /// Each value once, in ascending order.
        unique -> Self = Graph::unique;
    }

    /// The elements where the mask is true. Those that it drops cannot fail the request.
    #[track_caller]
    pub fn filter(self, mask: Array<Bool>) -> Self {
        Expr::of(&[self.handle, mask.handle], |graph, both| graph.index(both[0], both[1]))
    }

    /// The elements at these indices, or the one at a scalar index. A negative index counts from the
    /// end, and one outside the array fails the request.
    #[track_caller]
    pub fn gather<I: Integer, R: Rank>(self, indices: Expr<I, R>) -> Expr<T, R> {
        Expr::of(&[self.handle, indices.handle], |graph, both| graph.index(both[0], both[1]))
    }

    /// This array after `array[indices] = values`. Where an index repeats, its last value wins.
    #[track_caller]
    pub fn scatter<I: Integer>(self, indices: Array<I>, values: impl Operand<T>) -> Self {
        let all = [self.handle, indices.handle, values.into_expr().handle];
        Expr::of(&all, |graph, all| graph.scatter(all[0], all[1], all[2]))
    }

    /// NumPy's `array[start:stop]`. `x.slice(1, ..)` is all but the first element, and
    /// `x.slice(.., -1)` all but the last.
    #[track_caller]
    pub fn slice(self, start: impl Bound, stop: impl Bound) -> Self {
        self.strided(start, stop, ..)
    }

    /// NumPy's `array[start:stop:step]`. `x.strided(.., .., -1)` is the array backwards.
    #[track_caller]
    pub fn strided(self, start: impl Bound, stop: impl Bound, step: impl Bound) -> Self {
        let bounds = [start.handle(), stop.handle(), step.handle()];
        let all = Vec::from_iter([self.handle].into_iter().chain(bounds.into_iter().flatten()));
        Expr::of(&all, |graph, all| {
            let mut given = all[1..].iter().copied();
            graph.slice(all[0], bounds.map(|bound| bound.and_then(|_| given.next())))
        })
    }

    /// For each key, how many elements of this sorted array are below it. An array that is not sorted
    /// fails the request.
    #[track_caller]
    pub fn lower_bound<O: Operand<T>>(self, keys: O) -> Expr<i64, O::Rank> {
        let both = [self.handle, keys.into_expr().handle];
        Expr::of(&both, |graph, both| graph.search(both[0], both[1], "lower"))
    }

    /// The same for the elements that are not above each key.
    #[track_caller]
    pub fn upper_bound<O: Operand<T>>(self, keys: O) -> Expr<i64, O::Rank> {
        let both = [self.handle, keys.into_expr().handle];
        Expr::of(&both, |graph, both| graph.search(both[0], both[1], "upper"))
    }
}

impl<T: Element, R: Rank> Expr<T, R> {
    /// This and then `other`, as one array. A scalar counts as an array of one element.
    #[track_caller]
    pub fn concat(self, other: impl Operand<T>) -> Array<T> {
        Expr::of(&[self.handle, other.into_expr().handle], Graph::concatenate)
    }
}

impl<T: Numeric> Expr<T, Many> {
    /// The sum of the products. An infinity from finite elements fails the request.
    #[track_caller]
    pub fn dot(self, other: Self) -> Scalar<T> {
        Expr::of(&[self.handle, other.handle], |graph, both| graph.dot(both[0], both[1]))
    }
}

impl Expr<Bool, Many> {
    of_array! {
        /// Whether any element is true.
        any -> Scalar<Bool> = Graph::any;
        /// Whether no element is false.
        all -> Scalar<Bool> = Graph::all;
    }
}
