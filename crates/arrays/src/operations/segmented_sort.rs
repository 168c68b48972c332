//! `segmented_sort`: a stable sort of each segment, with the places that its values had there if asked.

use cl_actors_kernels::groups::Grouped;

use super::grouped::{AsGrouped, growing_segments, of_segments, segments, sorted_bytes};
use super::sort::{order_of, outputs};
use crate::element::DataType;
use crate::operation::{Input, Operation, Sample, small_numbers};

pub(super) const OPERATION: Operation = Operation {
    name: "segmented_sort",
    inputs: &[Input::vector("values"), Input::vector("offsets").read_as(DataType::U64)],
    parameters: &["descending", "indices"],
    is_shaped_by_values: true,
    outputs,
    estimate: |_, inputs, parameters| {
        Ok(of_segments(inputs, sorted_bytes(inputs[0].data_type, parameters.flag("indices")?))?
            .into())
    },
    run: |context, inputs, parameters| Box::pin(GROUPED.run(context, inputs, parameters, outputs)),
    samples,
};

pub(super) const GROUPED: AsGrouped = AsGrouped::without_numbers(|_, parameters| {
    let (descending, indices) = (parameters.flag("descending")?, parameters.flag("indices")?);
    Ok(Grouped::Sort { axis: None, descending, indices })
});

fn samples(len: usize) -> Vec<Sample> {
    // The last segment is long.
    let mut offsets = growing_segments(len / 2);
    offsets.push(len as u32);
    vec![Sample::new([small_numbers(len), offsets]).optional(true).expecting("sorted", |inputs| {
        let sorted = |segment: &[u32]| {
            Vec::from_iter(order_of(segment).iter().map(|&at| f64::from(segment[at])))
        };
        segments(inputs).flat_map(sorted).collect()
    })]
}
