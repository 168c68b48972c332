//! A scan as a part of another job.

use cl_actors::{Device, Pipeline, Result};

use super::program::{ScanOptions, ScanSource, Start};
use crate::blocks::Op;
use crate::element::DataType;
use crate::route::Bytes;
use crate::tuning::Tuning;

/// A [`Scan`](crate::Scan) whose types are known at run time. Its start comes with each call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct AnyScan {
    /// The operator.
    pub op: Op,
    /// The type of the results, which must [hold](crate::Holds) the values.
    pub result: DataType,
    /// Whether each result includes its own value.
    pub inclusive: bool,
    /// Whether a sum may wrap, or reach infinity, without an error.
    pub wrapping: bool,
}

impl AnyScan {
    pub(crate) fn options(self) -> ScanOptions {
        ScanOptions { inclusive: self.inclusive, checked: (!self.wrapping).then_some(self.result) }
    }

    /// Its actors, for values of the results' own type.
    pub(crate) async fn starting_at_zero(
        self,
        device: &Device,
        tuning: Tuning,
    ) -> Result<Pipeline<Bytes, Bytes>> {
        let source = ScanSource::of_numbers(device, self.op, [self.result; 2], tuning)?;
        let scan = source.build(self.options()).await?.fastest().await?;
        Ok(scan * Pipeline::rearrange(|values| (values, Start::default())))
    }
}
