//! The arrays of one call, of which some may be borrowed.

use super::{AnyArray, Element, Memory, SMALL_TRANSFER};
use crate::device::Device;
use crate::pipeline::{Borrowing, Reply};

/// The arrays of a call in their order, with borrowed slices among them.
#[derive(Debug, Default)]
pub struct CallArrays<'a> {
    /// An empty vector keeps the place of each long slice.
    arrays: Vec<AnyArray>,
    slices: Vec<(usize, &'a [u8])>,
}

impl<'a> CallArrays<'a> {
    /// Adds an array.
    pub fn push(&mut self, array: impl Memory) {
        self.arrays.push(AnyArray::new(array));
    }

    /// Adds a slice. A short one becomes a vector, since that copy costs less than a request of its own
    /// for the transfer.
    pub fn push_slice<T: Element>(&mut self, slice: &'a [T]) {
        if size_of_val(slice) <= SMALL_TRANSFER {
            return self.push(slice.to_vec());
        }
        self.slices.push((self.arrays.len(), bytemuck::cast_slice(slice)));
        self.push(Vec::<u8>::new());
    }

    /// The bytes of the long slices.
    pub fn slices(&self) -> impl Iterator<Item = &'a [u8]> {
        self.slices.iter().map(|(_, slice)| *slice)
    }

    /// The arrays, with copies in place of the slices.
    pub fn into_owned(mut self) -> Vec<AnyArray> {
        for (place, slice) in self.slices {
            self.arrays[place] = AnyArray::new(slice.to_vec());
        }
        self.arrays
    }

    /// Uploads the long slices whole, and sends them with the other arrays. Such calls wait for admission
    /// under the device's limits, as vectors of their sizes would at a pipeline.
    pub fn send<Out: 'static>(
        self,
        device: &Device,
        send: impl FnOnce(Vec<AnyArray>) -> Reply<Out> + Send + 'a,
    ) -> Borrowing<'a, Out> {
        let (bytes, device) = (self.slices().map(<[u8]>::len).sum(), device.clone());
        let Self { mut arrays, slices } = self;
        Borrowing::new(async move {
            let uploads = || device.system().has_only_borrowers().then(|| device.stats().uploads);
            let _permit = device.core().slice_calls.enter_unless_stalled(bytes, uploads).await;
            for (place, slice) in slices {
                arrays[place] = AnyArray::new(device.upload_slice(slice).await?);
            }
            send(arrays).await
        })
    }
}
