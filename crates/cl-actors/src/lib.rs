//! OpenCL kernels as actix actors that compose and hand each other device memory.
//!
//! | On the host | Here |
//! |---|---|
//! | `Vec<T>` | [`MemRef<T>`]: device memory that its owner may write |
//! | `Arc<[T]>` | [`SharedMemRef<T>`]: device memory that all may read |
//! | `Arc<Mutex<Vec<T>>>` | [`State<T>`]: device memory that kernel actors change in turns |
//! | `async fn(In) -> Result<Out>` | [`Pipeline<In, Out>`]: a kernel actor, a host function or a composition |
//!
//! ```
//! use cl_actors::{ComputeSystem, NdRange};
//!
//! # #[tokio::main] async fn main() -> cl_actors::Result<()> {
//! let device = ComputeSystem::start()?.best_device()?;
//! let program = device.build("kernel void twice(global int* x) { x[get_global_id(0)] *= 2; }").await?;
//! let twice = program
//!     .kernel::<Vec<i32>>("twice")
//!     .in_out::<Vec<i32>>()
//!     .range(|x| NdRange::new(x.len()));
//! // SAFETY: a work-item touches only its own element.
//! let twice = unsafe { twice.spawn() }.await?;
//!
//! assert_eq!((&twice * &twice).send(vec![1, 2, 3]).await?, [4, 8, 12]);
//! # Ok(()) }
//! ```
//!
//! The library owns the threads that it needs, so its futures work under any executor.

mod config;
mod device;
mod driver;
mod error;
mod kernel;
mod memory;
mod pipeline;
mod system;
mod trace;

pub use bytemuck;
pub use config::{Config, Use};
pub use device::{Device, Stats};
pub use driver::{Addressing, DeviceInfo, DeviceKind, Sampler};
pub use error::{Error, ErrorKind, Result};
pub use half::f16;
pub use kernel::{
    Declaration, Dynamic, DynamicDeclaration, Message, NdRange, NoRange, Program, WithRange,
};
pub use memory::{
    AnyArray, ArrayKind, BorrowedSlices, CallArrays, Conveyor, Element, Image, Image2d, Image3d,
    Input, MemRef, Memory, Normalized, Piece, PinnedVec, Pixel, SharedMemRef, State, Status,
    Upload, Writable,
};
pub use pipeline::{Borrowing, Call, Limits, Pipeline, Refused, Reply, block_on, keeping};
pub use system::ComputeSystem;
pub use trace::{Activity, Span, Trace};
