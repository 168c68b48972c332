//! Kernels that work in the caller's own slices, on a CPU.

use std::sync::{Arc, mpsc};
use std::time::Duration;

use super::{Region, SMALL_TRANSFER, SharedMemRef};
use crate::device::{Block, Device};
use crate::driver::DeviceKind;
use crate::error::Result;
use crate::pipeline::{block_on, yield_now};

impl Device {
    /// Whether [`work_in`](Self::work_in) can take this slice: the device is the host's processor, and
    /// the slice is long and aligned as the driver needs.
    pub fn can_work_in(&self, slice: &[u8]) -> bool {
        self.info().kind == DeviceKind::Cpu
            && slice.len() > SMALL_TRANSFER
            && self.check_len::<u8>(slice.len()).is_ok()
            && self.info().can_borrow(slice)
    }

    /// Calls `work` with an array that is the memory of `input`, and leaves the array that `work` gives
    /// in `output`. An [`output_over`](crate::Declaration::output_over) that input writes straight
    /// to `output`, so nothing is copied.
    ///
    /// All of this happens within one poll, which lasts until the device is done with both slices and
    /// every handle to those arrays is dropped. So keep `work` to some milliseconds.
    ///
    /// # Safety
    /// As for [`lend`](Self::lend), for both arrays.
    ///
    /// # Panics
    /// Unless the device [`can_work_in`](Self::can_work_in) the input.
    pub async unsafe fn work_in<R, F: Future<Output = Result<(SharedMemRef<u8>, R)>>>(
        &self,
        input: &[u8],
        output: &mut [u8],
        work: impl FnOnce(SharedMemRef<u8>) -> F,
    ) -> Result<R> {
        let rest = self.block_in_slices(input, output, |values| block_on(work(values)));
        yield_now().await;
        rest
    }

    fn block_in_slices<R>(
        &self,
        input: &[u8],
        output: &mut [u8],
        work: impl FnOnce(SharedMemRef<u8>) -> Result<(SharedMemRef<u8>, R)>,
    ) -> Result<R> {
        assert!(self.can_work_in(input), "the device cannot work in this slice");
        // SAFETY: each loan ends within this function, and nothing else touches its slice until then.
        let (target, source) = unsafe {
            let target = self.can_work_in(output).then(|| Lent::new(self, output, None, true));
            let target = target.transpose()?;
            let offered = target.as_ref().map(|target| target.block().clone());
            (target, Lent::new(self, std::ptr::from_ref(input).cast_mut(), offered, false)?)
        };
        let (result, rest) = work(SharedMemRef::new(source.region()))?;
        block_on(result.ready())?;
        let is_in_place = |target: &&Lent| {
            Arc::ptr_eq(target.block(), &result.region.block) && result.len() == output.len()
        };
        if let Some(target) = target.as_ref().filter(is_in_place) {
            drop(result);
            return target.block().update_host().map(|()| rest);
        }
        // The output is written below, so its loan must end first, and no result may lie in either slice.
        let copy = match result.try_unshare() {
            Ok(own) => Ok(own),
            Err(shared) => block_on(shared.copy()),
        };
        drop((source, target));
        block_on(copy?.read_into(output)).map(|()| rest)
    }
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
