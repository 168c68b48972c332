//! Takes a host array through the device in chunks.

use std::sync::{Arc, mpsc};

use super::{Data, Element, Form, MemRef, Memory, bulk, read_back};
use crate::device::{Device, count};
use crate::error::{Error, Result, guarded};
use crate::pipeline::{Next, Pipeline, Place, spawn_blocking};

/// Long enough that the gaps between chunks cost little, and short enough that the first upload and
/// the last download, which overlap nothing, do too.
const CHUNK_BYTES: u64 = 32 << 20;

type Wait<T> = Box<dyn FnOnce() -> Result<T> + Send>;

/// The tools of a stage that works chunk by chunk; see [`Device::conveyor`]. Its methods block.
pub struct Conveyor<'a> {
    device: &'a Device,
    place: &'a Place,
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
        let (shared, stage) = (Arc::new((self.clone(), work)), Arc::<str>::from(name));
        let run = move |input, next: Next<Out>| {
            let (Some(visit), shared) = (next.visit(&stage), shared.clone()) else { return };
            spawn_blocking(move || {
                let (device, work) = &*shared;
                let result = guarded(|| work(input, &Conveyor { device, place: &visit }));
                visit.answer(result);
            });
        };
        Pipeline::new(name, Arc::new(run), Arc::new(|_| 0), self.core().setting.clone())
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
        self.device.check_len::<T>(chunk.len())?;
        Ok(MemRef::from_data(Data::Device(bulk::upload(
            self.device,
            self.place,
            bytemuck::cast_slice(chunk),
        )?)))
    }

    /// Sends a message through a pipeline, past its admission, and waits for the answer.
    pub fn run<In: Send + 'static, Out: Send + 'static>(
        &self,
        pipeline: &Pipeline<In, Out>,
        input: In,
    ) -> Result<Out> {
        self.start(|next| pipeline.run(input, next))()
    }

    /// Makes a host vector of the kind `M`, with `len` elements, to collect results in.
    pub fn vector<M: Memory>(&self, len: usize) -> Result<M> {
        let Form::Host(new_vector, _) = M::FORM else {
            return Err(Error::invalid("results are collected in host memory"));
        };
        let bytes = len.saturating_mul(size_of::<M::Element>());
        Ok(M::from_data(Data::Host(new_vector(self.device, &self.place.request, bytes)?)))
    }

    /// Uploads the `input` of each chunk, and calls `step` with it, in their order. That gives arrays
    /// on the device and where they belong on the host. Uploads, steps and downloads overlap.
    pub fn each<'t, Chunk: Send, U: Element, T: Element, const N: usize>(
        &self,
        mut chunks: impl Iterator<Item = Chunk> + Send,
        input: impl Fn(&Chunk) -> &[U] + Send,
        mut step: impl FnMut(MemRef<U>, Chunk) -> Result<[(MemRef<T>, &'t mut [T]); N]>,
    ) -> Result<()> {
        std::thread::scope(|scope| {
            let (to_steps, uploads) = mpsc::sync_channel(0);
            scope.spawn(move || {
                chunks.all(|chunk| to_steps.send((self.upload(input(&chunk)), chunk)).is_ok())
            });
            let (sender, receiver) = mpsc::sync_channel::<(Wait<()>, _, &mut [T])>(N);
            let downloads = scope.spawn(move || {
                receiver.into_iter().try_for_each(|(ready, region, target)| {
                    ready()?;
                    count(&self.device.core().counters.downloads);
                    bulk::download(self.place, &region, 0, bytemuck::cast_slice_mut(target))
                })
            });
            let stepped = uploads.into_iter().try_for_each(|(uploaded, chunk)| {
                step(uploaded?, chunk)?.into_iter().try_for_each(|(array, target)| {
                    if array.len() != target.len() {
                        return Err(Error::invalid(format!(
                            "{} results do not fit a place for {}",
                            array.len(),
                            target.len()
                        )));
                    }
                    let region = array.into_data().into_region();
                    region.must_be_on(self.device)?;
                    let ready = self.start(|next| {
                        if let Some(visit) = next.visit(&self.place.stage) {
                            let writer = region.block.writer();
                            read_back(
                                self.device,
                                visit,
                                writer.as_slice(),
                                region.checks.clone(),
                                Vec::new(),
                                |visit, _| visit.answer(Ok(())),
                            );
                        }
                    });
                    // The downloads have failed if nobody listens, and their error comes first below.
                    sender.send((ready, region, target)).map_err(|_| Error::Deadline)
                })
            });
            drop(sender);
            downloads.join().unwrap_or_else(|payload| Err(Error::from_panic(payload))).and(stepped)
        })
    }

    /// Starts a branch of the request, and gives a function that waits for its answer.
    fn start<T: Send + 'static>(&self, branch: impl FnOnce(Next<T>)) -> Wait<T> {
        let (sender, receiver) = mpsc::channel();
        branch(Next::new(self.place.request.clone(), move |result, request| {
            drop(request);
            let _ = sender.send(result);
        }));
        Box::new(move || receiver.recv().unwrap_or_else(|_| Err(Error::unanswered())))
    }
}
