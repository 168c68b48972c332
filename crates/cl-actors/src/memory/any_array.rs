//! Arrays whose form and element type are known only at run time, and their transfers.

use std::fmt;

use super::transfer::{convert, lend_or_convert};
use super::{Data, Form, Memory, ReadBack, Region, measure};
use crate::device::Device;
use crate::error::{Error, Result};
use crate::pipeline::{Pipeline, Stage, Visit, pack, peek, unpack};

/// Any [`Memory`], without its type. One stage can then serve arrays on the host and on the device,
/// and choose its way by what it is sent.
///
/// ```
/// use cl_actors::{AnyArray, ArrayKind, ComputeSystem, MemRef};
///
/// let device = ComputeSystem::start()?.best_device()?;
/// let wanted = (AnyArray::new(vec![1u32, 2]), ArrayKind::of::<MemRef<u32>>());
/// let uploaded = device.transfer_all("upload").send_blocking(vec![wanted])?.remove(0);
/// assert_eq!(uploaded.into_typed::<MemRef<u32>>().unwrap().len(), 2);
/// # Ok::<(), cl_actors::Error>(())
/// ```
pub struct AnyArray {
    data: Data,
    form: Form,
}

/// The form of an array: a certain type of host vector, or owned or shared device memory.
#[derive(Clone, Copy)]
pub struct ArrayKind {
    form: Form,
    lends: bool,
    measures: bool,
}

impl ArrayKind {
    /// The kind of an `M`.
    pub fn of<M: Memory>() -> Self {
        Self { form: M::FORM, lends: false, measures: false }
    }

    /// Shared device memory that may be a host vector's own, as [`Device::lend`] makes it.
    ///
    /// # Safety
    /// As for [`Device::lend`].
    pub unsafe fn lent() -> Self {
        Self { form: Form::Shared, lends: true, measures: false }
    }

    /// The same kind, with a length that the host knows. A transfer to it waits for a length that is
    /// still on the device, so that `len()` does not block afterwards.
    pub fn measured(self) -> Self {
        Self { measures: true, ..self }
    }

    /// Whether it is a host vector.
    pub fn is_on_host(self) -> bool {
        matches!(self.form, Form::Host(_))
    }

    /// Whether it is a [`MemRef`](crate::MemRef).
    pub fn is_owned(self) -> bool {
        self.form == Form::Owned
    }

    /// A host vector of this kind with so many zero bytes. Blocks if that is pinned memory.
    pub fn zeros(self, device: &Device, bytes: usize) -> Result<AnyArray> {
        let Form::Host(vector) = self.form else {
            return Err(Error::invalid("zeros can be made only for a kind of host vector"));
        };
        Ok(AnyArray { data: Data::Host(vector.zeros(device, bytes)?), form: self.form })
    }
}

impl AnyArray {
    /// Takes an array's type away.
    pub fn new<M: Memory>(array: M) -> Self {
        Self { data: array.into_data(), form: M::FORM }
    }

    /// Whether it is of this kind.
    pub fn is(&self, kind: ArrayKind) -> bool {
        self.form == kind.form
    }

    /// Its size in bytes; for an array whose length is still on the device, the most that it can be.
    pub fn max_bytes(&self) -> usize {
        match &self.data {
            Data::Host(vector) => vector.bytes().len(),
            Data::Device(region) => region.bytes,
        }
    }

    /// If the host has learnt a length that a kernel found, makes that the array's bound too.
    pub fn tightened(mut self) -> Self {
        if let Data::Device(region) = &mut self.data
            && !region.is_unmeasured()
        {
            region.settle();
        }
        self
    }

    /// Whether the host knows its length.
    pub fn is_measured(&self) -> bool {
        self.data.region().is_none_or(|region| !region.is_unmeasured())
    }

    /// Its bytes, if it is a host vector.
    pub fn on_host(&self) -> Option<&[u8]> {
        if let Data::Host(vector) = &self.data { Some(vector.bytes()) } else { None }
    }

