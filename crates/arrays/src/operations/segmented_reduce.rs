//! `segmented_reduce`: a statistic of each segment.

use cl_actors_kernels::groups::Grouped;

use super::grouped::{AsGrouped, growing_segments, of_segments, segments, statistic, type_of};
use crate::element::DataType;
use crate::error::Result;
use crate::footprint::Footprint;
use crate::operation::{Estimate, Input, Operation, Output, ResultShape, Sample, small_numbers};
use crate::parameter::Parameters;

pub(super) const OPERATION: Operation = Operation {
    name: "segmented_reduce",
    inputs: &[Input::vector("values"), Input::vector("offsets").read_as(DataType::U64)],
    parameters: &["op"],
    is_shaped_by_values: true,
    outputs,
    estimate: |_, inputs, _| {
        let vector_len = inputs[1].count().saturating_sub(1);
        Ok(Estimate {
            memory: of_segments(inputs, 0)? + Footprint::on_device(vector_len, 8),
            vector_len,
        })
    },
    run: |context, inputs, parameters| Box::pin(GROUPED.run(context, inputs, parameters, outputs)),
    samples,
};

pub(super) const GROUPED: AsGrouped =
    AsGrouped::without_numbers(|_, parameters| statistic(parameters).map(Grouped::BySegment));

fn outputs(types: &[DataType], parameters: &Parameters) -> Result<Vec<Output>> {
    Ok(vec![ResultShape::Vector.of("totals", type_of(statistic(parameters)?, types[0]))])
}

fn samples(len: usize) -> Vec<Sample> {
    let sums = Sample::new([small_numbers(len), growing_segments(len)]).optional(true);
    vec![sums.expecting("totals", |inputs| {
        segments(inputs).map(|segment| segment.iter().sum::<u32>().into()).collect()
    })]
}
