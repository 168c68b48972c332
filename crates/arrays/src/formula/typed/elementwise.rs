//! The operators and functions of each element.

use std::ops;

use cl_actors_kernels::fused::Function;
use cl_actors_kernels::{Bool, f16};

use super::building::Handle;
use super::elements::{Element, Logical, Numeric, Rank, Real};
use super::expr::{Array, Expr, Matrix, Operand, constant};

#[track_caller]
fn apply<T, R>(function: Function, operands: &[Handle]) -> Expr<T, R> {
    Expr::of(operands, |graph, operands| graph.apply(function, operands))
}

macro_rules! operators {
    ($($trait:ident $method:ident: $class:ident, $function:ident, $($plain:ident)*;)*) => {$(
        impl<T: $class, R: Rank, O: Operand<T>> ops::$trait<O> for Expr<T, R> {
            type Output = Expr<T, R::With<O::Rank>>;

            #[track_caller]
            fn $method(self, other: O) -> Self::Output {
                apply(Function::$function, &[self.handle, other.into_expr().handle])
            }
        }

        $(impl<R: Rank> ops::$trait<Expr<$plain, R>> for $plain {
            type Output = Expr<$plain, R>;

            #[track_caller]
            fn $method(self, other: Expr<$plain, R>) -> Self::Output {
                ops::$trait::$method(constant(self), other)
            }
        })*
    )*};
}

operators! {
    Add add: Numeric, Add, u8 i8 u16 i16 u32 i32 u64 i64 f16 f32 f64;
    Sub sub: Numeric, Subtract, u8 i8 u16 i16 u32 i32 u64 i64 f16 f32 f64;
    Mul mul: Numeric, Multiply, u8 i8 u16 i16 u32 i32 u64 i64 f16 f32 f64;
    Div div: Real, Divide, f16 f32 f64;
    BitAnd bitand: Logical, And, ;
    BitOr bitor: Logical, Or, ;
    BitXor bitxor: Logical, Xor, ;
}

impl<T: Numeric, R: Rank> ops::Neg for Expr<T, R> {
    type Output = Self;

    #[track_caller]
    fn neg(self) -> Self {
        apply(Function::Negative, &[self.handle])
    }
}

impl<T: Logical, R: Rank> ops::Not for Expr<T, R> {
    type Output = Self;

    #[track_caller]
    fn not(self) -> Self {
        apply(Function::Not, &[self.handle])
    }
}

impl<T: Numeric> ops::Mul<Array<T>> for Matrix<T> {
    type Output = Array<T>;

    #[track_caller]
    fn mul(self, vector: Array<T>) -> Array<T> {
        Expr::of(&[self.0.handle, vector.handle], |graph, both| graph.matmul(both[0], both[1]))
    }
}

/// Each row is a method, its function, the type of its result, and its operands in the function's order.
macro_rules! of_two {
    ($this:ident, $other:ident; $($(#[$doc:meta])* $method:ident: $function:ident -> $result:ty, $first:ident $second:ident;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method<O: Operand<T>>(self, other: O) -> Expr<$result, R::With<O::Rank>> {
            let ($this, $other) = (self.handle, other.into_expr().handle);
            apply(Function::$function, &[$first, $second])
        }
    )*};
}

macro_rules! of_one {
    ($($(#[$doc:meta])* $method:ident: $function:ident;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method(self) -> Self {
            apply(Function::$function, &[self.handle])
        }
    )*};
}

impl<T: Element, R: Rank> Expr<T, R> {
    of_two! { this, other;
        /// `self < other`
        lt: Less -> Bool, this other;
        /// `self <= other`
        le: LessEqual -> Bool, this other;
        /// `self > other`
        gt: Less -> Bool, other this;
        /// `self >= other`
        ge: LessEqual -> Bool, other this;
        /// `self == other`
        eq: Equal -> Bool, this other;
        /// `self != other`
        ne: NotEqual -> Bool, this other;
        /// The lesser of each pair. A NaN wins.
        minimum: Minimum -> T, this other;
        /// The greater of each pair. A NaN wins.
        maximum: Maximum -> T, this other;
    }

    /// The elements as another type. A float is rounded to the nearest, or loses its fraction on its
    /// way to an integer. A value outside the new type's range fails the request.
    #[track_caller]
    pub fn cast<U: Element>(self) -> Expr<U, R> {
        Expr::of(&[self.handle], |graph, value| graph.cast(value[0], U::TYPE))
    }
}

impl<T: Numeric, R: Rank> Expr<T, R> {
    of_two! { this, other;
        /// The quotient, rounded down, as NumPy's `//` gives it.
        floor_div: FloorDivide -> T, this other;
        /// The remainder of [`floor_div`](Self::floor_div), which has the sign of `other`.
        floor_mod: Remainder -> T, this other;
        /// The power. A negative power of an integer fails the request.
        pow: Power -> T, this other;
    }

    of_one! {
        /// The magnitude.
        abs: Abs;
    }
}

impl<T: Real, R: Rank> Expr<T, R> {
    of_one! {
        /// The square root.
        sqrt: Sqrt;
        /// `e` to this power.
        exp: Exp;
        /// The natural logarithm.
        ln: Log;
        /// The sine.
        sin: Sin;
        /// The cosine.
        cos: Cos;
        /// The hyperbolic tangent.
        tanh: Tanh;
        /// The greatest whole number that is not above this.
        floor: Floor;
        /// The least whole number that is not below this.
        ceil: Ceil;
    }

    /// Whether it is a NaN.
    #[track_caller]
    pub fn is_nan(self) -> Expr<Bool, R> {
        Expr::of(&[self.handle], |graph, value| graph.is_nan(value[0]))
    }
}

/// The rank of a function of values of these ranks.
type OfThree<A, B, C> = <A as Rank>::With<<B as Rank>::With<C>>;

impl<R: Rank> Expr<Bool, R> {
    /// `chosen` where this is true, and `otherwise` elsewhere, as NumPy's `where` gives. An element that
    /// is not chosen cannot fail the request.
    #[track_caller]
    pub fn select<T: Element, A: Operand<T>, B: Operand<T>>(
        self,
        chosen: A,
        otherwise: B,
    ) -> Expr<T, OfThree<R, A::Rank, B::Rank>> {
        apply(
            Function::Where,
            &[self.handle, chosen.into_expr().handle, otherwise.into_expr().handle],
        )
    }
}
