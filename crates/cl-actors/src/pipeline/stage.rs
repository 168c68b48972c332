//! A type-erased pipeline, and the admission and start of a request.

use std::any::Any;
use std::sync::{Arc, Weak};

use futures::future::OptionFuture;
use tokio::sync::oneshot;
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;

use super::Parcel;
use super::admission::{Admission, Limits, Permit};
use super::answer::{Answer, Callers};
use super::reply::Pending;
use super::request::{Next, Progress, RequestState, Tokens, Visit, fresh_id};
use super::setting::Setting;
use super::threads::{INSIDE_STAGE, spawn};
use super::transaction::{Queue, is_first, ticket};
use crate::error::{Error, Result, guarded};

/// A step that hands its result to the [`Next`], now or later, and never blocks.
type Run = Arc<dyn Fn(Parcel, Next) + Send + Sync>;

/// A quick function from one message to the next.
pub(super) type Rearrange = Arc<dyn Fn(Parcel) -> Result<Parcel> + Send + Sync>;

/// A stage is a flat list of these, so a composition of many costs no more than its parts.
#[derive(Clone)]
enum Step {
    Run(Run),
    Rearrange(Rearrange),
}

/// Takes a message through the steps from `first` on.
fn run_steps(steps: &Arc<[Step]>, first: usize, mut message: Parcel, next: Next) {
    for (index, step) in steps.iter().enumerate().skip(first) {
        match step {
            Step::Rearrange(function) => match function(message) {
                Ok(result) => message = result,
                Err(error) => return next.answer(Err(error)),
            },
            Step::Run(run) if index + 1 == steps.len() => return run(message, next),
            Step::Run(run) => {
                let steps = steps.clone();
                return run(
                    message,
                    next.after(move |result, next| run_steps(&steps, index + 1, result, next)),
                );
            }
        }
    }
    next.answer(Ok(message));
}

/// The host memory that an input holds.
pub(crate) type Weigh = Arc<dyn Fn(&dyn Any) -> usize + Send + Sync>;

#[derive(Clone)]
pub(crate) struct Stage(Arc<StageInner>);

struct StageInner {
    name: Arc<str>,
    steps: Arc<[Step]>,
    weigh: Weigh,
    setting: Setting,
    admission: Admission,
    /// Keeps the requests of a pipeline with state in their order while they wait for admission.
    entrance: Option<Queue>,
    /// Tells this pipeline's requests from those of others.
    id: u64,
    callers: Arc<Callers>,
}

/// A request that has been let in, but not started.
pub(super) struct Admitted(Permit, Tokens);

impl Stage {
    pub fn new(name: Arc<str>, run: Run, weigh: Weigh, setting: Setting) -> Self {
        Self::of_steps(name, [Step::Run(run)].into(), weigh, setting)
    }

    pub(super) fn rearranging(function: Rearrange) -> Self {
        Self::of_steps(
            "".into(),
            [Step::Rearrange(function)].into(),
            Arc::new(|_| 0),
            Setting::default(),
        )
    }

    pub(super) fn then(&self, second: &Self) -> Self {
        let names = [second.name(), self.name()];
        let name = names.join(if names.contains(&"") { "" } else { " * " });
        let steps = self.0.steps.iter().chain(&*second.0.steps).cloned().collect();
        Self::of_steps(name.into(), steps, self.weigh(), self.setting().with(second.setting()))
    }

    fn of_steps(name: Arc<str>, steps: Arc<[Step]>, weigh: Weigh, setting: Setting) -> Self {
        let admission = Admission::new(setting.limits());
        Self(Arc::new(StageInner {
            name,
            steps,
            weigh,
            entrance: (!setting.resources.is_empty()).then(Queue::default),
            setting,
            admission,
            id: fresh_id(),
            callers: Arc::default(),
        }))
    }

    /// A stage that appears under its name in errors and traces, and whose inputs count as 0 bytes
    /// for admission.
    pub fn visited(
        name: &str,
        setting: Setting,
        work: impl Fn(Parcel, Visit) + Send + Sync + 'static,
    ) -> Self {
        let stage = Arc::<str>::from(name);
        let run = move |input, next: Next| {
            if let Some(visit) = next.visit(&stage) {
                work(input, visit);
            }
        };
        Self::new(name.into(), Arc::new(run), Arc::new(|_| 0), setting)
    }

    pub fn name(&self) -> &str {
        &self.0.name
    }

    pub(super) fn setting(&self) -> &Setting {
        &self.0.setting
    }

    pub(super) fn weigh(&self) -> Weigh {
        self.0.weigh.clone()
    }

