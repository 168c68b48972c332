//! A formula's text that is checked for one call.

use std::fmt;
use std::sync::Arc;

use cl_actors::{AnyArray, ArrayKind, MemRef};
use cl_actors_kernels::fused::JobCall;
use futures::future::BoxFuture;
use tokio::sync::OnceCell;

use crate::actor_cache::ActorCache;
use crate::array::{Array, Outline, Storage};
use crate::context::CallContext;
use crate::element::{ArrayElement, DataType, Exact, Values, with_element};
use crate::error::Result;
use crate::formula::explain::explain;
use crate::formula::fuse::{Fused, fuse};
use crate::formula::graph::{Graph, Rank};
use crate::formula::numbers;
use crate::formula::run::{Builds, Call, Detail, Route, forecast, spawn};
use crate::formula::sizes::Sizes;
use crate::message::ensure;
use crate::operation::Forecast;

/// A range whose length depends on values may be as long as all arrays of the call, and this much more.
const SPARE_RANGE: usize = 1 << 20;

/// What calls with the same text and types share.
struct Shared {
    fused: Arc<Fused>,
    route: OnceCell<Route>,
}

/// A [`TextFormula`](super::TextFormula) with the parameters of one call, checked for its arrays'
/// types and shapes.
pub struct CheckedFormula {
    shared: Arc<Shared>,
    /// The graph's inputs are the arrays, and then the parameters.
    outlines: Vec<Outline>,
    numbers: Vec<Exact>,
}

impl CheckedFormula {
    pub(super) fn new(
        actors: &ActorCache,
        key: String,
        graph: impl FnOnce() -> Result<Graph>,
        outlines: Vec<Outline>,
        numbers: Vec<Exact>,
    ) -> Result<Self> {
        let shared = match actors.recent.formula(&key) {
            Some(shared) => shared,
            None => {
                let fused = fuse(Arc::new(graph()?), actors.device().info().has_f64)?;
                let shared = Arc::new(Shared { fused: Arc::new(fused), route: OnceCell::new() });
                actors.recent.keep_formula(key, shared.clone());
                shared
            }
        };
        Ok(Self { shared, outlines, numbers })
    }

    /// A line for each fused pass and each job that the formula became, in the order in which they run.
    pub fn explain(&self) -> Vec<String> {
        explain(&self.shared.fused)
    }

    /// The sizes, which know the parameters.
    fn sizes(&self) -> Sizes {
        let graph = &self.shared.fused.graph;
        let mut sizes = Sizes::new(graph);
        sizes.longest_found_range =
            self.outlines.iter().map(Outline::count).sum::<usize>() + SPARE_RANGE;
        let parameters = graph.inputs[self.outlines.len()..].iter().zip(&self.numbers);
        parameters.for_each(|(input, &number)| sizes.tell(input.node, number));
        sizes
    }

    /// Checks the call's lengths, and says what it will take and give. A single number is given as an
    /// array of one.
    pub fn forecast(&self, context: CallContext<'_>) -> Result<Forecast> {
        let inputs = Vec::from_iter(self.outlines.iter().map(Some));
        forecast(context, &self.shared.fused, &inputs, self.sizes())
    }

    /// Builds the programs and starts the actors, which the first call would otherwise do.
    pub fn build<'a>(&'a self, actors: &'a ActorCache) -> BoxFuture<'a, Result<()>> {
        Box::pin(async { self.route(actors).await.map(drop) })
    }

    async fn route(&self, actors: &ActorCache) -> Result<&Route> {
        let Shared { fused, route } = &*self.shared;
        Ok(route.get_or_try_init(|| spawn(fused.clone(), actors, Builds::Cached)).await?)
    }

    /// Runs the call, with the arrays in the order of their outlines. The results are on the host if
    /// all arrays were, and else on the device.
    pub fn call<'a>(
        &'a self,
        context: CallContext<'a>,
        arrays: Vec<Array>,
    ) -> BoxFuture<'a, Result<Vec<Array>>> {
        Box::pin(async move {
            ensure!(
                Array::outlines(&arrays) == self.outlines,
                "these are not the arrays that were checked"
            );
            let (fused, on_host) =
                (&self.shared.fused, arrays.iter().all(|own| !own.is_on_device()));
            let mut call = Call::new(fused);
            call.sizes = self.sizes();
            let arrays = arrays
                .into_iter()
                .enumerate()
                .filter_map(|(slot, array)| give(fused, &mut call, slot, array));
            let arrays = arrays.collect();
            let types = || fused.outputs.iter().map(|&slot| fused.slots[slot].data_type);
            let kind = |data_type| match on_host {
                true => with_element!(data_type, T => ArrayKind::of::<Vec<T>>()),
                false => ArrayKind::of::<MemRef<u8>>(),
            };
            let call = JobCall { arrays, answers: types().map(kind).collect(), argument: call };
            let mut results = Vec::new();
            for (result, data_type) in
                self.route(context.actors).await?.send(call).await?.into_iter().zip(types())
            {
                results.push(Array::measured(data_type, storage_of(result, data_type)).await?);
            }
            Ok(results)
        })
    }
}

/// Puts a scalar into the call, and gives anything else as an array of the call.
fn give(fused: &Fused, call: &mut Call, slot: usize, array: Array) -> Option<AnyArray> {
    let node = fused.graph.inputs[slot].node;
    let rank = fused.graph.rank(node);
    if array.is_resident() {
        call.details.push((slot, Detail::Resident(array.clone())));
    } else if rank == Rank::Matrix {
        call.details.push((slot, Detail::Matrix(array.shape.clone(), false)));
    }
    match (array.storage, rank) {
        (Storage::Host(values), Rank::Scalar) => {
            call.sizes.tell(node, numbers::from_bytes(values.bytes(), array.data_type));
        }
        (Storage::Device(bytes), Rank::Scalar) => call.slots[slot] = Some(bytes),
        (Storage::Device(bytes), _) => return Some(AnyArray::new(bytes)),
        (Storage::Host(values), _) => {
            return with_element!(array.data_type, T => erased::<T>(values));
        }
    }
    None
}

fn erased<T: ArrayElement>(values: Values) -> Option<AnyArray> {
    T::unwrap(values).ok().map(AnyArray::new)
}

fn storage_of(result: AnyArray, data_type: DataType) -> Storage {
    let on_host = |result: AnyArray| with_element!(data_type, T => result.into_typed::<Vec<T>>().map(Storage::from));
    result
        .into_typed()
        .map(Storage::Device)
        .or_else(on_host)
        .expect("a result has the kind that was asked for")
}

impl fmt::Debug for CheckedFormula {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CheckedFormula").field(&self.explain()).finish()
    }
}
