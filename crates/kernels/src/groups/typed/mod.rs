//! The descriptions of the grouped jobs that users write.

mod by_key;
mod job;
mod lines;
mod ranks;
mod segments;

pub use by_key::{Aggregator, ByKey, Groups};
pub use job::{JobWith, Totalled};
pub use lines::ByLine;
pub use ranks::{Histogram, Quantiles, Top};
pub use segments::BySegment;
