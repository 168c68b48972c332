//! An in-order command queue. No command here waits for the device.

use std::sync::Arc;

use opencl3::command_queue as q;

use super::command::{Action, Command};
use super::variants::Site;
use super::{Backlog, Buffer, Context, Event, Grid, Kernel, RawHandle, failed, serial};
use crate::error::Result;

/// Where a command leaves its event, if one is wanted.
pub(crate) type EventSlot<'a> = Option<&'a mut Option<Event>>;

#[derive(Debug)]
pub(crate) struct Queue {
    pub(super) handle: RawHandle,
    site: Site,
    /// Where its commands may wait for the driver. Such a command's failure shows in later events.
    backlog: Option<Arc<Backlog>>,
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.backlog.iter().for_each(|backlog| backlog.forget(self.handle.raw));
    }
}

impl Queue {
    pub fn new(context: &Context, profiling: bool) -> Result<Self> {
        let _serial = serial();
        let properties = if profiling { q::CL_QUEUE_PROFILING_ENABLE } else { 0 };
        // SAFETY: the device is the context's own.
        let raw =
            unsafe { q::create_command_queue(context.handle.raw, context.device.id(), properties) }
                .map_err(failed("clCreateCommandQueue"))?;
        let site = Site { context: context.handle.raw.addr(), queue: raw.addr() };
        Ok(Self {
            handle: RawHandle { raw, release: q::release_command_queue },
            site,
            backlog: None,
        })
    }

    /// Lets its commands wait in the context's [`Backlog`].
    pub fn use_backlog(&mut self, context: &Context) {
        self.backlog = Some(context.backlog.clone());
    }

    /// # Safety
    /// As for [`Command::issue`].
    unsafe fn submit(&self, action: Action, may_wait: bool, slot: EventSlot) -> Result<()> {
        let event = slot.is_some().then(|| Event::unissued(self.backlog.clone()));
        let command = Command { queue: self.handle.raw, action, event: event.clone() };
        // SAFETY: see above.
        unsafe {
            match &self.backlog {
                Some(backlog) => backlog.submit(command, may_wait)?,
                None => command.settle(command.issue())?,
            }
        }
        if let Some(slot) = slot {
            *slot = event;
        }
        Ok(())
    }

    /// For an action that names no host memory and runs no kernel.
    fn submit_safe(&self, action: Action, slot: EventSlot) -> Result<()> {
        // SAFETY: the caller has borrowed the buffers, and the driver checks their bounds.
        unsafe { self.submit(action, true, slot) }
    }

    pub fn flush(&self) -> Result<()> {
        self.submit_safe(Action::Flush, None)
    }

    /// A command that ends once all earlier ones have.
    pub fn mark(&self, slot: EventSlot) -> Result<()> {
        self.submit_safe(Action::Mark, slot)
    }

    /// Holds later commands back until a command of another, flushed queue has ended.
    pub fn wait_for(&self, event: &Event, slot: EventSlot) -> Result<()> {
        if self.backlog.is_none() {
            event.raw()?;
        }
        self.submit_safe(Action::WaitFor(event.clone()), slot)
    }

    /// A first use of a buffer, which tells at once if the driver has no memory for it.
    pub fn touch(&self, buffer: &Buffer, slot: EventSlot) -> Result<()> {
        let action = match buffer.image {
            Some(_) => Action::ZeroImage { image: buffer.raw(), size: [1; 3] },
            None => Action::Fill { buffer: buffer.raw(), pattern: [0; 4][..].into(), bytes: 4 },
        };
        // SAFETY: as in `submit_safe`.
        unsafe { self.submit(action, false, slot) }
    }

