//! The kernels' jobs without their element types.
//!
//! Only a job's `spawn` and `send` are compiled for each type. All that an operation does around them
//! is compiled once.

use cl_actors::{Element, Reply};
use cl_actors_kernels::{Job, Reducer};
use futures::TryFutureExt;
use futures::future::BoxFuture;

use crate::array::{Operand, Storage, cast, in_kind};
use crate::element::ArrayElement;
use crate::small_kernels::Bytes;

/// A job that takes one array. Its results are on the host if that array was, and else on the
/// device.
pub(crate) trait Unary: Send + Sync + 'static {
    fn run(&self, values: Storage) -> Reply<Vec<Storage>>;
}

/// A job that takes two arrays on the device, and gives its results there. It may read an array as
/// any type of the same size.
pub(crate) trait Binary: Send + Sync + 'static {
    fn run(&self, first: Bytes, second: Bytes) -> Reply<Vec<Storage>>;
}

pub(crate) type Spawning<'a, J> = BoxFuture<'a, cl_actors::Result<Box<J>>>;

/// Erases the element types of a job that is being spawned, so that
/// [`ActorCache::get`](crate::ActorCache::get) can store it.
pub(crate) fn unary<'a>(
    spawning: impl Future<Output = cl_actors::Result<impl Unary>> + Send + 'a,
) -> Spawning<'a, dyn Unary> {
    Box::pin(spawning.map_ok(|job| Box::new(job) as _))
}

/// As [`unary`], for a job that takes two arrays.
pub(crate) fn binary<'a>(
    spawning: impl Future<Output = cl_actors::Result<impl Binary>> + Send + 'a,
) -> Spawning<'a, dyn Binary> {
    Box::pin(spawning.map_ok(|job| Box::new(job) as _))
}

fn one(result: impl Into<Storage>) -> Vec<Storage> {
    vec![result.into()]
}

fn two((first, second): (impl Into<Storage>, impl Into<Storage>)) -> Vec<Storage> {
    vec![first.into(), second.into()]
}

impl<T: ArrayElement, U: ArrayElement> Unary for Job<Vec<T>, Vec<U>> {
    fn run(&self, values: Storage) -> Reply<Vec<Storage>> {
        in_kind!(values.typed::<T>(), values => self.send(values).map_answer(one))
    }
}

impl<T: ArrayElement, U: ArrayElement, V: ArrayElement> Unary for Job<Vec<T>, (Vec<U>, Vec<V>)> {
    fn run(&self, values: Storage) -> Reply<Vec<Storage>> {
        in_kind!(values.typed::<T>(), values => self.send(values).map_answer(two))
    }
}

impl<T: ArrayElement, S: ArrayElement> Unary for Reducer<T, S> {
    fn run(&self, values: Storage) -> Reply<Vec<Storage>> {
        match values.typed::<T>() {
            Operand::Host(values) => self.send(values).map_answer(|total| one(vec![total])),
            Operand::Device(values) => self.send(values).map_answer(one),
        }
    }
}

impl<T: Element, U: Element, V: Element> Binary for Job<(Vec<T>, Vec<U>), Vec<V>> {
    fn run(&self, first: Bytes, second: Bytes) -> Reply<Vec<Storage>> {
        self.send((cast::<u8, T>(first), cast::<u8, U>(second))).map_answer(one)
    }
}

impl<T: Element, U: Element> Binary for Job<(Vec<T>, Vec<U>), (Vec<T>, Vec<U>)> {
    fn run(&self, first: Bytes, second: Bytes) -> Reply<Vec<Storage>> {
        self.send((cast::<u8, T>(first), cast::<u8, U>(second))).map_answer(two)
    }
}
