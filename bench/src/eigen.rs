//! All eigenvalues in `f64`, from host to host, beside LAPACK on the host and cuSOLVER.

use anyhow::{Result, ensure};
use cl_actors_kernels::{Eigen, Tridiagonal};
use rand::RngExt;

use crate::harness::{Bench, one_at_a_time, random};

pub async fn run(bench: &Bench) -> Result<()> {
    if !bench.device.info().has_f64 {
        eprintln!("no f64 for eigen");
        return Ok(());
    }
    let eigen = Eigen::<f64>::new(&bench.device).await?;
    let (orders, peers): (&[usize], &[&str]) = if bench.has_cuda() {
        (&[256, 4096, 16_384], &["dsterf", "cusolver"])
    } else if bench.on_gpu() {
        (&[256, 4096, 16_384], &["dsterf"])
    } else {
        (&[256, 4096], &["dsterf", "dstebz"])
    };
    for &order in orders {
        let [diagonal, off_diagonal] = [order, order - 1]
            .map(|len| random(len, |generator| generator.random_range(-1.0..1.0)));
        let matrix = Tridiagonal::new(diagonal.clone(), off_diagonal.clone());
        let (seconds, _) =
            one_at_a_time(3, || matrix.clone(), |matrix| eigen.send(matrix), || Ok(())).await?;

        // The eigenvalues' sum is the trace, and that of their squares the sum of the entries' squares.
        let found = eigen.send(matrix).await?;
        let squares = |values: &[f64]| values.iter().map(|value| value * value).sum::<f64>();
        let errors = [
            found.iter().sum::<f64>() - diagonal.iter().sum::<f64>(),
            squares(&found) - squares(&diagonal) - 2.0 * squares(&off_diagonal),
        ];
        ensure!(
            found.is_sorted() && errors.iter().all(|error| error.abs() < 1e-13 * order as f64),
            "eigen {order} is wrong"
        );
        for peer in peers {
            if let Some(peer_seconds) = bench.peer("python", 1, &[peer, &"f64", &order])? {
                bench.row("eigen", &format!("f64 {order}"), seconds, peer, peer_seconds)?;
            }
        }
    }
    Ok(())
}
