//! Eigenvalues of symmetric tridiagonal matrices.

use std::f64::consts::{PI, SQRT_2};

use cl_actors::{Device, ErrorKind, MemRef};
use cl_actors_kernels::{Eigen, Float, Shape, Tridiagonal};
use cl_actors_tests::{device, device_with, fails, on_oclgrind, on_pocl, seeded, wait};
use rand::RngExt;

use crate::each_shape;

fn all() -> Vec<(Shape, Eigen<f64>)> {
    each_shape(&device(), Eigen::with_shape)
}

fn norm(eigenvalues: &[f64]) -> f64 {
    eigenvalues.iter().fold(0.0, |norm, value| value.abs().max(norm))
}

/// The textbook's Sturm count, with divisions, as LAPACK's dstebz makes it.
fn count_below(diagonal: &[f64], off_diagonal: &[f64], x: f64) -> usize {
    let mut pivot = 1.0f64;
    let is_negative = |(d, e): &(&f64, &f64)| {
        pivot = (*d - x) - *e * (*e / pivot);
        pivot = if pivot.abs() < 1e-290 { -1e-290 } else { pivot };
        pivot < 0.0
    };
    diagonal.iter().zip([0.0].iter().chain(off_diagonal)).filter(is_negative).count()
}

#[track_caller]
fn is_within_its_bound<T: Float>(eigen: &Eigen<T>, diagonal: &[T], off_diagonal: &[T]) -> Vec<T> {
    let found = wait(eigen.send(Tridiagonal::new(diagonal.to_vec(), off_diagonal.to_vec())));
    let [diagonal, off_diagonal, wide] = [diagonal, off_diagonal, &found]
        .map(|values| values.iter().map(|&value| value.into()).collect::<Vec<f64>>());
    assert!(wide.is_sorted() && wide.len() == diagonal.len());
    let bound =
        4.0 * norm(&wide) * if size_of::<T>() == 4 { f32::EPSILON.into() } else { f64::EPSILON }
            + 1e-280;
    for (index, value) in wide.iter().enumerate() {
        let [below, through] =
            [value - bound, value + bound].map(|x| count_below(&diagonal, &off_diagonal, x));
        assert!(
            (below..through).contains(&index),
            "{value} is not eigenvalue {index} of {}",
            wide.len()
        );
    }
    found
}

/// Plain, graded, clustered and split matrices, and every range of them.
fn random_matrices_are_right<T: Float>(device: &Device, orders: &[usize]) {
    for (shape, eigen) in each_shape(device, Eigen::<T>::with_shape) {
        for (seed, &order) in orders.iter().enumerate() {
            let random = &mut seeded(seed as u64);
            let mut draw = |off: bool| match seed % 4 {
                0 => random.random_range(-1.0..1.0),
                1 => random.random_range(-1.0..1.0) * 2f32.powi(random.random_range(-100..20)),
                2 if off => random.random_range(0.0..1e-6),
                _ => f32::from(random.random_range(-1..=1i8)),
            };
            let [diagonal, off_diagonal] = [false, true].map(|off| {
                (usize::from(off)..order).map(|_| T::from(draw(off))).collect::<Vec<T>>()
            });
            let found = is_within_its_bound(&eigen, &diagonal, &off_diagonal);

            let matrix = Tridiagonal::new(diagonal, off_diagonal);
            let (start, end) = (order / 3, order * 3 / 4);
            let some = wait(eigen.send(matrix.clone().indices(start..end)));
            let largest = found.iter().fold(0.0, |norm: f64, &value| norm.max(value.into().abs()));
            let is_near = |a: &[T], b: &[T], error: f64| {
                a.len() == b.len()
                    && a.iter().zip(b).all(|(&a, &b)| (a.into() - b.into()).abs() <= error)
            };
            assert!(is_near(&some, &found[start..end], 1e-6 * largest), "{shape:?} {seed}");
            let tolerance = (largest / 1000.0) as f32;
            assert!(
                is_near(
                    &wait(eigen.send(matrix.clone().tolerance(tolerance.into()))),
                    &found,
                    tolerance.into()
                ),
                "{shape:?} {seed}"
            );
            let [low, high] = [-0.31 * largest, 0.57 * largest].map(|limit| T::from(limit as f32));
            let inside: Vec<T> =
                found.iter().copied().filter(|&value| low < value && value <= high).collect();
            assert!(
                is_near(&wait(eigen.send(matrix.between(low, high))), &inside, 1e-6 * largest),
                "{shape:?} {seed}"
            );
        }
    }
}

fn orders() -> Vec<usize> {
    (0..40).chain([255, 256, 257, 500, 501, 502, 503, 1100]).collect()
}

#[test]
fn random_f64_matrices_are_within_the_bound() {
    random_matrices_are_right::<f64>(&device(), &orders());
}

#[test]
fn random_f32_matrices_are_within_the_bound_without_f64() {
    random_matrices_are_right::<f32>(&device_with(|config| config.use_f64 = false), &orders());
}

#[test]
fn work_groups_of_64_are_enough() {
    on_pocl(&[("POCL_MAX_WORK_GROUP_SIZE", "64")], || {
        random_matrices_are_right::<f64>(&device(), &[5, 70, 300])
    });
}

#[test]
fn the_portable_kernels_are_clean_under_oclgrind() {
    on_oclgrind(|| {
        random_matrices_are_right::<f64>(&device(), &[11]);
        random_matrices_are_right::<f32>(&device(), &[1, 17]);
    });
}

