//! What puts a job's actors together.

use cl_actors::Pipeline;

/// A stage that only rearranges a message.
pub(crate) fn arrange<In: Send + 'static, Out: Send + 'static>(
    job: &str,
    function: impl Fn(In) -> Out + Send + Sync + 'static,
) -> Pipeline<In, Out> {
    Pipeline::inline(job, move |input| Ok(function(input)))
}
