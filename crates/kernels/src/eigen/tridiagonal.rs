//! A matrix, and which of its eigenvalues are wanted.

use std::ops::Range;

use cl_actors::{Error, Input, Memory, Result};

use crate::element::Float;

/// The largest order of a matrix. All eigenvalues take time in proportion to its square.
pub const MAX_ORDER: usize = 1 << 24;

/// A symmetric tridiagonal matrix whose diagonals are each an `M`, and what to find of it: unless
/// told, every eigenvalue, at full precision.
#[derive(Clone, Debug)]
pub struct Tridiagonal<
    M: Input<Owned: Memory<Element = T>>,
    T = <<M as Input>::Owned as Memory>::Element,
> {
    pub(super) diagonal: M,
    pub(super) off_diagonal: M,
    pub(super) options: EigenOptions<T>,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct EigenOptions<T> {
    pub wanted: Subset,
    /// The results lie above the first and up to the second.
    pub limits: [T; 2],
    pub tolerance: T,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Subset {
    All,
    Indices(usize, usize),
    Between,
}

impl<T: Float, M: Input<Owned: Memory<Element = T>>> Tridiagonal<M, T> {
    /// The off-diagonal has one value fewer than the diagonal.
    pub fn new(diagonal: M, off_diagonal: M) -> Self {
        let options = EigenOptions {
            wanted: Subset::All,
            limits: [T::LEAST, T::GREATEST],
            tolerance: T::default(),
        };
        Self { diagonal, off_diagonal, options }
    }

    /// Only the eigenvalues at these places in the ascending order, counted from 0.
    pub fn indices(mut self, indices: Range<usize>) -> Self {
        self.options.wanted = Subset::Indices(indices.start, indices.end);
        self.options.limits = [T::LEAST, T::GREATEST];
        self
    }

    /// Only the eigenvalues above `low` and up to `high`, as in LAPACK.
    pub fn between(mut self, low: T, high: T) -> Self {
        (self.options.wanted, self.options.limits) = (Subset::Between, [low, high]);
        self
    }

    /// Stops once each eigenvalue is known to within this absolute error.
    pub fn tolerance(mut self, tolerance: T) -> Self {
        self.options.tolerance = tolerance;
        self
    }
}

impl<T: Float> EigenOptions<T> {
    /// Validates the request against these lengths, and turns `All` into a range of indices.
    pub fn checked(self, order: usize, off: usize) -> Result<Self> {
        let Self { wanted, limits: [low, high], tolerance } = self;
        let in_order = |low: T, high: T| low.partial_cmp(&high).is_some_and(|order| order.is_le());
        Err(Error::invalid(match wanted {
            _ if off != order.saturating_sub(1) => format!(
                "a diagonal of {order} values needs an off-diagonal of {}, not of {off}",
                order.saturating_sub(1)
            ),
            _ if order > MAX_ORDER => {
                format!("the order {order} is above the limit of {MAX_ORDER}")
            }
            _ if !in_order(T::default(), tolerance) => {
                format!("the tolerance must be 0 or more, not {tolerance}")
            }
            Subset::Indices(start, end) if start > end || end > order => {
                format!("the range {start}..{end} is not within the {order} eigenvalues")
            }
            Subset::Between if !in_order(low, high) => {
                format!("{low} to {high} is no range of values")
            }
            Subset::All => return Ok(Self { wanted: Subset::Indices(0, order), ..self }),
            _ => return Ok(self),
        }))
    }
}