    pub(super) fn with_limits(&self, limits: Limits) -> Self {
        let StageInner { name, steps, weigh, setting, .. } = &*self.0;
        let setting = Setting { limits: Some(limits), ..setting.clone() };
        Self::of_steps(name.clone(), steps.clone(), weigh.clone(), setting)
    }

    pub fn weighed(&self, weigh: Weigh) -> Self {
        let StageInner { name, steps, setting, .. } = &*self.0;
        Self::of_steps(name.clone(), steps.clone(), weigh, setting.clone())
    }

    pub(super) fn weight_of(&self, input: &dyn Any) -> Result<usize> {
        guarded(|| Ok((self.0.weigh)(input))).map_err(|error| error.at(&self.0.name))
    }

    /// Hands a request that is already admitted to the first step.
    pub fn run(&self, input: Parcel, next: Next) {
        run_steps(&self.0.steps, 0, input, next);
    }

    /// The same for a request that has not queued for this stage's state yet.
    pub fn enter(&self, input: Parcel, next: Next) {
        if self.0.entrance.is_none() {
            return self.run(input, next);
        }
        match self.0.setting.resources.begin(next) {
            Ok(next) => self.run(input, next),
            Err((next, error)) => next.answer(Err(error.at(&self.0.name))),
        }
    }

    pub(super) fn send(&self, input: Parcel) -> Pending {
        let this = self.clone();
        let caller = INSIDE_STAGE.try_with(Weak::clone).ok();
        let (nested, caller) = (caller.is_some(), caller.unwrap_or_default());
        Pending::new(&self.0.name, |progress| {
            async move {
                let (tokens, bytes) = this.register(&*input, nested)?;
                let place =
                    this.0.entrance.as_ref().filter(|_| !nested).map(|queue| ticket([queue]));
                let may_enter = !nested && place.as_ref().is_none_or(is_first);
                let permit = if may_enter { this.0.admission.try_enter(bytes) } else { None };
                if nested || permit.is_some() {
                    let answer = this.start(input, progress, permit, tokens, caller);
                    drop(place);
                    return answer.await;
                }
                // A spawned task waits for the permit, so that a reply which is not being polled
                // cannot hold one.
                let (sender, receiver) = oneshot::channel();
                let enter = async move {
                    let _first = OptionFuture::from(place).await;
                    let permit = this.0.admission.enter(bytes).await;
                    drop(sender.send(this.start(input, progress, permit, tokens, caller)));
                };
                let _waiting = AbortOnDropHandle::new(spawn(enter.in_current_span()));
                receiver.await.map_err(|_| Error::unanswered())?.await
            }
            .in_current_span()
        })
    }

    pub(super) fn try_admit(&self, input: &dyn Any) -> Result<Admitted> {
        let (tokens, bytes) = self.register(input, false)?;
        let permit =
            self.0.admission.try_enter(bytes).ok_or_else(|| Error::Busy.at(&self.0.name))?;
        Ok(Admitted(permit, tokens))
    }

    pub(super) fn send_now(&self, input: Parcel, Admitted(permit, tokens): Admitted) -> Pending {
        let caller = INSIDE_STAGE.try_with(Weak::clone).unwrap_or_default();
        let start = |progress| self.start(input, progress, Some(permit), tokens, caller);
        Pending::new(&self.0.name, start).already_started()
    }

    /// Registers a request with each compute system that it uses, so that a shutdown waits for it,
    /// and measures its input's bytes.
    fn register(&self, input: &dyn Any, nested: bool) -> Result<(Tokens, usize)> {
        let systems = &self.0.setting.systems;
        let tokens = systems.iter().map(|system| system.requests.token()).collect();
        if !nested && systems.iter().any(|system| system.requests.is_closed()) {
            return Err(Error::ShutDown.at(&self.0.name));
        }
        Ok((tokens, self.weight_of(input)?))
    }

    fn start(
        &self,
        input: Parcel,
        progress: Arc<Progress>,
        permit: Option<Permit>,
        tokens: Tokens,
        caller: Weak<RequestState>,
    ) -> Answer {
        let StageInner { setting, id, callers, .. } = &*self.0;
        let mut request = RequestState::new(*id, progress, &setting.systems, permit, tokens);
        let holding = setting.holding(&caller);
        request.caller = caller;
        let (next, answer) = Answer::to(request, setting.poll, callers);
        match holding {
            None => self.enter(input, next),
            Some(holding) => {
                let this = self.clone();
                holding.then(Box::new(move || this.enter(input, next)));
            }
        }
        answer
    }
}
