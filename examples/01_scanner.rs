//! The scanner: as three composed actors, and ready-made.

use cl_actors::ComputeSystem;
use cl_actors_kernels::{Scan, Scanner};

#[tokio::main]
async fn main() -> cl_actors::Result<()> {
    let device = ComputeSystem::start()?.best_device()?;

    // Only the ends touch the host. Between the phases, device memory changes hands.
    let (phase1, phase2, phase3) = Scan::<u32>::exclusive().phases(&device).await?;
    let scanner = phase3 * phase2 * phase1;
    let sums: Vec<u32> = scanner.send(vec![3, 1, 4, 1, 5]).await?;
    assert_eq!(sums, [0, 3, 4, 8, 9]);
    println!("{} on {}: {sums:?}", scanner.name(), device.name());

    // A `Scanner` picks the fastest form. Given device memory, it works in place and answers at once.
    let scanner = Scanner::<u32>::inclusive(&device).await?;
    let ones = device.upload(vec![1; 5]).await?;
    let triangles = scanner.send(scanner.send(ones).await?).await?;
    assert_eq!(triangles.read().await?, [1, 3, 6, 10, 15]);

    println!("{}", scanner.send(vec![u32::MAX, 1]).await.unwrap_err());
    Ok(())
}
