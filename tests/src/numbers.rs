//! Random values of each element type, and a comparison of their bits.

use std::cmp::Ordering;

use cl_actors::bytemuck::bytes_of;
use cl_actors_kernels::Number;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};

pub fn seeded(seed: u64) -> StdRng {
    StdRng::seed_from_u64(seed)
}

pub trait Sample: Number {
    /// The bits of two NaNs of either sign, which for an integer are values like any other.
    const UNORDERED: [Self; 2];

    /// Any bits at all.
    fn any(random: &mut StdRng) -> Self;
    /// A whole number so small that sums of millions are exact.
    fn small(random: &mut StdRng) -> Self;
    /// The wrapped sum, and whether it overflowed.
    fn plus(self, other: Self) -> (Self, bool);

    fn is_nan(self) -> bool {
        self.partial_cmp(&self).is_none()
    }
}

macro_rules! samples {
    ($($type:ty: $any:expr, $plus:expr;)*) => {$(
        impl Sample for $type {
            const UNORDERED: [Self; 2] = {
                let (ones, mut positive) = ([0xff; size_of::<Self>()], [0xff; size_of::<Self>()]);
                positive[0] = 0x7f;
                [Self::from_be_bytes(ones), Self::from_be_bytes(positive)]
            };

            fn any(random: &mut StdRng) -> Self {
                $any(random.random())
            }

            fn small(random: &mut StdRng) -> Self {
                random.random_range(if Self::SIGNED { -3i8..4 } else { 0..4 }) as Self
            }

            fn plus(self, other: Self) -> (Self, bool) {
                $plus(self, other)
            }
        }
    )*};
}

samples! {
    u32: |bits: u32| bits, u32::overflowing_add;
    i32: u32::cast_signed, i32::overflowing_add;
    u64: |bits: u64| bits, u64::overflowing_add;
    i64: u64::cast_signed, i64::overflowing_add;
    f32: f32::from_bits, |a: f32, b: f32| (a + b, a.is_finite() && b.is_finite() && (a + b).is_infinite());
    f64: f64::from_bits, |a: f64, b: f64| (a + b, a.is_finite() && b.is_finite() && (a + b).is_infinite());
}

pub fn numpy_order<T: Sample>(a: &T, b: &T) -> Ordering {
    a.partial_cmp(b).unwrap_or(a.is_nan().cmp(&b.is_nan()))
}

/// `len` values in each of the ways that matter to an order: at random, of few kinds with the
/// type's edges among them, all equal, sorted and reversed.
pub fn arrangements<T: Sample>(len: usize) -> [Vec<T>; 5] {
    let random = &mut seeded(len as u64);
    let any: Vec<T> = (0..len).map(|_| T::any(random)).collect();
    let edges =
        [T::LEAST, T::GREATEST, T::NOTHING, T::any(random), T::UNORDERED[0], T::UNORDERED[1]];
    let few = (0..len)
        .map(|_| edges.get(random.random_range(0..40)).copied().unwrap_or_else(|| T::small(random)))
        .collect();
    let mut sorted = any.clone();
    sorted.sort_by(numpy_order);
    let reversed = sorted.iter().rev().copied().collect();
    [any, few, vec![T::any(random); len], sorted, reversed]
}

/// Asserts the same bits, but for those of a NaN, and names the first place that differs.
#[track_caller]
pub fn assert_same<T: Sample>(got: &[T], expected: &[T], context: impl std::fmt::Debug) {
    assert_eq!(got.len(), expected.len(), "{context:?}");
    let differs = |(a, b): (&T, &T)| bytes_of(a) != bytes_of(b) && !(a.is_nan() && b.is_nan());
    if let Some(index) = got.iter().zip(expected).position(differs) {
        panic!(
            "at {index} of {}: {:?}, expected {:?}; {context:?}",
            got.len(),
            got[index],
            expected[index]
        );
    }
}
