//! A buffer over host memory, for a device that shares it.

use std::any::Any;
use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use opencl3::command_queue::{CL_BLOCKING, enqueue_map_buffer, enqueue_unmap_mem_object};
use opencl3::memory as m;
use parking_lot::Mutex;

use super::{Buffer, Context, Event, Queue, failed, serial};
use crate::error::Result;

type Owner = Mutex<Option<Box<dyn Any + Send>>>;

/// Keeps the memory's owner until the driver has destroyed the buffer, which is after its last
/// command, unless the loan is ended before.
#[derive(Debug)]
pub(crate) struct Loan(Arc<Owner>);

impl Buffer {
    /// # Safety
    /// `memory` stays valid, and is used by nothing else, for as long as `owner` lives.
    pub unsafe fn over(
        context: &Context,
        memory: *mut [u8],
        is_written: bool,
        owner: Box<dyn Any + Send>,
    ) -> Result<(Self, Loan)> {
        let _serial = serial();
        extern "C" fn destroyed(_: *mut c_void, owner: *mut c_void) {
            // SAFETY: this is the reference given below, and the driver calls back once.
            drop(unsafe { Arc::from_raw(owner.cast::<Owner>()) });
        }
        let access = if is_written { m::CL_MEM_READ_WRITE } else { m::CL_MEM_READ_ONLY };
        let flags = access | m::CL_MEM_USE_HOST_PTR;
        // SAFETY: see above.
        let raw =
            unsafe { m::create_buffer(context.handle.raw, flags, memory.len(), memory.cast()) }
                .map_err(failed("clCreateBuffer"))?;
        let buffer = Self::adopt(raw, &context.backlog);
        let loan = Loan(Arc::new(Mutex::new(Some(owner))));
        // SAFETY: the callback takes over this reference.
        unsafe {
            m::set_mem_object_destructor_callback(
                raw,
                destroyed,
                Arc::into_raw(loan.0.clone()).cast_mut().cast(),
            )
        }
        .map_err(failed("clSetMemObjectDestructorCallback"))?;
        Ok((buffer, loan))
    }
}

impl Loan {
    /// The owner. No command uses the buffer any more.
    pub fn end(&self) -> Option<Box<dyn Any + Send>> {
        self.0.lock().take()
    }
}

impl Buffer {
    /// Brings the host memory that it is over up to date, since a driver may work on a copy. Its writers
    /// have ended. Blocks.
    pub fn update_host(&self, queue: &Queue, len: usize) -> Result<()> {
        let (buffer, _serial) = (self, serial());
        let (queue, mut start) = (queue.handle.raw, ptr::null_mut());
        // SAFETY: the range is the whole buffer, and both commands have ended on return.
        unsafe {
            let mapped = enqueue_map_buffer(
                queue,
                buffer.raw(),
                CL_BLOCKING,
                m::CL_MAP_READ,
                0,
                len,
                &mut start,
                0,
                ptr::null(),
            );
            drop(Event::adopt(mapped.map_err(failed("clEnqueueMapBuffer"))?));
            Event::adopt(
                enqueue_unmap_mem_object(queue, buffer.raw(), start, 0, ptr::null())
                    .map_err(failed("clEnqueueUnmapMemObject"))?,
            )
            .wait()?;
        }
        Ok(())
    }
}
