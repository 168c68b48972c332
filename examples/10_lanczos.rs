//! The extreme eigenvalues of a sparse symmetric matrix by Lanczos' method. A sum of segments over a gather
//! is the sparse product, in one kernel. The steps build a small tridiagonal matrix, whose eigenvalues
//! approach the wanted ones. Nothing but those comes back from the device.

use cl_actors::{ComputeSystem, SharedMemRef};
use cl_actors_arrays::formula::{Array, Formula, Scalar};
use cl_actors_kernels::{Eigen, Tridiagonal};

/// The matrix is the Laplacian of a grid with so many points on each side.
const SIDE: usize = 40;
const STEPS: usize = 150;

/// A matrix in compressed rows: its values, their columns, and where each row begins.
type Sparse = (Array<f32>, Array<i32>, Array<u64>);

/// The latest two vectors, and the length that the latest had.
type Vectors = (Array<f32>, Array<f32>, Scalar<f32>);

/// The tridiagonal matrix so far: its diagonal, and the values beside that.
type Found = (Array<f32>, Array<f32>);

fn laplacian() -> (Vec<f32>, Vec<i32>, Vec<u64>) {
    let (mut values, mut columns, mut offsets) = (Vec::new(), Vec::new(), vec![0]);
    let side = SIDE as i32;
    for (x, y) in (0..side * side).map(|point| (point % side, point / side)) {
        for (right, down, value) in
            [(0, -1, -1.0), (-1, 0, -1.0), (0, 0, 4.0), (1, 0, -1.0), (0, 1, -1.0)]
        {
            if [x + right, y + down].iter().all(|own| (0..side).contains(own)) {
                values.push(value);
                columns.push((y + down) * side + x + right);
            }
        }
        offsets.push(values.len() as u64);
    }
    (values, columns, offsets)
}

#[tokio::main]
async fn main() -> cl_actors::Result<()> {
    let device = ComputeSystem::start()?.best_device()?;

    let step = Formula::new(
        |(values, columns, offsets): Sparse, (v, before, beta): Vectors, (alphas, betas): Found| {
            let product = (values * v.gather(columns)).segment_sum(offsets);
            let alpha = product.dot(v);
            let w = product - v * alpha - before * beta;
            let length = w.dot(w).sqrt();
            (w / length, v, length, alphas.concat(alpha), betas.concat(length))
        },
    );
    let step = step.spawn(&device).await?;
    println!("a step became: {:#?}", step.explain());
    type Floats = SharedMemRef<f32>;
    let step = step.pipeline::<_, (Floats, Floats, Floats, Floats, Floats)>();

    let (values, columns, offsets) = laplacian();
    let upload = async |values| device.upload(values).await.map(|memory| memory.share());
    let matrix = (
        upload(values).await?,
        device.upload(columns).await?.share(),
        device.upload(offsets).await?.share(),
    );
    // Any start of length 1 will do, if it has a part of every eigenvector.
    let start = (0..SIDE * SIDE)
        .map(|point| if point * point % 23 < 14 { 1.0 } else { -1.0 } / SIDE as f32);
    let mut vectors = (
        upload(start.collect()).await?,
        upload(vec![0.0; SIDE * SIDE]).await?,
        upload(vec![0.0]).await?,
    );
    let mut found = (upload(Vec::new()).await?, upload(Vec::new()).await?);
    for _ in 0..STEPS {
        let (v, before, beta, alphas, betas) = step.send((matrix.clone(), vectors, found)).await?;
        (vectors, found) = ((v, before, beta), (alphas, betas));
    }

    let small = Tridiagonal::new(found.0, found.1.slice(..STEPS - 1)?);
    let eigenvalues = Eigen::<f32>::new(&device).await?.send(small).await?.read().await?;
    let (least, greatest) = (eigenvalues[0], eigenvalues[STEPS - 1]);
    let reach = 4.0 * (std::f32::consts::PI / (SIDE + 1) as f32).cos();
    println!(
        "the eigenvalues run from {least} to {greatest}; exactly, from {} to {}",
        4.0 - reach,
        4.0 + reach
    );
    assert!((least - (4.0 - reach)).abs() < 1e-4 && (greatest - (4.0 + reach)).abs() < 1e-4);
    Ok(())
}
