//! Takes a host array through the device in chunks.

use std::collections::VecDeque;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, mpsc};

use parking_lot::Mutex;

use super::{
    ArrayKind, Data, Element, Erase, MemRef, Memory, ReadBack, Region, Source, Target, bulk,
    parallel_copy,
};
use crate::device::{Device, count};
use crate::error::{Error, Result, guarded};
use crate::pipeline::{AtStage, Next, Parcel, Pipeline, Stage, pack, spawn_blocking, unpack};

/// The chunk size. It is large enough that the gaps between chunks cost little. It is small enough
/// that the first upload and the last download, which overlap with nothing, are short.
const CHUNK_BYTES: u64 = 32 << 20;

type Wait = Box<dyn FnOnce() -> Result<Parcel> + Send>;
type ConveyorFunction = Arc<dyn Fn(Parcel, &Conveyor) -> Result<Parcel> + Send + Sync>;

/// Arrays on the device, and where they belong on the host.
type Downloads<'t> = Vec<(Region, Target<'t>)>;

/// The tools of a stage that works chunk by chunk; see [`Device::conveyor`]. Its methods block.
pub struct Conveyor<'a> {
    pub(super) device: &'a Device,
    pub(super) at: &'a AtStage,
    /// Whether a chunk of borrowed slices has been through this stage, so that its kernels are compiled.
    pub(super) is_warm: &'a AtomicBool,
}

impl Device {
    /// A host stage for arrays that are too large for the device, or so large that their transfers
    /// should overlap. `work` runs on a thread of its own, and sends chunks through other pipelines as
    /// part of the same request.
    ///
    /// ```
    /// # use cl_actors::{ComputeSystem, MemRef};
    /// # let device = ComputeSystem::start()?.best_device()?;
    /// let stage = device.transfer::<MemRef<u8>, MemRef<u8>>();
    /// let chunk_len = device.chunk_bytes();
    /// let chunked = device.conveyor("chunks", move |mut values: Vec<u8>, conveyor| {
    ///     conveyor.each(values.chunks_mut(chunk_len), |chunk| chunk, |uploaded, chunk| {
    ///         Ok([(conveyor.run(&stage, uploaded)?, chunk)])
    ///     })?;
    ///     Ok(values)
    /// });
    /// assert_eq!(chunked.send_blocking(vec![1, 2])?, [1, 2]);
    /// # Ok::<(), cl_actors::Error>(())
    /// ```
    pub fn conveyor<In, Out>(
        &self,
        name: &str,
        work: impl Fn(In, &Conveyor) -> Result<Out> + Send + Sync + 'static,
    ) -> Pipeline<In, Out>
    where
        In: Send + 'static,
        Out: Send + 'static,
    {
        let work = move |input, conveyor: &Conveyor| work(unpack(input), conveyor).map(pack);
        Pipeline::new(self.conveyor_stage(name, Arc::new(work)))
    }

    fn conveyor_stage(&self, name: &str, work: ConveyorFunction) -> Stage {
        let (device, is_warm) = (self.clone(), Arc::<AtomicBool>::default());
        Stage::visited(name, self.core().setting.clone(), move |input, visit| {
            let (device, work, is_warm) = (device.clone(), work.clone(), is_warm.clone());
            spawn_blocking(move || {
                let conveyor = Conveyor { device: &device, at: &visit, is_warm: &is_warm };
                let result = guarded(|| visit.inside(|| work(input, &conveyor)));
                visit.answer(result);
            });
        })
    }

    /// A good size for a chunk, in bytes. The device has room for many of them.
    pub fn chunk_bytes(&self) -> usize {
        CHUNK_BYTES.min(self.info().max_buffer).min(self.core().budget / 32) as usize
    }

    /// Whether a job whose largest array has so many bytes should go in chunks for want of room.
    pub fn is_too_small_for(&self, bytes: usize) -> bool {
        bytes as u64 > (self.core().budget / 4).min(self.info().max_buffer - 4096)
    }
}

