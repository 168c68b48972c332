//! What a job by key is asked for.

use cl_actors::{Error, Result};

use crate::element::DataType;
use crate::fused::Feed;
use crate::groups::call::Statistic;

pub(super) const JOB: &str = "by key";

#[derive(Clone)]
pub(super) struct Wanted {
    pub keys: DataType,
    /// Without values this is `u32`, which the kernels then never load.
    pub values: DataType,
    pub statistics: Vec<Statistic>,
}

impl Wanted {
    pub fn new(feed: &Feed, statistics: &[Statistic]) -> Result<Self> {
        let repeats = (1..statistics.len()).any(|at| statistics[..at].contains(&statistics[at]));
        if statistics.is_empty() || repeats {
            return Err(Error::invalid("ask for at least one statistic, and for each only once"));
        }
        let (keys, values) = match feed.types()[..] {
            [keys] if statistics == [Statistic::Count] => (keys, DataType::U32),
            [keys, values] => (keys, values),
            _ => return Err(Error::invalid("these statistics take keys and values")),
        };
        Ok(Self { keys, values, statistics: statistics.to_vec() })
    }

    pub fn has(&self, statistic: Statistic) -> bool {
        self.statistics.contains(&statistic)
    }
}
