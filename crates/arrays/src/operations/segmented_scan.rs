//! `segmented_scan`: a scan that starts again at each of the given offsets.

use super::grouped::{growing_segments, segments};
use super::scanners::ScanParameters;
use crate::array::{Array, Outline};
use crate::context::CallContext;
use crate::element::DataType;
use crate::error::Result;
use crate::footprint::Footprint;
use crate::operation::{Estimate, Input, Operation, ResultShape, Sample, small_numbers, take};
use crate::parameter::Parameters;

pub(super) const OPERATION: Operation = Operation {
    name: "segmented_scan",
    inputs: &[Input::vector("values"), Input::vector("offsets").read_as(DataType::U64)],
    parameters: &["inclusive", "op", "init"],
    is_shaped_by_values: true,
    outputs: |types, parameters| {
        let results = ScanParameters::new(types[0], parameters)?.accumulation.results();
        Ok(vec![ResultShape::Like(0).of("scan", results)])
    },
    estimate,
    run: |context, inputs, parameters| Box::pin(run(context, take(inputs), parameters)),
    samples,
};

fn estimate(_: CallContext<'_>, inputs: &[Outline], parameters: &Parameters) -> Result<Estimate> {
    let (values, offsets) = (&inputs[0], &inputs[1]);
    values.must_be_vector("values")?;
    offsets.must_be_vector("offsets")?;
    let accumulation = ScanParameters::new(values.data_type, parameters)?.accumulation;
    // The results, and for each tile its first offset and its running value.
    let len = values.count() + values.count() / 128;
    let results = Footprint::on_device(len, accumulation.accumulator().bytes());
    let copies = values.device_copy(values.data_type) + offsets.device_copy(DataType::U64);
    Ok((copies + results + accumulation.finishing(values)).into())
}

async fn run(
    context: CallContext<'_>,
    [values, offsets]: [Array; 2],
    parameters: &Parameters,
) -> Result<Vec<Array>> {
    let options = ScanParameters::new(values.data_type, parameters)?;
    let scanner = options.segmented_scanner(context.actors).await?;
    let offsets = offsets.into_bytes(context, "offsets", DataType::U64).await?;
    let results = scanner.run(values.storage, offsets, options.start).await?;
    Ok(vec![options.accumulation.finish(context, values.shape, results).await?])
}

fn samples(len: usize) -> Vec<Sample> {
    let sums = Sample::new([small_numbers(len), growing_segments(len)]);
    let mut samples = Vec::from(["min", "max"].map(|op| sums.clone().with("op", op)));
    samples.push(sums.expecting("scan", |inputs| {
        let add = |sum: &mut f64, &value| Some(std::mem::replace(sum, *sum + f64::from(value)));
        segments(inputs).flat_map(|segment| segment.iter().scan(0.0, add)).collect()
    }));
    samples
}
