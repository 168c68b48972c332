//! `reduce`: the sum, minimum or maximum of an array of any shape, or the index of an extreme.
//! Along an axis of a table, it also gives the mean or the count.

use bytemuck::pod_collect_to_vec;
use cl_actors::{Device, Reply};
use cl_actors_kernels::groups::Grouped;
use cl_actors_kernels::{Holds, Op, Reduce, Reducer};
use futures::TryFutureExt;
use futures::future::BoxFuture;

use super::accumulate::{Accumulation, with_accumulator};
use super::chunk::{ChunkParameter, chunk_len};
use super::grouped::{self, statistic, type_of};
use super::table::Table;
use crate::actor_cache::Variant;
use crate::array::{Array, Outline, Storage};
use crate::context::CallContext;
use crate::element::{ArrayElement, DataType, Values, with_element};
use crate::error::Result;
use crate::footprint::Footprint;
use crate::jobs::{Spawning, Unary, unary};
use crate::message::{ensure, invalid};
use crate::operation::{
    Estimate, Input, Operation, Output, ResultShape, Sample, small_numbers, take,
};
use crate::parameter::Parameters;

pub(super) const OPERATION: Operation = Operation {
    name: "reduce",
    inputs: &[Input::vector("values")],
    parameters: &["op", "index", "axis", "chunk", "type"],
    is_shaped_by_values: false,
    outputs,
    estimate,
    run: |context, inputs, parameters| Box::pin(run(context, take(inputs), parameters)),
    samples,
};

/// The last call of a sum in chunks brings partial results, and names the type of the chunks' values.
fn accumulation(values: DataType, parameters: &Parameters) -> Result<Accumulation> {
    if ChunkParameter::of(parameters)? != Some(ChunkParameter::Last) {
        return Accumulation::new(values, parameters);
    }
    let summed = parameters.text("type", "a type such as f32", |text| text.parse().ok())?;
    let summed =
        summed.ok_or_else(|| invalid!("the sum of partial results needs the parameter type"))?;
    Accumulation::new(summed, parameters)
}

/// With an axis, even a vector is a table, of one row.
fn table_of(shape: &[usize], parameters: &Parameters) -> Result<Option<Table>> {
    let row = Table { rows: 1, columns: shape.iter().product(), by_columns: false };
    Ok(Table::of(shape, parameters)?.or(parameters.0.contains_key("axis").then_some(row)))
}

fn outputs(types: &[DataType], parameters: &Parameters) -> Result<Vec<Output>> {
    if parameters.number::<i32>("axis")?.is_some() {
        let is_plain = !parameters.flag("index")? && ChunkParameter::of(parameters)?.is_none();
        ensure!(is_plain, "along an axis there is no index, and there are no chunks");
        return Ok(vec![
            ResultShape::Vector.of("total", type_of(statistic(parameters)?, types[0])),
        ]);
    }
    let (accumulation, index) = (accumulation(types[0], parameters)?, parameters.flag("index")?);
    let is_sum = accumulation.op == Op::Sum;
    ensure!(!(index && is_sum), "a sum has no index; set op to min or max");
    Ok(vec![match ChunkParameter::of(parameters)? {
        Some(ChunkParameter::Len) => ResultShape::One.of("len", DataType::U64),
        Some(_) if !is_sum => {
            return Err(invalid!("only a sum has partial results; reduce each chunk"));
        }
        Some(ChunkParameter::More) => ResultShape::Found.of("partials", DataType::U64),
        None if index => ResultShape::One.of("index", DataType::U64),
        Some(ChunkParameter::Last) | None => ResultShape::One.of("total", accumulation.results()),
    }])
}

fn estimate(
    context: CallContext<'_>,
    inputs: &[Outline],
    parameters: &Parameters,
) -> Result<Estimate> {
    let (values, data_type) = (&inputs[0], inputs[0].data_type);
    if let Some(table) = table_of(&values.shape, parameters)? {
        // Few columns are turned into rows, and many have a total for each of their strips.
        let each = if table.by_columns { data_type.bytes() } else { 0 };
        let memory = grouped::footprint(inputs, each) + Footprint::on_device(table.lines(), 16);
        return Ok(Estimate { memory, vector_len: table.lines() });
    }
    // A tile of at least 1,024 values leaves a partial result of at most four words.
    let words = 4 * values.count().div_ceil(1024);
    let copies = match (ChunkParameter::of(parameters)?, values.is_on_device) {
        (Some(ChunkParameter::Last), _) => {
            values.host_copy(DataType::U64) + Footprint::on_device(values.count(), 16)
        }
        (Some(_), _) => {
            values.host_copy(data_type) + Footprint::on_device(values.count(), data_type.bytes())
        }
        (None, true) => Footprint::default(),
        (None, false) => context.streamed(values.count(), data_type.bytes()),
    };
    Ok(Estimate {
        memory: copies + Footprint::on_device(words, size_of::<u64>()),
        vector_len: words,
    })
}

