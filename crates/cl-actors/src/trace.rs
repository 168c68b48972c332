//! A record of where requests spent their time.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::json;
use tokio_util::task::TaskTracker;

/// What a [`Span`] measures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activity {
    /// A request's stay at a stage, by the host's clock. The others come from OpenCL's events.
    Host,
    /// A kernel launch.
    Kernel,
    /// A transfer to the device.
    Upload,
    /// A transfer from the device.
    Download,
    /// A copy within the device.
    Copy,
    /// Filling or zeroing a buffer.
    Fill,
}

/// One timed piece of a request.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Span {
    /// The request's number, as in its tracing span.
    pub request: u64,
    /// The stage's name.
    pub stage: Arc<str>,
    /// What was done.
    pub activity: Activity,
    /// The device's name; `None` on the host.
    pub device: Option<Arc<str>>,
    /// When it began.
    pub start: Instant,
    /// How long it took.
    pub duration: Duration,
}

/// Records the requests of a system for as long as it lives.
/// See [`ComputeSystem::trace`](crate::ComputeSystem::trace).
#[derive(Clone, Debug)]
pub struct Trace(pub(crate) Arc<Recording>);

#[derive(Debug, Default)]
pub(crate) struct Recording {
    pub spans: Mutex<Vec<Span>>,
    /// Those that began since the spans were last taken.
    pub requests: Mutex<TaskTracker>,
}

impl Trace {
    /// Waits for the recorded requests that are under way, and takes the spans so far, earliest first.
    pub async fn take(&self) -> Vec<Span> {
        self.settle().await;
        let mut spans = std::mem::take(&mut *self.0.spans.lock());
        spans.sort_by_key(|span| span.start);
        spans
    }

    /// Waits in the same way, and adds up the device's time in the kernels whose spans are not yet taken.
    pub async fn kernel_time(&self) -> Duration {
        self.settle().await;
        self.0
            .spans
            .lock()
            .iter()
            .filter(|span| span.activity == Activity::Kernel)
            .map(|span| span.duration)
            .sum()
    }

    async fn settle(&self) {
        let begun = std::mem::take(&mut *self.0.requests.lock());
        begun.close();
        begun.wait().await;
    }

    /// Takes the spans so far and writes them as a Chrome trace, which Perfetto opens.
    pub async fn write_chrome(&self, out: impl Write) -> io::Result<()> {
        let spans = self.take().await;
        let mut events = Vec::new();
        // Each place is a process. Its rows are threads, since events on one may not overlap.
        let mut places = BTreeMap::<Option<Arc<str>>, (usize, Vec<Instant>)>::new();
        for span in &spans {
            let new_pid = places.len() + 1;
            let (pid, row_ends) = places.entry(span.device.clone()).or_insert_with(|| {
                let name = span.device.as_ref().map_or("host".into(), |name| format!("device: {name}"));
                events.push(json!({"ph": "M", "name": "process_name", "pid": new_pid, "args": {"name": name}}));
                (new_pid, Vec::new())
            });
            let row = row_ends.iter().position(|&end| end <= span.start).unwrap_or_else(|| {
                row_ends.push(span.start);
                row_ends.len() - 1
            });
            row_ends[row] = span.start + span.duration;
            events.push(json!({
                "ph": "X",
                "name": &*span.stage,
                "cat": format!("{:?}", span.activity).to_lowercase(),
                "pid": pid,
                "tid": *pid * 1000 + row,
                "ts": micros(span.start - spans[0].start),
                "dur": micros(span.duration),
                "args": {"request": span.request},
            }));
        }
        let mut out = io::BufWriter::new(out);
        serde_json::to_writer(&mut out, &json!({"traceEvents": events}))?;
        out.flush()
    }
}

pub(crate) fn micros(duration: Duration) -> f64 {
    duration.as_nanos() as f64 / 1e3
}
