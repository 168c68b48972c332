//! Images and samplers.

use std::ffi::c_void;
use std::fmt;
use std::ptr;

use opencl3::memory as m;

use super::{Buffer, Context, RawHandle, failed, serial};
use crate::error::Result;

/// A pixel's channels and their type, as OpenCL numbers them, and its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct PixelFormat {
    order: u32,
    channel: Channel,
    pub bytes: usize,
}

/// What one channel of a pixel holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum Channel {
    U8 = m::CL_UNSIGNED_INT8,
    U16 = m::CL_UNSIGNED_INT16,
    U32 = m::CL_UNSIGNED_INT32,
    I8 = m::CL_SIGNED_INT8,
    I16 = m::CL_SIGNED_INT16,
    I32 = m::CL_SIGNED_INT32,
    F16 = m::CL_HALF_FLOAT,
    F32 = m::CL_FLOAT,
    Unorm8 = m::CL_UNORM_INT8,
    Unorm16 = m::CL_UNORM_INT16,
    Snorm8 = m::CL_SNORM_INT8,
    Snorm16 = m::CL_SNORM_INT16,
}

impl PixelFormat {
    /// There are 1, 2 or 4 channels.
    pub const fn new(channel: Channel, channels: usize, bytes: usize) -> Self {
        let order = match channels {
            1 => m::CL_R,
            2 => m::CL_RG,
            _ => m::CL_RGBA,
        };
        Self { order, channel, bytes }
    }
}

/// What an image is, apart from its size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ImageKind {
    pub format: PixelFormat,
    pub dimensions: usize,
}

impl ImageKind {
    fn object_type(self) -> u32 {
        if self.dimensions == 2 { m::CL_MEM_OBJECT_IMAGE2D } else { m::CL_MEM_OBJECT_IMAGE3D }
    }
}

impl fmt::Display for ImageKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let order = match self.format.order {
            m::CL_R => "R",
            m::CL_RG => "RG",
            _ => "RGBA",
        };
        write!(f, "{}D images of {order} {:?}", self.dimensions, self.format.channel)
    }
}

/// An image's kind and size. The depth of a 2D image is 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ImageLayout {
    pub kind: ImageKind,
    pub size: [usize; 3],
}

impl Buffer {
    /// An image. As with a buffer, the driver may put off the allocation until the first use.
    pub fn new_image(context: &Context, layout: ImageLayout) -> Result<Self> {
        let _serial = serial();
        let ImageLayout { kind, size: [image_width, image_height, image_depth] } = layout;
        let format = m::cl_image_format {
            image_channel_order: kind.format.order,
            image_channel_data_type: kind.format.channel as u32,
        };
        let description = m::cl_image_desc {
            image_type: kind.object_type(),
            image_width,
            image_height,
            image_depth,
            image_array_size: 0,
            image_row_pitch: 0,
            image_slice_pitch: 0,
            num_mip_levels: 0,
            num_samples: 0,
            buffer: ptr::null_mut(),
        };
        let (flags, host) = (m::CL_MEM_READ_WRITE, ptr::null_mut());
        // SAFETY: no host pointer is given.
        let raw =
            unsafe { m::create_image(context.handle.raw, flags, &format, &description, host) }
                .map_err(failed("clCreateImage"))?;
        let mut image = Self::adopt(raw, &context.backlog);
        image.image = Some(Box::new(layout));
        Ok(image)
    }
}

/// How a kernel's `sampler_t` reads an image.
///
/// ```
/// use cl_actors::{Addressing, Sampler};
///
/// Sampler::nearest(Addressing::ClampToEdge);
/// Sampler::linear(Addressing::Repeat).normalized();
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Sampler {
    addressing: Addressing,
    is_linear: bool,
    is_normalized: bool,
}

/// What a [`Sampler`] gives for coordinates outside the image.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(u32)]
pub enum Addressing {
    /// The nearest pixel of the edge.
    ClampToEdge = m::CL_ADDRESS_CLAMP_TO_EDGE,
    /// A border of zeros. Its alpha is 1 if the pixels have no such channel.
    Clamp = m::CL_ADDRESS_CLAMP,
    /// The image again. The coordinates must be [`normalized`](Sampler::normalized).
    Repeat = m::CL_ADDRESS_REPEAT,
    /// The image's mirror image. The coordinates must be [`normalized`](Sampler::normalized).
    MirroredRepeat = m::CL_ADDRESS_MIRRORED_REPEAT,
    /// Nothing is defined: the kernel keeps its coordinates inside the image.
    None = m::CL_ADDRESS_NONE,
}

impl Sampler {
    /// Takes the pixel that the coordinates lie in.
    pub const fn nearest(addressing: Addressing) -> Self {
        Self { addressing, is_linear: false, is_normalized: false }
    }

    /// Interpolates between the pixels around the coordinates. It serves `read_imagef` only.
    pub const fn linear(addressing: Addressing) -> Self {
        Self { is_linear: true, ..Self::nearest(addressing) }
    }

    /// Coordinates run from 0 to 1 over the image, instead of counting its pixels.
    pub const fn normalized(self) -> Self {
        Self { is_normalized: true, ..self }
    }

    /// Whether OpenCL defines what it reads.
    pub(crate) fn is_defined(self) -> bool {
        self.is_normalized
            || !matches!(self.addressing, Addressing::Repeat | Addressing::MirroredRepeat)
    }
}

impl Context {
    pub fn has_images_of(&self, kind: ImageKind) -> Result<bool> {
        let _serial = serial();
        let (context, flags) = (self.handle.raw, m::CL_MEM_READ_WRITE);
        let formats = cl3::memory::get_supported_image_formats(context, flags, kind.object_type())
            .map_err(failed("clGetSupportedImageFormats"))?;
        let wanted = (kind.format.order, kind.format.channel as u32);
        Ok(formats
            .iter()
            .any(|has| (has.image_channel_order, has.image_channel_data_type) == wanted))
    }

    /// The `cl_sampler`. There are few kinds, so each lasts as long as the context, and no command
    /// can name one that has been released.
    pub fn sampler(&self, sampler: Sampler) -> Result<*mut c_void> {
        let (mut samplers, _serial) = (self.samplers.lock(), serial());
        if let Some(handle) = samplers.get(&sampler) {
            return Ok(handle.raw);
        }
        let Sampler { addressing, is_linear, is_normalized } = sampler;
        let filter = if is_linear { m::CL_FILTER_LINEAR } else { m::CL_FILTER_NEAREST };
        let (normalized, addressing) = (is_normalized.into(), addressing as u32);
        let raw = cl3::sampler::create_sampler(self.handle.raw, normalized, addressing, filter)
            .map_err(failed("clCreateSampler"))?;
        samplers.insert(sampler, RawHandle { raw, release: cl3::sampler::release_sampler });
        Ok(raw)
    }
}
