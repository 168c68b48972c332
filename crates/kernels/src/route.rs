//! The way from a caller's arrays to a job's actors and back.
//!
//! Every job is one pipeline from a [`JobCall`] to arrays. It sees only bytes, so it is compiled once
//! for all element types. It chooses among batching, chunking and a single transfer by the arrays'
//! size and location.

use cl_actors::{AnyArray, ArrayKind, Device, Element, MemRef, Memory, Pipeline, SharedMemRef};

/// An array on the device, of any element type.
pub(crate) type Bytes = SharedMemRef<u8>;

/// A request to a job. `A` holds the numbers that go with its arrays, such as a scan's start.
#[derive(Debug)]
pub struct JobCall<A> {
    /// The arrays, on the host or on the device.
    pub arrays: Vec<AnyArray>,
    /// The form that the caller wants each result in.
    pub answers: Vec<ArrayKind>,
    /// Whatever else the job needs.
    pub argument: A,
}

/// A job, or one of its ways to serve a call.
pub(crate) type Route<A> = Pipeline<JobCall<A>, Vec<AnyArray>>;

/// A job's kernel actors, from its arrays on the device to its results there.
pub(crate) type OnDevice<A> = Pipeline<(Vec<Bytes>, A), Vec<Bytes>>;

impl<A> JobCall<A> {
    /// A call whose one result is wanted as an `Out`.
    pub(crate) fn to<Out: Memory>(arrays: Vec<AnyArray>, argument: A) -> Self {
        Self { arrays, answers: vec![ArrayKind::of::<Out>()], argument }
    }

    pub(crate) fn with<B>(self, argument: B) -> JobCall<B> {
        JobCall { arrays: self.arrays, answers: self.answers, argument }
    }

    /// The size of the last array, if that and all results are on the host. Only such a call can go
    /// in chunks or in a batch.
    pub(crate) fn streamed_bytes(&self) -> Option<usize> {
        let last = self.arrays.last()?.on_host()?;
        self.answers.iter().all(|kind| kind.is_on_host()).then_some(last.len())
    }

    pub(crate) fn host_bytes(&self) -> usize {
        self.arrays.iter().filter_map(AnyArray::on_host).map(<[u8]>::len).sum()
    }
}

/// What a job's actors need of one of its arrays.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Needs {
    /// The host must know the length, and so waits for one that a kernel finds.
    pub length: bool,
    /// The kernels assume more alignment than the 16 bytes that a lent host vector has.
    pub alignment: bool,
}

impl Needs {
    pub const NOTHING: Self = Self { length: false, alignment: false };
    pub const LENGTH: Self = Self { length: true, alignment: false };

    /// For kernels that assume only their elements' own alignment, which divides their size.
    pub fn of_elements(bytes: usize) -> Self {
        Self { length: false, alignment: bytes.is_multiple_of(32) }
    }

    /// Whether the job waits for the array's length, if that is still on the device.
    fn waits_for(self, array: &AnyArray, device: &Device) -> bool {
        self.length || is_loose_bound(device, array.max_bytes())
    }

    fn kind(self, answers_on_host: bool) -> ArrayKind {
        match answers_on_host && !self.alignment {
            // SAFETY: the job's kernels assume no more, and its results leave the device.
            true => unsafe { ArrayKind::lent() },
            false => ArrayKind::of::<Bytes>(),
        }
    }
}

/// Whether results that are sized by an array's bound might not fit the device, where those for its true
/// length would. They take up to 16 times its size.
fn is_loose_bound(device: &Device, bound_bytes: usize) -> bool {
    device.is_too_small_for(bound_bytes.saturating_mul(16))
}

/// A stage that learns an array's length if its bound is too large to size results by.
pub(crate) fn within_bounds<M: Memory>(device: &Device) -> Pipeline<M, M> {
    let measure =
        Pipeline::rearrange(|mut arrays: Vec<AnyArray>| typed(arrays.remove(0).tightened()))
            * device.transfer_all("length")
            * Pipeline::rearrange(|array| {
                vec![(AnyArray::new(array), ArrayKind::of::<M>().measured())]
            });
    let on = device.clone();
    let is_loose = move |array: &M| {
        array.host_bytes() == 0 && is_loose_bound(&on, array.max_len() * size_of::<M::Element>())
    };
    measure.when(is_loose, &Pipeline::rearrange(|array| array)).weighed(M::host_bytes)
}

/// Brings a call's arrays to the device, runs the actors, and brings the results where they are wanted.
pub(crate) fn at_once<A: Send + 'static>(
    device: &Device,
    needs: &[Needs],
    actors: &OnDevice<A>,
) -> Route<A> {
    let (checked, on) = (needs.to_vec(), device.clone());
    let needs_no_transfer = move |call: &JobCall<A>| {
        let suits = |(array, needs): (&AnyArray, &Needs)| {
            array.on_host().is_none() && (array.is_measured() || !needs.waits_for(array, &on))
        };
        call.answers.iter().all(|kind| kind.is_owned())
            && call.arrays.iter().zip(&checked).all(suits)
    };
    let on_device = Pipeline::rearrange(|results: Vec<Bytes>| {
        results.into_iter().map(owned).map(AnyArray::new).collect()
    }) * actors
        * Pipeline::rearrange(|call: JobCall<A>| {
            (call.arrays.into_iter().map(AnyArray::tightened).map(typed).collect(), call.argument)
        });
    on_device
        .weighed(JobCall::host_bytes)
        .when(needs_no_transfer, &with_transfers(device, needs, actors))
}

