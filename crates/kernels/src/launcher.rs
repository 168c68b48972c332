//! Kernel actors that are declared by a list of their parameters, for jobs with many small kernels.

use std::any::Any;

use cl_actors::{Dynamic, Error, MemRef, NdRange, Pipeline, Program, Result, Status};

use crate::fused::{Feed, PassCall};
use crate::route::{Bytes, owned};

/// One of a kernel's parameters. All memory is `global void*`.
pub(crate) enum Parameter<'a> {
    /// `FEED_PARAMETERS`, which come first.
    Fed(&'a Feed),
    /// An `ARRAY` to read.
    Array,
    /// An array that the kernel changes, and that is among the results.
    Changed,
    /// A result that starts as zeros.
    Zeros,
    /// A result that the kernel writes whole.
    Whole,
    /// The same, with a `global ulong*` for how many units of this size it has.
    Counted(usize),
    /// A null pointer.
    Null,
    /// Memory that stays with the actor.
    Persistent,
    /// A `uint` that counts the launches since that memory was zeros.
    Generation,
    /// A `ulong`.
    Number,
    /// A `ulong8`.
    Numbers,
    /// A `global uint*` status, and the error that it stands for.
    Status(Box<dyn Fn(Status) -> Error + Send + Sync>),
}

pub(crate) fn status(
    explain: impl Fn(Status) -> Error + Send + Sync + 'static,
) -> Parameter<'static> {
    Parameter::Status(Box::new(explain))
}

pub(crate) struct Context {
    range: NdRange,
    fed: Vec<u64>,
    /// The numbers, and the sizes of new memory in bytes, in the order of their parameters.
    numbers: Vec<u64>,
}

/// The arguments of a launch, which are added in the order of their parameters.
pub(crate) struct Launch(Dynamic<Context>);

impl Launch {
    pub fn new(range: NdRange) -> Self {
        let context = Context { range, fed: Vec::new(), numbers: Vec::new() };
        Self(Dynamic { context, parts: Vec::new() })
    }

    pub fn fed(range: NdRange, feed: &Feed, call: PassCall) -> Result<Self> {
        let (parts, fed) = feed.operands(call)?;
        Ok(Self(Dynamic { context: Context { range, fed, numbers: Vec::new() }, parts }))
    }

    pub fn array(mut self, array: Bytes) -> Self {
        self.0.parts.push(Box::new(array));
        self
    }

    /// Nobody else may hold the array.
    pub fn changed(mut self, array: Bytes) -> Self {
        self.0.parts.push(Box::new(owned(array)));
        self
    }

    /// The size of new or persistent memory.
    pub fn bytes(self, bytes: usize) -> Self {
        self.number(bytes)
    }

    pub fn number(self, number: usize) -> Self {
        self.bits([number as u64])
    }

    /// Numbers as their bits.
    pub fn bits(mut self, bits: impl IntoIterator<Item = u64>) -> Self {
        self.0.context.numbers.extend(bits);
        self
    }
}

/// A kernel actor, which answers with its changed and new arrays.
pub(crate) type Launcher = Pipeline<Launch, Vec<Bytes>>;

/// Starts the actor of a `kernel`, as a stage of the `job`.
///
/// # Safety
/// As for [`Declaration::spawn`](cl_actors::Declaration::spawn), with the launches that the job makes.
pub(crate) unsafe fn launcher<'a, P: Into<Vec<Parameter<'a>>>>(
    program: &Program,
    [job, kernel]: [&str; 2],
    parameters: P,
) -> impl Future<Output = Result<Launcher>> + Send + use<P> {
    // SAFETY: the caller's promise.
    unsafe { spawn(program, [job, kernel], parameters.into()) }
}

unsafe fn spawn(
    program: &Program,
    [job, kernel]: [&str; 2],
    parameters: Vec<Parameter<'_>>,
) -> impl Future<Output = Result<Launcher>> + Send + use<> {
    let (mut declared, mut taken) = (program.dynamic_kernel::<Context>(kernel).named(job), 0usize);
    let mut take = |count: usize| {
        taken += count;
        taken - count
    };
    let size = |at: usize| move |launch: &Dynamic<Context>| launch.context.numbers[at] as usize;
    for parameter in parameters {
        declared = match parameter {
            Parameter::Fed(feed) => feed.declare(declared, |context, at| context.fed[at]),
            Parameter::Array => declared.next_part::<Bytes>().input().with_extent(),
            Parameter::Changed => declared.next_part::<MemRef<u8>>().in_out::<Bytes>(),
            Parameter::Zeros => declared.output::<Bytes>(size(take(1))),
            Parameter::Whole => declared.whole_output::<Bytes>(size(take(1))),
            Parameter::Counted(unit) => declared.whole_output::<Bytes>(size(take(1))).counted(unit),
            Parameter::Null => declared.scratch::<u8>(|_| 0),
            Parameter::Persistent => declared.persistent::<u8>(size(take(1))),
            Parameter::Generation => declared.generation(),
            Parameter::Number => {
                let at = take(1);
                declared.scalar_with(move |launch| launch.context.numbers[at])
            }
            Parameter::Numbers => {
                let first = take(8);
                declared.scalar_with::<[u64; 8]>(move |launch| {
                    std::array::from_fn(|at| launch.context.numbers[first + at])
                })
            }
            Parameter::Status(explain) => declared.status(explain),
        };
    }
    // SAFETY: the caller's promise.
    let actor = unsafe { declared.range(|launch| launch.context.range).direct().spawn() };
    let results = |parts: Vec<Box<dyn Any + Send>>| {
        parts.into_iter().filter_map(|part| part.downcast().ok()).map(|array| *array).collect()
    };
    async move {
        Ok(Pipeline::rearrange(results)
            * actor.await?
            * Pipeline::rearrange(|Launch(launch)| launch))
    }
}

/// A step of a job. `before` makes the message for the `actors` and says what to keep meanwhile, and
/// `after` puts their answer and that together.
pub(crate) fn step<In, Message, Kept, Answer, Out>(
    job: &str,
    actors: &Pipeline<Message, Answer>,
    before: impl Fn(In) -> Result<(Message, Kept)> + Send + Sync + 'static,
    after: impl Fn(Answer, Kept) -> Out + Send + Sync + 'static,
) -> Pipeline<In, Out>
where
    In: Send + 'static,
    Message: Send + 'static,
    Kept: Send + 'static,
    Answer: Send + 'static,
    Out: Send + 'static,
{
    Pipeline::rearrange(move |(answer, kept)| after(answer, kept))
        * actors.carrying()
        * Pipeline::inline(job, before)
}
