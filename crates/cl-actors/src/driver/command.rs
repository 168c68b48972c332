//! A command for a queue, as data, and the call that gives it to the driver.

use std::ffi::c_void;
use std::ptr;

use opencl3::command_queue::{self as q, CL_NON_BLOCKING};
use opencl3::error_codes::DLOPEN_FUNCTION_NOT_AVAILABLE;
use opencl3::kernel::set_kernel_arg;
use smallvec::SmallVec;

use super::{Event, failed, serial};
use crate::error::Result;

/// An OpenCL object that a command names, and does not own.
pub(super) type Raw = *mut c_void;

/// An image's first pixel, and a colour that is zero in every format.
static ORIGIN: [usize; 3] = [0; 3];
static ZEROS: [u32; 4] = [0; 4];

/// The work-items of one launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Grid {
    pub dimensions: usize,
    pub offset: [usize; 3],
    pub global: [usize; 3],
    pub local: Option<[usize; 3]>,
}

/// The value of a kernel's argument.
#[derive(Clone, Debug)]
pub(super) enum Binding {
    /// A `cl_mem`, which may be null.
    Buffer(Raw),
    /// The size of local memory.
    Local(usize),
    Value(SmallVec<[u8; 16]>),
}

// SAFETY: a `cl_mem` belongs to no thread.
unsafe impl Send for Binding {}

/// The arguments that have changed since a kernel's last launch, with their indices.
pub(super) type Changes = SmallVec<[(usize, Binding); 3]>;

#[derive(Debug)]
pub(super) enum Action {
    Flush,
    Mark,
    WaitFor(Event),
    Fill { buffer: Raw, pattern: SmallVec<[u8; 16]>, bytes: usize },
    Copy { from: (Raw, usize), to: (Raw, usize), bytes: usize },
    Write { from: *const [u8], to: Raw, offset: usize },
    Read { from: Raw, offset: usize, to: *mut [u8] },
    ZeroImage { image: Raw, size: [usize; 3] },
    ToImage { from: (Raw, usize), to: Raw, size: [usize; 3] },
    FromImage { from: Raw, to: Raw, size: [usize; 3] },
    Launch { kernel: Raw, changes: Changes, grid: Grid },
}

#[derive(Debug)]
pub(super) struct Command {
    pub queue: Raw,
    pub action: Action,
    /// The event that someone wants of it.
    pub event: Option<Event>,
}

// SAFETY: OpenCL's objects belong to no thread, and the backlog sets a kernel's arguments from one
// thread at a time. Whoever names host memory keeps it for the command.
unsafe impl Send for Command {}

impl Command {
    /// Calls the driver. It returns the command's `cl_event`, or null if none is wanted.
    ///
    /// # Safety
    /// All that the command names is alive, and it meets the terms of the `Queue` method that made it.
    pub unsafe fn issue(&self) -> Result<Raw> {
        let _serial = serial();
        let (queue, mut raw) = (self.queue, ptr::null_mut());
        let event = if self.event.is_some() { &raw mut raw } else { ptr::null_mut() };
        // Calls an enqueue function, adding the queue and the last three arguments.
        macro_rules! enqueue {
            ($function:ident($($argument:expr),*)) => { enqueue!($function($($argument),*), 0, ptr::null()) };
            ($function:ident($($argument:expr),*), $count:expr, $after:expr) => {{
                let library = cl3::load_library().as_ref().ok();
                match library.and_then(|library| library.$function(queue, $($argument,)* $count, $after, event)) {
                    Some(0) => Ok(()),
                    code => Err(failed(stringify!($function))(code.unwrap_or(DLOPEN_FUNCTION_NOT_AVAILABLE))),
                }
            }};
        }
        match &self.action {
            Action::Flush => q::flush(queue).map_err(failed("clFlush")),
            Action::Mark => enqueue!(clEnqueueMarkerWithWaitList()),
            Action::WaitFor(other) => {
                let other =
                    other.issued().expect("an event comes before the commands that wait for it")?;
                enqueue!(clEnqueueBarrierWithWaitList(), 1, &raw const other)
            }
            Action::Fill { buffer, pattern, bytes } => {
                let start = pattern.as_ptr().cast();
                enqueue!(clEnqueueFillBuffer(*buffer, start, pattern.len(), 0, *bytes))
            }
            &Action::Copy { from, to, bytes } => {
                enqueue!(clEnqueueCopyBuffer(from.0, to.0, from.1, to.1, bytes))
            }
            &Action::Write { from, to, offset } => {
                enqueue!(clEnqueueWriteBuffer(to, CL_NON_BLOCKING, offset, from.len(), from.cast()))
            }
            &Action::Read { from, offset, to } => {
                enqueue!(clEnqueueReadBuffer(from, CL_NON_BLOCKING, offset, to.len(), to.cast()))
            }
            Action::ZeroImage { image, size } => {
                let colour = ZEROS.as_ptr().cast();
                enqueue!(clEnqueueFillImage(*image, colour, ORIGIN.as_ptr(), size.as_ptr()))
            }
            Action::ToImage { from, to, size } => {
                enqueue!(clEnqueueCopyBufferToImage(
                    from.0,
                    *to,
                    from.1,
                    ORIGIN.as_ptr(),
                    size.as_ptr()
                ))
            }
            Action::FromImage { from, to, size } => {
                enqueue!(clEnqueueCopyImageToBuffer(*from, *to, ORIGIN.as_ptr(), size.as_ptr(), 0))
            }
            Action::Launch { kernel, changes, grid } => {
                for (index, binding) in changes {
                    // SAFETY: `Arguments` binds to each parameter only what suits it.
                    unsafe { bind(*kernel, *index, binding)? };
                }
                let local = grid.local.as_ref().map_or(ptr::null(), |local| local.as_ptr());
                let (offset, global) = (grid.offset.as_ptr(), grid.global.as_ptr());
                enqueue!(clEnqueueNDRangeKernel(
                    *kernel,
                    grid.dimensions as u32,
                    offset,
                    global,
                    local
                ))
            }
        }?;
        Ok(raw)
    }

    /// Gives the command's event the outcome of [`issue`](Self::issue).
    pub fn settle(&self, issued: Result<Raw>) -> Result<()> {
        self.event.iter().for_each(|event| event.settle(issued.clone()));
        issued.map(drop)
    }
}

/// # Safety
/// The kernel is alive, no other thread sets its arguments, and the value suits the parameter.
unsafe fn bind(kernel: Raw, index: usize, binding: &Binding) -> Result<()> {
    let (size, value) = match binding {
        Binding::Buffer(raw) => (size_of::<Raw>(), ptr::from_ref(raw).cast()),
        // Local memory takes no value. A size of 0 is not allowed.
        Binding::Local(bytes) => (*bytes.max(&1), ptr::null()),
        Binding::Value(bytes) => (bytes.len(), bytes.as_ptr().cast()),
    };
    // SAFETY: see above; the driver copies exactly so many bytes.
    unsafe { set_kernel_arg(kernel, index as u32, size, value) }.map_err(failed("clSetKernelArg"))
}
