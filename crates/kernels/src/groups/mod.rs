//! Jobs on groups of values: by key, by segment, by row or column; a top k, quantiles and a histogram.
//!
//! The crate's root has their typed descriptions. [`Grouped`] is each of them for types that are known at
//! run time, and can take its values from the hooks of a fused pass.

mod axis;
mod blocks;
mod by_key;
mod call;
mod grouped;
mod histogram;
mod quantiles;
mod segments;
mod shares;
mod top;
mod typed;

pub use call::{Arguments, Axis, Bins, GroupedCall, Statistic};
pub use grouped::Grouped;
pub use quantiles::MOST_SELECTED_QUANTILES;
pub use typed::{
    Aggregator, ByKey, ByLine, BySegment, Groups, Histogram, JobWith, Quantiles, Top, Totalled,
};

pub use crate::scan::AnyScan;
