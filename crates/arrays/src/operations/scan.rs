//! `scan`: running sums, minima or maxima of a vector, or along an axis of a table.

use cl_actors_kernels::Holds;

use super::accumulate::scanner;
use super::accumulate::{accumulated, scanned, with_accumulator};
use super::scan_table::{scan_table, table_of};
use crate::array::{Array, Operand, Outline};
use crate::context::Context;
use crate::element::Scalar;
use crate::error::Result;
use crate::footprint::Footprint;
use crate::operation::{Estimate, Extent, Input, Operation, Sample, small_numbers, take};
use crate::parameter::Parameters;

pub(super) const OPERATION: Operation = Operation {
    name: "scan",
    inputs: &[Input::vector("values")],
    parameters: &["inclusive", "op", "init", "axis"],
    is_shaped_by_values: false,
    outputs: |types, parameters| {
        parameters.number::<i32>("axis")?;
        Ok(vec![Extent::Like(0).of("scan", scanned(types[0], parameters)?)])
    },
    estimate,
    run: |context, inputs, parameters| {
        let [values] = take(inputs);
        with_accumulator!(values.data_type, parameters, T, S => Box::pin(run::<T, S>(context, values, parameters)))
    },
    samples,
};

fn estimate(context: Context<'_>, inputs: &[Outline], parameters: &Parameters) -> Result<Estimate> {
    let (values, device) = (&inputs[0], context.device());
    let results = accumulated(values.data_type, parameters)?;
    if let Some(table) = table_of(values, parameters)? {
        return Ok(table.footprint(context, values, results, parameters)?.into());
    }
    // The results, and a running value for each tile.
    let len = values.count() + values.count() / 256;
    let work = match values.is_sent_on_device(device) {
        true => Footprint::on_device(len, results.size()),
        false => context.streamed(len, results.size()),
    };
    Ok((values.operand_copy(device, values.data_type.as_number()) + work).into())
}

async fn run<T: Scalar, S: Scalar + Holds<T>>(
    context: Context<'_>,
    values: Array,
    parameters: &Parameters,
) -> Result<Vec<Array>> {
    let outline = values.outline();
    if let Some(table) = table_of(&outline, parameters)? {
        return Ok(vec![Box::pin(scan_table::<T, S>(context, values, parameters, table)).await?]);
    }
    let scanner = scanner::<T, S>(context.actors, parameters).await?;
    Ok(vec![match values.into_operand::<T>(context, "values").await? {
        Operand::Device(memory) => {
            Array::on_device::<S>(outline.shape, scanner.send(memory).await?)
        }
        Operand::Host(vector) => Array::on_host(outline.shape, scanner.send(vector).await?),
    }])
}

fn samples(len: usize) -> Vec<Sample> {
    let vector = Sample::new([small_numbers(len)]);
    let table = vector.clone().in_rows(4).with("axis", 1);
    let mut samples = vec![table.clone()];
    for op in ["min", "max"] {
        samples.extend([vector.clone().with("op", op), table.clone().with("op", op)]);
    }
    samples.push(vector.expecting("scan", |inputs| {
        let add = |sum: &mut f64, &value| Some(std::mem::replace(sum, *sum + f64::from(value)));
        inputs[0].iter().scan(0.0, add).collect()
    }));
    samples
}
