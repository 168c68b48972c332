//! An image filter, its histogram by atomics, and a scan, as one pipeline: how many pixels of the
//! blurred image are at most so bright.

use cl_actors::{ComputeSystem, Error, MemRef, NdRange};
use cl_actors_kernels::Scanner;

/// Width and height.
type Size = [u16; 2];

#[tokio::main]
async fn main() -> cl_actors::Result<()> {
    let device = ComputeSystem::start()?.best_device()?;
    let program = device.build(include_str!("03_image_pipeline.cl")).await?;

    let blur = program
        .kernel::<(Vec<u8>, Size)>("blur")
        .input()
        .whole_output::<MemRef<u8>>(|(pixels, _)| pixels.len())
        .carry()
        .try_range(|(pixels, size)| match size.map(usize::from) {
            [width, height] if width * height == pixels.len() && pixels.len() < 1 << 31 => {
                Ok(NdRange::new([width, height]))
            }
            _ => Err(Error::invalid(format!(
                "{} pixels are no image of size {size:?}",
                pixels.len()
            ))),
        });
    // SAFETY: the range is the image's size, the kernel clamps to it, and each work-item writes its pixel.
    let blur = unsafe { blur.spawn() }.await?;

    // An `output` starts as zeros each time, though its memory is reused.
    let histogram = program
        .kernel::<MemRef<u8>>("histogram")
        .input()
        .output::<MemRef<u32>>(|_| 256)
        .range(|pixels| NdRange::new(pixels.len()));
    // SAFETY: there is a work-item a pixel, and a count for each value of a byte.
    let histogram = unsafe { histogram.spawn() }.await?;

    let scan = Scanner::<u32>::inclusive(&device).await?.pipeline::<MemRef<u32>, Vec<u32>>();
    let pipeline = (scan * histogram).carrying::<Size>() * blur;

    // Dark on the left and bright on the right, so the two columns at the border turn grey.
    let image: Vec<u8> =
        (0..640 * 480).map(|pixel| if pixel % 640 < 320 { 0 } else { 90 }).collect();
    for run in 1..=2 {
        let (at_most, [width, height]) = pipeline.send((image.clone(), [640, 480])).await?;
        assert_eq!(
            [0, 30, 60, 90].map(|level| at_most[level]),
            [319, 320, 321, 640].map(|columns| columns * 480)
        );
        println!("run {run}: {} of {width} x {height} pixels are at most 30", at_most[30]);
    }
    Ok(())
}
