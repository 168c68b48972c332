//! The option `--op` of `scan`.

use cl_actors_service::DataType;
use clap::ValueEnum;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Operator {
    Sum,
    Min,
    Max,
}

impl Operator {
    pub fn name(self) -> &'static str {
        ["sum", "min", "max"][self as usize]
    }

    /// The type of the operator's results for values of this type.
    pub fn results_for(self, values: DataType) -> DataType {
        if self == Self::Sum { values.of_sums() } else { values }
    }
}
