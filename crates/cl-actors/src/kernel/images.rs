//! Declarations of images and samplers.

use super::argument::Role;
use super::declaration::Longer;
use super::message::{Append, Remaining};
use super::{Declaration, Message};
use crate::driver::Sampler;
use crate::memory::{ArrayType, Erase, Image, Pixel};
use crate::pipeline::unpack;

impl<M: Message, Rest, Out, Range> Declaration<M, Rest, Out, Range> {
    /// An [`Image`] that the kernel reads: a `read_only image2d_t` or `image3d_t`.
    pub fn image<P: Pixel, const D: usize>(self) -> Declaration<M, Rest::Rest, Out, Range>
    where
        Rest: Remaining<First = Image<P, D>>,
    {
        let region = |part| unpack::<Image<P, D>>(part).into_data().into_region();
        self.with::<u8, _, _>(Role::Image(Image::<P, D>::KIND, region), None)
    }

    /// A new [`Image`] of this size, which the reply holds: a `write_only image2d_t` or `image3d_t`.
    /// Its pixels start as zeros. To write one of three dimensions, the device needs the extension
    /// `cl_khr_3d_image_writes`.
    pub fn image_output<P: Pixel, const D: usize>(
        self,
        size: impl Fn(&M) -> [usize; D] + Send + Sync + 'static,
    ) -> Declaration<M, Rest, Longer<Out, Image<P, D>>, Range>
    where
        Out: Append<Image<P, D>>,
    {
        let layout = Self::of(move |message| Image::<P, D>::layout(size(message)));
        let role = Role::NewImage(Image::<P, D>::KIND, layout);
        self.with::<u8, _, _>(role, Some(ArrayType::on_device::<Image<P, D>>()))
    }

    /// A `sampler_t`.
    pub fn sampler(self, sampler: Sampler) -> Self {
        self.with::<u8, _, _>(Role::Sampler(sampler), None)
    }
}
