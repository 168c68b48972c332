//! Prometheus metrics, and Triton's statistics. No label holds a caller's text: a name counts once it is known to be a pipeline's.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, SystemTime};

use cl_actors::Stats;
use cl_actors_arrays::check_name;
use parking_lot::RwLock;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{
    DescriptorEncoder, EncodeMetric, MetricEncoder, NoLabelSet, text,
};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::admission::Capacity;
use crate::error::Error;
use crate::wire::proto::{InferStatistics, ModelStatistics, Total};
use crate::worker::Worker;

type Labels<const N: usize> = [(&'static str, String); N];

pub(super) struct Metrics {
    registry: Registry,
    requests: Family<Labels<2>, Counter>,
    seconds: Family<Labels<1>, Histogram>,
    pipelines: RwLock<HashMap<String, PipelineMetrics>>,
}

/// What is counted for a known pipeline.
struct PipelineMetrics {
    /// Its series in `requests` and in `seconds` that count answers.
    answered: Counter,
    seconds: Histogram,
    answered_ns: AtomicU64,
    /// When it last answered, in milliseconds since 1970.
    last_ms: AtomicU64,
    failed: AtomicU64,
    failed_ns: AtomicU64,
}

impl Metrics {
    pub fn new(worker: Option<&Worker>, capacity: &Arc<Capacity>) -> Self {
        let requests = Family::default();
        let seconds: Family<_, _> =
            Family::new_with_constructor(|| Histogram::new(exponential_buckets(25e-6, 4.0, 12)));
        let mut registry = Registry::default();
        registry.register("cl_actors_requests", "Requests, by how they ended", requests.clone());
        registry.register(
            "cl_actors_request_seconds",
            "From the end of a request's bytes to its answer",
            seconds.clone(),
        );
        registry.register_collector(Box::new(Gauges {
            worker: worker.cloned(),
            capacity: capacity.clone(),
        }));
        let metrics = Self { registry, requests, seconds, pipelines: RwLock::default() };
        worker.into_iter().for_each(|worker| metrics.learn_all(worker));
        metrics
    }

    pub fn learn_all(&self, worker: &Worker) {
        worker.metadata().iter().for_each(|known| self.learn(&known.name));
    }

    fn learn(&self, pipeline: &str) {
        let label = || ("pipeline", pipeline.to_owned());
        self.pipelines.write().entry(pipeline.to_owned()).or_insert_with(|| PipelineMetrics {
            answered: self.requests.get_or_create_owned(&[label(), ("outcome", "ok".to_owned())]),
            seconds: self.seconds.get_or_create_owned(&[label()]),
            answered_ns: 0.into(),
            last_ms: 0.into(),
            failed: 0.into(),
            failed_ns: 0.into(),
        });
    }

    pub fn count_answer(&self, pipeline: &str, time: Duration) {
        if let Some(own) = self.pipelines.read().get(pipeline) {
            own.answered.inc();
            own.answered_ns.fetch_add(time.as_nanos() as u64, Relaxed);
            own.last_ms.store(
                SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_millis() as u64,
                Relaxed,
            );
            return own.seconds.observe(time.as_secs_f64());
        }
        if check_name(pipeline).is_ok() {
            self.learn(pipeline);
            self.count_answer(pipeline, time);
        }
    }

    /// The service does not time a request's phases, so all of its time counts as `compute_infer`.
    pub fn statistics(&self, name: String) -> ModelStatistics {
        let (mut success, mut fail, mut last_inference) = Default::default();
        if let Some(own) = self.pipelines.read().get(&name) {
            success = Total { count: own.answered.get(), ns: own.answered_ns.load(Relaxed) };
            fail = Total { count: own.failed.load(Relaxed), ns: own.failed_ns.load(Relaxed) };
            last_inference = own.last_ms.load(Relaxed);
        }
        let untimed = Total { ns: 0, ..success };
        ModelStatistics {
            name,
            // The counts go on across a pipeline's versions, and perf_analyzer needs an integer here.
            version: "1".to_owned(),
            last_inference,
            inference_count: success.count,
            execution_count: success.count,
            inference_stats: InferStatistics {
                success,
                fail,
                queue: untimed,
                compute_input: untimed,
                compute_infer: success,
                compute_output: untimed,
                ..InferStatistics::default()
            },
            batch_stats: Vec::new(),
        }
    }

    /// Gives the name that it was counted under, which is empty for an unknown one.
    pub fn count_failure<'a>(&self, pipeline: &'a str, error: &Error, time: Duration) -> &'a str {
        let pipeline = self.pipelines.read().get(pipeline).map_or("", |own| {
            own.failed.fetch_add(1, Relaxed);
            own.failed_ns.fetch_add(time.as_nanos() as u64, Relaxed);
            pipeline
        });
        self.requests
            .get_or_create(&[
                ("pipeline", pipeline.to_owned()),
                ("outcome", error.kind().to_owned()),
            ])
            .inc();
        pipeline
    }

    pub fn text(&self) -> String {
        let mut out = String::new();
        text::encode(&mut out, &self.registry).expect("a string can be written to");
        out
    }
}

