//! Statistics, scans and sorts of a matrix's rows and columns.

use cl_actors::{Device, ErrorKind};
use cl_actors_kernels::{Axis, ByLine, Scan, Sort, Tuning};
use cl_actors_tests::{assert_same, device, fails, seeded, wait};

use crate::in_turn;
use crate::reference::{self, assert_statistic, stable_order, whole_numbers};

const SHAPES: [[usize; 2]; 10] = [
    [0, 0],
    [0, 3],
    [3, 0],
    [1, 1],
    [2, 9000],
    [9000, 3],
    [37, 41],
    [700, 300],
    [5000, 1],
    [2500, 35],
];

/// The places of each line's elements.
fn lines([rows, columns]: [usize; 2], axis: Axis) -> Vec<Vec<usize>> {
    match axis {
        Axis::Rows => (0..rows).map(|row| (row * columns..(row + 1) * columns).collect()).collect(),
        Axis::Columns => {
            (0..columns).map(|first| (0..rows).map(|row| row * columns + first).collect()).collect()
        }
    }
}

pub fn lines_agree(device: &Device, axis: Axis, tunings: &[Tuning], shapes: &[[usize; 2]]) {
    for &tuning in tunings {
        let jobs = ByLine::<f32>::new(axis).tuning(tuning);
        let (sum, scan) =
            (wait(jobs.sum(device)), wait(jobs.scan(Scan::<f32>::inclusive(), device)));
        let sort = wait(jobs.sort_with_indices(Sort::ascending(), device));
        for &shape in shapes {
            let (matrix, context) =
                (whole_numbers::<f32>(shape[0] * shape[1], &mut seeded(8)), (tuning, shape));
            let (mut sums, mut sorted, mut indices) =
                (matrix.clone(), matrix.clone(), vec![0; matrix.len()]);
            let mut groups = Vec::new();
            for line in lines(shape, axis) {
                let (values, mut running) =
                    (Vec::from_iter(line.iter().map(|&place| matrix[place])), 0.0);
                for (&place, index) in line.iter().zip(stable_order(&values, false)) {
                    running += matrix[place];
                    (sums[place], sorted[place], indices[place]) =
                        (running, values[index as usize], index);
                }
                groups.push(values);
            }
            assert_statistic(
                &wait(sum.send(matrix.clone(), shape)),
                &groups,
                reference::sum,
                context,
            );
            assert_same(&wait(scan.send(matrix.clone(), shape)), &sums, context);
            assert!(wait(sort.send(matrix, shape)) == (sorted, indices), "{context:?}");
        }
    }
}

#[test]
fn columns_agree_with_a_loop() {
    let device = device();
    lines_agree(&device, Axis::Columns, &in_turn(&device, 0, 2), &SHAPES);
}

#[test]
fn rows_agree_with_a_loop() {
    let device = device();
    lines_agree(&device, Axis::Rows, &in_turn(&device, 2, 5), &SHAPES);
}

#[test]
fn a_column_that_has_no_result_is_an_error() {
    let (device, jobs) = (device(), ByLine::<i32>::new(Axis::Columns));
    let (max, scan) = (wait(jobs.max(&device)), wait(jobs.scan(Scan::<i32>::exclusive(), &device)));
    assert_eq!(wait(max.send(vec![1, -5, 0, -2], [2, 2])), [1, -2]);
    fails(max.send(Vec::new(), [0, 2]), ErrorKind::Invalid, &["column 0 is empty", "maximum"]);
    fails(max.send(vec![1; 5], [2, 2]), ErrorKind::Invalid, &["5 values do not make 2 rows of 2"]);
    assert_eq!(wait(scan.send(vec![i32::MAX; 2], [2, 1])), [0, i32::MAX]);
    fails(scan.send(vec![i32::MAX; 3], [3, 1]), ErrorKind::Overflow, &["i32"]);
}
