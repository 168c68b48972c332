//! What a formula can do with groups of an array's elements.

use cl_actors_kernels::{Axis, Op, Statistic};

use super::elements::{Element, Integer, Many, One};
use super::expr::{Array, Expr, Matrix, Operand, Scalar};

/// Each row is a method that takes keys, its results' type, and its statistic.
macro_rules! by_key {
    ($($(#[$doc:meta])* $method:ident -> $result:ty = $statistic:ident;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method<K: Element>(self, keys: Array<K>) -> (Array<K>, Array<$result>) {
            let both = [keys.handle, self.handle];
            (
                Expr::of(&both, |graph, x| Ok(graph.by_key(Statistic::$statistic, x[0], x[1])?[0])),
                Expr::of(&both, |graph, x| Ok(graph.by_key(Statistic::$statistic, x[0], x[1])?[1])),
            )
        }
    )*};
}

/// Each row is a method that takes an array of offsets or keys, its result, and what it adds to the graph.
macro_rules! with_array {
    ($($(#[$doc:meta])* $method:ident($other:ident: $bound:ident) -> $result:ty = $add:expr;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method<U: $bound>(self, $other: Array<U>) -> $result {
            let add: fn(&mut crate::formula::graph::Graph, _, _) -> _ = $add;
            Expr::of(&[self.handle, $other.handle], |graph, both| add(graph, both[0], both[1]))
        }
    )*};
}

impl<T: Element> Expr<T, Many> {
    by_key! {
        /// Each key once, in ascending order, and the sum of its elements.
        sum_by -> T::Sum = Sum;
        /// The same with their number.
        count_by -> i64 = Count;
        /// The same with their mean.
        mean_by -> T::Mean = Mean;
        /// The same with the least of them.
        min_by -> T = Min;
        /// The same with the greatest of them.
        max_by -> T = Max;
    }

    with_array! {
        /// The running sums within each key, in the elements' order.
        cumsum_by(keys: Element) -> Array<T::Sum> = |graph, x, keys| graph.scan_by_key(Op::Sum, keys, x);
        /// The running minima within each key.
        cummin_by(keys: Element) -> Self = |graph, x, keys| graph.scan_by_key(Op::Min, keys, x);
        /// The running maxima within each key.
        cummax_by(keys: Element) -> Self = |graph, x, keys| graph.scan_by_key(Op::Max, keys, x);
        /// The sum of each segment. Segment `i` runs from `offsets[i]` to `offsets[i + 1]`. Offsets of
        /// `u64` are used as they are, and others are converted in a pass of their own.
        segment_sum(offsets: Integer) -> Array<T::Sum> = |graph, x, at| graph.by_segment(Statistic::Sum, x, at);
        /// The mean of each segment, which is NaN for an empty one.
        segment_mean(offsets: Integer) -> Array<T::Mean> = |graph, x, at| graph.by_segment(Statistic::Mean, x, at);
        /// The least element of each segment. An empty one fails the request.
        segment_min(offsets: Integer) -> Self = |graph, x, at| graph.by_segment(Statistic::Min, x, at);
        /// The greatest element of each segment, with the same rule.
        segment_max(offsets: Integer) -> Self = |graph, x, at| graph.by_segment(Statistic::Max, x, at);
        /// Each segment in ascending order.
        segment_sort(offsets: Integer) -> Self = |graph, x, at| graph.sort_segments(x, at, false);
        /// The indices within each segment that sort it.
        segment_argsort(offsets: Integer) -> Array<i64> = |graph, x, at| graph.sort_segments(x, at, true);
    }

    /// The k largest elements, descending. NaN is the largest, and the earlier of equal ones comes first.
    #[track_caller]
    pub fn top(self, k: impl Operand<i64, Rank = One>) -> Self {
        Expr::of(&[self.handle, k.into_expr().handle], |graph, x| graph.top(x[0], x[1], "top"))
    }

    /// Their indices.
    #[track_caller]
    pub fn argtop(self, k: impl Operand<i64, Rank = One>) -> Array<i64> {
        Expr::of(&[self.handle, k.into_expr().handle], |graph, x| graph.top(x[0], x[1], "indices"))
    }

    /// The median, which is NaN if an element is. An empty array fails the request.
    #[track_caller]
    pub fn median(self) -> Scalar<T::Mean> {
        Expr::of(&[self.handle], |graph, x| graph.quantile(x[0], None))
    }

    /// The quantile of a fraction from 0 to 1, as `numpy.quantile` has it.
    #[track_caller]
    pub fn quantile(self, fraction: impl Operand<f64, Rank = One>) -> Scalar<T::Mean> {
        Expr::of(&[self.handle, fraction.into_expr().handle], |graph, x| {
            graph.quantile(x[0], Some(x[1]))
        })
    }

    /// The number of elements in each of so many bins of equal width, as `numpy.histogram` counts them.
    #[track_caller]
    pub fn histogram<E: Element>(
        self,
        bins: impl Operand<i64, Rank = One>,
        low: impl Operand<E, Rank = One>,
        high: impl Operand<E, Rank = One>,
    ) -> Array<i64> {
        let all =
            [self.handle, bins.into_expr().handle, low.into_expr().handle, high.into_expr().handle];
        Expr::of(&all, |graph, x| graph.histogram([x[0], x[1], x[2], x[3]], false))
    }
}

impl<T: Integer> Expr<T, Many> {
    /// The n + 1 offsets of segments that have these n lengths.
    #[track_caller]
    pub fn offsets(self) -> Array<u64> {
        Expr::of(&[self.handle], |graph, x| graph.offsets(x[0]))
    }
}

/// Each row is a method of a matrix, its results' type, and its statistic.
macro_rules! by_line {
    ($($(#[$doc:meta])* $method:ident -> $result:ty = $statistic:ident;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method(self, axis: Axis) -> Array<$result> {
            Expr::of(&[self.0.handle], |graph, x| graph.by_line(Statistic::$statistic, axis, x[0]))
        }
    )*};
}

impl<T: Element> Matrix<T> {
    by_line! {
        /// The sum of each row or each column.
        sum -> T::Sum = Sum;
        /// The mean of each.
        mean -> T::Mean = Mean;
        /// The least element of each.
        min -> T = Min;
        /// The greatest element of each.
        max -> T = Max;
    }
}
