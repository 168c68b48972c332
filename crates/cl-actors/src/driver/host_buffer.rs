//! Buffers in host memory that kernels use while the host has them mapped.
//!
//! OpenCL leaves such a use undefined. It works where a mapping is the buffer's own memory, as with
//! NVIDIA's `cl_nv_create_buffer`, so each context tries it once before it is relied on.

use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use opencl3::memory as m;

use super::{Buffer, Context, Event, Grid, Kernel, Pinned, Queue, failed, serial};
use crate::error::Result;

/// `clCreateBufferNV`, and its flag for a buffer in host memory.
type CreateBuffer =
    unsafe extern "C" fn(*mut c_void, u64, u64, usize, *mut c_void, *mut i32) -> *mut c_void;
const CL_MEM_LOCATION_HOST_NV: u64 = 1;

const TRIES: u32 = 8;

impl Pinned {
    /// Mapped memory for kernels; see [`Context::has_host_buffers`].
    pub fn for_kernels(context: &Context, queue: &Arc<Queue>, len: usize) -> Result<Self> {
        let _serial = serial();
        let platform =
            context.device.platform().map_err(|error| failed("clGetDeviceInfo")(error.0))?;
        let library = cl3::load_library().as_ref().ok();
        let address = library.and_then(|library| {
            library.clGetExtensionFunctionAddressForPlatform(platform, c"clCreateBufferNV".as_ptr())
        });
        let Some(address) = address.filter(|address| !address.is_null()) else {
            return Self::new(context, queue, len);
        };
        let (flags, mut code) = (m::CL_MEM_READ_WRITE, 0);
        // SAFETY: this is the extension's signature, and no host pointer is given.
        let raw = unsafe {
            let create = std::mem::transmute::<*mut c_void, CreateBuffer>(address);
            create(
                context.handle.raw,
                flags,
                CL_MEM_LOCATION_HOST_NV,
                len,
                ptr::null_mut(),
                &mut code,
            )
        };
        if raw.is_null() {
            return Err(failed("clCreateBufferNV")(code));
        }
        Self::map(Buffer::adopt(raw, &context.backlog), queue, len)
    }
}

impl Context {
    /// Whether a kernel and the host see each other's writes to [`Pinned::for_kernels`] with no command
    /// between them. The first call blocks.
    pub fn has_host_buffers(&self) -> bool {
        *self.has_host_buffers.get_or_init(|| self.try_host_buffer().unwrap_or(false))
    }

    fn try_host_buffer(&self) -> Result<bool> {
        let program =
            self.program("kernel void invert(global uint* word) { word[1] = ~word[0]; }", "")?;
        let (mut kernel, queue) =
            (Kernel::new(self, &program, "invert")?, Arc::new(Queue::new(self, false)?));
        let memory = Pinned::for_kernels(self, &queue, 4096)?;
        kernel.arguments.set_buffer(0, Some(memory.buffer()));
        let grid = Grid { dimensions: 1, offset: [0; 3], global: [1; 3], local: None };
        for round in 0..TRIES {
            let (words, mut event) = (memory.start().cast::<[u32; 2]>(), None);
            // SAFETY: the memory has room for both words, and the host touches it only between launches.
            let seen = unsafe {
                words.write([round, 0]);
                queue.launch(&mut kernel, &grid, Some(&mut event))?;
                event.iter().try_for_each(Event::wait)?;
                words.read()
            };
            if seen != [round, !round] {
                return Ok(false);
            }
        }
        Ok(true)
    }
}
