//! The typed ends of the grouped jobs.

use std::marker::PhantomData;

use cl_actors::{Device, Input, Pipeline, Result, f16};

use crate::element::{Bool, DataType, Float, Holds, Value};
use crate::groups::call::Arguments;
use crate::groups::grouped::Grouped;
use crate::job::{Arrays, Job, answer, call, send_arrays};
use crate::route::{JobCall, Route, stage};
use crate::tuning::Tuning;

/// The types of a group's sum and mean.
pub trait Totalled: Value {
    /// Integers are summed in 64 bits, and floats in their [wide](Value::Wide) type.
    type Sum: Holds<Self>;
    /// The type of a mean or a quantile: `f64`, except for `f16` and `f32`.
    type Mean: Float;
}

macro_rules! totalled {
    ($($sum:ty, $mean:ty: $($value:ty),*;)*) => {$($(
        impl Totalled for $value {
            type Sum = $sum;
            type Mean = $mean;
        }
    )*)*};
}

totalled! {
    u64, f64: Bool, u8, u16, u32, u64;
    i64, f64: i8, i16, i32, i64;
    f32, f32: f16, f32;
    f64, f64: f64;
}

/// A [`Job`] whose calls also bring a value of type `A`, such as the k of a top k. Clones share the actors.
#[derive(Debug)]
pub struct JobWith<In, Out, A> {
    device: Device,
    route: Route<A>,
    ends: PhantomData<fn(In) -> Out>,
}

impl<In, Out, A> Clone for JobWith<In, Out, A> {
    fn clone(&self) -> Self {
        Self { device: self.device.clone(), route: self.route.clone(), ends: PhantomData }
    }
}

impl<In: Arrays, Out: Arrays, A: Clone + Send + Sync + 'static> JobWith<In, Out, A> {
    /// Runs the job, which answers in kind as [`Job::send`] does.
    pub fn send<From: Input<Owned: Arrays<OnHost = In>>>(
        &self,
        input: From,
        with: A,
    ) -> From::Reply<Out::Answering<From::Owned>> {
        send_arrays::<From, Out, A>(&self.device, &self.route, input, with)
    }

    /// The job as a stage, with this value in every call. Each array may be on the host or on the device.
    pub fn pipeline<From: Arrays<OnHost = In>, To: Arrays<OnHost = Out>>(
        &self,
        with: A,
    ) -> Pipeline<From, To> {
        stage(
            &self.route,
            From::host_bytes,
            move |input| call::<From, To, A>(input, with.clone()),
            answer,
        )
    }
}

/// A grouped job that is about to be spawned.
pub(super) struct Spawning<'a> {
    pub job: Grouped,
    pub device: &'a Device,
    pub types: &'a [DataType],
    pub tuning: Option<Tuning>,
}

impl Spawning<'_> {
    /// `arguments` makes a call's numbers of what a caller gives.
    pub async fn route<A: Send + 'static>(
        self,
        arguments: impl Fn(A) -> Arguments + Send + Sync + 'static,
    ) -> Result<Route<A>> {
        let with_arguments = Pipeline::rearrange(move |JobCall { arrays, answers, argument }| {
            JobCall { arrays, answers, argument: arguments(argument) }
        });
        let route = self.job.spawn_for(self.device, self.types, self.tuning).await?;
        Ok(route * with_arguments.weighed(JobCall::host_bytes))
    }

    pub async fn job<In, Out>(self) -> Result<Job<In, Out>> {
        Ok(Job::new(self.device, self.route(|()| Arguments::default()).await?))
    }

    pub async fn job_with<In, Out, A: Send + 'static>(
        self,
        arguments: impl Fn(A) -> Arguments + Send + Sync + 'static,
    ) -> Result<JobWith<In, Out, A>> {
        let device = self.device.clone();
        Ok(JobWith { device, route: self.route(arguments).await?, ends: PhantomData })
    }
}
