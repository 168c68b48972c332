//! A kernel that reads an image through a sampler. The image stays on the device between stages.

use std::f32::consts::FRAC_PI_2;

use cl_actors::{Addressing, ComputeSystem, Image2d, NdRange, Normalized, Sampler};

type Picture = Image2d<Normalized<[u8; 4]>>;

#[tokio::main]
async fn main() -> cl_actors::Result<()> {
    let device = ComputeSystem::start()?.best_device()?;
    let program = device.build(include_str!("13_rotate_image.cl")).await?;

    let turn = program
        .kernel::<Picture>("turn")
        .image()
        .scalar(FRAC_PI_2)
        .sampler(Sampler::linear(Addressing::Clamp))
        .image_output::<Normalized<[u8; 4]>, 2>(Picture::size)
        .range(|picture| NdRange::new(picture.size()));
    // SAFETY: the sampler keeps reads inside the picture, and there is a pixel for each work-item.
    let turn = unsafe { turn.spawn() }.await?;
    let upside_down = device.to_pixels::<_, 2, Vec<_>>() * &turn * &turn * device.to_image();

    let pixels = Vec::from_iter((0..64).flat_map(|y| (0..64).map(move |x| [4 * x, 4 * y, 0, 255])));
    let turned = upside_down.send((pixels.clone(), [64, 64])).await?;
    assert!(turned.iter().eq(pixels.iter().rev()));
    println!("The first pixel was {:?}, and is now {:?}", pixels[0], turned[0]);
    Ok(())
}
