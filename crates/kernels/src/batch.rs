//! The one driver of batches: short requests that wait for a job go to the device as one array.
//!
//! That array begins with a table, so that a batch is one upload: for each request the place and
//! the number of its elements, as two `uint`s, and its argument as a `ulong`. A request's further
//! arrays follow its first. In the first result, a job may put a failure flag for each request in the
//! table's place, so that a batch is one download too.

use cl_actors::bytemuck::pod_read_unaligned;
use cl_actors::{AnyArray, ArrayKind, Device, Error, Pipeline, Result};

use crate::element::Float;
use crate::route::{JobCall, Route};

const ENTRY_BYTES: usize = 16;

/// Each request's elements begin at a multiple of this many elements and of 16 bytes, which aligns
/// them and their results for vectors.
const ALIGNMENT: usize = 4;

/// The most bytes of a request in a batch with a table. A longer one gains little by sharing a launch.
const MOST_BYTES: usize = 64 << 10;

/// Where a request's results lie in those of its batch.
#[derive(Clone, Copy)]
pub(crate) enum ResultLayout {
    /// At the places of its elements.
    LikeValues,
    /// One element, after the flags of all requests.
    OneEach,
    /// So many elements for each request. The requests are of one length, and have no table or gaps.
    Bare(usize),
}

/// How a job takes batches.
pub(crate) struct Batches<A> {
    pub name: &'static str,
    /// The most elements of a request that the job's kernel takes in a batch.
    pub longest: usize,
    pub value_bytes: usize,
    pub result_bytes: usize,
    pub layout: ResultLayout,
    /// The job for a whole batch. Its argument is the number of requests.
    pub together: Route<usize>,
    pub argument: fn(&A) -> u64,
    /// The error of a request whose flag is set, if the job has flags.
    pub failure: Option<Error>,
}

/// Each request, with the place and the number of its results.
type Members<A> = Vec<(JobCall<A>, usize, usize)>;

/// A request's results, or the request again if it must go alone.
type Served<A> = Result<Vec<AnyArray>, JobCall<A>>;

impl<A: Send + 'static> Batches<A> {
    /// A route that batches the short host requests which arrive while `alone` is busy.
    pub fn around(self, device: &Device, alone: &Route<A>) -> Route<A> {
        self.route(device, alone, |_| true, |_| true)
    }

    /// The same for the requests that `suit` a job whose batches check nothing. A request with a result
    /// that is not finite goes again alone, which tells whether that is an error.
    pub fn of_floats<T: Float>(
        self,
        device: &Device,
        alone: &Route<A>,
        suits: impl Fn(&JobCall<A>) -> bool + Send + Sync + 'static,
    ) -> Route<A> {
        self.route(device, alone, suits, |results| {
            let values = results.chunks_exact(size_of::<T>()).map(pod_read_unaligned::<T>);
            values.fold(true, |so_far, value| so_far & is_finite(value))
        })
    }

    fn route(
        self,
        device: &Device,
        alone: &Route<A>,
        suits: impl Fn(&JobCall<A>) -> bool + Send + Sync + 'static,
        is_final: fn(&[u8]) -> bool,
    ) -> Route<A> {
        let Self { name, longest, value_bytes, result_bytes, layout, together, argument, failure } =
            self;
        // A whole batch and its results must fit even a small device.
        let (most_bytes, fitting) = (longest * value_bytes, device.chunk_bytes() / 256);
        let most_bytes = match layout {
            ResultLayout::Bare(_) if device.is_too_small_for(16 << 20) => return alone.clone(),
            ResultLayout::Bare(_) => most_bytes,
            _ => most_bytes
                .min(fitting / value_bytes.max(result_bytes) * value_bytes)
                .min(MOST_BYTES),
        };
        let device = device.clone();
        let split = move |(results, members): (Vec<AnyArray>, Members<A>)| {
            let results = Vec::from_iter(results.iter().filter_map(AnyArray::on_host));
            let answer = |(index, (call, place, len)): (usize, (JobCall<A>, usize, usize))| {
                let flag = || &results[0][index * result_bytes..][..result_bytes];
                if let Some(failure) =
                    failure.as_ref().filter(|_| flag().iter().any(|&byte| byte != 0))
                {
                    return Err(failure.clone());
                }
                let own =
                    results.iter().map(|all| &all[place * result_bytes..][..len * result_bytes]);
                if !own.clone().all(is_final) {
                    return Ok(Err(call));
                }
                let cut = |(kind, own): (&ArrayKind, &[u8])| {
                    let mut result = kind.zeros(&device, own.len())?;
                    result.on_host_mut().unwrap_or_default().copy_from_slice(own);
                    Ok(result)
                };
                call.answers.iter().zip(own).map(cut).collect::<Result<Vec<_>>>().map(Ok)
            };
            members.into_iter().enumerate().map(answer).collect()
        };
        let together = Pipeline::rearrange(split)
            * together.carrying()
            * Pipeline::rearrange(move |calls| join(calls, value_bytes, layout, argument));
        let again =
            alone * Pipeline::rearrange(|served: Served<A>| served.expect_err("it was checked"));
        let end = Pipeline::rearrange(|served: Served<A>| served.ok().expect("it was checked"));
        let batched = end.when(Result::is_ok, &again)
            * (Pipeline::rearrange(Ok) * alone).batched(name, &together);
        let is_short = move |call: &JobCall<A>| {
            let first = call.streamed_bytes().and(call.arrays[0].on_host());
            first.is_some_and(|first| first.len() <= most_bytes) && suits(call)
        };
        batched.when(is_short, alone)
    }
}

pub(crate) fn is_finite<T: Float>(value: T) -> bool {
    value.into().is_finite()
}

fn join<A>(
    calls: Vec<JobCall<A>>,
    value_bytes: usize,
    layout: ResultLayout,
    argument: fn(&A) -> u64,
) -> (JobCall<usize>, Members<A>) {
    let (entry_bytes, step) = match layout {
        ResultLayout::Bare(_) => (0, 1),
        _ => (ENTRY_BYTES, (ALIGNMENT * value_bytes).max(16)),
    };
    let (count, answers) = (calls.len(), vec![ArrayKind::of::<Vec<u8>>(); calls[0].answers.len()]);
    let room: usize = calls.iter().map(|call| entry_bytes + call.host_bytes() + step).sum();
    let mut all = Vec::with_capacity(room);
    all.resize(count * entry_bytes, 0);
    let add = |(index, call): (usize, JobCall<A>)| {
        all.resize(all.len().next_multiple_of(step), 0);
        let (place, len) = (all.len() / value_bytes, call.arrays[0].max_bytes() / value_bytes);
        call.arrays
            .iter()
            .filter_map(AnyArray::on_host)
            .for_each(|values| all.extend_from_slice(values));
        if let Some((numbers, bits)) =
            all[index * entry_bytes..][..entry_bytes].split_at_mut_checked(8)
        {
            numbers[..4].copy_from_slice(&(place as u32).to_ne_bytes());
            numbers[4..].copy_from_slice(&(len as u32).to_ne_bytes());
            bits.copy_from_slice(&argument(&call.argument).to_ne_bytes());
        }
        match layout {
            ResultLayout::LikeValues => (call, place, len),
            ResultLayout::OneEach => (call, count + index, 1),
            ResultLayout::Bare(results) => (call, index * results, results),
        }
    };
    let members = calls.into_iter().enumerate().map(add).collect();
    (JobCall { arrays: vec![AnyArray::new(all)], answers, argument: count }, members)
}
