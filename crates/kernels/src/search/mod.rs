//! Bounds of keys in a sorted array. The order is NumPy's: NaN last, and -0 equal to +0.

mod actors;
mod host;
mod tree;

use cl_actors::{Device, MemRef, Memory, Pipeline, Reply, Result, SharedMemRef};

use actors::{Actors, Answers, FOUND, Few, Indexed, LOWER, UPPER, Wants};

use crate::glue::{arrange, or_route};
use crate::number::Number;
use crate::shape::Shape;

/// Up to so many keys, an array that is searched only once gets no index.
const HANDFUL: usize = 256;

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
pub struct Search<T: Number> {
    actors: Actors<T>,
    on_host: Pipeline<(Vec<T>, Vec<T>), Bounds>,
}

impl<T: Number> Search<T> {
    /// Builds the kernels and starts the actors.
    pub async fn new(device: &Device) -> Result<Self> {
        Self::with_shape(device, Shape::best(device.info())).await
    }

    /// The same, with kernels of the given shape.
    pub async fn with_shape(device: &Device, shape: Shape) -> Result<Self> {
        let actors = Actors::spawn(device, shape).await?;
        Ok(Self { on_host: host::once(&actors), actors })
    }

    /// Searches an array once, from host to host. An array that is not sorted is an error.
    pub fn send(&self, sorted: Vec<T>, keys: Vec<T>) -> Reply<Bounds> {
        self.on_host.send((sorted, keys))
    }

    /// A stage from an array and keys to their bounds. Each may be on the host or on the device.
    pub fn pipeline<Array, Keys, Out>(&self) -> Pipeline<(Array, Keys), Bounds<Out>>
    where
        Array: Memory<Element = T>,
        Keys: Memory<Element = T>,
        Out: Memory<Element = u64>,
    {
        or_route(&self.on_host, || once(&self.actors))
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
        let actors = self.actors.clone();
        let Actors { device, check, index, .. } = &self.actors;
        arrange("search", move |indexed| Sorted::new(actors.clone(), indexed))
            * index
            * check
            * device.transfer()
    }
}

/// A sorted array that stays on the device with its index. Clones share both.
#[derive(Clone, Debug)]
pub struct Sorted<T: Number> {
    actors: Actors<T>,
    indexed: Indexed<T>,
    on_host: Pipeline<Vec<T>, Bounds>,
}

impl<T: Number> Sorted<T> {
    fn new(actors: Actors<T>, indexed: Indexed<T>) -> Self {
        Self { on_host: host::resident(&actors, &indexed), actors, indexed }
    }

    /// The array.
    pub fn values(&self) -> &SharedMemRef<T> {
        &self.indexed.0
    }

    /// The device memory that the index takes: at most a sixth of the array's, and a few nodes.
    pub fn index_bytes(&self) -> usize {
        self.indexed.1.len() * size_of::<T>()
    }

    /// The bounds of any number of keys, from host to host. Short requests that have to wait go together.
    pub fn send(&self, keys: Vec<T>) -> Reply<Bounds> {
        self.on_host.send(keys)
    }

    /// A stage from keys to both of their bounds.
    pub fn bounds<Keys: Memory<Element = T>, Out: Memory<Element = u64>>(
        &self,
    ) -> Pipeline<Keys, Bounds<Out>> {
        or_route(&self.on_host, || {
            as_bounds(&self.actors.device) * answers(&self.actors, &self.indexed, LOWER | UPPER)
        })
    }

    /// A stage from keys to how many values are below each.
    pub fn lower_bound<Keys: Memory<Element = T>, Out: Memory<Element = u64>>(
        &self,
    ) -> Pipeline<Keys, Out> {
        self.only(LOWER, |(lower, ..)| lower)
    }

    /// A stage from keys to how many values are not above each.
    pub fn upper_bound<Keys: Memory<Element = T>, Out: Memory<Element = u64>>(
        &self,
    ) -> Pipeline<Keys, Out> {
        self.only(UPPER, |(_, upper, _)| upper)
    }

    /// A stage from keys to 1 for each that the array holds, and 0 for the others.
    pub fn found<Keys: Memory<Element = T>, Out: Memory<Element = u8>>(
        &self,
    ) -> Pipeline<Keys, Out> {
        self.only(FOUND, |(.., found)| found)
    }

    fn only<Keys: Memory<Element = T>, Out: Memory>(
        &self,
        wants: Wants,
        pick: fn(Answers) -> MemRef<Out::Element>,
    ) -> Pipeline<Keys, Out> {
        let device = &self.actors.device;
        let at_once = device.transfer()
            * arrange("search", pick)
            * answers(&self.actors, &self.indexed, wants);
        let in_chunks = host::one_answer(
            device,
            arrange("search", pick) * answers(&self.actors, &self.indexed, wants),
        );
        let device = device.clone();
        at_once.when(
            move |keys| host::goes_at_once(&device, keys),
            &or_route(&in_chunks, || at_once.clone()),
        )
    }
}

fn answers<T: Number, Keys: Memory<Element = T>>(
    actors: &Actors<T>,
    indexed: &Indexed<T>,
    wants: Wants,
) -> Pipeline<Keys, Answers> {
    let (sorted, index) = indexed.clone();
    &actors.many
        * arrange("search", move |keys| (sorted.clone(), index.clone(), keys, wants))
        * actors.device.transfer()
}

fn as_bounds<Out: Memory<Element = u64>>(device: &Device) -> Pipeline<Answers, Bounds<Out>> {
    let both = device.transfer().beside(&device.transfer())
        * arrange("search", |(lower, upper, _): Answers| (lower, upper));
    arrange("search", |(lower, upper)| Bounds { lower, upper }) * both
}

fn once<T: Number, Array, Keys, Out>(actors: &Actors<T>) -> Pipeline<(Array, Keys), Bounds<Out>>
where
    Array: Memory<Element = T>,
    Keys: Memory<Element = T>,
    Out: Memory<Element = u64>,
{
    let Actors { device, check, index, few, many } = actors;
    let indexed = index.carrying() * arrange("search", |(sorted, keys, _): Few<T>| (sorted, keys));
    let many = many
        * arrange("search", |((sorted, index), keys)| (sorted, index, keys, LOWER | UPPER))
        * indexed;
    let search = few.when(|(_, keys, _)| keys.len() <= HANDFUL, &many)
        * arrange("search", |(sorted, keys)| (sorted, keys, LOWER | UPPER));
    as_bounds(device) * search * (check * device.transfer()).beside(&device.transfer())
}
