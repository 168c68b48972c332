//! Bounds of keys in a sorted array. The order is NumPy's: NaN last, and -0 equal to +0.

mod actors;
mod routes;
mod tree;

use std::marker::PhantomData;
use std::sync::Arc;

use cl_actors::{AnyArray, ArrayKind, Device, Input, Memory, Pipeline, Result, SharedMemRef};

use actors::{BOTH, FOUND, Indexed, LOWER, UPPER, Wants};
use routes::SearchRoutes;

use crate::element::Value;
use crate::route::{JobCall, Route, next, only, recast, stage};
use crate::shape::Shape;
use crate::slices::{Like, send_one};

/// Where each key belongs, as `numpy.searchsorted` gives with `side="left"` and `side="right"`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bounds<M = Vec<u64>> {
    /// For each key, how many values are below it.
    pub lower: M,
    /// For each key, how many values are not above it.
    pub upper: M,
}

impl Bounds {
    /// For each key, whether the array holds it.
    pub fn found(&self) -> Vec<bool> {
        self.lower.iter().zip(&self.upper).map(|(lower, upper)| lower < upper).collect()
    }
}

/// Searches sorted arrays. Clones share the actors.
///
/// ```
/// # #[tokio::main] async fn main() -> cl_actors::Result<()> {
/// # let device = cl_actors::ComputeSystem::start()?.best_device()?;
/// let search = cl_actors_kernels::Search::<u32>::new(&device).await?;
/// let sorted = search.load(vec![1, 5, 5, 9]).await?;
/// let bounds = sorted.send(vec![5, 6]).await?;
/// assert_eq!((bounds.found(), bounds.lower, bounds.upper), (vec![true, false], vec![1, 3], vec![3, 3]));
/// # Ok(()) }
/// ```
#[derive(Clone, Debug)]
pub struct Search<T: Value> {
    routes: Arc<SearchRoutes>,
    values: PhantomData<T>,
}

impl<T: Value> Search<T> {
    /// Builds the kernels and starts the actors.
    pub async fn new(device: &Device) -> Result<Self> {
        Self::with_shape(device, Shape::best(device.info())).await
    }

    /// The same, with kernels of the given shape.
    pub async fn with_shape(device: &Device, shape: Shape) -> Result<Self> {
        let routes = Arc::new(SearchRoutes::spawn(device, T::TYPE, shape).await?);
        Ok(Self { routes, values: PhantomData })
    }

    /// Searches an array once. An array that is not sorted is an error. The bounds are where the keys
    /// were: on the host or on the device.
    pub fn send<Keys: Input<Owned: Memory<Element = T>>>(
        &self,
        sorted: impl Memory<Element = T>,
        keys: Keys,
    ) -> Keys::Reply<Bounds<Like<Keys, u64>>> {
        let (sorted, call): (_, fn(_) -> _) =
            (AnyArray::new(sorted), for_bounds::<Like<Keys, u64>>);
        let call = move |keys| call(vec![sorted, keys]);
        send_one(&self.routes.device, &self.routes.once, keys, call, bounds)
    }

    /// A stage from an array and keys to their bounds. Each may be on the host or on the device.
    pub fn pipeline<Array, Keys, Out>(&self) -> Pipeline<(Array, Keys), Bounds<Out>>
    where
        Array: Memory<Element = T>,
        Keys: Memory<Element = T>,
        Out: Memory<Element = u64>,
    {
        stage(
            &self.routes.once,
            |(sorted, keys)| sorted.host_bytes() + keys.host_bytes(),
            |(sorted, keys)| for_bounds::<Out>(vec![AnyArray::new(sorted), AnyArray::new(keys)]),
            bounds,
        )
    }

    /// Keeps an array on the device, checks that it is sorted, and builds its index.
    pub async fn load(&self, sorted: impl Memory<Element = T>) -> Result<Sorted<T>> {
        let sorted = self.loader().send(sorted).await?;
        sorted.indexed.1.ready().await?;
        Ok(sorted)
    }

    /// [`load`](Self::load) as a stage. It does not wait for the device, so an array that is not
    /// sorted fails its searches instead.
    pub fn loader<Array: Memory<Element = T>>(&self) -> Pipeline<Array, Sorted<T>> {
        let routes = self.routes.clone();
        Pipeline::rearrange(move |indexed: Indexed| Sorted {
            values: recast(indexed.0.clone()),
            bounds: routes.answers(&indexed, BOTH),
            routes: routes.clone(),
            indexed,
        }) * &self.routes.load
            * Pipeline::rearrange(recast::<T, u8>)
            * self.routes.device.transfer()
    }
}

/// A sorted array that stays on the device with its index. Clones share both.
#[derive(Clone, Debug)]
pub struct Sorted<T: Value> {
    routes: Arc<SearchRoutes>,
    values: SharedMemRef<T>,
    indexed: Indexed,
    bounds: Route<()>,
}

impl<T: Value> Sorted<T> {
    /// The array.
    pub fn values(&self) -> &SharedMemRef<T> {
        &self.values
    }

    /// The device memory that the index takes: at most a sixth of the array's, and a few nodes.
    pub fn index_bytes(&self) -> usize {
        self.indexed.1.len()
    }

    /// The bounds of any number of keys, where those were: on the host or on the device. Short requests
    /// from the host that have to wait go together.
    pub fn send<Keys>(&self, keys: Keys) -> Keys::Reply<Bounds<Like<Keys, u64>>>
    where
        Keys: Input<Owned: Memory<Element = T>>,
    {
        let call: fn(_) -> _ = |keys| for_bounds::<Like<Keys, u64>>(vec![keys]);
        send_one(&self.routes.device, &self.bounds, keys, call, bounds)
    }

    /// A stage from keys to both of their bounds.
    pub fn bounds<Keys: Memory<Element = T>, Out: Memory<Element = u64>>(
        &self,
    ) -> Pipeline<Keys, Bounds<Out>> {
        let call = |keys| for_bounds::<Out>(vec![AnyArray::new(keys)]);
        stage(&self.bounds, Keys::host_bytes, call, bounds)
    }

    /// A stage from keys to how many values are below each.
    pub fn lower_bound<Keys: Memory<Element = T>, Out: Memory<Element = u64>>(
        &self,
    ) -> Pipeline<Keys, Out> {
        self.only(LOWER)
    }

    /// A stage from keys to how many values are not above each.
    pub fn upper_bound<Keys: Memory<Element = T>, Out: Memory<Element = u64>>(
        &self,
    ) -> Pipeline<Keys, Out> {
        self.only(UPPER)
    }

    /// A stage from keys to 1 for each that the array holds, and 0 for the others.
    pub fn found<Keys: Memory<Element = T>, Out: Memory<Element = u8>>(
        &self,
    ) -> Pipeline<Keys, Out> {
        self.only(FOUND)
    }

    fn only<Keys: Memory, Out: Memory>(&self, wants: Wants) -> Pipeline<Keys, Out> {
        let call = |keys| JobCall::to::<Out>(vec![AnyArray::new(keys)], ());
        stage(&self.routes.answers(&self.indexed, wants), Keys::host_bytes, call, only)
    }
}

fn for_bounds<Out: Memory>(arrays: Vec<AnyArray>) -> JobCall<()> {
    JobCall { arrays, answers: vec![ArrayKind::of::<Out>(); 2], argument: () }
}

fn bounds<Out: Memory>(mut results: Vec<AnyArray>) -> Bounds<Out> {
    Bounds { lower: next(&mut results), upper: next(&mut results) }
}
