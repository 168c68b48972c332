//! Matrix times vector.

use cl_actors::{Device, ErrorKind, MemRef, Pipeline};
use cl_actors_kernels::Layout::{ColumnMajor, RowMajor};
use cl_actors_kernels::{Float, MatVec, Matrix, Shape};
use cl_actors_tests::{
    Sample, assert_same, device, device_with, fails, on_oclgrind, on_pocl, seeded, wait,
};
use rand::RngExt;

use crate::each_shape;

fn all<T: Float>() -> Vec<(Shape, MatVec<T>)> {
    each_shape(&device(), MatVec::with_shape)
}

/// Both layouts against a compensated loop. Positive entries are the hard case for the bound.
fn is_within_its_bound<T: Float + Sample>(device: &Device, sizes: &[(usize, usize)]) {
    let eps = if size_of::<T>() == 4 { f32::EPSILON.into() } else { f64::EPSILON };
    for (shape, matvec) in each_shape(device, MatVec::<T>::with_shape) {
        for (seed, &(rows, columns)) in sizes.iter().enumerate() {
            let (random, least) =
                (&mut seeded(seed as u64), if seed % 3 == 0 { -1.0 } else { 0.0 });
            let mut draw = |len| {
                (0..len).map(|_| T::from(random.random_range(least..1.0f32))).collect::<Vec<T>>()
            };
            let (values, x) = (draw(rows * columns), draw(columns));
            for layout in [RowMajor, ColumnMajor] {
                let multiply = || {
                    wait(matvec.send(
                        Matrix::new(values.clone(), rows, columns, layout).unwrap(),
                        x.clone(),
                    ))
                };
                let y = multiply();
                assert_eq!(y.len(), rows);
                for (row, &got) in y.iter().enumerate() {
                    let (mut sum, mut lost, mut size) = (0.0, 0.0, 0.0);
                    for (column, &factor) in x.iter().enumerate() {
                        let entry = values[if layout == RowMajor {
                            row * columns + column
                        } else {
                            column * rows + row
                        }];
                        let term: f64 = entry.into() * factor.into();
                        let next = sum + (term - lost);
                        (lost, sum, size) = ((next - sum) - (term - lost), next, size + term.abs());
                    }
                    assert!(
                        (got.into() - sum).abs() <= 16.0 * eps * size,
                        "{got} for {sum} at {row}: {shape:?} {rows}x{columns} {layout:?}"
                    );
                }
                assert_same(&multiply(), &y, shape);
            }
        }
    }
}

fn sizes() -> Vec<(usize, usize)> {
    let random = &mut seeded(0);
    let mut sizes = vec![
        (1, 1),
        (1000, 1),
        (1000, 3),
        (1000, 101),
        (1000, 1100),
        (3, 1_000_000),
        (5, 700_001),
        (100_000, 32),
        (4097, 513),
    ];
    sizes.extend(
        (0..80)
            .map(|_| {
                [0, 0]
                    .map(|_| {
                        2f64.powf(random.random_range(0.0..11.0)) as usize
                            * random.random_range(1..=2)
                    })
                    .into()
            })
            .collect::<Vec<(_, _)>>(),
    );
    sizes
}

#[test]
fn f32_products_of_any_size_and_layout_are_within_the_bound_and_repeat() {
    is_within_its_bound::<f32>(&device_with(|config| config.use_f64 = false), &sizes());
}

#[test]
fn f64_products_of_any_size_and_layout_are_within_the_bound_and_repeat() {
    is_within_its_bound::<f64>(&device(), &sizes());
}

#[test]
fn a_matrix_larger_than_the_device_goes_in_blocks() {
    let small = device_with(|config| config.memory_limit_mib = 2);
    is_within_its_bound::<f32>(&small, &[(1001, 700), (2, 600_001), (600_001, 2), (200_000, 0)]);
}

#[test]
fn blocks_add_up_from_zero_when_the_request_has_uploaded_a_vector_before() {
    let small = device_with(|config| config.memory_limit_mib = 8);
    let multiply = wait(MatVec::<f32>::new(&small)).pipeline::<Vec<f32>, Vec<f32>, Vec<f32>>();
    let rest = Pipeline::inline("rest", |(_, rest): (MemRef<f32>, _)| Ok(rest));
    let matrix = Matrix::new(vec![1.0; 40_000 * 16], 40_000, 16, RowMajor).unwrap();
    let pipeline = multiply * rest * small.transfer::<Vec<f32>, _>().carrying();
    assert!(wait(pipeline.send((vec![1.0; 40_000], (matrix, vec![1.0; 16])))) == [16.0; 40_000]);
}