#[test]
fn simple_matrices_come_out_exact() {
    for (_, eigen) in all() {
        let of = |diagonal: &[f64], off_diagonal: &[f64]| {
            wait(eigen.send(Tridiagonal::new(diagonal.to_vec(), off_diagonal.to_vec())))
        };
        assert_eq!(of(&[1.0], &[]), [1.0]);
        assert_eq!(of(&[0.1], &[]), [0.1]);
        assert_eq!(of(&[0.0; 3], &[0.0; 2]), [0.0; 3]);
        assert_eq!(of(&[1.0; 1000], &[0.0; 999]), [1.0; 1000]);
        assert_eq!(of(&[3.0, 0.0, -5.0, 2.0], &[0.0; 3]), [-5.0, 0.0, 2.0, 3.0]);
        assert_eq!([of(&[-2.0; 2], &[1.0]), of(&[-2.0; 2], &[-1.0])], [[-3.0, -1.0]; 2]);
        let steps = Tridiagonal::new(vec![1.0, 2.0, 3.0, 4.0], vec![0.0; 3]);
        assert_eq!(wait(eigen.send(steps.clone().between(2.0, 3.0))), [3.0]);
        assert!(matches!(
            wait(eigen.send(steps.between(1.9, 2.1).tolerance(2.0)))[..],
            [1.9..=2.1]
        ));
    }
}

#[test]
fn known_spectra_are_found_at_any_scale() {
    let order = 300;
    let mut cases = vec![
        (
            vec![0.0; 4],
            (1..4).map(f64::from).map(|k| k / (4.0 * k * k - 1.0).sqrt()).collect(),
            vec![-0.8611363115940526, -0.3399810435848563, 0.3399810435848563, 0.8611363115940526],
        ),
        (
            vec![2.0; 300],
            vec![-1.0; 299],
            (1..=order).map(|k| 2.0 - 2.0 * (f64::from(k) * PI / 301.0).cos()).collect(),
        ),
        (
            vec![0.0; 300],
            (1..order).map(|k| f64::from(k * (order - k)).sqrt()).collect(),
            (0..order).map(|k| f64::from(2 * k - 299)).collect(),
        ),
    ];
    cases.extend([1e-300, 1e-200, 1e200, 1e300].map(|s| {
        (vec![2.0 * s; 3], vec![s; 2], vec![s * (2.0 - SQRT_2), s * 2.0, s * (2.0 + SQRT_2)])
    }));
    for (shape, eigen) in all() {
        for (diagonal, off_diagonal, expected) in cases.clone() {
            // A tolerance below the type's resolution means full precision.
            let found =
                wait(eigen.send(Tridiagonal::new(diagonal, off_diagonal).tolerance(1e-320)));
            let bound = 4.0 * f64::EPSILON * norm(&expected);
            assert!(
                found.len() == expected.len()
                    && found.iter().zip(&expected).all(|(a, b)| (a - b).abs() <= bound),
                "{shape:?} {found:?}"
            );
        }
    }
}

#[test]
fn every_copy_of_a_close_eigenvalue_is_found() {
    let wilkinson: Vec<f64> = (-10..=10).map(|k| f64::from(k).abs()).collect();
    for (_, eigen) in all() {
        is_within_its_bound(&eigen, &wilkinson, &[1.0; 20]);
        for glue in [1e-14, 1.0, 1e12] {
            let off_diagonal: Vec<f64> =
                (1..2100).map(|k| if k % 21 == 0 { glue } else { 1.0 }).collect();
            is_within_its_bound(&eigen, &wilkinson.repeat(100), &off_diagonal);
        }
    }
}

#[test]
fn all_eigenvalues_take_no_trip_to_the_host() {
    let device = device();
    let pipeline = wait(Eigen::<f32>::new(&device)).pipeline::<MemRef<f32>, MemRef<f32>>();
    let found =
        wait(pipeline.send(Tridiagonal::new(
            wait(device.upload(vec![2.0; 2])),
            wait(device.upload(vec![1.0])),
        )));
    assert_eq!(device.stats().waits, 0);
    assert_eq!(wait(found.read()), [1.0, 3.0]);
}

#[test]
fn bad_input_is_an_error_that_names_the_cause() {
    for (_, eigen) in all() {
        let refused =
            |matrix, words: &[&str]| drop(fails(eigen.send(matrix), ErrorKind::Invalid, words));
        let mut long = vec![1.0; 50_000];
        long[777..].fill(f64::NAN);
        refused(Tridiagonal::new(long, vec![1.0; 49_999]), &["the diagonal", "index 777"]);
        refused(
            Tridiagonal::new(vec![1.0; 3], vec![1.0, f64::INFINITY]).between(0.0, 1.0),
            &["off-diagonal", "index 1"],
        );
        refused(Tridiagonal::new(vec![1.0; 3], vec![1.0; 3]), &["diagonal of 3", "of 2, not of 3"]);
        let fine = || Tridiagonal::new(vec![1.0; 3], vec![1.0; 2]);
        refused(fine().indices(1..4), &["1..4", "3 eigenvalues"]);
        refused(fine().between(2.0, 1.0), &["2 to 1"]);
        refused(fine().tolerance(f64::NAN), &["tolerance"]);
        fails(
            eigen.send(Tridiagonal::new(vec![f64::MAX; 2], vec![f64::MAX])),
            ErrorKind::Overflow,
            &["f64"],
        );
    }
    fails(
        Eigen::<f64>::new(&device_with(|config| config.use_f64 = false)),
        ErrorKind::Device,
        &["no f64"],
    );
}
