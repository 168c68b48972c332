//! An open device: its thread, its queues and its pools.

mod attempt;
mod block;
mod host_pool;
mod lane;
mod lane_guard;
mod lane_memory;
mod lanes;
mod poison;
mod pool;
mod slab;
mod staging;
mod stats;
mod thread;

use std::ffi::c_void;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use actix::ArbiterHandle;
use crossbeam_utils::CachePadded;
use parking_lot::Mutex;
use tokio::sync::Notify;

pub(crate) use attempt::{Attempt, Stop};
pub(crate) use block::Block;
pub(crate) use host_pool::HOST_BUFFER_BYTES;
use host_pool::HostPool;
use lane::MarkerRead;
pub(crate) use lane::Point;
pub(crate) use lane_guard::{FULL_LAUNCH, LaneGuard, WantedLane};
use lanes::{Finished, Lanes};
pub(crate) use poison::{POISON, poison};
use pool::Pool;
pub(crate) use slab::{STATUS_BYTES, Slot};
pub(crate) use staging::Staging;
use staging::StagingPool;
use stats::Counters;
pub use stats::Stats;
pub(crate) use stats::count;

use crate::config::Config;
use crate::driver::{Buffer, Context, DeviceInfo, DeviceKind, Pinned, Queue};
use crate::error::{Error, Result};
use crate::pipeline::{
    Admission, Callers, DEVICE_THREAD, Limits, Resources, Setting, SystemState, fresh_id,
};

/// A handle to an open device. All of its kernel actors share one thread, which the library owns.
#[derive(Clone)]
pub struct Device(Arc<Open>);

struct Open {
    core: Arc<Core>,
    arbiter: ArbiterHandle,
}

impl Drop for Open {
    fn drop(&mut self) {
        self.core.closing.store(true, Ordering::Release);
        self.core.wake.notify_one();
    }
}

/// What the device's thread shares with the handles.
pub(crate) struct Core {
    id: u64,
    info: DeviceInfo,
    name: Arc<str>,
    pub context: Arc<Context>,
    pub setting: Setting,
    /// Admits the calls whose borrowed slices are uploaded before they reach their pipeline.
    pub slice_calls: Admission,
    /// The caller statistics for reads, writes and other memory operations, which belong to no
    /// pipeline.
    pub callers: Arc<Callers>,
    pub counters: CachePadded<Counters>,
    /// Large transfers have queues of their own, so that they overlap kernels and each other.
    pub upload_queue: Arc<Queue>,
    pub download_queue: Queue,
    pub budget: u64,
    /// See [`Config::poison_memory`].
    pub poisons: bool,
    poll: Duration,
    /// Whether its thread issues the commands of other threads; see [`Config::deferred_commands`].
    defers: bool,
    lanes: CachePadded<Mutex<Lanes>>,
    finished: Finished,
    pool: CachePadded<Mutex<Pool<Buffer>>>,
    staging: Arc<StagingPool>,
    host_pool: HostPool,
    /// Whether the lanes have got work since the thread last looked.
    has_news: AtomicBool,
    /// Whether a request has waited for the device since it was last idle.
    awaited: AtomicBool,
    wake: Arc<Notify>,
    closing: AtomicBool,
}

