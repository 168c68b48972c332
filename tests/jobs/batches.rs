//! Products and eigenvalues that share a launch have the bits and the errors that they would alone.

use cl_actors::{Device, ErrorKind, block_on};
use cl_actors_kernels::Layout::{ColumnMajor, RowMajor};
use cl_actors_kernels::{Eigen, Float, MatVec, Matrix, Tridiagonal};
use cl_actors_tests::{Sample, assert_same, device, device_with, fails, seeded, wait};
use futures::future::join_all;
use rand::RngExt;

use crate::each_shape;

fn drawn<T: Float>(seed: usize, len: usize) -> Vec<T> {
    let random = &mut seeded(seed as u64);
    (0..len).map(|_| T::from(random.random_range(-1.0..1.0f32))).collect()
}

#[track_caller]
fn same_answers<T: Sample>(together: cl_actors::Result<Vec<T>>, alone: cl_actors::Result<Vec<T>>) {
    match (together, alone) {
        (Ok(together), Ok(alone)) => assert_same(&together, &alone, "in a batch"),
        (together, alone) => {
            assert_eq!(together.unwrap_err().to_string(), alone.unwrap_err().to_string())
        }
    }
}

pub fn products_keep_their_bits<T: Float + Sample>(
    device: &Device,
    sizes: &[(usize, usize)],
    count: usize,
) {
    for (shape, matvec) in each_shape(device, MatVec::<T>::with_shape) {
        for (&(rows, columns), layout) in
            sizes.iter().flat_map(|size| [(size, RowMajor), (size, ColumnMajor)])
        {
            let matrix =
                Matrix::new(drawn::<T>(rows, rows * columns), rows, columns, layout).unwrap();
            let (matrix, vectors) = (wait(matrix.upload(device)), drawn::<T>(0, count * columns));
            let alone = (0..count).flat_map(|index| {
                wait(matvec.send(matrix.clone(), vectors[index * columns..][..columns].to_vec()))
            });
            let several = wait(matvec.send_several(matrix.clone(), vectors.clone(), count));
            assert_same(&several, &Vec::from_iter(alone), (shape, rows, columns, layout));
        }
    }
}

#[test]
fn several_vectors_have_the_bits_that_each_has_alone() {
    let sizes = [
        (1, 1),
        (0, 5),
        (5, 0),
        (700, 33),
        (301, 1001),
        (260, 1200),
        (3, 70_001),
        (6, 90_000),
        (2, 4_500_000),
    ];
    products_keep_their_bits::<f32>(&device(), &sizes[..8], 19);
    products_keep_their_bits::<f64>(&device(), &sizes, 5);
    // On a large GPU, these have more partial results than an actor keeps memory for.
    products_keep_their_bits::<f32>(
        &device(),
        &[(1024, 4100)],
        if device().info().kind == cl_actors::DeviceKind::Gpu { 700 } else { 2 },
    );
}

#[test]
fn several_vectors_are_checked_and_may_meet_a_matrix_larger_than_the_device() {
    let matvec = wait(MatVec::<f32>::new(&device_with(|config| config.memory_limit_mib = 4)));
    let ones = |rows, columns, layout| {
        Matrix::new(vec![1.0; rows * columns], rows, columns, layout).unwrap()
    };
    for layout in [RowMajor, ColumnMajor] {
        let vectors = Vec::from_iter((0..70).flat_map(|index| [index as f32; 1000]));
        let expected = Vec::from_iter((0..70).flat_map(|index| [1000.0 * index as f32; 600]));
        assert!(wait(matvec.send_several(ones(600, 1000, layout), vectors, 70)) == expected);
        let long = matvec.send_several(ones(3, 20_000, layout), vec![1.0; 20_000 * 90], 90);
        assert_eq!(wait(long), [20_000.0; 270]);
        assert!(wait(matvec.send_several(ones(2, 3, layout), Vec::new(), 0)).is_empty());
        fails(
            matvec.send_several(ones(2, 3, layout), vec![0.0; 7], 2),
            ErrorKind::Invalid,
            &["2 vectors of 3", "7"],
        );
        fails(
            matvec.send_several(ones(1, 2, layout), vec![1.0, 1.0, 3e38, 3e38], 2),
            ErrorKind::Overflow,
            &["f32"],
        );
        let sums =
            wait(matvec.send_several(ones(1, 2, layout), vec![1.0, 1.0, f32::INFINITY, 1.0], 2));
        assert_eq!(sums, [2.0, f32::INFINITY]);
    }
}

#[test]
fn vectors_that_wait_for_a_resident_matrix_share_a_pass() {
    let device = device();
    let mut vectors = Vec::from_iter((0..300).map(|seed| drawn::<f32>(seed, 500)));
    (vectors[50], vectors[51][3], vectors[52]) = (vec![3e38; 500], f32::NAN, vec![1.0; 499]);
    for (shape, matvec) in each_shape(&device, MatVec::<f32>::with_shape) {
        let matrix = Matrix::new(drawn(1, 400 * 500), 400, 500, RowMajor).unwrap();
        let resident = matvec.resident::<Vec<f32>, Vec<f32>>(wait(matrix.upload(&device)));
        let before = device.stats().launches;
        let together = block_on(join_all(vectors.iter().map(|x| resident.send(x.clone()))));
        assert!(device.stats().launches - before < 150, "{shape:?}");
        assert!(together[50].is_err() && together[51].is_ok() && together[52].is_err());
        for (together, x) in together.into_iter().zip(&vectors) {
            same_answers(together, block_on(resident.send(x.clone())));
        }
    }
}

#[test]
fn short_tridiagonal_matrices_that_wait_share_a_launch() {
    let device = device();
    let mut lines = Vec::from_iter((0..90).map(|seed| {
        let order = if seed % 30 == 9 { 128 - seed / 30 } else { seed % 37 + 1 };
        (drawn::<f32>(seed, order), drawn::<f32>(seed + 100, order - 1))
    }));
    (lines[20].1[4], lines[21], lines[22]) =
        (f32::NAN, (vec![3e38; 4], vec![3e38; 3]), (vec![1.0; 4], vec![1.0; 4]));
    lines[23] = (vec![1e8, 1e-20, 0.0, 3.0], vec![0.0; 3]);
    let matrices =
        Vec::from_iter(lines.into_iter().map(|(diagonal, off)| Tridiagonal::new(diagonal, off)));
    for (shape, eigen) in each_shape(&device, Eigen::<f32>::with_shape) {
        let before = device.stats().launches;
        let together = block_on(join_all(matrices.iter().map(|matrix| eigen.send(matrix.clone()))));
        assert!(device.stats().launches - before < 45, "{shape:?}");
        assert!(together[20..23].iter().all(Result::is_err));
        for (together, matrix) in together.into_iter().zip(&matrices) {
            same_answers(together, block_on(eigen.send(matrix.clone())));
        }
    }
}
