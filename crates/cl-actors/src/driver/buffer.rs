//! Device memory, and host memory that the device can reach directly.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use opencl3::command_queue::{CL_BLOCKING, enqueue_map_buffer, enqueue_unmap_mem_object};
use opencl3::memory as m;

use super::{Backlog, Context, Event, ImageLayout, Queue, RawHandle, failed, serial};
use crate::error::Result;

/// A memory object: a buffer, or an image.
#[derive(Debug)]
pub(crate) struct Buffer {
    pub(super) handle: RawHandle,
    /// Never 0, and never used again, as the handle's address may be.
    pub(super) id: u64,
    pub image: Option<Box<ImageLayout>>,
    backlog: Arc<Backlog>,
}

impl Drop for Buffer {
    fn drop(&mut self) {
        self.backlog.issue();
    }
}

impl Buffer {
    pub(super) fn adopt(raw: *mut c_void, backlog: &Arc<Backlog>) -> Self {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        Self {
            handle: RawHandle { raw, release: m::release_mem_object },
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            image: None,
            backlog: backlog.clone(),
        }
    }

    /// The driver may put off the allocation, and its failure, until the first use.
    pub fn new(context: &Context, bytes: usize) -> Result<Self> {
        Self::with_flags(context, bytes, m::CL_MEM_READ_WRITE)
    }

    fn with_flags(context: &Context, bytes: usize, flags: u64) -> Result<Self> {
        let _serial = serial();
        // SAFETY: no host pointer is given.
        let raw = unsafe { m::create_buffer(context.handle.raw, flags, bytes, ptr::null_mut()) }
            .map_err(failed("clCreateBuffer"))?;
        Ok(Self::adopt(raw, &context.backlog))
    }

    /// A sub-buffer. `origin` is a multiple of the device's alignment.
    pub fn part(&self, origin: usize, size: usize) -> Result<Self> {
        let _serial = serial();
        let region = m::cl_buffer_region { origin, size };
        // SAFETY: a region is what this type of creation takes; the driver checks its bounds.
        let raw = unsafe {
            m::create_sub_buffer(
                self.handle.raw,
                0,
                m::CL_BUFFER_CREATE_TYPE_REGION,
                ptr::from_ref(&region).cast(),
            )
        }
        .map_err(failed("clCreateSubBuffer"))?;
        Ok(Self::adopt(raw, &self.backlog))
    }

    /// Whether it is such an image, or with `None` no image.
    pub fn is(&self, image: Option<&ImageLayout>) -> bool {
        self.image.as_deref() == image
    }

    pub fn raw(&self) -> *mut c_void {
        self.handle.raw
    }
}

/// Page-locked host memory. NVIDIA transfers to and from any other kind slowly, and blocks meanwhile.
#[derive(Debug)]
pub(crate) struct Pinned {
    buffer: Buffer,
    queue: Arc<Queue>,
    start: *mut u8,
    len: usize,
}

// SAFETY: the mapping belongs to no thread, and is reached only through raw pointers.
unsafe impl Send for Pinned {}
// SAFETY: as above.
unsafe impl Sync for Pinned {}

impl Pinned {
    /// Waits for `queue`, and does again when dropped.
    pub fn new(context: &Context, queue: &Arc<Queue>, len: usize) -> Result<Self> {
        let flags = m::CL_MEM_READ_WRITE | m::CL_MEM_ALLOC_HOST_PTR;
        Self::map(Buffer::with_flags(context, len, flags)?, queue, len)
    }

    /// The same for a buffer of `len` bytes that lies in host memory.
    pub(super) fn map(buffer: Buffer, queue: &Arc<Queue>, len: usize) -> Result<Self> {
        let _serial = serial();
        let mut start = ptr::null_mut();
        let access = m::CL_MAP_READ | m::CL_MAP_WRITE;
        // SAFETY: the range is the whole buffer, and the call has finished when it returns.
        let mapped = unsafe {
            enqueue_map_buffer(
                queue.handle.raw,
                buffer.raw(),
                CL_BLOCKING,
                access,
                0,
                len,
                &mut start,
                0,
                ptr::null(),
            )
        };
        drop(Event::adopt(mapped.map_err(failed("clEnqueueMapBuffer"))?));
        Ok(Self { buffer, queue: queue.clone(), start: start.cast(), len })
    }

    pub fn buffer(&self) -> &Buffer {
        &self.buffer
    }

    pub fn start(&self) -> *mut u8 {
        self.start
    }

    pub fn len(&self) -> usize {
        self.len
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        self.buffer.backlog.issue();
        let _serial = serial();
        // SAFETY: this is the pointer that the mapping gave, and nothing uses it any more.
        let unmapped = unsafe {
            enqueue_unmap_mem_object(
                self.queue.handle.raw,
                self.buffer.raw(),
                self.start.cast(),
                0,
                ptr::null(),
            )
        };
        if let Ok(event) = unmapped {
            let _ = Event::adopt(event).wait();
        }
    }
}
