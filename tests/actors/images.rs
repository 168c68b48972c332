//! Images and samplers.

use cl_actors::Addressing::{Clamp, ClampToEdge, MirroredRepeat, Repeat};
use cl_actors::{
    Device, Error, ErrorKind, Image2d, Image3d, MemRef, NdRange, Normalized, Pipeline, Pixel,
    Program, Sampler, bytemuck, f16,
};
use cl_actors_tests::{device, fails, seeded, wait};
use rand::RngExt;

use crate::declarations::refused;
use crate::spawn;

type Floats = Image2d<[f32; 4]>;

fn program(device: &Device) -> Program {
    wait(device.build(include_str!("images.cl")))
}

fn blur<From: Pixel, To: Pixel>(device: &Device) -> Pipeline<Image2d<From>, Image2d<To>> {
    let blur = program(device).kernel::<Image2d<From>>("blur").image();
    let blur = blur.sampler(Sampler::linear(ClampToEdge)).image_output(Image2d::size);
    spawn!(blur.range(|image| NdRange::new(image.size())))
}

fn blurred_on_host(pixels: &[[f32; 4]], [width, height]: [usize; 2]) -> Vec<[f32; 4]> {
    let near =
        |at: usize, len: usize| [(at.max(1) - 1, 1.0), (at, 2.0), ((at + 1).min(len - 1), 1.0)];
    let blurred = |index: usize, channel: usize| {
        let row =
            |y: usize| near(index % width, width).map(|(x, w)| w * pixels[y * width + x][channel]);
        let rows = near(index / width, height).map(|(y, w)| w * row(y).iter().sum::<f32>());
        rows.iter().sum::<f32>() / 16.0
    };
    (0..pixels.len()).map(|index| std::array::from_fn(|channel| blurred(index, channel))).collect()
}

#[test]
fn a_filter_with_a_sampler_equals_its_reference_on_the_host() {
    let (device, mut random) = (device(), seeded(1));
    let twice = device.to_pixels::<_, 2, Vec<_>>()
        * blur::<[f32; 4], [f32; 4]>(&device)
        * blur::<[f32; 4], [f32; 4]>(&device)
        * device.to_image::<Vec<_>, _, 2>();
    for size in [[1, 1], [7, 5], [331, 127], [331, 127]] {
        // These sums of small integers are exact.
        let mut pixel = |_| random.random::<[u8; 4]>().map(f32::from);
        let pixels = Vec::from_iter((0..size[0] * size[1]).map(&mut pixel));
        let expected = blurred_on_host(&blurred_on_host(&pixels, size), size);
        assert!(wait(twice.send((pixels, size))) == expected, "{size:?}");
    }
}

#[test]
fn kernels_see_normalized_pixels_as_floats() {
    let (device, mut random) = (device(), seeded(2));
    let pixels: Vec<[u8; 4]> = (0..64 * 9).map(|_| random.random()).collect();
    let floats = Vec::from_iter(pixels.iter().map(|pixel| pixel.map(f32::from)));
    let image = wait(device.image(pixels, [64, 9]));
    let blur = blur::<Normalized<[u8; 4]>, Normalized<[u8; 4]>>(&device);
    let (got, expected) = (wait(wait(blur.send(image)).read()), blurred_on_host(&floats, [64, 9]));
    let mut pairs = got.as_flattened().iter().zip(expected.as_flattened());
    // A sampler may interpolate in 8 bits, and the result is rounded again.
    assert!(pairs.all(|(&got, expected)| (f32::from(got) - expected).abs() <= 2.0));
}

#[test]
fn samplers_treat_the_outside_as_they_say() {
    let device = device();
    let image: Floats = wait(device.image([1.0, 2.0, 3.0, 4.0].map(|x| [x; 4]).to_vec(), [4, 1]));
    for (sampler, xs, expected) in [
        (Sampler::nearest(ClampToEdge), [-1.5, 1.5, 4.5], [1.0, 2.0, 4.0]),
        (Sampler::nearest(Clamp), [-1.5, 1.5, 4.5], [0.0, 2.0, 0.0]),
        (Sampler::linear(ClampToEdge), [0.5, 1.0, 2.75], [1.0, 1.5, 3.25]),
        (Sampler::nearest(Repeat).normalized(), [-0.125, 0.375, 1.125], [4.0, 2.0, 1.0]),
        (Sampler::nearest(MirroredRepeat).normalized(), [-0.125, 0.375, 1.125], [1.0, 2.0, 4.0]),
    ] {
        let read = program(&device).kernel::<(Floats, Vec<[f32; 2]>)>("sample_at").image();
        let read = read.sampler(sampler).input().output::<Vec<[f32; 4]>>(|_| 3);
        let read = spawn!(read.range(|_| NdRange::new(3)));
        let colours = wait(read.send((image.clone(), xs.map(|x| [x, 0.5]).to_vec())));
        assert_eq!(colours, expected.map(|x| [x; 4]), "{sampler:?}");
    }
}

