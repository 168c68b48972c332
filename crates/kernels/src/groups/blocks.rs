//! The OpenCL C that several of the grouped jobs share.

use cl_actors::{Device, Result};

use super::call::Statistic;
use crate::blocks::{Source, with_file};
use crate::element::{DataType, require};
use crate::reduce::{self, Wanted};

pub(super) fn real_bits(number: f64, device: &Device) -> u64 {
    if device.info().has_f64 { number.to_bits() } else { (number as f32).to_bits().into() }
}

impl Source {
    /// `counters.cl`, after a feed.
    pub(super) fn counters(self) -> Self {
        with_file!(self, "counters.cl")
    }

    /// `draws.cl`.
    pub(super) fn draws(self) -> Self {
        with_file!(self, "draws.cl")
    }

    /// `REAL`, the device's widest float, and `as_real` for the [`real_bits`] of one.
    pub(super) fn reals(self) -> Self {
        match self.device().info().has_f64 {
            true => self.define("REAL", "double").define("as_real(bits)", "as_double(bits)"),
            false => self.define("REAL", "float").define("as_real(bits)", "as_float((uint)(bits))"),
        }
    }

    /// `INPUT` and `OUTPUT`.
    pub(super) fn ends(self, input: DataType, output: DataType) -> Result<Self> {
        require(output.in_kernels(), self.device())?;
        let source = self.define("INPUT", input.in_kernels()).define("OUTPUT", output.in_kernels());
        Ok(source.flag("IS_HALF_INPUT", input == DataType::F16))
    }

    /// `fold.cl`, after the groups and `hand_over.cl`.
    pub(super) fn fold(self, statistic: Statistic, values: DataType) -> Result<Self> {
        let folded = match statistic {
            Statistic::Mean if values.is_float() && self.device().info().has_f64 => DataType::F64,
            Statistic::Min | Statistic::Max => values.wide(),
            _ => values.of_sums(),
        };
        let source = self.instance("_fold", |source| {
            let source = source.define("WIDTH", 1);
            reduce::fold(source, statistic.op(), [values.wide(), folded], Wanted::Any)
        })?;
        let source = (source.ends(values, statistic.result_for(values))?)
            .flag("IS_COUNT", statistic == Statistic::Count)
            .flag("IS_MEAN", statistic == Statistic::Mean);
        Ok(with_file!(source, "fold.cl"))
    }
}
