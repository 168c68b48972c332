//! Six classic kernels for a matrix times a vector, as any user would write them, and the tuned actor.

use std::io::Write;

use anyhow::{Result, ensure};
use cl_actors::{NdRange, SharedMemRef};
use cl_actors_kernels::{Layout, MatVec, Matrix, Shape};
use rand::RngExt;

use crate::Setup;
use crate::times::millis;

const COLUMNS: usize = 1100;

pub async fn run(setup: &mut Setup) -> Result<bool> {
    let (device, info) = (setup.device.clone(), setup.device.info());
    let rows_that_fit =
        info.max_buffer.min(info.global_memory / 2) as usize / (4 * COLUMNS) * 9 / 10;
    let rows = setup.len_of::<[f32; COLUMNS]>(rows_that_fit.min(100_000))?;
    ensure!(u32::try_from(rows).is_ok(), "the classic kernels count rows in 32 bits");
    let mut draw = |len| (0..len).map(|_| setup.random.random()).collect::<Vec<f32>>();
    let (values, x) = (draw(rows * COLUMNS), draw(COLUMNS));
    let dot = |row: &[f32]| row.iter().zip(&x).map(|(&a, &b)| f64::from(a) * f64::from(b)).sum();
    let expected: Vec<f64> = values.chunks(COLUMNS).map(dot).collect();
    let values = device.upload(values).await?.share();

    let nvidia = if Shape::best(info) == Shape::Nvidia { " -D NVIDIA" } else { "" };
    let program = device
        .build_with(include_str!("matvec.cl"), &format!("-cl-fast-relaxed-math{nvidia}"))
        .await?;
    let size = 1 << info.max_work_group_size.min(256).ilog2();
    let mut stages = Vec::new();
    for (label, kernel, groups) in [
        ("a work-item a row", "item_per_row", rows.div_ceil(size)),
        ("the same, striding over rows", "item_strides_rows", 2 * info.compute_units as usize),
        ("a work-group a row, serial sum", "serial_sum", rows),
        ("with an interleaved tree", "interleaved_tree", rows),
        ("with a sequential tree", "sequential_tree", rows),
        ("with a warp-level finish", "warp_finish", rows),
    ] {
        let declared = program
            .kernel::<(SharedMemRef<f32>, Vec<f32>)>(kernel)
            .input()
            .input()
            .whole_output::<Vec<f32>>(move |_| rows)
            .scalar(COLUMNS as u32)
            .scalar(rows as u32)
            .local::<f32>(move |_| size)
            .range(move |_| NdRange::groups(groups, size));
        // SAFETY: it gets only the matrix and vector above, and each kernel writes every row's sum.
        let actor = unsafe { declared.spawn() }.await?;
        let values = values.clone();
        stages.push((label, actor.map_input(move |x| (values.clone(), x))));
    }
    let matrix = Matrix::new(values, rows, COLUMNS, Layout::RowMajor)?;
    stages.push(("the tuned actor", MatVec::new(&device).await?.resident(matrix)));

    writeln!(
        setup.out,
        "{rows} rows by {COLUMNS} columns of f32; the six are built with -cl-fast-relaxed-math"
    )?;
    writeln!(setup.out, "{:32}{:>12}{:>10}{:>12}", "strategy", "device ms", "GB/s", "L2 error")?;
    let mut right = true;
    for (label, stage) in stages {
        stage.send(x.clone()).await?;
        let (y, time) = setup.with_kernel_time(stage.send(x.clone())).await?;
        let squares: f64 =
            y.iter().zip(&expected).map(|(&y, exact)| (f64::from(y) - exact).powi(2)).sum();
        let error = (squares.abs()
            / expected.iter().map(|exact| exact * exact).sum::<f64>().max(f64::MIN_POSITIVE))
        .sqrt();
        let rate = (4 * rows * COLUMNS) as f64 / time.as_nanos().max(1) as f64;
        writeln!(setup.out, "{label:32}{:12.3}{rate:10.1}{error:12.1e}", millis(time))?;
        right &= y.len() == rows && error < 1e-5;
    }
    Ok(right)
}