fn with_transfers<A: Send + 'static>(
    device: &Device,
    needs: &[Needs],
    actors: &OnDevice<A>,
) -> Route<A> {
    let (needs, on) = (needs.to_vec(), device.clone());
    let arrive = Pipeline::rearrange(move |JobCall { arrays, answers, argument }: JobCall<A>| {
        let answers_on_host = answers.iter().all(|kind| kind.is_on_host());
        let transfer = |(array, needs): (AnyArray, &Needs)| {
            let kind = needs.kind(answers_on_host);
            let kind = if needs.waits_for(&array, &on) { kind.measured() } else { kind };
            (array, kind)
        };
        (arrays.into_iter().zip(&needs).map(transfer).collect(), (argument, answers))
    });
    let to_actors = Pipeline::rearrange(|(arrays, (argument, answers)): (Vec<AnyArray>, _)| {
        ((arrays.into_iter().map(AnyArray::tightened).map(typed).collect(), argument), answers)
    });
    let leave = Pipeline::rearrange(|(results, answers): (Vec<Bytes>, Vec<ArrayKind>)| {
        results.into_iter().map(AnyArray::new).zip(answers).collect()
    });
    device.transfer_all("read-back")
        * leave
        * actors.carrying()
        * to_actors
        * device.transfer_all("upload").carrying()
        * arrive.weighed(JobCall::host_bytes)
}

/// A route as a stage with typed ends.
pub(crate) fn stage<In: Send + 'static, Out: Send + 'static, A: Send + 'static>(
    route: &Route<A>,
    host_bytes: fn(&In) -> usize,
    call: impl Fn(In) -> JobCall<A> + Send + Sync + 'static,
    answer: fn(Vec<AnyArray>) -> Out,
) -> Pipeline<In, Out> {
    Pipeline::rearrange(answer) * route * Pipeline::rearrange(call).weighed(host_bytes)
}

/// Actors from one array to one result.
pub(crate) fn single<A: Send + 'static>(actors: Pipeline<(Bytes, A), Bytes>) -> OnDevice<A> {
    Pipeline::rearrange(|result| vec![result])
        * actors
        * Pipeline::rearrange(|(mut arrays, argument): (Vec<_>, A)| (arrays.remove(0), argument))
}

pub(crate) fn typed<M: Memory>(array: AnyArray) -> M {
    array.into_typed().expect("an array is brought into the form that was asked for")
}

/// The next of a call's results.
pub(crate) fn next<M: Memory>(results: &mut Vec<AnyArray>) -> M {
    typed(results.remove(0))
}

/// A call's one result.
pub(crate) fn only<M: Memory>(mut results: Vec<AnyArray>) -> M {
    next(&mut results)
}

/// The same array as other elements, of which it is known to be made.
pub(crate) fn recast<T: Element, U: Element>(array: SharedMemRef<T>) -> SharedMemRef<U> {
    array.cast().expect("a job's arrays are whole elements")
}

/// A result that a job's actors have just made.
pub(crate) fn owned<T: Element>(result: SharedMemRef<T>) -> MemRef<T> {
    result.try_unshare().expect("nobody else holds a job's result")
}

/// A whole job as a step of another, from arrays on the device to so many `results` there.
pub(crate) fn nested<A: Send + 'static>(route: &Route<A>, results: usize) -> OnDevice<A> {
    Pipeline::rearrange(|results: Vec<AnyArray>| results.into_iter().map(typed).collect())
        * route
        * Pipeline::rearrange(move |(arrays, argument): (Vec<Bytes>, A)| JobCall {
            arrays: arrays.into_iter().map(AnyArray::new).collect(),
            answers: vec![ArrayKind::of::<MemRef<u8>>(); results],
            argument,
        })
}

/// A step's results, of which there are known to be `N`.
pub(crate) fn several<const N: usize>(results: Vec<Bytes>) -> [Bytes; N] {
    results.try_into().expect("a step gives as many results as it declares")
}

pub(crate) fn is_measured(array: &Bytes) -> bool {
    AnyArray::new(array.clone()).is_measured()
}

/// A stage that waits for the arrays' lengths, and makes those their bounds.
pub(crate) fn measuring(device: &Device) -> Pipeline<Vec<Bytes>, Vec<Bytes>> {
    let measure = |array| (AnyArray::new(array), ArrayKind::of::<Bytes>().measured());
    Pipeline::rearrange(|arrays: Vec<AnyArray>| {
        arrays.into_iter().map(AnyArray::tightened).map(typed).collect()
    }) * device.transfer_all("length")
        * Pipeline::rearrange(move |arrays: Vec<Bytes>| arrays.into_iter().map(measure).collect())
}