#[test]
fn finite_input_never_gives_an_infinity_and_infinite_input_carries_on() {
    let small = device_with(|config| config.memory_limit_mib = 2);
    let cases = [(1, 3), (70, 4), (9, 301), (3, 400_000), (400_000, 2)];
    for (shape, matvec) in all::<f32>().into_iter().chain(each_shape(&small, MatVec::with_shape)) {
        for (layout, (rows, columns)) in
            [RowMajor, ColumnMajor].into_iter().flat_map(|layout| cases.map(|case| (layout, case)))
        {
            // The last row begins and ends with these.
            let multiply = |first: f32, last: f32, factor: f32| {
                let mut values = vec![0.0; rows * columns];
                values[(rows - 1) * if layout == RowMajor { columns } else { 1 }] = first;
                values[rows * columns - 1] = last;
                matvec.send(
                    Matrix::new(values, rows, columns, layout).unwrap(),
                    vec![factor; columns],
                )
            };
            fails(multiply(3e38, 3e38, 1.0), ErrorKind::Overflow, &["f32"]);
            fails(multiply(1e30, -1e30, 1e30), ErrorKind::Overflow, &["f32"]);
            assert_eq!(wait(multiply(3e38, -3e38, 1.0))[rows - 1], 0.0, "{shape:?}");
            assert_eq!(wait(multiply(1.0, f32::INFINITY, 1.0))[rows - 1], f32::INFINITY);
            assert!(wait(multiply(1.0, 1.0, f32::NAN)).iter().all(|value| value.is_nan()));
        }
    }
}

#[test]
fn scaling_can_overflow_too_and_the_check_takes_no_wait() {
    let device = device();
    let matvec = wait(MatVec::<f64>::new(&device));
    for columns in [2, 300_000] {
        let matrix =
            wait(Matrix::new(vec![1e200; columns], 1, columns, RowMajor).unwrap().upload(&device));
        let scaled = |alpha, beta, x: f64, y: f64| {
            matvec
                .resident_scaled::<_, _, Vec<f64>>(matrix.clone(), alpha, beta)
                .send((vec![x; columns], vec![y]))
        };
        fails(scaled(1e200, 0.0, 1.0, 0.0), ErrorKind::Overflow, &["f64"]);
        fails(scaled(0.0, 1e200, 1.0, 1e200), ErrorKind::Overflow, &["f64"]);
        assert_eq!(wait(scaled(0.0, 2.0, 1e200, 1.0)), [2.0]);
        assert_eq!(wait(scaled(1.0, 1.0, 1.0, f64::INFINITY)), [f64::INFINITY]);

        let (x, waits) = (wait(device.upload(vec![1e200; columns])), device.stats().waits);
        let y = wait(matvec.resident::<_, MemRef<f64>>(matrix.clone()).send(x));
        fails(y.read(), ErrorKind::Overflow, &["f64"]);
        assert_eq!(device.stats().waits, waits + 1);
    }
}

#[test]
fn work_groups_of_64_are_enough() {
    on_pocl(&[("POCL_MAX_WORK_GROUP_SIZE", "64")], || {
        is_within_its_bound::<f32>(&device(), &sizes()[..30])
    });
}

#[test]
fn the_portable_kernels_are_clean_under_oclgrind() {
    on_oclgrind(|| {
        is_within_its_bound::<f32>(&device(), &[(1, 1), (37, 101), (20, 36), (2, 5000), (3, 2501)]);
        is_within_its_bound::<f64>(&device(), &[(9, 7), (34, 66)]);
        crate::batches::products_keep_their_bits::<f64>(
            &device(),
            &[(9, 7), (5, 301), (6, 260)],
            5,
        );
    });
}

