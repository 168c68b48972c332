//! Images on a device. Their pixels come from arrays and go back to arrays, by a copy on the device.

use std::fmt;
use std::marker::PhantomData;

use super::transfer::enqueue_and_answer;
use super::{Data, Erase, Form, MemRef, Memory, Pixel, Region, SharedMemRef, measure, operations};
use crate::device::{Attempt, Device, LaneGuard};
use crate::driver::{ImageKind, ImageLayout};
use crate::error::{Error, Result};
use crate::pipeline::{Parcel, Pipeline, Reply, Stage, Visit, pack, unpack};
use crate::trace::Activity;

/// An image on a device, with pixels of the format `P` in `D` dimensions. Kernels read it through
/// samplers. It never changes once it is made, so clones share its memory.
///
/// Like a [`MemRef`], it can exist before the kernel that fills it has run, and fails whoever reads it
/// if that kernel does. In arrays, its pixels lie row by row, and then slice by slice.
///
/// ```
/// use cl_actors::{Image2d, Normalized};
///
/// # #[tokio::main] async fn main() -> cl_actors::Result<()> {
/// # let device = cl_actors::ComputeSystem::start()?.best_device()?;
/// let red = vec![[255, 0, 0, 255]; 640 * 480];
/// let image: Image2d<Normalized<[u8; 4]>> = device.image(red.clone(), [640, 480]).await?;
/// assert!(image.read().await? == red);
/// # Ok(()) }
/// ```
pub struct Image<P, const D: usize> {
    region: Region,
    pixel: PhantomData<P>,
}

/// A kernel's `image2d_t`.
pub type Image2d<P> = Image<P, 2>;

/// A kernel's `image3d_t`.
pub type Image3d<P> = Image<P, 3>;

impl<P: Pixel, const D: usize> Image<P, D> {
    pub(crate) const KIND: ImageKind = {
        assert!(D == 2 || D == 3, "an image has 2 or 3 dimensions");
        ImageKind { format: P::FORMAT, dimensions: D }
    };

    pub(crate) fn layout(size: [usize; D]) -> ImageLayout {
        let size = std::array::from_fn(|axis| size.get(axis).copied().unwrap_or(1));
        ImageLayout { kind: Self::KIND, size }
    }

    /// Its width, its height and, in three dimensions, its depth.
    pub fn size(&self) -> [usize; D] {
        let layout = self.region.block.buffer().image.as_ref().expect("an image's block is one");
        std::array::from_fn(|axis| layout.size[axis])
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        self.region.device()
    }

    /// Waits until its content is complete. Fails if a kernel that it came from did.
    pub async fn ready(&self) -> Result<()> {
        operations::ready(self.region.clone()).await.map(drop)
    }

    /// All of its pixels.
    pub fn read(&self) -> Reply<Vec<P::Element>> {
        self.device().to_pixels().send(self.clone())
    }
}

impl Device {
    /// An image of this size, from an array on the host or on this device.
    pub fn image<P: Pixel, const D: usize>(
        &self,
        pixels: impl Memory<Element = P::Element>,
        size: [usize; D],
    ) -> Reply<Image<P, D>> {
        self.to_image().send((pixels, size))
    }

    /// [`image`](Self::image) as a stage.
    pub fn to_image<From: Memory<Element = P::Element>, P: Pixel, const D: usize>(
        &self,
    ) -> Pipeline<(From, [usize; D]), Image<P, D>> {
        let device = self.clone();
        let make = Stage::visited("to image", self.core().setting.clone(), move |input, visit| {
            let (pixels, size): (SharedMemRef<P::Element>, _) = unpack(input);
            let typed = |region| pack(Image::<P, D>::from_data(Data::Device(region)));
            make_image(&device, visit, pixels.region, Image::<P, D>::layout(size), typed);
        });
        Pipeline::new(make) * self.transfer::<From, SharedMemRef<P::Element>>().carrying()
    }

