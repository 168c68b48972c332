//! What puts a job's actors together.

use std::any::Any;

use cl_actors::Pipeline;

/// A stage that only rearranges a message.
pub(crate) fn arrange<In: Send + 'static, Out: Send + 'static>(
    job: &str,
    function: impl Fn(In) -> Out + Send + Sync + 'static,
) -> Pipeline<In, Out> {
    Pipeline::inline(job, move |input| Ok(function(input)))
}

/// `route` if its ends are those asked for, else what `otherwise` makes. Jobs keep special routes for
/// host vectors. The answer has limits and a lane of its own.
pub(crate) fn or_route<In: Send + 'static, Out: Send + 'static>(
    route: &dyn Any,
    otherwise: impl FnOnce() -> Pipeline<In, Out>,
) -> Pipeline<In, Out> {
    route
        .downcast_ref::<Pipeline<In, Out>>()
        .map_or_else(otherwise, |route| arrange("answer", |answer| answer) * route)
}
