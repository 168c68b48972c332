//! `scan`: running sums, minima or maxima of a vector, or along an axis of a table.

use super::chunk::{ChunkParameter, chunk_len};
use super::scanners::ScanParameters;
use super::table::Table;
use crate::array::{Array, Outline, Storage};
use crate::context::CallContext;
use crate::element::DataType;
use crate::error::Result;
use crate::footprint::Footprint;
use crate::message::invalid;
use crate::operation::{
    Estimate, Input, Operation, Output, ResultShape, Sample, small_numbers, take,
};
use crate::parameter::Parameters;

pub(super) const OPERATION: Operation = Operation {
    name: "scan",
    inputs: &[Input::vector("values")],
    parameters: &["inclusive", "op", "init", "axis", "chunk", "carry"],
    is_shaped_by_values: false,
    outputs,
    estimate,
    run: |context, inputs, parameters| Box::pin(run(context, take(inputs), parameters)),
    samples,
};

fn outputs(types: &[DataType], parameters: &Parameters) -> Result<Vec<Output>> {
    parameters.number::<i32>("axis")?;
    parameters.number::<u64>("carry")?;
    let results = ScanParameters::new(types[0], parameters)?.accumulation.results();
    let scan = ResultShape::Like(0).of("scan", results);
    Ok(match ChunkParameter::of(parameters)? {
        Some(ChunkParameter::Len) => vec![ResultShape::One.of("len", DataType::U64)],
        Some(ChunkParameter::More) => vec![scan, ResultShape::One.of("carry", DataType::U64)],
        Some(ChunkParameter::Last) | None => vec![scan],
    })
}

fn estimate(
    context: CallContext<'_>,
    inputs: &[Outline],
    parameters: &Parameters,
) -> Result<Estimate> {
    let (values, options) = (&inputs[0], ScanParameters::new(inputs[0].data_type, parameters)?);
    let finishing = options.accumulation.finishing(values);
    if let Some(table) = Table::of(&values.shape, parameters)? {
        return Ok((table.footprint(context, values, options) + finishing).into());
    }
    values
        .must_be_vector("values")
        .map_err(|error| invalid!("{error}; give the parameter axis"))?;
    // The results, and a running value for each tile.
    let (len, size) =
        (values.count() + values.count() / 256, options.accumulation.accumulator().bytes());
    let work = match (ChunkParameter::of(parameters)?, values.is_on_device) {
        (Some(_), _) => {
            values.host_copy(values.data_type)
                + Footprint::on_device(len, values.data_type.bytes() + size)
        }
        (None, true) => Footprint::on_device(len, size),
        (None, false) => context.streamed(len, size),
    };
    Ok((work + finishing).into())
}

async fn run(
    context: CallContext<'_>,
    [values]: [Array; 1],
    parameters: &Parameters,
) -> Result<Vec<Array>> {
    let (options, actors) = (ScanParameters::new(values.data_type, parameters)?, context.actors);
    let Array { shape, data_type, storage, .. } = values;
    let mut carry = None;
    let results = match (Table::of(&shape, parameters)?, ChunkParameter::of(parameters)?) {
        (Some(table), _) => Box::pin(table.scan(actors, storage, options)).await?,
        (None, None) => options.scanner(actors).await?.run(storage, options.start).await?,
        (None, Some(ChunkParameter::Len)) => {
            let tile_len = options.scanner(actors).await?.values_in_a_tile();
            return Ok(vec![chunk_len(context, tile_len, options.accumulation.accumulator())]);
        }
        (None, Some(chunk)) => {
            let (scanner, values) =
                (options.scanner(actors).await?, storage.download(data_type).await?);
            let (before, is_last) = (parameters.number("carry")?, chunk == ChunkParameter::Last);
            let (results, after) = scanner.chunk(values, before, is_last, options.start).await?;
            carry = (!is_last).then(|| Array::on_host(vec![1], vec![after]));
            Storage::Host(results)
        }
    };
    let results = options.accumulation.finish(context, shape, results).await?;
    Ok([results].into_iter().chain(carry).collect())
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
