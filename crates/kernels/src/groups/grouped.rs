//! Each grouped job, for element types that are known at run time.

use cl_actors::{AnyArray, Device, Error, Pipeline, Result};

use super::call::{Arguments, Axis, GroupedCall, Statistic, measured};
use super::{axis, by_key, histogram, quantiles, segments, top};
use crate::element::DataType;
use crate::fitting::tuned;
use crate::fused::{Feed, JobCall};
use crate::route::{Bytes, Needs, at_once};
use crate::scan::AnyScan;
use crate::tuning::Tuning;

/// A grouped job without its element types. The typed descriptions, such as [`ByKey`](super::ByKey), say
/// what each does.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Grouped {
    /// From keys and values, or for counts alone from keys, to the keys and each statistic.
    ByKey(Vec<Statistic>),
    /// From keys and values to the scan within each key.
    ScanByKey(AnyScan),
    /// From values and offsets to a statistic of each segment.
    BySegment(Statistic),
    /// From values, and offsets unless there is an axis, to the sorted segments or lines.
    Sort {
        /// The lines of a matrix, or `None` for segments.
        axis: Option<Axis>,
        /// Whether the greatest comes first.
        descending: bool,
        /// Whether each value's old place in its segment or line follows, as `u64`.
        indices: bool,
    },
    /// From lengths to offsets, both `u64`.
    Offsets,
    /// From a matrix to a statistic of each line.
    ByLine(Statistic, Axis),
    /// From a matrix to the scan of each line.
    ScanLines(AnyScan, Axis),
    /// From a matrix to its transpose.
    Transpose,
    /// From values to the first k in order, and their places as `u64`.
    Top {
        /// Whether those are the largest, and not the smallest.
        largest: bool,
    },
    /// From values to their quantiles.
    Quantiles,
    /// From values to the count of each bin, as `u64`.
    Histogram,
}

impl Grouped {
    /// Whether a call brings offsets, after the arrays of its feed.
    pub fn takes_offsets(&self) -> bool {
        matches!(self, Self::BySegment(_) | Self::Sort { axis: None, .. })
    }

    /// The type of each result, for a feed of these types. It is an error if the job cannot take those.
    pub fn results(&self, fed: &[DataType]) -> Result<Vec<DataType>> {
        let holds = |scan: &AnyScan, values: DataType| {
            let wider = if values.is_float() { DataType::F64 } else { values.of_sums() };
            let is_small = values.is_narrow() && !values.is_float() && scan.result == DataType::I64;
            is_small || [values.wide(), wider].contains(&scan.result)
        };
        Ok(match (self, fed) {
            (Self::ByKey(statistics), &[keys, values] | &[keys @ values]) => [keys]
                .into_iter()
                .chain(statistics.iter().map(|one| one.result_for(values)))
                .collect(),
            (Self::ScanByKey(scan), &[_, values]) | (Self::ScanLines(scan, _), &[values])
                if holds(scan, values) =>
            {
                vec![scan.result]
            }
            (Self::BySegment(one) | Self::ByLine(one, _), &[values]) => {
                vec![one.result_for(values)]
            }
            (Self::Sort { indices: false, .. } | Self::Transpose, &[values]) => vec![values],
            (Self::Sort { .. } | Self::Top { .. }, &[values]) => vec![values, DataType::U64],
            (Self::Quantiles, &[values]) => vec![Statistic::Mean.result_for(values)],
            (Self::Offsets, [DataType::U64]) | (Self::Histogram, [_]) => vec![DataType::U64],
            _ => return Err(Error::invalid(format!("{self:?} cannot take arrays of {fed:?}"))),
        })
    }

    /// Builds the kernels for the values of this feed, and starts the actors. Calls and results are on the
    /// device.
    pub async fn spawn(&self, feed: &Feed) -> Result<Pipeline<GroupedCall, Vec<Bytes>>> {
        self.results(&feed.types())?;
        let actors = match *self {
            Self::ByKey(ref statistics) => by_key::statistics(feed, statistics).await,
            Self::ScanByKey(scan) => by_key::sorted::scan(feed, scan).await,
            Self::BySegment(statistic) => {
                segments::reduce::actors(feed, statistic, "segment", true).await
            }
            Self::Sort { axis: None, descending, indices } => {
                segments::sort(feed, descending, indices).await
            }
            Self::Sort { axis: Some(axis), descending, indices } => {
                axis::sort(feed, [descending, indices], axis).await
            }
            Self::Offsets => segments::offsets_of_lengths(feed).await,
            Self::ByLine(statistic, axis) => axis::reduce(feed, statistic, axis).await,
            Self::ScanLines(scan, axis) => axis::scan(feed, scan, axis).await,
            Self::Transpose => axis::transpose(feed).await,
            Self::Top { largest } => top::actors(feed, largest).await,
            Self::Quantiles => quantiles::actors(feed).await,
            Self::Histogram => histogram::actors(feed).await,
        }?;
        if *self == Self::Offsets {
            return Ok(actors);
        }
        Ok(actors * measured(&feed.device))
    }

    /// The same for arrays of these types as they are, each on the host or on the device. Offsets come last
    /// in a call, and have no entry in `types`.
    pub async fn spawn_for(
        &self,
        device: &Device,
        types: &[DataType],
        tuning: Option<Tuning>,
    ) -> Result<Pipeline<JobCall<Arguments>, Vec<AnyArray>>> {
        let spawn = |tuning| async move {
            Box::pin(self.spawn(&Feed::plain(device, types, Some(tuning))?)).await
        };
        let actors = tuned(device, tuning, spawn).await?;
        let (types, takes_offsets) = (types.to_vec(), self.takes_offsets());
        let call = Pipeline::inline("groups", move |(mut arrays, arguments): (Vec<Bytes>, _)| {
            let offsets = arrays.pop_if(|_| takes_offsets);
            if let ([keys, values], [key, value]) = (&arrays[..], &types[..]) {
                let (keys, values) = (keys.len() / key.bytes(), values.len() / value.bytes());
                if keys != values {
                    return Err(Error::invalid(format!(
                        "there are {keys} keys, but {values} values"
                    )));
                }
            }
            Ok(GroupedCall { fed: arrays.into(), offsets, arguments })
        });
        let needs = if *self == Self::Offsets { Needs::NOTHING } else { Needs::LENGTH };
        Ok(at_once(device, &[needs; 2], &(actors * call)))
    }
}
