//! Arrays on the host and on a device, and the ways between them.

mod any_array;
mod bulk;
mod conveyor;
mod element;
mod forms;
mod host_vec;
mod length;
mod mem_ref;
mod operations;
mod parallel_copy;
mod pinned;
mod read_back;
mod region;
mod status;
mod transfer;
mod upload;

pub use any_array::{AnyArray, ArrayKind};
pub use conveyor::Conveyor;
pub use element::Element;
pub(crate) use forms::{ArrayType, Data, Erase, Form};
pub use forms::{Memory, Writable};
pub(crate) use host_vec::{HostType, HostVec};
pub(crate) use length::Length;
pub use mem_ref::{MemRef, SharedMemRef};
use parallel_copy::Room;
pub use pinned::PinnedVec;
pub(crate) use read_back::{ReadBack, measure};
pub(crate) use region::Region;
pub use status::Status;
pub(crate) use status::{Checks, Explain};
use transfer::SMALL_TRANSFER;
pub(crate) use upload::{upload_large, upload_small, upload_to_host_buffer, upload_vector};
