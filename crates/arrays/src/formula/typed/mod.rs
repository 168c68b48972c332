//! Formulas in Rust, which the compiler checks.

mod arrays;
mod building;
mod elements;
mod elementwise;
mod expr;
mod groups;
mod inputs;
mod results;

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use cl_actors::{AnyArray, Borrowing, CallArrays, Device, Pipeline, Reply, Result};
use cl_actors_kernels::Tuning;
use cl_actors_kernels::fused::JobCall;

pub use elements::{Element, Integer, Logical, Many, Numeric, One, Rank, Real};
pub use expr::{Array, Bound, Expr, Matrix, Operand, Scalar, arange, constant};
use inputs::Giver;
pub use inputs::{Arguments, Body, Inputs};
pub use results::{Answers, Results, Side};

use super::explain::explain;
use super::fuse::{Fused, fuse};
use super::graph::Graph;
use super::run::{Builds, Call, Route, spawn};
use crate::actor_cache::ActorCache;

/// A formula from the inputs `In` to the results `Out`. See the [module](super) for an example.
pub struct Formula<In, Out> {
    graph: crate::Result<Arc<Graph>>,
    tuning: Option<Tuning>,
    ends: PhantomData<fn(In) -> Out>,
}

impl<In: Inputs, Out: Results> Formula<In, Out> {
    /// The formula that a closure describes. The closure runs once, here, and computes nothing.
    #[track_caller]
    pub fn new<Marker>(body: impl Body<Marker, In = In, Out = Out>) -> Self {
        let graph = building::build(|| {
            let mut handles = Vec::new();
            body.results(In::declare()).add_to(&mut handles);
            handles
        });
        Self { graph: graph.map(Arc::new), tuning: None, ends: PhantomData }
    }

    /// Other kernels or sizes for its fused passes than [`Tuning::best`] picks. This can change the last
    /// bits of float sums.
    #[must_use]
    pub fn tuning(self, tuning: Tuning) -> Self {
        Self { tuning: Some(tuning), ..self }
    }

    /// A line for each fused pass and each job that the formula becomes, in the order in which they run.
    /// A line begins with the name that a trace shows.
    pub fn explain(&self) -> Result<Vec<String>> {
        Ok(explain(&fuse(self.graph.clone()?, true)?))
    }

    /// Fuses the formula, builds its kernels and starts its actors.
    pub async fn spawn(&self, device: &Device) -> Result<FormulaJob<In, Out>> {
        let fused = Arc::new(fuse(self.graph.clone()?, device.info().has_f64)?);
        let actors = self
            .tuning
            .map_or_else(|| ActorCache::new(device), |own| ActorCache::with_tuning(device, own));
        let route = spawn(fused.clone(), &actors, Builds::Unbounded).await?;
        Ok(FormulaJob { device: device.clone(), fused, route, ends: PhantomData })
    }
}

/// A ready [`Formula`]. Clones share the actors.
pub struct FormulaJob<In, Out> {
    device: Device,
    fused: Arc<Fused>,
    route: Route,
    ends: PhantomData<fn(In) -> Out>,
}

impl<In: Inputs, Out: Results> FormulaJob<In, Out> {
    /// Runs the formula; see [`Pipeline::send`]. It answers in kind: the first array or the first scalar
    /// on the device decides. Results on the device are there with no wait, and a scalar among them is a
    /// `MemRef` of one element.
    pub fn send<From: Arguments<In> + 'static>(
        &self,
        arguments: From,
    ) -> Reply<Out::On<From::Side>> {
        let call = call::<In, Out, From, Out::On<From::Side>>(&self.fused, arguments);
        self.route.send(call).map_answer(answer::<Out, _>)
    }

    /// The same with slices among the arguments, each of which must fit the device. They are answered
    /// as vectors are.
    pub fn send_borrowed<'a, From: Arguments<In> + 'a>(
        &self,
        arguments: From,
    ) -> Borrowing<'a, Out::On<From::Side>> {
        let (arrays, call) = given::<In, Out, From, Out::On<From::Side>>(&self.fused, arguments);
        let (route, answer) =
            (self.route.clone(), answer::<Out, Out::On<From::Side>> as fn(_) -> _);
        arrays.send(&self.device, move |arrays| {
            route.send(JobCall { arrays, ..call }).map_answer(answer)
        })
    }

    /// The formula as a stage. Each argument and each result may be on the host or on the device.
    pub fn pipeline<From: Arguments<In> + 'static, To: Answers<Out>>(&self) -> Pipeline<From, To> {
        let fused = self.fused.clone();
        let begin =
            Pipeline::rearrange(move |arguments| call::<In, Out, From, To>(&fused, arguments));
        Pipeline::rearrange(answer::<Out, To>) * &self.route * begin.weighed(From::host_bytes)
    }

    /// See [`Formula::explain`].
    pub fn explain(&self) -> Vec<String> {
        explain(&self.fused)
    }
}

fn call<In, Out, From: Arguments<In>, To: Answers<Out>>(
    fused: &Fused,
    arguments: From,
) -> JobCall<Box<Call>> {
    let (arrays, call) = given::<In, Out, From, To>(fused, arguments);
    JobCall { arrays: arrays.into_owned(), ..call }
}

/// A call's arrays, and the call without them.
fn given<'a, In, Out, From: Arguments<In> + 'a, To: Answers<Out>>(
    fused: &Fused,
    arguments: From,
) -> (CallArrays<'a>, JobCall<Box<Call>>) {
    let arrays = CallArrays::default();
    let mut giver = Giver { graph: &fused.graph, call: Call::new(fused), arrays, next_slot: 0 };
    arguments.give(&mut giver);
    let mut answers = Vec::new();
    To::add_kinds(&mut answers);
    (giver.arrays, JobCall { arrays: Vec::new(), answers, argument: giver.call })
}

fn answer<Out, To: Answers<Out>>(results: Vec<AnyArray>) -> To {
    To::take(&mut results.into_iter())
}

impl<In, Out> Clone for Formula<In, Out> {
    fn clone(&self) -> Self {
        Self { graph: self.graph.clone(), ..*self }
    }
}

impl<In, Out> Clone for FormulaJob<In, Out> {
    fn clone(&self) -> Self {
        Self {
            device: self.device.clone(),
            fused: self.fused.clone(),
            route: self.route.clone(),
            ends: PhantomData,
        }
    }
}

impl<In: Inputs, Out: Results> fmt::Debug for Formula<In, Out> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Formula").field(&self.explain()).finish()
    }
}

impl<In, Out> fmt::Debug for FormulaJob<In, Out> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("FormulaJob").field(&explain(&self.fused)).finish()
    }
}
