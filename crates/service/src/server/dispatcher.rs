//! What HTTP, gRPC and NATS share: admission, the deadline, metrics, logs and shutdown.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::metrics::Metrics;
use super::shared_memory::{LocalCaller, Located, SharedMemory};
use super::undelivered::Undelivered;
use crate::admission::{AnswerLimit, Capacity, Ticket};
use crate::client::Client;
use crate::error::{Error, Result, late};
use crate::model::{Answer, Content, Place, Request};
use crate::settings::{LONGEST, Settings};
use crate::wire::{BodyReader, MinimumRate, OutgoingBody, frame};
use crate::worker::Worker;

/// How long the answers to requests that were cut off get to leave.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct Dispatcher {
    pub backend: Client,
    pub capacity: Arc<Capacity>,
    pub rate: MinimumRate,
    /// A task for each connection, and for each request from NATS.
    pub tasks: TaskTracker,
    /// Cancelled when the server stops taking new requests.
    pub closing: CancellationToken,
    /// For a member of a NATS group: whether it has joined, and is connected at present.
    pub is_in_group: OnceLock<Box<dyn Fn() -> bool + Send + Sync>>,
    pub(super) metrics: Metrics,
    pub(super) shared_memory: SharedMemory,
    /// The deadline of a request that names none.
    pub timeout: Duration,
    /// How often a reload has changed the token, which ends the streams that began with the old one.
    pub(super) token_changes: AtomicU64,
    /// Cancelled when the server has warmed up.
    pub(super) warm: CancellationToken,
    is_open: AtomicBool,
    cut_off: CancellationToken,
    reason: OnceLock<Error>,
}

impl Dispatcher {
    pub fn new(backend: Client, settings: &Settings) -> Self {
        let capacity = Capacity::new(&settings.limits, backend.worker().map(Worker::device_memory));
        Self {
            metrics: Metrics::new(backend.worker(), &capacity),
            shared_memory: SharedMemory::new(settings.service.shared_memory),
            backend,
            capacity,
            rate: MinimumRate::new(&settings.limits),
            tasks: TaskTracker::new(),
            closing: CancellationToken::new(),
            is_in_group: OnceLock::new(),
            timeout: settings.service.timeout_s,
            token_changes: 0.into(),
            warm: CancellationToken::new(),
            is_open: AtomicBool::new(false),
            cut_off: CancellationToken::new(),
            reason: OnceLock::new(),
        }
    }

    pub(super) fn open(&self) {
        self.is_open.store(true, Ordering::Release);
        self.warm.cancel();
    }

    pub(super) fn close(&self) {
        self.closing.cancel();
        self.is_open.store(false, Ordering::Release);
        self.tasks.close();
    }

    /// Fails the requests that are still under way.
    pub(super) async fn cut_off(&self, reason: Error) {
        self.reason.get_or_init(|| reason);
        self.cut_off.cancel();
        let _ = tokio::time::timeout(FLUSH_TIMEOUT, self.tasks.wait()).await;
    }

    /// A signal that fires at [`cut_off`](Self::cut_off). Each task takes its own, so that requests do
    /// not contend for one lock.
    pub fn cut_off_signal(&self) -> CancellationToken {
        self.cut_off.child_token()
    }

    pub async fn unless_cut_off<T>(
        &self,
        signal: &CancellationToken,
        work: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        signal.run_until_cancelled(work).await.unwrap_or_else(|| Err(self.reason.wait().clone()))
    }

    pub fn must_be_open(&self) -> Result<()> {
        if self.is_open.load(Ordering::Acquire) {
            return Ok(());
        }
        let state = if self.closing.is_cancelled() { "stopping" } else { "warming up its kernels" };
        Err(Error::Unavailable(format!("the service is {state}; try again")))
    }

    /// Whether a load balancer should send requests here.
    pub fn is_ready(&self) -> bool {
        self.must_be_open().is_ok() && self.is_in_group.get().is_none_or(|is_in| is_in())
    }

