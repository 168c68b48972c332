//! Each eigenvalue is found to a few ulps of itself, however small it is beside the others.

use std::f64::consts::SQRT_2;
use std::ops::{Add, Mul, Neg};

use cl_actors_kernels::{Eigen, Float, Tridiagonal};
use cl_actors_tests::{device, device_with, eventually, seeded, wait};
use futures::FutureExt;
use rand::RngExt;

use crate::each_shape;

/// The sum of two doubles, which has about 104 bits.
#[derive(Clone, Copy)]
struct Wide(f64, f64);

impl Wide {
    fn sum(a: f64, b: f64) -> Self {
        let (sum, part) = (a + b, (a + b) - a);
        Self(sum, (a - (sum - part)) + (b - part))
    }

    fn over(self, divisor: Self) -> Self {
        let first = self.0 / divisor.0;
        Self::sum(first, (self + -divisor * first).0 / divisor.0)
    }
}

impl Add for Wide {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        let Self(sum, lost) = Self::sum(self.0, other.0);
        Self::sum(sum, lost + self.1 + other.1)
    }
}

impl Neg for Wide {
    type Output = Self;

    fn neg(self) -> Self {
        Self(-self.0, -self.1)
    }
}

impl Mul<f64> for Wide {
    type Output = Self;

    fn mul(self, factor: f64) -> Self {
        let product = self.0 * factor;
        Self::sum(product, self.0.mul_add(factor, -product) + self.1 * factor)
    }
}

fn count_below(diagonal: &[f64], off_diagonal: &[f64], x: f64) -> usize {
    let mut pivot = Wide(1.0, 0.0);
    let is_negative = |&(&d, &e): &(&f64, &f64)| {
        let fill = if e == 0.0 { Wide(0.0, 0.0) } else { Wide(e, 0.0).over(pivot) * e };
        pivot = Wide::sum(d, -x) + -fill;
        assert!(pivot.0.is_finite());
        pivot.0 < 0.0
    };
    diagonal.iter().zip([0.0].iter().chain(off_diagonal)).filter(is_negative).count()
}

/// Matrices whose entries determine every eigenvalue to high relative accuracy: they are diagonally
/// dominant after scaling, or have a zero diagonal. `reach` is the most that their exponents span.
fn graded_matrices_are_accurate<T: Float>(narrow: fn(f64) -> T, eps: f64, reach: i32, top: i32) {
    let device = device_with(|config| config.use_f64 = size_of::<T>() == 8);
    for (shape, eigen) in each_shape(&device, Eigen::<T>::with_shape) {
        for seed in 0..60 {
            let random = &mut seeded(seed);
            let is_hollow = seed % 5 == 4;
            let order = 2 * random.random_range(1..if is_hollow { 6 } else { 40 });
            let span = random.random_range(0..reach) / if is_hollow { order } else { 1 };
            let least = random
                .random_range(-reach..=top - span)
                .max(span + top / 8 - reach)
                .min(top - span);
            let exponent = |k: i32| match seed % 5 {
                0 => least + span * k / order,
                1 => least + span * (order - k) / order,
                _ => least + random.random_range(0..=span),
            };
            let sizes =
                Vec::from_iter((0..order).map(exponent).map(|exponent| 2f64.powi(exponent)));
            let sign = |positive: bool| if positive { 1.0 } else { -1.0 };
            let mut draw =
                |size: f64| narrow(size * random.random_range(1.0..2.0) * sign(random.random()));
            let diagonal =
                Vec::from_iter(sizes.iter().map(|&size| draw(if is_hollow { 0.0 } else { size })));
            let couples = |(k, pair): (usize, &[f64])| match seed % 5 == 3 && k % 4 == 0 {
                true => 0.0,
                false => pair[0].sqrt() * pair[1].sqrt() / 8.0,
            };
            let off_diagonal = Vec::from_iter(sizes.windows(2).enumerate().map(couples).map(draw));

            let matrix = Tridiagonal::new(diagonal.clone(), off_diagonal.clone());
            let found = wait(eigen.send(matrix.clone()));
            let [diagonal, off_diagonal, wide] = [&diagonal, &off_diagonal, &found]
                .map(|values| Vec::from_iter(values.iter().map(|&value| value.into())));
            assert!(wide.is_sorted() && wide.len() == order as usize);
            // With a zero diagonal, the errors of all entries can add up.
            let bound = eps * if is_hollow { 2.0 * f64::from(order) } else { 4.0 };
            for (index, value) in wide.iter().enumerate() {
                let [below, through] = [-bound, bound].map(|error| {
                    count_below(&diagonal, &off_diagonal, value + error * value.abs())
                });
                assert!(
                    (below..through).contains(&index),
                    "{value:e} at {index}: {shape:?} {seed}"
                );
            }

            let (start, end) = (order as usize / 4, order as usize * 3 / 4);
            assert_eq!(wait(eigen.send(matrix.clone().indices(start..end))), found[start..end]);
            let [low, high] = [start, end].map(|index| narrow(wide[index] * 1.001));
            let inside = Vec::from_iter(found.iter().copied().filter(|&x| low < x && x <= high));
            assert_eq!(wait(eigen.send(matrix.between(low, high))), inside, "{shape:?} {seed}");
        }
    }
}

