//! The one driver of batches: short requests that wait for a job go to the device as one array.
//!
//! That array begins with a table, so that a batch is one upload: for each request the place and
//! the number of its elements, as two `uint`s, and its argument as a `ulong`. In the first
//! result, a job may put a failure flag for each request in the
//! table's place, so that a batch is one download too.

use cl_actors::{AnyArray, ArrayKind, Device, Error, Pipeline, Result};

use crate::route::{JobCall, Route};

const ENTRY_BYTES: usize = 16;

/// Each request's elements begin at a multiple of this many elements and of 16 bytes, which aligns
/// them and their results for vectors.
const ALIGNMENT: usize = 4;

/// The most bytes of a request in a batch. A longer one gains little by sharing a launch.
const MOST_BYTES: usize = 64 << 10;

/// Where a request's results lie in those of its batch.
#[derive(Clone, Copy)]
pub(crate) enum ResultLayout {
    /// At the places of its elements.
    LikeValues,
    /// One element, after the flags of all requests.
    OneEach,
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

/// Where each request's elements lie, and what it wants them as.
type Members = Vec<(usize, usize, Vec<ArrayKind>)>;

impl<A: Send + 'static> Batches<A> {
    /// A route that batches the short host requests which arrive while `alone` is busy.
    pub fn around(self, device: &Device, alone: &Route<A>) -> Route<A> {
        let Self { name, longest, value_bytes, result_bytes, layout, together, argument, failure } =
            self;
        // A whole batch and its results must fit even a small device.
        let fitting = device.chunk_bytes() / 256 / value_bytes.max(result_bytes);
        let most_bytes = (longest.min(fitting) * value_bytes).min(MOST_BYTES);
        let device = device.clone();
        let split = move |(results, members): (Vec<AnyArray>, Members)| {
            let results = Vec::from_iter(results.iter().filter_map(AnyArray::on_host));
            let count = members.len();
            let answer = |(index, (place, len, kinds)): (usize, (usize, usize, Vec<ArrayKind>))| {
                let flag = &results[0][index * result_bytes..][..result_bytes];
                if let Some(failure) =
                    failure.as_ref().filter(|_| flag.iter().any(|&byte| byte != 0))
                {
                    return Err(failure.clone());
                }
                let (place, len) = match layout {
                    ResultLayout::LikeValues => (place, len),
                    ResultLayout::OneEach => (count + index, 1),
                };
                let cut = |(kind, all): (ArrayKind, &&[u8])| {
                    let own = &all[place * result_bytes..][..len * result_bytes];
                    let mut result = kind.zeros(&device, own.len())?;
                    result.on_host_mut().unwrap_or_default().copy_from_slice(own);
                    Ok(result)
                };
                kinds.into_iter().zip(&results).map(cut).collect::<Result<Vec<_>>>()
            };
            members.into_iter().enumerate().map(answer).collect()
        };
        let together = Pipeline::rearrange(split)
            * together.carrying()
            * Pipeline::rearrange(move |calls| join(calls, value_bytes, argument));
        let is_short =
            move |call: &JobCall<A>| call.streamed_bytes().is_some_and(|bytes| bytes <= most_bytes);
        alone.batched(name, &together).when(is_short, alone)
    }
}

fn join<A>(
    calls: Vec<JobCall<A>>,
    value_bytes: usize,
    argument: fn(&A) -> u64,
) -> (JobCall<usize>, Members) {
    let (count, step) = (calls.len(), (ALIGNMENT * value_bytes).max(16));
    let answers = vec![ArrayKind::of::<Vec<u8>>(); calls[0].answers.len()];
    let room: usize = calls.iter().map(|call| ENTRY_BYTES + call.host_bytes() + step).sum();
    let mut all = Vec::with_capacity(room);
    all.resize(count * ENTRY_BYTES, 0);
    let add = |(index, call): (usize, JobCall<A>)| {
        let values = call.arrays[0].on_host().unwrap_or_default();
        all.resize(all.len().next_multiple_of(step), 0);
        let (place, len) = (all.len() / value_bytes, values.len() / value_bytes);
        all.extend_from_slice(values);
        let entry = &mut all[index * ENTRY_BYTES..][..ENTRY_BYTES];
        entry[..4].copy_from_slice(&(place as u32).to_ne_bytes());
        entry[4..8].copy_from_slice(&(len as u32).to_ne_bytes());
        entry[8..].copy_from_slice(&argument(&call.argument).to_ne_bytes());
        (place, len, call.answers)
    };
    let members = calls.into_iter().enumerate().map(add).collect();
    (JobCall { arrays: vec![AnyArray::new(all)], answers, argument: count }, members)
}
