//! What travels with a message from stage to stage.

use std::any::Any;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use smallvec::SmallVec;
use tokio::sync::Notify;
use tokio_util::task::task_tracker::TaskTrackerToken;

use super::Parcel;
use super::admission::Permit;
use super::keeping::{KeptValues, kept};
use super::setting::SystemState;
use super::threads::{INSIDE_STAGE, spawn_blocking};
use super::transaction::Transaction;
use crate::error::{Error, Result};
use crate::trace::{Activity, Recording, Span, micros};

/// The state that a request shares with its caller, such as the cancellation flag.
#[derive(Debug)]
pub(super) struct Progress {
    abandoned: AtomicBool,
    pub stage: Mutex<Arc<str>>,
    on_abandon: Notify,
    _kept: Option<KeptValues>,
}

impl Progress {
    pub fn new(stage: Arc<str>) -> Self {
        Self {
            abandoned: AtomicBool::new(false),
            stage: Mutex::new(stage),
            on_abandon: Notify::new(),
            _kept: kept(),
        }
    }

    pub fn abandon(&self) {
        self.abandoned.store(true, Ordering::SeqCst);
        self.on_abandon.notify_waiters();
    }
}

/// A request lasts until it is answered and the device has done its work; so does its permit.
#[derive(Debug)]
pub(crate) struct RequestState {
    pub id: u64,
    /// How much work its kernels have been launched with; see `LaneGuard::launch`.
    pub work: AtomicU64,
    /// Tells pipelines apart, so that the device can keep them out of each other's queues.
    pub pipeline: u64,
    progress: Arc<Progress>,
    span: tracing::Span,
    recording: Option<Arc<Recording>>,
    /// Large vectors that the request has uploaded, and whose memory its answer can have, with their sizes.
    spares: Mutex<Vec<(usize, Box<dyn Any + Send>)>>,
    /// The request whose stage sent this one.
    pub(super) caller: Weak<Self>,
    pub(super) transaction: Mutex<Weak<Transaction>>,
    permit: Mutex<Option<Permit>>,
    _tokens: Tokens,
}

pub(super) type Tokens = SmallVec<[TaskTrackerToken; 2]>;

/// A number that the process has not used before.
pub(crate) fn fresh_id() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Ordering::Relaxed)
}

impl RequestState {
    pub(super) fn new(
        pipeline: u64,
        progress: Arc<Progress>,
        systems: &[Arc<SystemState>],
        permit: Option<Permit>,
        mut tokens: Tokens,
    ) -> Self {
        let id = fresh_id();
        let span = tracing::debug_span!("request", id, pipeline = %progress.stage.lock());
        let recording = systems.iter().find_map(|system| system.recording.lock().upgrade());
        tokens.extend(recording.iter().map(|recording| recording.requests.lock().token()));
        Self {
            id,
            work: AtomicU64::new(0),
            pipeline,
            progress,
            span,
            recording,
            spares: Mutex::default(),
            caller: Weak::new(),
            transaction: Mutex::default(),
            permit: Mutex::new(permit),
            _tokens: tokens,
        }
    }

    /// Whether a stage of another request has sent it.
    pub fn is_nested(&self) -> bool {
        self.caller.strong_count() > 0
    }

    /// Lets another request in, while this one waits for a caller who does not poll it.
    pub(super) fn give_up_permit(&self) {
        self.permit.lock().take();
    }

    pub fn keep_spare(&self, bytes: usize, vector: Box<dyn Any + Send>) {
        self.spares.lock().push((bytes, vector));
    }

    /// Takes a matching vector that the request has finished uploading. Reusing it avoids the page
    /// faults of a new one.
    pub fn take_spare<V: 'static>(&self, suits: impl Fn(&V) -> bool) -> Option<V> {
        let mut spares = self.spares.lock();
        let index =
            spares.iter().position(|(_, spare)| spare.downcast_ref().is_some_and(&suits))?;
        spares.swap_remove(index).1.downcast().ok().map(|spare| *spare)
    }

    /// Ends once nobody waits for the answer any more.
    pub(super) async fn abandoned(&self) {
        let notified = self.progress.on_abandon.notified();
        if !self.progress.abandoned.load(Ordering::SeqCst) {
            notified.await;
        }
    }

    /// An error if nobody waits for the answer any more.
    pub fn still_wanted(&self) -> Result<()> {
        if self.progress.abandoned.load(Ordering::Relaxed) { Err(Error::Deadline) } else { Ok(()) }
    }
}