    /// Its bytes for writing, if it is a host vector.
    pub fn on_host_mut(&mut self) -> Option<&mut [u8]> {
        if let Data::Host(vector) = &mut self.data { Some(vector.bytes_mut()) } else { None }
    }

    /// The array as an `M`, if it is of that kind. Device memory can become shared, and get any
    /// element type that [`cast`](crate::MemRef::cast) allows. Otherwise it gives itself back.
    pub fn into_typed<M: Memory>(mut self) -> Result<M, Self> {
        let has_form = self.form == M::FORM || (self.form, M::FORM) == (Form::Owned, Form::Shared);
        let fits = has_form
            && match &mut self.data {
                Data::Device(region) => region.fit_to::<M::Element>(),
                Data::Host(_) => true,
            };
        if fits { Ok(M::from_data(self.data)) } else { Err(self) }
    }
}

impl fmt::Debug for ArrayKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.is_on_host() { "ArrayKind(host)" } else { "ArrayKind(device)" })
    }
}

impl fmt::Debug for AnyArray {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = if self.on_host().is_some() { "host" } else { "device" };
        write!(f, "AnyArray(up to {} bytes on the {place})", self.max_bytes())
    }
}

type Transfers = Vec<(AnyArray, ArrayKind)>;

impl Device {
    /// A [`transfer`](Self::transfer) of each of several arrays to a kind of its own. Arrays that all
    /// go from this device to the host take one wait.
    pub fn transfer_all(&self, name: &str) -> Pipeline<Vec<(AnyArray, ArrayKind)>, Vec<AnyArray>> {
        let device = self.clone();
        let stage = Stage::visited(name, self.core().setting.clone(), move |transfers, visit| {
            let transfers: Transfers = unpack(transfers);
            let mut regions = transfers.iter().filter_map(|(array, _)| array.data.region());
            let are_here = regions.try_for_each(|region| region.must_be_on(&device));
            let is_download = |(array, kind): &(AnyArray, ArrayKind)| {
                array.on_host().is_none() && kind.is_on_host()
            };
            visit.proceed(are_here, |visit, ()| match transfers.iter().all(is_download) {
                true if !transfers.is_empty() => download_all(&device, visit, transfers),
                _ => one_by_one(device.clone(), visit, transfers.into_iter(), Vec::new()),
            });
        });
        Pipeline::new(stage.weighed(std::sync::Arc::new(|transfers| {
            let arrays = peek::<Transfers>(transfers).iter();
            arrays.filter_map(|(array, _)| array.on_host()).map(<[u8]>::len).sum()
        })))
    }
}

fn download_all(device: &Device, visit: Visit, transfers: Transfers) {
    let (mut read_back, mut forms) = (ReadBack::default(), Vec::new());
    for (array, ArrayKind { form, .. }) in transfers {
        if let (Data::Device(region), Form::Host(vector)) = (array.data, form) {
            read_back.want(region, vector);
            forms.push(form);
        }
    }
    read_back.then(device, visit, |visit, vectors| {
        let arrays = vectors.into_iter().map(Data::Host).zip(forms);
        visit.answer(Ok(pack(Vec::from_iter(arrays.map(|(data, form)| AnyArray { data, form })))));
    });
}

fn one_by_one(
    device: Device,
    visit: Visit,
    mut left: std::vec::IntoIter<(AnyArray, ArrayKind)>,
    mut done: Vec<AnyArray>,
) {
    let Some((AnyArray { data, .. }, ArrayKind { form, lends, measures })) = left.next() else {
        return visit.answer(Ok(pack(done)));
    };
    let unmeasured = data.region().filter(|region| measures && region.is_unmeasured());
    let (unmeasured, here) = (Vec::from_iter(unmeasured.and_then(Region::length)), device.clone());
    measure(&device, visit, unmeasured, move |visit| {
        let device = here.clone();
        let go_on = move |visit, data| {
            done.push(AnyArray { data, form });
            one_by_one(here, visit, left, done);
        };
        match lends {
            true => lend_or_convert(&device, visit, data, go_on),
            false => convert(&device, visit, data, form, go_on),
        }
    });
}