impl Conveyor<'_> {
    /// Copies a chunk to the device.
    pub fn upload<T: Element>(&self, chunk: &[T]) -> Result<MemRef<T>> {
        Ok(MemRef::from_data(Data::Device(
            self.upload_bytes(&Source::of(bytemuck::cast_slice(chunk)))?,
        )))
    }

    pub(super) fn upload_bytes(&self, chunk: &Source) -> Result<Region> {
        self.device.check_len::<u8>(chunk.len())?;
        bulk::upload(self.device, self.at, chunk)
    }

    /// The region's writer has finished.
    pub(super) fn download(&self, region: &Region, target: &Target) -> Result<()> {
        count(&self.device.core().counters.downloads);
        bulk::download(self.at, region, target)
    }

    /// Sends a message through a pipeline, past its admission, and waits for the answer. At
    /// [state](crate::State), each such message takes a turn of its own.
    pub fn run<In: Send + 'static, Out: Send + 'static>(
        &self,
        pipeline: &Pipeline<In, Out>,
        input: In,
    ) -> Result<Out> {
        self.run_stage(&pipeline.stage, pack(input)).map(unpack)
    }

    fn run_stage(&self, stage: &Stage, input: Parcel) -> Result<Parcel> {
        self.start(|next| stage.enter(input, next))()
    }

    /// Makes a host vector of the kind `M`, of `len` zeros, to collect results in.
    pub fn vector<M: Memory>(&self, len: usize) -> Result<M> {
        let bytes = len.saturating_mul(size_of::<M::Element>());
        let zeros = ArrayKind::of::<M>().zeros(self.device, bytes)?;
        Ok(zeros.into_typed().expect("it was made as this kind"))
    }

    /// Uploads the `input` of each chunk, and calls `step` with it, in their order. That gives arrays
    /// on the device and where they belong on the host. Uploads, steps and downloads overlap.
    pub fn each<'t, Chunk: Send, U: Element, T: Element, Results>(
        &self,
        mut chunks: impl Iterator<Item = Chunk> + Send,
        input: impl Fn(&Chunk) -> &[U] + Send,
        mut step: impl FnMut(MemRef<U>, Chunk) -> Result<Results>,
    ) -> Result<()>
    where
        Results: IntoIterator<Item = (MemRef<T>, &'t mut [T])>,
    {
        let uploaded = &Mutex::new(VecDeque::new());
        let mut upload_next = move || {
            let chunk = chunks.next()?;
            let region = self.upload_bytes(&Source::of(bytemuck::cast_slice(input(&chunk))));
            uploaded.lock().push_back(chunk);
            Some(region)
        };
        self.overlap(&mut upload_next, &mut |region| {
            let chunk = uploaded.lock().pop_front().expect("each upload leaves its chunk");
            let mut downloads = Vec::new();
            for (array, target) in step(MemRef::from_data(Data::Device(region)), chunk)? {
                fits(array.len(), target.len())?;
                // SAFETY: a download writes only initialised bytes.
                let room = unsafe { parallel_copy::as_room(bytemuck::cast_slice_mut(target)) };
                downloads.push((array.into_data().into_region(), Target::of(room)));
            }
            Ok(downloads)
        })
    }

    /// [`each`](Self::each) without its types.
    pub(super) fn overlap<'t>(
        &self,
        upload_next: &mut (dyn FnMut() -> Option<Result<Region>> + Send),
        step: &mut dyn FnMut(Region) -> Result<Downloads<'t>>,
    ) -> Result<()> {
        std::thread::scope(|scope| {
            let (to_steps, uploads) = mpsc::sync_channel(0);
            scope.spawn(move || {
                std::iter::from_fn(upload_next).all(|region| to_steps.send(region).is_ok())
            });
            let (sender, receiver) = mpsc::sync_channel::<(Wait, _, Target)>(2);
            let downloads = scope.spawn(move || {
                receiver.into_iter().try_for_each(|(ready, region, target)| {
                    ready()?;
                    self.download(&region, &target)
                })
            });
            let stepped = uploads.into_iter().try_for_each(|uploaded| {
                step(uploaded?)?.into_iter().try_for_each(|(region, target)| {
                    region.must_be_on(self.device)?;
                    let ready = self.start(|next| {
                        if let Some(visit) = next.visit(&self.at.stage) {
                            let (checks, lengths) = (region.checks.clone(), Vec::new());
                            let after = Vec::from_iter(region.block.writer());
                            let written = ReadBack { after, checks, lengths, wanted: Vec::new() };
                            written.then(self.device, visit, |visit, _| visit.answer(Ok(pack(()))));
                        }
                    });
                    // If the channel is closed, the download thread has failed; its error is returned
                    // below.
                    sender.send((ready, region, target)).map_err(|_| Error::Deadline)
                })
            });
            drop(sender);
            downloads.join().unwrap_or_else(|payload| Err(Error::from_panic(payload))).and(stepped)
        })
    }

    /// Starts a branch of the request, and gives a function that waits for its answer.
    fn start(&self, branch: impl FnOnce(Next)) -> Wait {
        let (sender, receiver) = mpsc::channel();
        branch(Next::new(self.at.request.clone(), move |result, request| {
            drop(request);
            let _ = sender.send(result);
        }));
        Box::new(move || receiver.recv().unwrap_or_else(|_| Err(Error::unanswered())))
    }
}

pub(super) fn fits(results: usize, places: usize) -> Result<()> {
    if results != places {
        return Err(Error::invalid(format!("{results} results do not fit a place for {places}")));
    }
    Ok(())
}
