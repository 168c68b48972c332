//! Matrix times vector with its data on the device, beside cuBLAS and CLBlast.

use anyhow::{Result, ensure};
use cl_actors::{MemRef, SharedMemRef};
use cl_actors_kernels::{Layout, MatVec, Matrix};
use rand::RngExt;

use crate::harness::{Bench, back_to_back, random};

const SIZES: [(usize, usize); 5] =
    [(100_000, 1100), (16_384, 16_384), (4_000_000, 32), (1_000_000, 101), (64, 2_000_000)];

pub async fn run(bench: &Bench) -> Result<()> {
    let matvec = MatVec::<f32>::new(&bench.device).await?;
    let (peer, program) =
        if bench.has_cuda() { ("cublas", "cuda") } else { ("clblast", "clblast") };
    for (rows, columns) in SIZES {
        if !bench.has_room(4 * rows * columns, "matvec") {
            continue;
        }
        let [values, x] =
            [rows * columns, columns].map(|len| random(len, |generator| generator.random::<f32>()));
        let on_device = (
            bench.device.upload(values.clone()).await?.share(),
            bench.device.upload(x.clone()).await?.share(),
        );
        let calls = bench.calls_for(4 * values.len());
        for (layout, name) in
            [(Layout::RowMajor, "row-major"), (Layout::ColumnMajor, "column-major")]
        {
            let matrix = Matrix::new(on_device.0.clone(), rows, columns, layout)?;
            let resident = matvec.resident::<SharedMemRef<f32>, MemRef<f32>>(matrix);
            let (seconds, y) = back_to_back(calls, || resident.send(on_device.1.clone())).await?;

            let mut expected = vec![0.0; rows];
            if layout == Layout::RowMajor {
                expected.iter_mut().zip(values.chunks(columns)).for_each(|(sum, row)| {
                    *sum = row.iter().zip(&x).map(|(&a, &x)| f64::from(a) * f64::from(x)).sum()
                });
            } else {
                for (column, &x) in values.chunks(rows).zip(&x) {
                    expected
                        .iter_mut()
                        .zip(column)
                        .for_each(|(sum, &a)| *sum += f64::from(a) * f64::from(x));
                }
            }
            let is_right = |(&y, exact): (&f32, f64)| {
                (f64::from(y) - exact).abs() <= 16.0 * f64::from(f32::EPSILON) * exact
            };
            let case = format!("f32 {rows}x{columns} {name}");
            ensure!(y.read().await?.iter().zip(expected).all(is_right), "matvec {case} is wrong");

            let by_rows = u8::from(layout == Layout::RowMajor);
            if let Some(peer_seconds) =
                bench.peer(program, calls, &[&"matvec", &"f32", &rows, &columns, &by_rows])?
            {
                bench.row("matvec", &case, seconds, peer, peer_seconds)?;
            }
        }
    }
    Ok(())
}