impl Device {
    pub(crate) fn open(
        context: Arc<Context>,
        info: DeviceInfo,
        config: &Config,
        system: &Arc<SystemState>,
    ) -> Result<Self> {
        let poll_us =
            if info.kind == DeviceKind::Gpu { config.gpu_poll_us } else { config.cpu_poll_us };
        let poll = Duration::from_micros(poll_us.into());
        let budget = match config.memory_limit_mib {
            0 => info.global_memory,
            mib => info.global_memory.min(u64::from(mib) << 20),
        };
        // Admitted inputs must leave room for their outputs, since allocation never waits for another request to end.
        let mut limits = Limits::from(config);
        limits.input_bytes = (limits.input_bytes as u64).min(budget / 4) as usize;
        let upload_queue = Arc::new(Queue::new(&context, true)?);
        let marker_read = match info.compute_capability {
            Some(_) => Some(MarkerRead(
                Buffer::new(&context, 4)?,
                Pinned::new(&context, &upload_queue, 4)?,
            )),
            None => None,
        };
        let (counters, is_nvidia) = (Counters::default(), info.compute_capability.is_some());
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let core = Arc::new(Core {
            id: fresh_id(),
            name: info.name.as_str().into(),
            setting: Setting {
                systems: vec![system.clone()],
                limits: None,
                device_limits: Some(limits),
                poll,
                batches: Some(counters.batches.clone()),
                resources: Resources::default(),
            },
            slice_calls: Admission::new(limits),
            callers: Arc::default(),
            counters: counters.into(),
            upload_queue,
            download_queue: Queue::new(&context, true)?,
            poll,
            lanes: Mutex::new(Lanes::new(marker_read)).into(),
            finished: Finished::default(),
            pool: Mutex::new(Pool::new(budget)).into(),
            budget,
            poisons: config.poison_memory,
            staging: Arc::new(StagingPool::new(&context)?),
            host_pool: HostPool::new(config.host_buffers.is_on(is_nvidia)),
            defers: !poll.is_zero() && config.deferred_commands.is_on(is_nvidia && cores >= 4),
            has_news: AtomicBool::new(false),
            awaited: AtomicBool::new(false),
            wake: Arc::default(),
            closing: AtomicBool::new(false),
            info,
            context,
        });
        let arbiter = thread::start(core.clone())?;
        Ok(Self(Arc::new(Open { core, arbiter })))
    }

    /// The device's properties.
    pub fn info(&self) -> &DeviceInfo {
        &self.core().info
    }

    /// The device's name.
    pub fn name(&self) -> &str {
        &self.core().name
    }

    /// What the device has done so far, and the memory that it holds.
    pub fn stats(&self) -> Stats {
        self.core().counters.read(&self.core().pool.lock())
    }

    /// An error if the device has aborted a command, after which all its requests fail, or if work
    /// on it has made no progress for `patience`. Blocks for that long if the driver does not return.
    pub fn check_health(&self, patience: Duration) -> Result<()> {
        let hangs = || Error::Hung { device: self.name().to_owned(), patience };
        let lanes = self.core().lanes.try_lock_for(patience).ok_or_else(hangs)?;
        let oldest = lanes.all.iter().filter_map(|lane| lane.waiting_since).min();
        match &lanes.failure {
            Some(failure) => Err(failure.clone()),
            None if oldest.is_some_and(|since| since.elapsed() >= patience) => Err(hangs()),
            None => Ok(()),
        }
    }

    /// Gives the pools' unused memory back to the driver.
    pub fn trim(&self) {
        let released = self.core().pool.lock().trim();
        drop(released);
        self.core().staging.trim();
    }

    /// The `cl_context`, for other OpenCL code. It lasts as long as the process.
    pub fn raw_context(&self) -> *mut c_void {
        self.core().context.raw().0
    }

    /// The `cl_device_id`, for other OpenCL code.
    pub fn raw_id(&self) -> *mut c_void {
        self.core().context.raw().1
    }

    /// Finds out whether kernels can use buffers in host memory, which they do only from then on. Blocks.
    pub(crate) fn check_host_buffers(&self) {
        self.core().host_pool.check(&self.core().context);
    }

    pub(crate) fn has_host_buffers(&self) -> bool {
        self.core().host_pool.is_usable()
    }

    pub(crate) fn core(&self) -> &Core {
        &self.0.core
    }

    pub(crate) fn arbiter(&self) -> &ArbiterHandle {
        &self.0.arbiter
    }

    /// Runs `work` on the device's thread.
    pub(crate) fn on_thread(&self, work: impl FnOnce(&Device) + Send + 'static) {
        self.run_on_thread(Box::new(work));
    }

    fn is_own_thread(&self) -> bool {
        DEVICE_THREAD.get() == self.core().id
    }

    fn run_on_thread(&self, work: Box<dyn FnOnce(&Device) + Send>) {
        if self.is_own_thread() {
            work(self);
        } else {
            let device = self.clone();
            self.arbiter().spawn_fn(move || work(&device));
        }
    }
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({})", self.info())
    }
}