    pub fn fill(
        &self,
        buffer: &Buffer,
        pattern: &[u8],
        bytes: usize,
        slot: EventSlot,
    ) -> Result<()> {
        // NVIDIA counts a fill's patterns in 32 bits: past that it stops in silence, or faults. So
        // the first piece is filled, and the others are copies of it.
        const PIECE: usize = 1 << 30;
        let first = bytes.min(PIECE);
        let (for_fill, mut for_last) = if bytes == first { (slot, None) } else { (None, slot) };
        let fill = Action::Fill { buffer: buffer.raw(), pattern: pattern.into(), bytes: first };
        self.submit_safe(fill, for_fill)?;
        (PIECE..bytes).step_by(PIECE).try_for_each(|offset| {
            let slot = for_last.take_if(|_| bytes - offset <= PIECE);
            self.copy((buffer, 0), (buffer, offset), PIECE.min(bytes - offset), slot)
        })
    }

    /// Each end is a buffer and an offset in bytes.
    pub fn copy(
        &self,
        from: (&Buffer, usize),
        to: (&Buffer, usize),
        bytes: usize,
        slot: EventSlot,
    ) -> Result<()> {
        let (from, to) = ((from.0.raw(), from.1), (to.0.raw(), to.1));
        self.submit_safe(Action::Copy { from, to, bytes }, slot)
    }

    pub fn zero_image(&self, image: &Buffer, slot: EventSlot) -> Result<()> {
        let size = image.image.as_ref().expect("it is an image").size;
        self.submit_safe(Action::ZeroImage { image: image.raw(), size }, slot)
    }

    /// Copies all pixels from a buffer at an offset to an image, or from an image to a buffer.
    pub fn copy_pixels(&self, from: (&Buffer, usize), to: &Buffer, slot: EventSlot) -> Result<()> {
        let size = to.image.as_ref().or(from.0.image.as_ref()).expect("one is an image").size;
        let action = match to.image {
            Some(_) => Action::ToImage { from: (from.0.raw(), from.1), to: to.raw(), size },
            None => Action::FromImage { from: from.0.raw(), to: to.raw(), size },
        };
        self.submit_safe(action, slot)
    }

    /// # Safety
    /// `from` stays valid and unchanged until the command ends.
    pub unsafe fn write(
        &self,
        from: *const [u8],
        to: &Buffer,
        offset: usize,
        slot: EventSlot,
    ) -> Result<()> {
        // SAFETY: see above.
        unsafe { self.submit(Action::Write { from, to: to.raw(), offset }, true, slot) }
    }

    /// # Safety
    /// `to` stays valid and untouched until the command ends.
    pub unsafe fn read(
        &self,
        from: &Buffer,
        offset: usize,
        to: *mut [u8],
        slot: EventSlot,
    ) -> Result<()> {
        // SAFETY: see above.
        unsafe { self.submit(Action::Read { from: from.raw(), offset, to }, true, slot) }
    }

    /// # Safety
    /// Every argument has just been set. With those and this grid, the kernel stays inside its buffers.
    /// All launches of a kernel go to queues with a backlog, or none does.
    pub unsafe fn launch(&self, kernel: &mut Kernel, grid: &Grid, slot: EventSlot) -> Result<()> {
        let Some((name, launches)) = kernel.launches.clone() else {
            // SAFETY: see above.
            return unsafe { self.launch_at_once(kernel, grid, slot) };
        };
        launches.in_order(&name, grid, self.site, |after| {
            after.iter().try_for_each(|event| self.wait_for(event, None))?;
            let mut event = None;
            // SAFETY: see above.
            unsafe { self.launch_at_once(kernel, grid, Some(&mut event))? };
            if let Some(slot) = slot {
                slot.clone_from(&event);
            }
            Ok(event.expect("a command that is enqueued leaves its event"))
        })
    }

    unsafe fn launch_at_once(
        &self,
        kernel: &mut Kernel,
        grid: &Grid,
        slot: EventSlot,
    ) -> Result<()> {
        let raw = kernel.handle.raw;
        kernel.arguments.launch(grid, |changes, is_proven| {
            // SAFETY: the caller has promised it.
            unsafe {
                self.submit(Action::Launch { kernel: raw, changes, grid: *grid }, is_proven, slot)
            }
        })
    }
}
