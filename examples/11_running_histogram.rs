//! An actor that keeps a histogram on the device while a stream of batches goes through it.

use cl_actors::{ComputeSystem, Error, NdRange};
use futures::{StreamExt, stream};

const BINS: usize = 8;

#[tokio::main]
async fn main() -> cl_actors::Result<()> {
    let device = ComputeSystem::start()?.best_device()?;
    let program = device.build(include_str!("11_running_histogram.cl")).await?;

    let bins = device.state(vec![0u32; BINS]).await?;
    let count = program
        .kernel::<Vec<f32>>("count")
        .input()
        .state(&bins)
        .scalar(BINS as u32)
        .status(|[count, ..]| Error::invalid(format!("{count} of the values fit no bin")))
        .range(|values| NdRange::new(values.len()));
    // SAFETY: there is a value for each work-item, and the kernel keeps its index below BINS.
    let count = unsafe { count.spawn() }.await?;

    let batch = |number: usize| {
        let mut values = Vec::from_iter((0..10_000).map(|k| (k as f32 / 10_000.0).powi(2)));
        if number == 42 {
            values[7] = f32::NAN;
        }
        values
    };
    let mut answers = count.stream(stream::iter(0..100).map(batch), 4).enumerate();
    while let Some((number, answer)) = answers.next().await {
        if let Err(error) = answer {
            println!("Batch {number} is not counted: {error}");
        }
    }

    // Ends one period and begins the next, with no batch lost between them.
    let period = bins.replace(vec![0; BINS]).await?.read().await?;
    assert_eq!(period.iter().sum::<u32>(), 99 * 10_000);
    assert_eq!(bins.read().await?, [0; BINS]);
    println!("{period:?}");
    Ok(())
}
