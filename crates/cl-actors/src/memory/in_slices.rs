//! Takes a caller's slices through the device in chunks. A CPU works in the slices themselves.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use super::conveyor::fits;
use super::{BorrowedSlices, Conveyor, Region, SMALL_TRANSFER, SharedMemRef, Source, Target};
use crate::device::{Block, Device};
use crate::driver::DeviceKind;
use crate::error::{Error, Result};
use crate::pipeline::block_on;

/// How long a chunk waits for other requests to end, before it takes the slower way through copies.
const PATIENCE: Duration = Duration::from_millis(2);

/// From a chunk of values, and whether it is the last, to its results.
type Step<'a> = &'a mut dyn FnMut(SharedMemRef<u8>, bool) -> Result<SharedMemRef<u8>>;

/// A chunk's values, where its results go, and whether it is the last.
type Chunk = (Source<'static>, Target<'static>, bool);

impl Conveyor<'_> {
    /// Cuts the values and the results into chunks of these two sizes, and calls `step` with each chunk
    /// of values and whether it is the last. Uploads, steps and downloads overlap. Polls of other work on
    /// slices may wait for a step, so keep it to some milliseconds.
    pub fn each_borrowed(
        &self,
        mut slices: BorrowedSlices,
        chunk_bytes: [usize; 2],
        mut step: impl FnMut(SharedMemRef<u8>, bool) -> Result<SharedMemRef<u8>>,
    ) -> Result<()> {
        let _borrower = self.device.system().borrower(self.device.info().index, self.at)?;
        self.through_copies(chunks(&mut slices, chunk_bytes)?, &mut step)
    }

    /// The same, but an idle CPU device gets the slices' own memory. An
    /// [`output_over`](crate::Declaration::output_over) the values then writes straight to the results.
    ///
    /// The caller's poll and all new requests of the system wait for such a step, and for the end of
    /// every handle to its arrays. So keep a step to some milliseconds. Its own requests must come from
    /// its thread or from host stages that it runs, since one from an actor or a spawned task would wait for ever.
    ///
    /// # Safety
    /// As for [`lend`](Device::lend), for both arrays.
    pub unsafe fn each_in_place(
        &self,
        mut slices: BorrowedSlices,
        chunk_bytes: [usize; 2],
        mut step: impl FnMut(SharedMemRef<u8>, bool) -> Result<SharedMemRef<u8>>,
    ) -> Result<()> {
        if !self.can_work_in(slices.values.part(&(0..chunk_bytes[0].min(slices.value_bytes())))) {
            return self.each_borrowed(slices, chunk_bytes, step);
        }
        let _borrower = self.device.system().borrower(self.device.info().index, self.at)?;
        // The request that has sent this one will not end meanwhile, and one that has outlasted a wait is long.
        let mut may_wait = !self.at.request.is_nested();
        for chunk in chunks(&mut slices, chunk_bytes)? {
            if !self.in_place(&chunk, &mut step, &mut may_wait)? {
                self.through_copies(vec![chunk], &mut step)?;
                self.is_warm.store(true, Relaxed);
            }
        }
        Ok(())
    }

    fn through_copies(&self, chunks: Vec<Chunk>, step: Step) -> Result<()> {
        let (sources, rest): (Vec<_>, Vec<_>) = chunks
            .into_iter()
            .map(|(values, results, is_last)| (values, (results, is_last)))
            .unzip();
        let (mut sources, mut rest) = (sources.into_iter(), rest.into_iter());
        self.overlap(&mut || Some(self.upload_bytes(&sources.next()?)), &mut |values| {
            let (target, is_last) = rest.next().expect("each chunk is uploaded once");
            let results = step(SharedMemRef::new(values), is_last)?;
            fits(results.len(), target.len())?;
            Ok(vec![(results.region, target)])
        })
    }

    /// Whether the device is the host's processor, and the memory long and aligned as the driver needs.
    fn can_work_in(&self, memory: *const [u8]) -> bool {
        self.device.info().kind == DeviceKind::Cpu
            && memory.len() > SMALL_TRANSFER
            && self.device.check_len::<u8>(memory.len()).is_ok()
            && self.device.info().can_borrow(memory)
    }

    /// Works on a chunk where it lies, and tells whether it could. It does not if the caller might have to
    /// wait for another request, or for the compiler at the kernels' first launch.
    fn in_place(
        &self,
        (values, results, is_last): &Chunk,
        step: Step,
        may_wait: &mut bool,
    ) -> Result<bool> {
        if !(self.is_warm.load(Relaxed) && self.can_work_in(values.memory())) {
            return Ok(false);
        }
        let start = Instant::now();
        while *may_wait && !self.device.system().has_only_borrowers() {
            std::thread::sleep(PATIENCE / 40);
            *may_wait = start.elapsed() < PATIENCE;
        }
        let Some(alone) = values.enter_alone(self.device, self.at)? else { return Ok(false) };
        let mut work = || {
            // SAFETY: both slices have the one window, and each loan ends within this closure.
            let (target, source) = unsafe {
                let lent = || Lent::new(self.device, results.memory(), None, true);
                let target = self.can_work_in(results.memory()).then(lent).transpose()?;
                let offered = target.as_ref().map(|target| target.block().clone());
                (target, Lent::new(self.device, values.memory(), offered, false)?)
            };
            let made = step(SharedMemRef::new(source.region()), *is_last)?;
            block_on(made.ready())?;
            fits(made.len(), results.len())?;
            match target.as_ref().filter(|target| Arc::ptr_eq(target.block(), &made.region.block)) {
                Some(target) => target.block().update_host().map(|()| None),
                // No result may lie in either slice once the loans have ended.
                None => made.try_unshare().or_else(|shared| block_on(shared.copy())).map(Some),
            }
        };
        let elsewhere = work()?;
        drop(alone);
        if let Some(made) = elsewhere {
            block_on(made.ready())?;
            let made = made.share();
            made.region.must_be_on(self.device)?;
            self.download(&made.region, results)?;
        }
        Ok(true)
    }
}

