//! Counts the requests and the memory in flight, and refuses what would pass a limit.
//!
//! A request claims in three steps, and only the first two can be refused:
//!
//! 1. Its body. A small one is claimed whole. A large one is claimed as it arrives, so a slow
//!    sender holds only what it has sent.
//! 2. All that its work and its answer will take, at once, before the work starts.
//! 3. At a front, the worker's answer. This waits for room. The worker has been told how much there
//!    can be, and refuses a larger answer before its work.

mod answer_limit;
mod limits;
mod quota;
mod ticket;

pub(crate) use answer_limit::{ANSWER_LIMITS, AnswerLimit};
pub(crate) use limits::{Capacity, DeviceMemory};
pub(crate) use quota::{Quota, mib};
pub(crate) use ticket::Ticket;