async fn run(
    context: CallContext<'_>,
    [values]: [Array; 1],
    parameters: &Parameters,
) -> Result<Vec<Array>> {
    if let Some(table) = table_of(&values.shape, parameters)? {
        let statistic = statistic(parameters)?;
        let (job, total) =
            (Grouped::ByLine(statistic, table.axis()), type_of(statistic, values.data_type));
        return grouped::run(context, job, vec![values], table.arguments(), &[total]).await;
    }
    let (accumulation, chunk) =
        (accumulation(values.data_type, parameters)?, ChunkParameter::of(parameters)?);
    let Accumulation { op, values: data_type } = accumulation;
    let variant = |name| Variant::new(name, data_type).with([op as u8, 0]);
    if chunk.is_none() && parameters.flag("index")? {
        let spawn =
            |device| with_element!(data_type, T => unary(Reduce::<T>::new(op).index(device)));
        let finder = context.actors.get(variant("index"), spawn).await?;
        let [index] = take(finder.run(values.storage).await?);
        return Ok(vec![Array::new(DataType::U64, vec![1], index)]);
    }
    let spawn = |device| with_accumulator!(accumulation, T, S => spawn::<T, S>(op, device));
    let reducer = context.actors.get(variant("reduce"), spawn).await?;
    let [total] = match chunk {
        None => take(reducer.run(values.storage).await?),
        Some(ChunkParameter::Len) => {
            return Ok(vec![chunk_len(context, reducer.values_in_a_tile(), data_type)]);
        }
        Some(ChunkParameter::More) => {
            let partials = reducer.partials_of(values.into_tensor().await?.values)?.await?;
            let partials: Vec<u64> = pod_collect_to_vec(&partials);
            return Ok(vec![Array::on_host(vec![partials.len()], partials)]);
        }
        Some(ChunkParameter::Last) => {
            let partials = values.into_values("values", DataType::U64).await?;
            [reducer.total_of(partials.bytes().to_vec()).await?]
        }
    };
    Ok(vec![accumulation.finish(context, vec![1], total).await?])
}

fn spawn<T: ArrayElement, S: ArrayElement + Holds<T>>(
    op: Op,
    device: &Device,
) -> Spawning<'_, dyn AnyReducer> {
    Box::pin(Reduce::<T, S>::new(op).spawn(device).map_ok(|reducer| Box::new(reducer) as _))
}

/// A [`Reducer`] of any types, with its methods for chunks.
trait AnyReducer: Unary {
    fn values_in_a_tile(&self) -> usize;
    fn partials_of(&self, values: Values) -> Result<Reply<Vec<u8>>>;
    fn total_of(&self, partials: Vec<u8>) -> BoxFuture<'_, cl_actors::Result<Storage>>;
}

impl<T: ArrayElement, S: ArrayElement> AnyReducer for Reducer<T, S> {
    fn values_in_a_tile(&self) -> usize {
        self.tile_len()
    }

    fn partials_of(&self, values: Values) -> Result<Reply<Vec<u8>>> {
        Ok(self.partials(values.into_vec()?))
    }

    fn total_of(&self, partials: Vec<u8>) -> BoxFuture<'_, cl_actors::Result<Storage>> {
        Box::pin(self.total(partials).map_ok(|total| vec![total].into()))
    }
}

fn samples(len: usize) -> Vec<Sample> {
    let sum = Sample::new([small_numbers(len)]);
    let extremes = ["min", "max"].map(|op| sum.clone().with("op", op));
    let indices = extremes.clone().map(|extreme| extreme.with("index", true));
    let columns = sum.clone().in_rows(4).with("axis", 0);
    let sum = sum.expecting("total", |inputs| vec![inputs[0].iter().sum::<u32>().into()]);
    [sum, columns].into_iter().chain(extremes).chain(indices).collect()
}
