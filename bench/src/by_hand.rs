//! OpenCL through opencl3 alone, as a careful programmer would call it: one queue, buffers reused.

use std::ptr;

use anyhow::{Result, anyhow};
use cl_actors::{Device, Element};
use opencl3::command_queue::{CL_BLOCKING, CL_NON_BLOCKING, CommandQueue};
use opencl3::context::Context;
use opencl3::kernel::Kernel;
use opencl3::memory::{
    Buffer, CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE, ClMem, cl_mem,
};
use opencl3::program::Program;

use crate::harness::rounds_of;

pub struct ByHand {
    context: Context,
    pub queue: CommandQueue,
}

/// A kernel whose arguments are set.
pub struct Bound(pub Kernel);

// SAFETY: only setting a kernel's arguments is not thread-safe.
unsafe impl Sync for Bound {}

/// The null pointer, for an argument that is absent.
pub const NO_BUFFER: cl_mem = ptr::null_mut();

/// The extent of a whole array of `len` elements of type `T`; see `Declaration::with_extent`.
pub fn extent<T>(len: usize) -> [u64; 4] {
    [0, (len * size_of::<T>()) as u64, 0, 0]
}

/// Makes a kernel and sets its arguments.
macro_rules! kernel {
    ($program:expr, $name:literal $(, $argument:expr)*) => {{
        let kernel = opencl3::kernel::Kernel::create($program, $name)?;
        let mut indices = 0..;
        // SAFETY: each caller lists the arguments that its kernel takes.
        $(unsafe { kernel.set_arg(indices.next().unwrap_or_default(), &$argument)? };)*
        $crate::by_hand::Bound(kernel)
    }};
}
pub(crate) use kernel;

impl ByHand {
    pub fn new(device: &Device) -> Result<Self> {
        let context = Context::from_device(&opencl3::device::Device::new(device.raw_id()))?;
        Ok(Self { queue: CommandQueue::create_default(&context, 0)?, context })
    }

    pub fn program(&self, source: &str) -> Result<Program> {
        Program::create_and_build_from_source(&self.context, source, "").map_err(|log| anyhow!(log))
    }

    pub fn buffer<T: Element>(&self, values: &[T]) -> Result<Buffer<T>> {
        // SAFETY: no host pointer is given.
        let mut buffer = unsafe {
            Buffer::create(&self.context, CL_MEM_READ_WRITE, values.len(), ptr::null_mut())?
        };
        // SAFETY: the queue is finished while the values live.
        unsafe { self.start_write(&mut buffer, values)? };
        self.queue.finish()?;
        Ok(buffer)
    }

    /// # Safety
    /// The queue is waited for before `values` change.
    pub unsafe fn start_write<T>(&self, buffer: &mut Buffer<T>, values: &[T]) -> Result<()> {
        // SAFETY: see above.
        unsafe { self.queue.enqueue_write_buffer(buffer, CL_NON_BLOCKING, 0, values, &[])? };
        Ok(())
    }

    pub fn read<T>(&self, buffer: &Buffer<T>, values: &mut [T]) -> Result<()> {
        // SAFETY: the read has ended when this returns.
        unsafe { self.queue.enqueue_read_buffer(buffer, CL_BLOCKING, 0, values, &[])? };
        Ok(())
    }

    /// An empty `local` leaves the work-groups to the driver.
    ///
    /// # Safety
    /// The kernel stays inside its buffers in this range.
    pub unsafe fn launch(
        &self,
        Bound(kernel): &Bound,
        global: &[usize],
        local: &[usize],
    ) -> Result<()> {
        let local = if local.is_empty() { ptr::null() } else { local.as_ptr() };
        // SAFETY: see above.
        unsafe {
            self.queue.enqueue_nd_range_kernel(
                kernel.get(),
                global.len() as u32,
                ptr::null(),
                global.as_ptr(),
                local,
                &[],
            )?
        };
        Ok(())
    }

    /// The seconds that these values take over the link, from or to pinned memory, whichever is faster.
    pub fn link_seconds<T: Element>(&self, values: &[T]) -> Result<f64> {
        let (mut on_device, mut start) = (self.buffer(values)?, ptr::null_mut());
        // SAFETY: the mapping has this length, its buffer outlives the slice, and every transfer is waited for.
        unsafe {
            let pinned = Buffer::<T>::create(
                &self.context,
                CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR,
                values.len(),
                ptr::null_mut(),
            )?;
            self.queue.enqueue_map_buffer(
                &pinned,
                CL_BLOCKING,
                CL_MAP_READ | CL_MAP_WRITE,
                0,
                size_of_val(values),
                &mut start,
                &[],
            )?;
            let on_host = std::slice::from_raw_parts_mut(start.cast::<T>(), values.len());
            let down = rounds_of(1, || self.read(&on_device, on_host))?;
            let up = rounds_of(1, || {
                self.start_write(&mut on_device, on_host).and_then(|()| Ok(self.queue.finish()?))
            })?;
            self.queue.enqueue_unmap_mem_object(pinned.get(), start, &[])?.wait()?;
            Ok(down.min(up))
        }
    }

    /// The seconds of a copy on the device, the limit for a job that reads and writes each value.
    pub fn copy_seconds<T: Element>(&self, values: &[T], calls: usize) -> Result<f64> {
        let (from, mut to) = (self.buffer(values)?, self.buffer(values)?);
        rounds_of(calls, || {
            for _ in 0..calls {
                // SAFETY: both buffers have this size.
                unsafe {
                    self.queue.enqueue_copy_buffer(
                        &from,
                        &mut to,
                        0,
                        0,
                        size_of_val(values),
                        &[],
                    )?
                };
            }
            Ok(self.queue.finish()?)
        })
    }
}