/// The metrics whose values are read from the admission and the device at each scrape.
#[derive(Debug)]
struct Gauges {
    worker: Option<Worker>,
    capacity: Arc<Capacity>,
}

struct BatchSizes(Stats);

impl EncodeMetric for BatchSizes {
    fn encode(&self, mut encoder: MetricEncoder) -> fmt::Result {
        let Stats { batches, batched_requests, .. } = self.0;
        let sizes = (0..).map(|power| f64::from(1 << power));
        let buckets: Vec<_> = batches
            .into_iter()
            .zip(sizes)
            .map(|(count, size)| (size, count))
            .chain([(f64::INFINITY, 0)])
            .collect();
        encoder.encode_histogram::<NoLabelSet>(
            batched_requests as f64,
            batches.iter().sum(),
            &buckets,
            None,
        )
    }

    fn metric_type(&self) -> MetricType {
        MetricType::Histogram
    }
}

fn put(
    encoder: &mut DescriptorEncoder,
    name: &str,
    help: &str,
    metric: impl EncodeMetric,
) -> fmt::Result {
    metric.encode(encoder.encode_descriptor(
        &format!("cl_actors_{name}"),
        help,
        None,
        metric.metric_type(),
    )?)
}

impl Collector for Gauges {
    fn encode(&self, mut encoder: DescriptorEncoder) -> fmt::Result {
        let (out, level) = (&mut encoder, |value: u64| ConstGauge::new(value as i64));
        put(
            out,
            "queue_requests",
            "Requests that are admitted and not yet answered",
            level(self.capacity.requests.used()),
        )?;
        put(
            out,
            "queue_bytes",
            "The memory that requests have claimed",
            level(self.capacity.bytes.used()),
        )?;
        let Some(worker) = &self.worker else { return Ok(()) };
        let stats = worker.device().stats();
        put(
            out,
            "batch_size",
            "The short scans or searches that went to the device together",
            BatchSizes(stats),
        )?;
        put(out, "device_launches", "Kernel launches", ConstCounter::new(stats.launches))?;
        put(
            out,
            "device_busy_seconds",
            "The time for which the device had work",
            ConstCounter::new(stats.busy.as_secs_f64()),
        )?;
        put(
            out,
            "device_memory_used_bytes",
            "The device memory of live arrays",
            level(stats.bytes_in_use),
        )?;
        put(
            out,
            "device_memory_reserved_bytes",
            "The device memory of live arrays and of the pool",
            level(stats.bytes_reserved),
        )?;
        put(
            out,
            "resident_bytes",
            "What uploads take of their quota",
            level(worker.resident_bytes()),
        )
    }
}
