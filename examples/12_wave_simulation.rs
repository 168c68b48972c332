//! A simulation whose two phases share their state. Each message is one step of time.

use std::f32::consts::PI;

use cl_actors::{ComputeSystem, NdRange, Pipeline, Program, Result, State};

const INTERVALS: usize = 200;

/// A phase that reads one array and changes the other, and passes the step's length on.
async fn phase(
    program: &Program,
    name: &str,
    [read, changed]: [&State<f32>; 2],
) -> Result<Pipeline<f32, f32>> {
    let declared = program.kernel::<f32>(name).scalar_with(|&step| step).carry();
    let declared = declared.state(read).state(changed).range(|_| NdRange::new(INTERVALS - 1));
    // SAFETY: both arrays have INTERVALS + 1 points, and a work-item reaches only its neighbours.
    unsafe { declared.spawn() }.await
}

#[tokio::main]
async fn main() -> Result<()> {
    let device = ComputeSystem::start()?.best_device()?;
    let program = device.build(include_str!("12_wave_simulation.cl")).await?;

    let arch = (0..=INTERVALS).map(|point| (PI * point as f32 / INTERVALS as f32).sin());
    let heights = device.state(Vec::from_iter(arch)).await?;
    let speeds = device.state(vec![0.0; INTERVALS + 1]).await?;
    let accelerate = phase(&program, "accelerate", [&heights, &speeds]).await?;
    let advance = phase(&program, "advance", [&speeds, &heights]).await?;
    // No other request gets between the two phases, and a step that is cancelled is undone.
    let step = advance * accelerate;

    // A wave moves one interval in a unit of time, so the arch turns over in INTERVALS of them.
    for quarter in 1..=4 {
        for _ in 0..INTERVALS / 2 {
            step.send(0.5).await?;
        }
        let (middle, expected) = (heights.read().await?[INTERVALS / 2], PI * quarter as f32 / 4.0);
        assert!((middle - expected.cos()).abs() < 0.01);
        println!("At time {} the middle is at {middle:.3}", quarter * INTERVALS / 4);
    }
    Ok(())
}
