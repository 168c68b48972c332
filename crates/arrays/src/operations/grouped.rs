//! What the operations on groups share. Each is one of the kernels' grouped jobs, into whose loads a
//! formula can fuse its values.

use cl_actors_kernels::groups::{Arguments, Grouped, Statistic};

use crate::array::{Array, Outline, Storage};
use crate::context::CallContext;
use crate::element::DataType;
use crate::error::Result;
use crate::footprint::Footprint;
use crate::operation::Output;
use crate::parameter::Parameters;

/// How an operation is a grouped job.
#[derive(Clone, Copy)]
pub(crate) struct AsGrouped {
    /// The job, for inputs of these types.
    pub job: fn(&[DataType], &Parameters) -> Result<Grouped>,
    /// The numbers of a call.
    pub arguments: fn(&[DataType], &Parameters) -> Result<Arguments>,
}

impl AsGrouped {
    pub const fn without_numbers(job: fn(&[DataType], &Parameters) -> Result<Grouped>) -> Self {
        Self { job, arguments: |_, _| Ok(Arguments::default()) }
    }

    /// Runs the operation. Its results get the types of its `outputs`.
    pub async fn run(
        self,
        context: CallContext<'_>,
        inputs: Vec<Array>,
        parameters: &Parameters,
        outputs: fn(&[DataType], &Parameters) -> Result<Vec<Output>>,
    ) -> Result<Vec<Array>> {
        let types = Vec::from_iter(inputs.iter().map(|input| input.data_type));
        let (job, arguments) =
            ((self.job)(&types, parameters)?, (self.arguments)(&types, parameters)?);
        let wanted =
            Vec::from_iter(outputs(&types, parameters)?.iter().map(|output| output.data_type));
        run(context, job, inputs, arguments, &wanted).await
    }
}

/// Runs a grouped job, whose results are vectors of the `wanted` types.
pub(super) async fn run(
    context: CallContext<'_>,
    job: Grouped,
    mut inputs: Vec<Array>,
    arguments: Arguments,
    wanted: &[DataType],
) -> Result<Vec<Array>> {
    let name = if job == Grouped::Offsets { "lengths" } else { "offsets" };
    if let Some(last) = inputs.pop_if(|_| job.takes_offsets() || job == Grouped::Offsets) {
        inputs.push(last.uploaded(context, name, DataType::U64).await?);
    }
    let fed = inputs.len() - usize::from(job.takes_offsets());
    let types = Vec::from_iter(inputs[..fed].iter().map(|input| input.data_type));
    let mut arrays = Vec::new();
    for input in inputs {
        arrays.push(input.storage.upload(context.device()).await?);
    }
    let mut results = Vec::new();
    let given = context.actors.grouped(&job, &types, arrays, arguments).await?;
    for ((own, &wanted), bytes) in job.results(&types)?.into_iter().zip(wanted).zip(given) {
        let result = Array::measured(own, Storage::Device(bytes)).await?;
        results.push(if own == wanted {
            result
        } else {
            result.uploaded(context, "results", wanted).await?
        });
    }
    Ok(results)
}

/// Reads the parameter `op` as one statistic, which is a sum unless it is given.
pub(super) fn statistic(parameters: &Parameters) -> Result<Statistic> {
    let statistic = parameters.text("op", "sum, count, mean, min or max", |text| text.parse().ok());
    Ok(statistic?.unwrap_or(Statistic::Sum))
}

/// The type that a caller gets. An extreme has the values' own type, as in NumPy.
pub(super) fn type_of(statistic: Statistic, values: DataType) -> DataType {
    if let Statistic::Min | Statistic::Max = statistic {
        values
    } else {
        statistic.result_for(values)
    }
}

/// The inputs on the device, and so many bytes for each of the first one's values.
pub(super) fn footprint(inputs: &[Outline], bytes_each: usize) -> Footprint {
    let copies: Footprint = inputs.iter().map(|input| input.device_copy(input.data_type)).sum();
    // The ledgers and tables that do not grow with the input.
    copies
        + Footprint::on_device(inputs[0].count(), bytes_each)
        + Footprint::on_device(1, 256 << 10)
}

/// The same for values and offsets.
pub(super) fn of_segments(inputs: &[Outline], bytes_each: usize) -> Result<Footprint> {
    inputs[0].must_be_vector("values")?;
    inputs[1].must_be_vector("offsets")?;
    Ok(footprint(&inputs[..1], bytes_each) + inputs[1].device_copy(DataType::U64))
}

/// What a sort of segments or lines takes for each value: the results, a spare copy of them, and counts.
pub(super) fn sorted_bytes(values: DataType, indices: bool) -> usize {
    2 * (values.bytes() + if indices { size_of::<u64>() } else { 0 }) + 8
}

/// Offsets for a sample of `len` values. The segments grow longer, and the first is empty.
pub(super) fn growing_segments(len: usize) -> Vec<u32> {
    let squares = (0..).map(|root| root * root).take_while(|&offset| offset < len as u32);
    [0].into_iter().chain(squares).chain([len as u32]).collect()
}

/// The segments of a sample's values.
pub(super) fn segments(inputs: &[Vec<u32>]) -> impl Iterator<Item = &[u32]> {
    inputs[1].windows(2).map(|ends| &inputs[0][ends[0] as usize..ends[1] as usize])
}