impl Drop for RequestState {
    fn drop(&mut self) {
        // Freeing gigabytes takes long, and this may be a device's thread.
        if self.spares.get_mut().iter().any(|(bytes, _)| *bytes > 4 << 20) {
            let spares = std::mem::take(self.spares.get_mut());
            spawn_blocking(move || drop(spares));
        }
    }
}

type Then = Box<dyn FnOnce(Result<Parcel>, Arc<RequestState>) + Send>;

/// The continuation: the stages that a request has still to pass.
pub(crate) struct Next {
    request: Arc<RequestState>,
    then: Then,
}

impl Next {
    pub fn new(
        request: Arc<RequestState>,
        then: impl FnOnce(Result<Parcel>, Arc<RequestState>) + Send + 'static,
    ) -> Self {
        Self { request, then: Box::new(then) }
    }

    pub(super) fn request(&self) -> &Arc<RequestState> {
        &self.request
    }

    pub fn answer(self, result: Result<Parcel>) {
        (self.then)(result, self.request);
    }

    /// Calls `first` when the answer comes, be it a value or an error.
    pub(super) fn inspect(self, first: impl FnOnce() + Send + 'static) -> Self {
        self.inspect_outcome(|_| first())
    }

    /// The same with whether it is a value.
    pub(super) fn inspect_outcome(self, first: impl FnOnce(bool) + Send + 'static) -> Self {
        let Self { request, then } = self;
        Self::new(request, |result, request| {
            first(result.is_ok());
            then(result, request);
        })
    }

    /// Puts a step in front. An error skips it.
    pub fn after(self, step: impl FnOnce(Parcel, Self) + Send + 'static) -> Self {
        let Self { request, then } = self;
        Next::new(request, move |result, request| match result {
            Ok(value) => step(value, Self { request, then }),
            Err(error) => then(Err(error), request),
        })
    }

    /// Enters a named stage, or ends the request if it has been cancelled.
    pub fn visit(self, stage: &Arc<str>) -> Option<Visit> {
        let Self { request, then } = self;
        if let Err(error) = request.still_wanted() {
            then(Err(error), request);
            return None;
        }
        *request.progress.stage.lock() = stage.clone();
        let span = tracing::debug_span!(parent: &request.span, "stage", name = %stage);
        let arrived = request.recording.is_some().then(Instant::now);
        Some(Visit { at: AtStage { request, stage: stage.clone(), span }, arrived, then })
    }
}

/// The request's state together with the name of its current stage.
#[derive(Clone, Debug)]
pub(crate) struct AtStage {
    pub request: Arc<RequestState>,
    pub stage: Arc<str>,
    pub span: tracing::Span,
}

impl AtStage {
    /// Calls a user's function, whose own requests are then part of this one.
    pub fn inside<R>(&self, function: impl FnOnce() -> R) -> R {
        INSIDE_STAGE.sync_scope(Arc::downgrade(&self.request), function)
    }

    /// Whether anyone wants the device's times.
    pub fn is_timed(&self) -> bool {
        self.request.recording.is_some() || !self.span.is_disabled()
    }

    pub fn record(
        &self,
        activity: Activity,
        device: Option<&Arc<str>>,
        start: Instant,
        duration: Duration,
    ) {
        if let Some(device) = device {
            tracing::debug!(parent: &self.span, ?activity, %device, device_us = micros(duration));
        }
        if let Some(recording) = &self.request.recording {
            let (request, stage, device) = (self.request.id, self.stage.clone(), device.cloned());
            recording.spans.lock().push(Span { request, stage, activity, device, start, duration });
        }
    }
}

/// A request at a stage, which owes it an answer.
pub(crate) struct Visit {
    at: AtStage,
    arrived: Option<Instant>,
    then: Then,
}

impl Deref for Visit {
    type Target = AtStage;

    fn deref(&self) -> &AtStage {
        &self.at
    }
}

impl Visit {
    /// Leaves the stage. An error gets the stage's name.
    pub fn answer(self, result: Result<Parcel>) {
        if let Some(arrived) = self.arrived {
            self.record(Activity::Host, None, arrived, arrived.elapsed());
        }
        let AtStage { request, stage, span } = self.at;
        drop(span);
        (self.then)(result.map_err(|error| error.at(&stage)), request);
    }

    /// Goes on with `step`, or leaves with the error.
    pub fn proceed<U>(self, result: Result<U>, step: impl FnOnce(Self, U)) {
        match result {
            Ok(value) => step(self, value),
            Err(error) => self.answer(Err(error)),
        }
    }
}
