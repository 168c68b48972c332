//! An in-order command queue. No command here waits for the device.

use std::ptr;

use opencl3::command_queue::{self as q, CL_NON_BLOCKING};
use opencl3::error_codes::DLOPEN_FUNCTION_NOT_AVAILABLE;

use super::variants::Site;
use super::{Buffer, Context, Event, Kernel, RawHandle, failed, serial};
use crate::error::Result;

/// Where a command leaves its event, if one is wanted.
pub(crate) type EventSlot<'a> = Option<&'a mut Option<Event>>;

/// Calls an enqueue function, adding its last three arguments.
macro_rules! enqueue {
    ($function:ident($($argument:expr),*), $slot:expr) => {
        enqueue!($function($($argument),*), (0, ptr::null()), $slot)
    };
    ($function:ident($($argument:expr),*), ($count:expr, $after:expr), $slot:expr) => {{
        let _serial = serial();
        let mut raw = ptr::null_mut();
        let event = if $slot.is_some() { &raw mut raw } else { ptr::null_mut() };
        let library = cl3::load_library().as_ref().ok();
        match library.and_then(|library| library.$function($($argument),*, $count, $after, event)) {
            Some(0) => {
                if let Some(slot) = $slot {
                    *slot = Some(Event::adopt(raw));
                }
                Ok(())
            }
            code => Err(failed(stringify!($function))(code.unwrap_or(DLOPEN_FUNCTION_NOT_AVAILABLE))),
        }
    }};
}

/// The work-items of one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Grid {
    pub dimensions: usize,
    pub offset: [usize; 3],
    pub global: [usize; 3],
    pub local: Option<[usize; 3]>,
}

#[derive(Debug)]
pub(crate) struct Queue {
    pub(super) handle: RawHandle,
    site: Site,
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
        Ok(Self { handle: RawHandle { raw, release: q::release_command_queue }, site })
    }

    pub fn flush(&self) -> Result<()> {
        let _serial = serial();
        q::flush(self.handle.raw).map_err(failed("clFlush"))
    }

    /// A command that ends once all earlier ones have.
    pub fn mark(&self, slot: EventSlot) -> Result<()> {
        enqueue!(clEnqueueMarkerWithWaitList(self.handle.raw), slot)
    }

    /// Holds later commands back until a command of another, flushed queue has ended.
    pub fn wait_for(&self, event: &Event, slot: EventSlot) -> Result<()> {
        enqueue!(
            clEnqueueBarrierWithWaitList(self.handle.raw),
            (1, &raw const event.handle.raw),
            slot
        )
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
        let (queue, start, first) = (self.handle.raw, pattern.as_ptr().cast(), bytes.min(PIECE));
        let (for_fill, mut for_last) = if bytes == first { (slot, None) } else { (None, slot) };
        enqueue!(
            clEnqueueFillBuffer(queue, buffer.raw(), start, pattern.len(), 0, first),
            for_fill
        )?;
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
        enqueue!(
            clEnqueueCopyBuffer(self.handle.raw, from.0.raw(), to.0.raw(), from.1, to.1, bytes),
            slot
        )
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
        enqueue!(
            clEnqueueWriteBuffer(
                self.handle.raw,
                to.raw(),
                CL_NON_BLOCKING,
                offset,
                from.len(),
                from.cast()
            ),
            slot
        )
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
        enqueue!(
            clEnqueueReadBuffer(
                self.handle.raw,
                from.raw(),
                CL_NON_BLOCKING,
                offset,
                to.len(),
                to.cast()
            ),
            slot
        )
    }

    /// # Safety
    /// With its present arguments and this grid, the kernel stays inside its buffers.
    pub unsafe fn launch(&self, kernel: &Kernel, grid: &Grid, slot: EventSlot) -> Result<()> {
        let Some((name, launches)) = &kernel.launches else {
            // SAFETY: see above.
            return unsafe { self.launch_at_once(kernel, grid, slot) };
        };
        launches.in_order(name, grid, self.site, |after| {
            after.iter().try_for_each(|event| self.wait_for(event, None))?;
            let mut event = None;
            // SAFETY: see above.
            unsafe { self.launch_at_once(kernel, grid, Some(&mut event))? };
            let event = event.expect("a command that is enqueued leaves its event");
            if let Some(slot) = slot {
                *slot = Some(event.retain()?);
            }
            Ok(event)
        })
    }

    unsafe fn launch_at_once(&self, kernel: &Kernel, grid: &Grid, slot: EventSlot) -> Result<()> {
        let local = grid.local.as_ref().map_or(ptr::null(), |local| local.as_ptr());
        let (dimensions, offset, global) =
            (grid.dimensions as u32, grid.offset.as_ptr(), grid.global.as_ptr());
        enqueue!(
            clEnqueueNDRangeKernel(
                self.handle.raw,
                kernel.handle.raw,
                dimensions,
                offset,
                global,
                local
            ),
            slot
        )
    }
}
