//! What plain loops make of a group of values.

use std::cmp::Ordering;
use std::fmt::Debug;

use cl_actors_kernels::{Totalled, Value};
use cl_actors_tests::{Sample, seeded};
use rand::RngExt;
use rand::rngs::StdRng;

/// A type whose test values are whole numbers, which `f64` holds and sums exactly.
pub trait Whole: Value {
    fn of(number: i64) -> Self;
    fn real(self) -> f64;
}

macro_rules! whole {
    ($($type:ty),*) => {$(
        impl Whole for $type {
            fn of(number: i64) -> Self {
                if (-1i8 as Self) > 0 as Self { number.unsigned_abs() as Self } else { number as Self }
            }

            fn real(self) -> f64 {
                self as f64
            }
        }
    )*};
}

whole!(u8, i16, u32, i32, u64, i64, f32, f64);

/// A type of values whose results are all [`Whole`].
pub trait Summed:
    Whole + Totalled<Sum: Whole + Sample, Mean: Whole + Sample, Wide: Whole + Sample>
{
}

impl<T: Whole + Totalled<Sum: Whole + Sample, Mean: Whole + Sample, Wide: Whole + Sample>> Summed
    for T
{
}

pub fn whole_numbers<T: Whole>(len: usize, random: &mut StdRng) -> Vec<T> {
    (0..len).map(|_| T::of(random.random_range(-50..60))).collect()
}

pub fn order<T: PartialOrd>(a: &T, b: &T) -> Ordering {
    let is_nan = |x: &T| x.partial_cmp(x).is_none();
    a.partial_cmp(b).unwrap_or(is_nan(a).cmp(&is_nan(b)))
}

/// The places of the values in their stable order.
pub fn stable_order<T: PartialOrd>(values: &[T], descending: bool) -> Vec<u64> {
    let mut places = Vec::from_iter(0..values.len() as u64);
    places.sort_by(|&a, &b| {
        let ascending = order(&values[a as usize], &values[b as usize]);
        if descending { ascending.reverse() } else { ascending }
    });
    places
}

pub fn sum<T: Whole>(group: &[T]) -> f64 {
    group.iter().map(|value| value.real()).sum()
}

pub fn mean<T: Whole>(group: &[T]) -> f64 {
    sum(group) / group.len() as f64
}

pub fn min<T: Whole>(group: &[T]) -> f64 {
    group.iter().map(|value| value.real()).fold(f64::INFINITY, f64::min)
}

pub fn max<T: Whole>(group: &[T]) -> f64 {
    group.iter().map(|value| value.real()).fold(f64::NEG_INFINITY, f64::max)
}

/// Asserts that each result is its group's statistic, rounded to the results' type.
#[track_caller]
pub fn assert_statistic<T, R: Whole>(
    got: &[R],
    groups: &[impl AsRef<[T]>],
    statistic: fn(&[T]) -> f64,
    context: impl Debug,
) {
    assert_eq!(got.len(), groups.len(), "{context:?}");
    for (at, (got, group)) in got.iter().zip(groups).enumerate() {
        let exact = statistic(group.as_ref());
        let expected = if R::TYPE == f32::TYPE { (exact as f32).into() } else { exact };
        let is_right = got.real() == expected || (got.real().is_nan() && expected.is_nan());
        assert!(
            is_right,
            "group {at} of {}: {got}, expected {expected}; {context:?}",
            groups.len()
        );
    }
}

/// Ways to cut `len` values into segments: one; even ones of several lengths; lengths of all sizes with
/// empty ones among them; and one long segment beside many empty ones.
pub fn cuts(len: usize) -> Vec<Vec<u64>> {
    let (random, end) = (&mut seeded(len as u64), len as u64);
    let even = |step| (0..end).step_by(step).chain([end]).collect();
    let mut mixed = |most_bits| {
        let mut offsets = vec![0];
        while offsets[offsets.len() - 1] < end {
            let longest = 1 << random.random_range(0..most_bits);
            offsets.push(end.min(offsets[offsets.len() - 1] + random.random_range(0..longest)));
        }
        offsets
    };
    let lonely = [vec![0; len / 3 + 1], vec![end; len / 2 + 2]].concat();
    vec![
        vec![0, end],
        even(1),
        even(8),
        even(1000),
        even(2100),
        mixed(7),
        mixed(17),
        lonely,
        mixed(5),
        mixed(6),
    ]
}

pub fn segments<'a, T>(values: &'a [T], offsets: &[u64]) -> Vec<&'a [T]> {
    offsets.windows(2).map(|ends| &values[ends[0] as usize..ends[1] as usize]).collect()
}
