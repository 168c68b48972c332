//! `offsets`: the n + 1 offsets of segments, from their n lengths.

use cl_actors_kernels::groups::Grouped;

use super::grouped::AsGrouped;
use crate::element::DataType;
use crate::error::Result;
use crate::footprint::Footprint;
use crate::operation::{Estimate, Input, Operation, Output, ResultShape, Sample, small_numbers};
use crate::parameter::Parameters;

pub(super) const OPERATION: Operation = Operation {
    name: "offsets",
    inputs: &[Input::vector("lengths").read_as(DataType::U64)],
    parameters: &[],
    is_shaped_by_values: false,
    outputs,
    estimate: |_, inputs, _| {
        inputs[0].must_be_vector("lengths")?;
        let vector_len = inputs[0].count() + 1;
        let memory = inputs[0].device_copy(DataType::U64) + Footprint::on_device(vector_len, 17);
        Ok(Estimate { memory, vector_len })
    },
    run: |context, inputs, parameters| Box::pin(GROUPED.run(context, inputs, parameters, outputs)),
    samples,
};

pub(super) const GROUPED: AsGrouped = AsGrouped::without_numbers(|_, _| Ok(Grouped::Offsets));

fn outputs(_: &[DataType], _: &Parameters) -> Result<Vec<Output>> {
    Ok(vec![ResultShape::Vector.of("offsets", DataType::U64)])
}

fn samples(len: usize) -> Vec<Sample> {
    vec![Sample::new([small_numbers(len)]).optional(true).expecting("offsets", |inputs| {
        let add = |sum: &mut f64, &len| Some(std::mem::replace(sum, *sum + f64::from(len)));
        inputs[0].iter().chain(&[0]).scan(0.0, add).collect()
    })]
}
