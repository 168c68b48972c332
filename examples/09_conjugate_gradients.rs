//! Conjugate gradients on a stencil, with no kernel of its own. All vectors and scalars stay on the
//! device. The host waits only to test for the end, once in ten steps.

use cl_actors::{ComputeSystem, SharedMemRef};
use cl_actors_arrays::formula::{Array, Formula, Scalar, constant};

const LEN: usize = 100_000;

/// `A v`, for the matrix with 2.1 on its diagonal and -1 beside it.
fn stencil(v: Array<f32>) -> Array<f32> {
    let (left, right) = (constant(0.0).concat(v.slice(.., -1)), v.slice(1, ..).concat(0.0));
    2.1 * v - left - right
}

#[tokio::main]
async fn main() -> cl_actors::Result<()> {
    let device = ComputeSystem::start()?.best_device()?;

    // The solution so far, its residual, the direction to search in, and the residual's squared norm.
    let step = Formula::new(|x: Array<f32>, r: Array<f32>, p: Array<f32>, norm: Scalar<f32>| {
        let ap = stencil(p);
        let alpha = norm / p.dot(ap);
        let next_r = r - alpha * ap;
        let next_norm = next_r.dot(next_r);
        (x + alpha * p, next_r, next_r + next_norm / norm * p, next_norm)
    });
    let step = step.spawn(&device).await?;
    println!("a step became: {:#?}", step.explain());
    type State = (SharedMemRef<f32>, SharedMemRef<f32>, SharedMemRef<f32>, SharedMemRef<f32>);
    let step = step.pipeline::<State, State>();

    let b = Vec::from_iter((0..LEN).map(|index| (index as f32 / 5.0).sin()));
    let first_norm: f32 = b.iter().map(|value| value * value).sum();
    let upload = async |values| device.upload(values).await.map(|memory| memory.share());
    let b = upload(b).await?;
    let mut state =
        (upload(vec![0.0; LEN]).await?, b.clone(), b.clone(), upload(vec![first_norm]).await?);
    let mut steps = 0;
    while state.3.read().await?[0] > 1e-12 * first_norm {
        for _ in 0..10 {
            state = step.send(state).await?;
        }
        steps += 10;
    }

    let error = Formula::new(|x: Array<f32>, b: Array<f32>| (stencil(x) - b).abs().max());
    let error: f32 = error.spawn(&device).await?.pipeline().send((state.0, b)).await?;
    println!("after {steps} steps, A x is within {error:e} of b");
    assert!(error < 1e-3);
    Ok(())
}
