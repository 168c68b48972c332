//! What scans and reductions share: the operator, and the types of their results.

use cl_actors_kernels::Op;

use crate::array::{Array, Outline, Storage};
use crate::context::CallContext;
use crate::element::DataType;
use crate::error::Result;
use crate::footprint::Footprint;
use crate::parameter::Parameters;

/// A sum, a minimum or a maximum over values of some type.
#[derive(Clone, Copy)]
pub(super) struct Accumulation {
    pub op: Op,
    pub values: DataType,
}

impl Accumulation {
    /// Reads the parameter `op`, which is a sum unless it is given.
    pub fn new(values: DataType, parameters: &Parameters) -> Result<Self> {
        let op = parameters.text("op", "sum, min or max", |text| match text {
            "sum" => Some(Op::Sum),
            "min" => Some(Op::Min),
            "max" => Some(Op::Max),
            _ => None,
        });
        Ok(Self { op: op?.unwrap_or(Op::Sum), values })
    }

    /// The type that a caller gets. An extreme has the values' own type, as in NumPy.
    pub fn results(self) -> DataType {
        if self.op == Op::Sum { self.values.of_sums() } else { self.values }
    }

    /// The type that the kernels give.
    pub fn accumulator(self) -> DataType {
        self.results().wide()
    }

    /// Gives the kernels' results the type that a caller gets. They stay on the side where they are.
    pub async fn finish(
        self,
        context: CallContext<'_>,
        shape: Vec<usize>,
        results: Storage,
    ) -> Result<Array> {
        let results = Array::new(self.accumulator(), shape, results);
        if results.data_type == self.results() {
            return Ok(results);
        }
        let shape = results.shape.clone();
        let narrowed = results.into_operand(context, "results", self.results()).await?;
        Ok(Array::new(self.results(), shape, narrowed))
    }

    /// The memory that [`finish`](Self::finish) takes for a scan of these values.
    pub fn finishing(self, values: &Outline) -> Footprint {
        match (self.results().is_narrow(), values.is_on_device) {
            (false, _) => Footprint::default(),
            (true, true) => Footprint::on_device(values.count(), self.results().bytes()),
            (true, false) => Footprint::on_host(values.count(), self.accumulator().bytes()),
        }
    }
}

/// Ties a wide type to the type of its sums, as [`DataType::of_sums`] does at run time.
pub(super) trait Summed {
    type Sum;
}

macro_rules! sums {
    ($($wide:ty => $sum:ty),*) => {$(impl Summed for $wide { type Sum = $sum; })*};
}

sums!(u32 => u64, i32 => i64, u64 => u64, i64 => i64, f32 => f32, f64 => f64);

/// Evaluates `$body` with `$T` for the type of an [`Accumulation`]'s values, and `$S` for its accumulator.
macro_rules! with_accumulator {
    ($accumulation:expr, $T:ident, $S:ident => $body:expr) => {
        $crate::element::with_element!($accumulation.values, $T => {
            type Wide = <$T as cl_actors_kernels::Value>::Wide;
            if $accumulation.op == cl_actors_kernels::Op::Sum {
                type $S = <Wide as $crate::operations::accumulate::Summed>::Sum;
                $body
            } else {
                type $S = Wide;
                $body
            }
        })
    };
}
pub(super) use with_accumulator;