    /// A stage from an image to an array of its pixels, on the host or on this device.
    pub fn to_pixels<P: Pixel, const D: usize, To: Memory<Element = P::Element>>(
        &self,
    ) -> Pipeline<Image<P, D>, To> {
        let device = self.clone();
        let copy = Stage::visited("to pixels", self.core().setting.clone(), move |image, visit| {
            let image = unpack::<Image<P, D>>(image).region;
            visit.proceed(image.must_be_on(&device), |visit, ()| {
                enqueue_and_answer(&device, visit, image.block.writer(), move |guard| {
                    let array = Region::new(guard.allocate(image.bytes)?, image.bytes);
                    let array = copied(guard, &image, array)?;
                    Ok(pack(MemRef::<P::Element>::from_data(Data::Device(array))))
                });
            });
        });
        self.transfer::<MemRef<P::Element>, To>() * Pipeline::new(copy)
    }

    /// An [`Error::Unsupported`] unless the device has such images.
    pub(crate) fn check_images(&self, kind: Option<ImageKind>) -> Result<()> {
        let lacking = match kind {
            _ if !self.info().has_images => "images or samplers".to_owned(),
            Some(kind) if !self.core().context.has_images_of(kind)? => kind.to_string(),
            _ => return Ok(()),
        };
        Err(Error::Unsupported(format!("{} has no {lacking}", self.name())))
    }

    /// The bytes of an image's pixels, if the device can hold one of its size.
    pub(crate) fn image_bytes(&self, ImageLayout { kind, size }: ImageLayout) -> Result<usize> {
        let (info, size) = (self.info(), &size[..kind.dimensions]);
        let most = if kind.dimensions == 2 { &info.max_image_2d[..] } else { &info.max_image_3d };
        if size.iter().zip(most).any(|(size, most)| !(1..=*most).contains(size)) {
            return Err(Error::invalid(format!(
                "an image cannot have the size {size:?}: {} takes from 1 pixel each way up to {most:?}",
                self.name()
            )));
        }
        self.bytes_for(
            size.iter().fold(1, |all, &size| size.saturating_mul(all)),
            kind.format.bytes,
        )
    }
}

fn make_image(
    device: &Device,
    visit: Visit,
    mut pixels: Region,
    layout: ImageLayout,
    typed: fn(Region) -> Parcel,
) {
    let unmeasured = Vec::from_iter(pixels.length().filter(|_| pixels.is_unmeasured()));
    let on = device.clone();
    measure(device, visit, unmeasured, move |visit| {
        pixels.settle();
        let bytes = on.check_images(Some(layout.kind)).and_then(|()| on.image_bytes(layout));
        let fits = bytes.and_then(|bytes| match bytes == pixels.bytes {
            true => Ok(()),
            false => Err(Error::invalid(format!(
                "{} pixels do not make an image of the size {:?}",
                pixels.bytes / layout.kind.format.bytes,
                &layout.size[..layout.kind.dimensions]
            ))),
        });
        visit.proceed(fits, |visit, ()| {
            enqueue_and_answer(&on, visit, pixels.block.writer(), move |guard| {
                let image = Region::new(guard.allocate_image(pixels.bytes, layout)?, pixels.bytes);
                copied(guard, &pixels, image).map(typed)
            });
        });
    });
}

/// `to`, with the pixels and the statuses of `from`. One of them is an image.
fn copied(guard: &mut LaneGuard, from: &Region, to: Region) -> Attempt<Region> {
    guard.submit(Activity::Copy, &[&from.block], &[&to.block], |queue, slot| {
        queue.copy_pixels((from.block.buffer(), from.offset), to.block.buffer(), slot)
    })?;
    Ok(Region { checks: from.checks.clone(), ..to })
}

impl<P: Pixel, const D: usize> Erase for Image<P, D> {
    const FORM: Form = Form::Shared;

    fn region(&self) -> Option<&Region> {
        Some(&self.region)
    }

    fn into_data(self) -> Data {
        Data::Device(self.region)
    }

    fn from_data(data: Data) -> Self {
        Self { region: data.into_region(), pixel: PhantomData }
    }
}

impl<P, const D: usize> Clone for Image<P, D> {
    fn clone(&self) -> Self {
        Self { region: self.region.clone(), pixel: PhantomData }
    }
}

impl<P: Pixel, const D: usize> fmt::Debug for Image<P, D> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Image({:?} on {})", self.size(), self.device().name())
    }
}
