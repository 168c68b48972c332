//! A kernel of your own as an actor.

use cl_actors::{ComputeSystem, Error, NdRange};

#[tokio::main]
async fn main() -> cl_actors::Result<()> {
    let device = ComputeSystem::start()?.best_device()?;
    let program = device.build(include_str!("02_own_kernel.cl")).await?;

    let saxpy = program
        .kernel::<(f32, Vec<f32>, Vec<f32>)>("saxpy")
        .scalar_sent()
        .input()
        .in_out::<Vec<f32>>()
        .try_range(|(_, x, y)| match (x.len(), y.len()) {
            (x, y) if x == y => Ok(NdRange::new(x)),
            (x, y) => Err(Error::invalid(format!("x has {x} values, but y has {y}"))),
        });
    // SAFETY: both arrays have an element for each work-item.
    let saxpy = unsafe { saxpy.spawn() }.await?;

    let y = saxpy.send((2.0, vec![1.0, 2.0], vec![10.0, 20.0])).await?;
    assert_eq!(y, [12.0, 24.0]);
    println!("{y:?}\n{}", saxpy.send((2.0, vec![1.0], vec![])).await.unwrap_err());
    Ok(())
}