    pub async fn admit(&self, reader: &mut BodyReader) -> Result<Ticket> {
        self.must_be_open()?;
        reader.admit(&self.capacity).await
    }

    /// Reads and runs a request's frame. Gives the answer's frame, and the handles in it.
    pub async fn answer_frame(
        &self,
        reader: &mut BodyReader,
        answer_limits: Vec<AnswerLimit>,
    ) -> Result<(OutgoingBody, Vec<String>)> {
        let read = async {
            let ticket = self.admit(reader).await?;
            Ok((frame::read_request(reader).await?, ticket))
        };
        let (request, ticket) = read.await.inspect_err(|error| self.note_failure("", error))?;
        ticket.limit_answer(answer_limits);
        let answer = self.run(request, &ticket).await?;
        ticket.settle(answer.bytes()).await;
        let handles = answer.handles();
        Ok((frame::write_response(answer, &ticket)?, handles))
    }

    /// Runs a request of the Open Inference Protocol, whose inputs may lie in shared memory. Outputs
    /// that have `places` go there.
    pub async fn infer(
        &self,
        mut request: Request,
        places: Vec<(String, Place)>,
        caller: Option<LocalCaller>,
        ticket: &Ticket,
    ) -> Result<Answer> {
        let is_shared =
            request.inputs.iter().any(|(_, own)| matches!(own.content, Content::Shared(_)));
        if !is_shared && places.is_empty() {
            return self.run(request, ticket).await;
        }
        let (pipeline, start) = (request.pipeline.clone(), Instant::now());
        let timeout = *request.timeout.get_or_insert(self.timeout);
        let work = async {
            let regions = self.shared_memory.open(caller)?;
            let locate = |(name, place)| Ok((name, regions.locate(place)?));
            let places: Vec<_> = places.into_iter().map(locate).collect::<Result<_>>()?;
            regions.read_inputs(&mut request.inputs, ticket).await?;
            let mut answer = self.backend.run(request, ticket).await?;
            let handles = Undelivered::new(&self.backend, answer.handles());
            Located::write_outputs(&mut answer.outputs, &places).await?;
            handles.deliver();
            Ok(answer)
        };
        let outcome = tokio::time::timeout(timeout.min(LONGEST), Box::pin(work)).await;
        self.counted(&pipeline, start, outcome.unwrap_or_else(|_| Err(late(timeout))))
    }

    async fn run(&self, mut request: Request, ticket: &Ticket) -> Result<Answer> {
        request.timeout.get_or_insert(self.timeout);
        let (pipeline, start) = (request.pipeline.clone(), Instant::now());
        self.counted(&pipeline, start, self.backend.run(request, ticket).await)
    }

    /// Notes the outcome of a request's work in the metrics and the log.
    fn counted(&self, pipeline: &str, start: Instant, outcome: Result<Answer>) -> Result<Answer> {
        let time = start.elapsed();
        let answer = outcome.inspect_err(|error| self.note_failure_after(time, pipeline, error))?;
        self.metrics.count_answer(pipeline, time);
        tracing::debug!(
            pipeline,
            seconds = time.as_secs_f64(),
            worker = answer.origin.worker,
            "answered"
        );
        Ok(answer)
    }

    /// Notes a request that has failed before its work.
    pub fn note_failure(&self, pipeline: &str, error: &Error) {
        self.note_failure_after(Duration::ZERO, pipeline, error);
    }

    fn note_failure_after(&self, time: Duration, pipeline: &str, error: &Error) {
        let (pipeline, kind) = (self.metrics.count_failure(pipeline, error, time), error.kind());
        match error {
            // A log line for each refusal would add to an overload.
            Error::Busy(_) => tracing::debug!(pipeline, kind, %error, "refused"),
            Error::Device(_) | Error::Internal(_) => {
                tracing::error!(pipeline, kind, %error, "failed")
            }
            _ => tracing::info!(pipeline, kind, %error, "failed"),
        }
    }
}