fn chunks(
    slices: &mut BorrowedSlices,
    [value_bytes, result_bytes]: [usize; 2],
) -> Result<Vec<Chunk>> {
    if value_bytes == 0 {
        return Err(Error::invalid("a chunk must have values"));
    }
    let mut chunks = Vec::new();
    while slices.value_bytes() > 0 {
        let values = slices.values.split_off(value_bytes);
        let is_last = slices.value_bytes() == 0;
        let results = slices.results.split_off(if is_last { usize::MAX } else { result_bytes });
        chunks.push((values, results, is_last));
    }
    Ok(chunks)
}

/// A block over a slice. It lives on the stack of a function that blocks, where it cannot be leaked,
/// and its end waits until nothing can touch the slice any more.
struct Lent {
    block: Option<Arc<Block>>,
    /// Its sender is dropped once the driver has destroyed the buffer.
    destroyed: mpsc::Receiver<()>,
}

impl Lent {
    /// # Safety
    /// `memory` stays valid, and is written by nothing else, until this is dropped.
    unsafe fn new(
        device: &Device,
        memory: *mut [u8],
        successor: Option<Arc<Block>>,
        is_written: bool,
    ) -> Result<Self> {
        let (sender, destroyed) = mpsc::channel();
        // SAFETY: see above.
        let block = unsafe { device.block_in(memory, is_written, Box::new(sender), successor)? };
        Ok(Self { block: Some(Arc::new(block)), destroyed })
    }

    fn block(&self) -> &Arc<Block> {
        self.block.as_ref().expect("it is taken only at the end")
    }

    /// It is never the block's only handle, so no kernel takes it for an output.
    fn region(&self) -> Region {
        Region::of(self.block().clone(), self.block().capacity)
    }
}

impl Drop for Lent {
    fn drop(&mut self) {
        let Some(mut shared) = self.block.take() else { return };
        let block = loop {
            match Arc::try_unwrap(shared) {
                Ok(block) => break block,
                Err(still_shared) => shared = still_shared,
            }
            std::thread::sleep(Duration::from_micros(20));
        };
        if !block.is_idle() && block.users().any(|point| block.device.block_until(point).is_err()) {
            // The device has failed, so only the driver can tell when its commands are gone.
            drop(block);
            let _ = self.destroyed.recv();
        }
    }
}
