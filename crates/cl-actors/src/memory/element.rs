//! The types that arrays and scalars can have.

use bytemuck::Pod;

/// A type that has the same bytes on the host and in OpenCL C.
///
/// The number types are elements, and so are arrays of 2, 4, 8 and 16 of them, as vector types:
/// `[f32; 4]` is `float4`, and `float3`, which has the same size. So can a plain struct be:
///
/// ```
/// #[repr(C)]
/// #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
/// struct Particle {
///     position: [f32; 2],
///     mass: f32,
///     id: u32,
/// }
///
/// impl cl_actors::Element for Particle {
///     const NAME: &'static str = "Particle";
/// }
/// ```
///
/// A struct's name and size are checked against the kernel at spawn. Its fields are not: OpenCL C
/// aligns a vector to its size, so put the widest fields first.
pub trait Element: Pod + Send + Sync {
    /// The type's name in OpenCL C.
    const NAME: &'static str;
}

macro_rules! elements {
    ($($rust:ty => $name:literal),*) => {$(
        impl Element for $rust {
            const NAME: &'static str = $name;
        }
        elements!(@vectors $rust, $name, 2 4 8 16);
    )*};
    (@vectors $rust:ty, $name:literal, $($width:literal)*) => {$(
        impl Element for [$rust; $width] {
            const NAME: &'static str = concat!($name, $width);
        }
    )*};
}

elements! {
    u8 => "uchar", i8 => "char", u16 => "ushort", i16 => "short", u32 => "uint", i32 => "int",
    u64 => "ulong", i64 => "long", f32 => "float", f64 => "double"
}

/// A kernel reads and writes these with `vload_half` and `vstore_half`, which every device has.
impl Element for half::f16 {
    const NAME: &'static str = "half";
}

elements!(@vectors half::f16, "half", 2 4);
