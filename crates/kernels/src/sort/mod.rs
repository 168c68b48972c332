//! A stable sort, by radix or for few keys by counting. The order is NumPy's: NaN above all, and -0 equal to +0.

mod actors;
mod fitting_segments;
mod long_segments;
mod program;
mod routes;
mod segmented_keys;
mod segments;
mod sizes;

use std::marker::PhantomData;
use std::ops::Range;

use cl_actors::{Device, Element, Result};

pub(crate) use program::{Payload, Sorting};
pub(crate) use routes::MOST_KEYS;
pub(crate) use segmented_keys::{SegmentedKeys, bad_ends, falling_offsets};

use crate::element::{Number, Value};
use crate::fitting::tuned;
use crate::job::Job;
use crate::tuning::Tuning;

/// A ready sort of keys alone.
pub type Sorter<T> = Job<Vec<T>, Vec<T>>;

/// A ready sort of keys with their values.
pub type PairSorter<T, V> = Job<(Vec<T>, Vec<V>), (Vec<T>, Vec<V>)>;

/// The type of a key's place in the input: `u32` or `u64`.
pub trait Index: Number {}

impl Index for u32 {}
impl Index for u64 {}

/// Which sort to make, of keys of type `T`. Equal keys keep their order, in both directions.
/// The order is NumPy's: NaN above all, and -0 equal to +0.
///
/// ```
/// use cl_actors_kernels::Sort;
///
/// # #[tokio::main] async fn main() -> cl_actors::Result<()> {
/// # let device = cl_actors::ComputeSystem::start()?.best_device()?;
/// let sorter = Sort::<i32>::ascending().spawn(&device).await?;
/// assert_eq!(sorter.send(vec![3, -1, 4]).await?, [-1, 3, 4]);
///
/// let ranking = Sort::<f32>::descending().argsort::<u64>(&device).await?;
/// assert_eq!(ranking.send(vec![0.5, 2.0, 0.5]).await?, [1, 0, 2]);
/// # Ok(()) }
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Sort<T> {
    descending: bool,
    tuning: Option<Tuning>,
    keys: PhantomData<T>,
}

impl<T: Value> Sort<T> {
    /// The least key first, and NaN last.
    pub fn ascending() -> Self {
        Self { descending: false, tuning: None, keys: PhantomData }
    }

    /// NaN first, then the greatest key.
    pub fn descending() -> Self {
        Self { descending: true, ..Self::ascending() }
    }

    /// Other kernels or sizes than [`Tuning::best`] picks.
    pub fn tuning(self, tuning: Tuning) -> Self {
        Self { tuning: Some(tuning), ..self }
    }

    /// Sorts keys alone.
    pub async fn spawn(self, device: &Device) -> Result<Sorter<T>> {
        self.job(device, Payload::None, 0..1).await
    }

    /// Sorts keys, each with a value of up to 64 bytes. A struct needs no declaration in OpenCL C.
    pub async fn with_values<V: Element>(self, device: &Device) -> Result<PairSorter<T, V>> {
        self.job(device, Payload::Values(size_of::<V>()), 0..2).await
    }

    /// Gives the sorted keys, and the index that each had in the input.
    pub async fn with_indices<I: Index>(
        self,
        device: &Device,
    ) -> Result<Job<Vec<T>, (Vec<T>, Vec<I>)>> {
        self.job(device, Payload::Indices(size_of::<I>()), 0..2).await
    }

    /// Gives those indices alone, as `numpy.argsort` does with `stable=True`.
    pub async fn argsort<I: Index>(self, device: &Device) -> Result<Job<Vec<T>, Vec<I>>> {
        self.job(device, Payload::Indices(size_of::<I>()), 1..2).await
    }

    /// Whether it is descending, and its tuning.
    pub(crate) fn untyped(self) -> (bool, Option<Tuning>) {
        (self.descending, self.tuning)
    }

    async fn job<In, Out>(
        self,
        device: &Device,
        payload: Payload,
        results: Range<usize>,
    ) -> Result<Job<In, Out>> {
        let (key, descending) = (T::TYPE, self.descending);
        let spawn = |tuning| {
            Sorting { device: device.clone(), key, descending, payload, tuning }
                .spawn(results.clone())
        };
        Ok(Job::new(device, tuned(device, self.tuning, spawn).await?))
    }
}