#[test]
fn images_of_three_dimensions_are_read_and_written() {
    let (device, size) = (device(), [5, 3, 4]);
    let pixels = Vec::from_iter((0..60).map(|index| [index, 0, 0, 1]));
    let behind = program(&device).kernel::<Image3d<[u16; 4]>>("behind").image();
    let behind = behind.sampler(Sampler::nearest(Clamp)).output::<Vec<[u32; 4]>>(|_| 60);
    let behind = spawn!(behind.range(|image| NdRange::new(image.size())));
    let expected = (15..75).map(|index| if index < 60 { [index, 0, 0, 1] } else { [0; 4] });
    let image = wait(device.image(pixels.clone(), size));
    assert_eq!(wait(behind.send(image)), Vec::from_iter(expected));

    let source = "#pragma OPENCL EXTENSION cl_khr_3d_image_writes : enable
        kernel void number(write_only image3d_t to) {
          const int4 at = (int4)(get_global_id(0), get_global_id(1), get_global_id(2), 0);
          write_imageui(to, at, (uint4)((at.z * 3 + at.y) * 5 + at.x, 0, 0, 1));
        }";
    let number = wait(device.build(source)).kernel::<()>("number");
    let number = number.image_output::<[u16; 4], 3>(move |()| size);
    assert_eq!(
        wait(wait(spawn!(number.range(move |()| NdRange::new(size))).send(())).read()),
        pixels
    );
}

#[test]
fn pixels_of_each_format_come_back_from_views_and_vectors() {
    fn round_trip<P: Pixel>(device: &Device) {
        // As floats of any width, these bytes are finite and normal.
        let bytes = Vec::from_iter((0..13 * size_of::<P::Element>()).map(|at| 16 + at as u8 % 64));
        let pixels: Vec<P::Element> = bytemuck::pod_collect_to_vec(&bytes);
        let view = wait(device.upload(pixels.clone())).share().slice(1..).unwrap();
        let image: Image2d<P> = wait(device.image(view, [4, 3]));
        let back: MemRef<P::Element> = wait(device.to_pixels().send(image));
        assert_eq!(bytemuck::cast_slice::<_, u8>(&wait(back.read())), &bytes[bytes.len() / 13..]);
    }
    let device = device();
    round_trip::<f32>(&device);
    round_trip::<Normalized<u8>>(&device);
    round_trip::<Normalized<[u16; 4]>>(&device);
    round_trip::<[f16; 4]>(&device);
    round_trip::<[i8; 4]>(&device);
    round_trip::<[u32; 4]>(&device);
}

#[test]
fn an_output_starts_as_zeros_carries_its_status_and_is_pooled() {
    let device = device();
    let dot = program(&device).kernel::<u32>("dot_and_fail").image_output(|_| [2, 2]).scalar_sent();
    let dot: Pipeline<u32, Image2d<[i32; 4]>> =
        spawn!(dot.status(|_| Error::invalid("smudged")).range(|_| NdRange::new(1)));
    let round = || {
        wait(wait(device.image::<[i32; 4], 2>(vec![[7; 4]; 4], [2, 2])).ready());
        assert_eq!(wait(wait(dot.send(0)).read()), [[0; 4], [-1, 2, -3, 4], [0; 4], [0; 4]]);
    };
    (0..8).for_each(|_| round());
    let before = device.stats().allocations;
    (0..20).for_each(|_| round());
    assert!(device.stats().allocations <= before + 2);
    fails(wait(dot.send(1)).read(), ErrorKind::Invalid, &["smudged"]);
}

#[test]
fn an_image_of_a_wrong_size_or_device_is_an_error() {
    let (here, elsewhere) = (device(), device());
    let make = |len, size| here.image::<[f32; 4], 2>(vec![[0.0; 4]; len], size);
    fails(make(5, [2, 3]), ErrorKind::Invalid, &["5 pixels", "[2, 3]"]);
    fails(make(0, [0, 3]), ErrorKind::Invalid, &["[0, 3]"]);
    fails(make(1, [usize::MAX, 1]), ErrorKind::Invalid, &["up to"]);
    let far = blur::<[f32; 4], [f32; 4]>(&elsewhere);
    fails(far.send(wait(make(6, [2, 3]))), ErrorKind::Invalid, &["another ComputeSystem"]);
}

#[test]
fn images_and_samplers_are_checked_against_the_signature() {
    let source = "typedef sampler_t lens;
        kernel void f(read_only image2d_t picture, sampler_t how) {}
        kernel void g(lens how) {}
        kernel void h(ulong how) {}";
    let (program, edge) = (wait(device().build(source)), Sampler::nearest(ClampToEdge));
    let flat = || program.kernel::<Floats>("f").image();
    refused!(program.kernel::<Vec<f32>>("f").input().sampler(edge), "picture", "is an image");
    refused!(
        program.kernel::<Image3d<[f32; 4]>>("f").image().sampler(edge),
        "picture",
        "image3d_t"
    );
    let written = program.kernel::<()>("f").image_output::<[f32; 4], 2>(|()| [1, 1]);
    refused!(written.sampler(edge), "read_only image2d_t picture", "write_only");
    refused!(flat().scalar(0u64), "how", "is a sampler");
    refused!(flat().sampler(Sampler::nearest(Repeat)), "normalized");
    refused!(flat().with_extent(), "2 arguments");
    refused!(program.kernel::<()>("g").scalar(0u64), "how");
    refused!(program.kernel::<()>("h").sampler(edge), "how", "sampler_t");
    spawn!(program.kernel::<()>("g").sampler(edge).range(|()| NdRange::new(0)));
}