#[test]
fn graded_f64_matrices_are_accurate_to_a_few_ulps_of_each_eigenvalue() {
    graded_matrices_are_accurate::<f64>(|x| x, f64::EPSILON, 900, 900);
}

#[test]
fn graded_f32_matrices_are_accurate_to_a_few_ulps_of_each_eigenvalue() {
    graded_matrices_are_accurate::<f32>(|x| x as f32, f32::EPSILON.into(), 100, 120);
}

#[test]
fn small_eigenvalues_keep_their_digits_beside_huge_ones() {
    for (shape, eigen) in each_shape(&device(), Eigen::<f32>::with_shape) {
        for diagonal in [vec![1e8, 1.0, 2.0, 3.0], vec![f32::MAX, 1e-37, -3e-30, -f32::MAX, 0.0]] {
            let mut sorted = diagonal.clone();
            sorted.sort_by(f32::total_cmp);
            let off_diagonal = vec![0.0; diagonal.len() - 1];
            assert_eq!(
                wait(eigen.send(Tridiagonal::new(diagonal, off_diagonal))),
                sorted,
                "{shape:?}"
            );
        }
    }
    for (shape, eigen) in each_shape(&device(), Eigen::<f64>::with_shape) {
        let matrix = Tridiagonal::new(vec![1e20, 2.0, 2.0, 2.0, 1e20], vec![-1.0; 4]);
        let expected = [2.0 - SQRT_2, 2.0, 2.0 + SQRT_2, 1e20, 1e20];
        for (matrix, count) in [(matrix.clone(), 5), (matrix.between(0.0, 10.0), 3)] {
            let found = wait(eigen.send(matrix));
            let is_near =
                |(found, exact): (&f64, f64)| (found - exact).abs() <= 4.0 * f64::EPSILON * exact;
            assert!(
                found.len() == count && found.iter().zip(expected).all(is_near),
                "{shape:?} {found:?}"
            );
        }
        for (d, e) in [(1.0, 1.0), (100.0, 99.0), (2f64.powi(1000), 2f64.powi(1000))] {
            assert_eq!(wait(eigen.send(Tridiagonal::new(vec![d; 2], vec![e]))), [d - e, d + e]);
        }
    }
}

#[test]
fn a_count_over_many_rows_goes_on_from_launch_to_launch() {
    let order = 600_001;
    let mut diagonal = Vec::from_iter((0..order).map(|k| f64::from(k + 2)));
    diagonal[599_990] = 1e-30;
    let matrix = Tridiagonal::new(diagonal, vec![0.0; order as usize - 1]);
    let device = device();
    let eigen = wait(Eigen::<f64>::new(&device));
    assert_eq!(wait(eigen.send(matrix.between(1e-31, 3.0))), [1e-30, 2.0, 3.0]);
    assert!(device.stats().launches > 10);
}

#[test]
fn a_huge_request_holds_up_no_short_one_and_stops_once_it_is_dropped() {
    let device = device();
    let eigen = wait(Eigen::<f32>::new(&device));
    let mut huge = eigen.send(Tridiagonal::new(vec![2.0; 1 << 23], vec![1.0; (1 << 23) - 1]));
    eventually(|| (&mut huge).now_or_never().is_none() && device.stats().launches > 2);
    assert_eq!(wait(eigen.send(Tridiagonal::new(vec![2.0; 2], vec![1.0]))), [1.0, 3.0]);
    assert!((&mut huge).now_or_never().is_none());
    drop(huge);
    eventually(|| device.stats().bytes_in_use == 0);
}
