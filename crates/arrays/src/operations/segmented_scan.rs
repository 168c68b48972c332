//! `segmented_scan`: a scan that starts again at each of the given offsets.

use cl_actors_kernels::Holds;

use super::accumulate::segmented_scanner;
use super::accumulate::{accumulated, scanned, with_accumulator};
use crate::array::{Array, Outline};
use crate::context::Context;
use crate::element::{DataType, Scalar};
use crate::error::Result;
use crate::footprint::Footprint;
use crate::operation::{Estimate, Extent, Input, Operation, Sample, small_numbers, take};
use crate::parameter::Parameters;

pub(super) const OPERATION: Operation = Operation {
    name: "segmented_scan",
    inputs: &[Input::vector("values"), Input::vector("offsets").read_as(DataType::U64)],
    parameters: &["inclusive", "op", "init"],
    is_shaped_by_values: true,
    outputs: |types, parameters| {
        Ok(vec![Extent::Like(0).of("scan", scanned(types[0], parameters)?)])
    },
    estimate,
    run: |context, inputs, parameters| {
        let [values, offsets] = take(inputs);
        with_accumulator!(values.data_type, parameters, T, S => Box::pin(run::<T, S>(context, values, offsets, parameters)))
    },
    samples,
};

fn estimate(_: Context<'_>, inputs: &[Outline], parameters: &Parameters) -> Result<Estimate> {
    let (values, offsets) = (&inputs[0], &inputs[1]);
    values.must_be_vector("values")?;
    offsets.must_be_vector("offsets")?;
    // The results, and for each tile its first offset and its running value.
    let len = values.count() + values.count() / 128;
    let results = Footprint::on_device(len, accumulated(values.data_type, parameters)?.size());
    let copies =
        values.device_copy(values.data_type.as_number()) + offsets.device_copy(DataType::U64);
    Ok((copies + results).into())
}

async fn run<T: Scalar, S: Scalar + Holds<T>>(
    context: Context<'_>,
    values: Array,
    offsets: Array,
    parameters: &Parameters,
) -> Result<Vec<Array>> {
    let (_, scan) = &*segmented_scanner::<T, S>(context.actors, parameters).await?;
    let (shape, offsets) = (values.shape.clone(), offsets.into_device(context, "offsets").await?);
    let results = scan.send((values.into_device(context, "values").await?, offsets)).await?;
    Ok(vec![Array::on_device::<S>(shape, results)])
}

fn samples(len: usize) -> Vec<Sample> {
    // The segments grow longer, and the first is empty.
    let squares = (0..).map(|root| root * root).take_while(|&offset| offset < len as u32);
    let offsets = [0].into_iter().chain(squares).chain([len as u32]).collect();
    let sums = Sample::new([small_numbers(len), offsets]);
    let mut samples = Vec::from(["min", "max"].map(|op| sums.clone().with("op", op)));
    samples.push(sums.expecting("scan", |inputs| {
        let add = |sum: &mut f64, &value| Some(std::mem::replace(sum, *sum + f64::from(value)));
        let segment = |ends: &[u32]| &inputs[0][ends[0] as usize..ends[1] as usize];
        inputs[1].windows(2).flat_map(|ends| segment(ends).iter().scan(0.0, add)).collect()
    }));
    samples
}
