//! Counts the requests and the memory in flight, and refuses what would pass a limit.
//!
//! A request claims in three steps, and only the first two can be refused:
//!
//! 1. Its body, piece by piece as it arrives. The request counts as under way only once its body is
//!    complete, so a slow sender holds nothing but the bytes that it has sent.
//! 2. All that its work and its answer will take, at once, before the work starts.
//! 3. At a front, the worker's answer. This waits for room. The front has told the worker how large
//!    an answer it can hold, and the worker refuses a larger one before its work.

mod answer_limit;
mod arriving;
mod limits;
mod quota;
mod ticket;

pub(crate) use answer_limit::{ANSWER_LIMITS, AnswerLimit};
pub(crate) use arriving::STALL;
pub(crate) use limits::{Capacity, DeviceMemory};
pub(crate) use quota::{Quota, mib};
pub(crate) use ticket::Ticket;
