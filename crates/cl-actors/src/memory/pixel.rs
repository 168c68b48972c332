//! The formats of images' pixels, as types.

use std::marker::PhantomData;

use half::f16;

use super::Element;
use crate::driver::{Channel, PixelFormat};

/// The format of an [`Image`](crate::Image): one channel `T`, two as `[T; 2]`, or four as `[T; 4]`.
///
/// | `T` | A kernel uses |
/// |---|---|
/// | `f32`, `f16`, and the channels of a [`Normalized`] | `read_imagef`, `write_imagef` |
/// | `u8`, `u16`, `u32` | `read_imageui`, `write_imageui` |
/// | `i8`, `i16`, `i32` | `read_imagei`, `write_imagei` |
///
/// Every device with images has the formats of four channels, except the signed normalized ones.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a format of pixels",
    note = "a pixel is a number of up to 32 bits, an array of 2 or 4 of them, or a `Normalized` of those"
)]
#[expect(private_bounds)]
pub trait Pixel: Format + Send + Sync + 'static {
    /// A pixel as an element of an array.
    type Element: Element;
}

pub(crate) trait Format {
    const FORMAT: PixelFormat;
}

/// Pixels of 8-bit or 16-bit integers that kernels see as floats: from 0 to 1 if they are unsigned,
/// and from -1 to 1 if signed. `Normalized<[u8; 4]>` is the usual RGBA picture.
#[derive(Clone, Copy, Debug)]
pub struct Normalized<T>(PhantomData<T>);

macro_rules! pixels {
    ($($number:ty => $channel:ident $($normalized:ident)?),*) => {$(
        pixels!(@widths $number, $channel, Same);
        $(pixels!(@widths $number, $normalized, Normalized);)?
    )*};
    (@widths $number:ty, $channel:ident, $wrap:ident) => {
        pixels!(@one $number, 1, $channel, $wrap);
        pixels!(@one [$number; 2], 2, $channel, $wrap);
        pixels!(@one [$number; 4], 4, $channel, $wrap);
    };
    (@one $element:ty, $channels:literal, $channel:ident, $wrap:ident) => {
        impl Pixel for $wrap<$element> {
            type Element = $element;
        }

        impl Format for $wrap<$element> {
            const FORMAT: PixelFormat =
                PixelFormat::new(Channel::$channel, $channels, size_of::<$element>());
        }
    };
}

type Same<T> = T;

pixels! {
    u8 => U8 Unorm8, u16 => U16 Unorm16, u32 => U32, i8 => I8 Snorm8, i16 => I16 Snorm16, i32 => I32,
    f16 => F16, f32 => F32
}