#[test]
fn alpha_and_beta_scale_and_a_zero_leaves_out_its_term() {
    let device = device();
    for (shape, matvec) in each_shape(&device, MatVec::<f64>::with_shape) {
        let matrix =
            wait(Matrix::new(vec![1.0, 2.0, 3.0, 4.0], 2, 2, RowMajor).unwrap().upload(&device));
        let scaled = |matrix: &Matrix<_>, alpha, beta, x: Vec<f64>, y: Vec<f64>| {
            wait(matvec.resident_scaled::<_, _, Vec<f64>>(matrix.clone(), alpha, beta).send((x, y)))
        };
        assert_eq!(
            scaled(&matrix, 1.0, 0.0, vec![1.0; 2], vec![f64::NAN, f64::INFINITY]),
            [3.0, 7.0]
        );
        assert_eq!(scaled(&matrix, 2.0, -1.0, vec![1.0; 2], vec![1.0, 4.0]), [5.0, 10.0]);
        assert_eq!(scaled(&matrix, 0.0, 2.0, vec![f64::NAN; 2], vec![1.0, 4.0]), [2.0, 8.0]);
        assert_eq!(scaled(&matrix.transposed(), 1.0, 0.0, vec![1.0; 2], vec![0.0; 2]), [4.0, 6.0]);
        for layout in [RowMajor, ColumnMajor] {
            let wide =
                wait(Matrix::new(vec![1.0; 600_000], 2, 300_000, layout).unwrap().upload(&device));
            assert_eq!(
                scaled(&wide, 2.0, 3.0, vec![1.0; 300_000], vec![1.0, 2.0]),
                [600_003.0, 600_006.0],
                "{shape:?}"
            );
            assert_eq!(
                scaled(&wide, 1.0, 0.0, vec![f64::INFINITY; 300_000], vec![0.0; 2]),
                [f64::INFINITY; 2],
                "{shape:?}"
            );
        }
    }
}

#[test]
fn a_resident_matrix_is_uploaded_once_and_composes() {
    let device = device();
    let matrix =
        wait(Matrix::new(vec![1.0f32, 1.0, 1.0, 0.0], 2, 2, RowMajor).unwrap().upload(&device));
    let step = wait(MatVec::new(&device)).resident::<MemRef<f32>, MemRef<f32>>(matrix);
    let fibonacci = (1..10).fold(step.clone(), |steps, _| &step * steps);
    assert_eq!(
        wait(wait(fibonacci.send(wait(device.upload(vec![1.0, 0.0])))).read()),
        [89.0, 55.0]
    );
    assert_eq!(device.stats().uploads, 2);
}

#[test]
fn empty_and_extreme_sizes_are_right() {
    for (shape, matvec) in all::<f32>() {
        for layout in [RowMajor, ColumnMajor] {
            for (rows, columns) in [(5, 0), (0, 3), (0, 0), ((1 << 23) + 1, 4), (1, 1 << 25)] {
                let y = wait(matvec.send(
                    Matrix::new(vec![1.0; rows * columns], rows, columns, layout).unwrap(),
                    vec![1.0; columns],
                ));
                assert_same(&y, &vec![columns as f32; rows], (shape, layout));
            }
        }
    }
}

#[test]
fn sizes_that_do_not_fit_are_errors_with_both() {
    let device = device();
    let (matvec, matrix) =
        (wait(MatVec::<f32>::new(&device)), Matrix::new(vec![0.0; 6], 2, 3, RowMajor).unwrap());
    fails(matvec.send(matrix.clone(), vec![0.0; 4]), ErrorKind::Invalid, &["2x3", "4"]);
    let scaled = matvec.resident_scaled::<_, _, Vec<f32>>(wait(matrix.upload(&device)), 1.0, 1.0);
    fails(scaled.send((vec![0.0; 3], vec![0.0; 5])), ErrorKind::Invalid, &["2x3", "y has 5"]);
    fails(
        async { Matrix::new(vec![0.0f32; 5], 2, 3, RowMajor) },
        ErrorKind::Invalid,
        &["5 values", "2x3"],
    );
    fails(
        MatVec::<f64>::new(&device_with(|config| config.use_f64 = false)),
        ErrorKind::Device,
        &["no f64"],
    );
}

#[test]
#[ignore = "big: needs 9 GiB on the device"]
fn big_offsets_pass_31_bits() {
    let (device, rows, columns) = (device(), 12_347, 174_000);
    let mut values = wait(device.zeros::<f32>(rows * columns));
    (0..rows).for_each(|row| wait(values.write(row * columns, vec![row as f32])));
    let matrix = Matrix::new(values.share(), rows, columns, RowMajor).unwrap();
    let matvec = wait(MatVec::new(&device));
    let y: Vec<f32> = wait(matvec.resident(matrix.clone()).send(vec![1.0; columns]));
    assert_same(&y, &Vec::from_iter((0..rows).map(|row| row as f32)), ());
    let mut last = vec![0.0; rows];
    last[rows - 1] = 1.0;
    assert_eq!(
        wait(matvec.resident::<_, Vec<f32>>(matrix.transposed()).send(last))[..2],
        [12_346.0, 0.0]
    );
}
