//! What a job by key is asked for.

use cl_actors::{DeviceInfo, Error, Result, f16};

use crate::blocks::{Source, with_file};
use crate::element::{Class, DataType};
use crate::fused::Feed;
use crate::groups::call::Statistic;
use crate::launcher::{Parameter, status};

pub(super) const JOB: &str = "by key";

#[derive(Clone)]
pub(super) struct Wanted {
    pub keys: DataType,
    /// Without values this is `u32`, which the kernels then never load.
    pub values: DataType,
    pub statistics: Vec<Statistic>,
    has_values: bool,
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
        Ok(Self {
            keys,
            values,
            statistics: statistics.to_vec(),
            has_values: feed.types().len() > 1,
        })
    }

    pub fn has(&self, statistic: Statistic) -> bool {
        self.statistics.contains(&statistic)
    }

    /// Whether the kernels need this statistic, a sum or a count, for itself or for a mean.
    pub fn needs(&self, statistic: Statistic) -> bool {
        self.has(statistic) || self.has(Statistic::Mean)
    }

    /// Adds `rows.cl` and `exact.cl`, after the groups.
    pub fn exact_sums(&self, source: Source) -> Result<Source> {
        let Self { keys, values, .. } = *self;
        let has_mean = self.has(Statistic::Mean);
        let mean = if has_mean { Statistic::Mean.result_for(values) } else { DataType::F32 };
        let long_atomics = has_long_atomics(source.device().info());
        let source = (source.ends(values, mean)?)
            .instance("_key", |source| source.order(keys))?
            .instance("_value", |source| source.order(values.wide()))?
            .flag("LONG_ATOMICS", long_atomics)
            .flag("HAS_VALUES", self.has_values)
            .flag("SUMS", self.needs(Statistic::Sum))
            .flag("COUNTS", self.needs(Statistic::Count))
            .flag("LEASTS", self.has(Statistic::Min))
            .flag("GREATESTS", self.has(Statistic::Max))
            .reals()
            .define("RANK", keys.wide().unsigned().in_kernels())
            .define("SUM", values.of_sums().in_kernels())
            .define("MEAN", mean.in_kernels());
        Ok(with_file!(with_file!(source, "rows.cl"), "exact.cl"))
    }

    /// The cells that the values can reach in a sum with the least origin.
    pub fn planes(&self) -> usize {
        match self.values.wide() {
            DataType::F32 => 9,
            DataType::F64 => 66,
            integers => 1 + integers.bytes() / 4,
        }
    }

    /// The status of `exact.cl`.
    pub fn overflow(&self) -> Parameter<'static> {
        let Self { keys, values, .. } = *self;
        status(move |[.., low, high]| {
            let key = key_with_rank(keys, !(u64::from(high) << 32 | u64::from(low)));
            Statistic::Sum.failure(format_args!("the key {key}"), values)
        })
    }
}

pub(super) fn has_long_atomics(device: &DeviceInfo) -> bool {
    let has = |kind| device.extensions.contains(&format!("cl_khr_int64_{kind}_atomics"));
    has("base") && has("extended")
}

/// The text of the key that has this place in the order of `order.cl`.
fn key_with_rank(keys: DataType, rank: u64) -> String {
    let sign = 1u64 << (8 * keys.bytes() - 1);
    let bits = if rank >= sign { rank ^ sign } else { rank.wrapping_neg() };
    match (keys, keys.class()) {
        (DataType::F16, _) => f16::from_bits(bits as u16).to_string(),
        (DataType::F32, _) => format!("{:?}", f32::from_bits(bits as u32)),
        (DataType::F64, _) => format!("{:?}", f64::from_bits(bits)),
        (_, Class::Boolean) => (rank != 0).to_string(),
        (_, Class::Signed) => (i128::from(rank) - i128::from(sign)).to_string(),
        _ => rank.to_string(),
    }
}
