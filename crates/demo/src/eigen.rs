//! The eigenvalues of a random tridiagonal matrix.

use std::io::Write;
use std::time::Instant;

use anyhow::{Result, ensure};
use cl_actors_kernels::MAX_ORDER;
use cl_actors_kernels::{Eigen, Tridiagonal};
use rand::RngExt;

use crate::Setup;

const TOLERANCE: f32 = 0.001;

pub async fn run(setup: &mut Setup) -> Result<bool> {
    let order = setup.len_of::<f32>(256)?;
    ensure!(order <= MAX_ORDER, "the order {order} is above the limit of {MAX_ORDER}");
    let mut draw =
        |len| (0..len).map(|_| setup.random.random_range(0.0..=255.0)).collect::<Vec<f32>>();
    let (diagonal, off_diagonal) = (draw(order), draw(order.saturating_sub(1)));

    let start = Instant::now();
    let eigen = Eigen::<f32>::new(&setup.device).await?;
    let set_up = start.elapsed();
    let matrix = Tridiagonal::new(diagonal.clone(), off_diagonal.clone()).tolerance(TOLERANCE);
    let (eigenvalues, kernels) = setup.with_kernel_time(eigen.send(matrix)).await?;

    writeln!(
        setup.out,
        "the first eigenvalues of a matrix of order {order}, to within {TOLERANCE}:"
    )?;
    eigenvalues.iter().take(10).try_for_each(|value| writeln!(setup.out, "{value:12.3}"))?;
    setup.print_times(start, set_up, kernels)?;

    // The pivots of the matrix less x are as often negative as eigenvalues lie below x.
    let count_below = |x: f64| {
        let squares = [0.0].iter().chain(&off_diagonal).map(|&entry| f64::from(entry).powi(2));
        let pivots = diagonal.iter().zip(squares).scan(1.0, |pivot, (&entry, square)| {
            *pivot = f64::from(entry) - x - square / *pivot;
            Some(*pivot)
        });
        pivots.filter(|&pivot| pivot < 0.0).count()
    };
    let is_right = |(index, &value): (usize, &f32)| {
        let (value, tolerance) = (f64::from(value), f64::from(TOLERANCE));
        (count_below(value - tolerance)..count_below(value + tolerance)).contains(&index)
    };
    Ok(eigenvalues.len() == order && eigenvalues.iter().enumerate().all(is_right))
}
