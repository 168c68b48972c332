//! Stages, their composition, and a request's way in and out.

mod answer;
mod batch;
mod compose;
mod door;
mod host;
mod recipient;
mod replicas;
mod reply;
mod request;
mod threads;

use std::fmt;
use std::sync::Arc;

use futures::{Stream, StreamExt};
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use answer::Answer;
pub(crate) use answer::Callers;
pub use door::Limits;
use door::{Door, Permit};
pub(crate) use door::{Home, Setting};
pub use recipient::Call;
pub use reply::{Refused, Reply};
pub(crate) use request::{Next, Place, Request, Stage, Visit, fresh_id};
use request::{Progress, Tokens};
pub use threads::block_on;
pub(crate) use threads::{DEVICE_THREAD, off_thread, spawn_blocking};
use threads::{INSIDE_STAGE, spawn};

use crate::error::{Error, Result, guarded};

/// The host memory that an input holds.
type Weigh<In> = Arc<dyn Fn(&In) -> usize + Send + Sync>;

/// A handle to a stage from `In` to `Out`: a kernel actor, a host function, an actix actor of your
/// own, or any composition of them.
///
/// `second * first` and `first.then(&second)` compose. A stage hands its result straight to the
/// next, and only the last answers the caller. A stage can be part of several pipelines.
///
/// Clones share their [`Limits`]. A composition counts its own requests.
pub struct Pipeline<In, Out>(Arc<Parts<In, Out>>);

struct Parts<In, Out> {
    name: Arc<str>,
    stage: Arc<dyn Stage<In, Out>>,
    weigh: Weigh<In>,
    setting: Setting,
    door: Arc<Door>,
}

impl<In, Out> Clone for Pipeline<In, Out> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<In, Out> fmt::Debug for Pipeline<In, Out> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Pipeline").field(&self.0.name).finish()
    }
}

impl<In: Send + 'static, Out: Send + 'static> Pipeline<In, Out> {
    pub(crate) fn new(
        name: impl Into<Arc<str>>,
        stage: Arc<dyn Stage<In, Out>>,
        weigh: Weigh<In>,
        setting: Setting,
    ) -> Self {
        let door = Arc::new(Door::new(setting.limits()));
        Self(Arc::new(Parts { name: name.into(), stage, weigh, setting, door }))
    }

    /// The stage's name, or the formula of a composition.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// Sends a request once the reply is awaited, waiting while the pipeline is at its limits.
    ///
    /// Device memory in the answer may come before the device has filled it. Whoever uses that
    /// memory waits for it, and meets any failure of the kernels that made it.
    pub fn send(&self, input: In) -> Reply<Out> {
        let this = self.clone();
        let nested = INSIDE_STAGE.try_with(|()| ()).is_ok();
        Reply::new(&self.0.name, |progress| {
            async move {
                let (tokens, bytes) = this.register(&input, nested)?;
                let permit = if nested { None } else { this.0.door.try_enter(bytes) };
                if nested || permit.is_some() {
                    return this.start(input, progress, permit, tokens).await;
                }
                // A reply that is not being polled must not sit on a permit, so a task waits instead.
                let (sender, receiver) = oneshot::channel();
                let enter = async move {
                    let permit = this.0.door.enter(bytes).await;
                    drop(sender.send(this.start(input, progress, permit, tokens)));
                };
                let _waiting = AbortOnDropHandle::new(spawn(enter.in_current_span()));
                receiver.await.map_err(|_| Error::unanswered())?.await
            }
            .in_current_span()
        })
    }

    /// Sends a request at once, or gives the input back if the pipeline is at its limits.
    pub fn try_send(&self, input: In) -> Result<Reply<Out>, Refused<In>> {
        let admitted = self.register(&input, false).and_then(|(tokens, bytes)| {
            Ok((tokens, self.0.door.try_enter(bytes).ok_or_else(|| Error::Busy.at(&self.0.name))?))
        });
        match admitted {
            Ok((tokens, permit)) => Ok(Reply::new(&self.0.name, |progress| {
                self.start(input, progress, Some(permit), tokens)
            })
            .already_started()),
            Err(error) => Err(Refused { input, error }),
        }
    }

    /// [`send`](Self::send) for code that is not async.
    pub fn send_blocking(&self, input: In) -> Result<Out> {
        block_on(self.send(input))
    }

    /// Answers a stream of requests in their order, with up to `in_flight` under way at once.
    pub fn stream<S: Stream<Item = In>>(
        &self,
        inputs: S,
        in_flight: usize,
    ) -> impl Stream<Item = Result<Out>> + use<In, Out, S> {
        let this = self.clone();
        inputs.map(move |input| this.send(input)).buffered(in_flight.max(1))
    }

    /// The same stages under other limits. A composition takes the lowest that its parts were given.
    pub fn with_limits(&self, limits: Limits) -> Self {
        let Parts { name, stage, weigh, setting, .. } = &*self.0;
        Self::new(
            name.clone(),
            stage.clone(),
            weigh.clone(),
            Setting { limits: Some(limits), ..setting.clone() },
        )
    }

    /// Says how many bytes of host memory an input holds, for [`Limits::input_bytes`]. Kernel actors
    /// know this of their vectors; for a type of your own it is 0 unless you say.
    pub fn weighed(&self, bytes: impl Fn(&In) -> usize + Send + Sync + 'static) -> Self {
        Self::new(
            self.0.name.clone(),
            self.0.stage.clone(),
            Arc::new(bytes),
            self.0.setting.clone(),
        )
    }

    /// Makes a request known to every system that a shutdown must drain, and weighs it.
    fn register(&self, input: &In, nested: bool) -> Result<(Tokens, usize)> {
        let homes = &self.0.setting.homes;
        let tokens = homes.iter().map(|home| home.requests.token()).collect();
        if !nested && homes.iter().any(|home| home.requests.is_closed()) {
            return Err(Error::ShutDown.at(&self.0.name));
        }
        Ok((tokens, self.weight_of(input)?))
    }

    fn weight_of(&self, input: &In) -> Result<usize> {
        guarded(|| Ok((self.0.weigh)(input))).map_err(|error| error.at(&self.0.name))
    }

    fn start(
        &self,
        input: In,
        progress: Arc<Progress>,
        permit: Option<Permit>,
        tokens: Tokens,
    ) -> Answer<Out> {
        let Parts { setting, door, .. } = &*self.0;
        let request = Request::new(door.id, progress, &setting.homes, permit, tokens);
        let (next, answer) = Answer::to(request, setting.poll, &door.callers);
        self.run(input, next);
        answer
    }

    /// Hands a request that is already admitted to the first stage.
    pub(crate) fn run(&self, input: In, next: Next<Out>) {
        self.0.stage.clone().run(input, next);
    }
}
