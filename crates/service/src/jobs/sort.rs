//! `sort`

use cl_actors::{MemRef, Pipeline, SharedMemRef};
use cl_actors_kernels::{Sort, Sorter};

use super::{Array, Context, Estimate, Extent, Job, Outline, take};
use crate::error::Result;
use crate::model::{DataType, Footprint, Parameters, Scalar};
use crate::with_type;

pub(super) const JOB: Job = Job {
    name: "sort",
    inputs: &[("values", 1)],
    parameters: &["descending", "indices"],
    outputs: |types, parameters| {
        parameters.flag("descending")?;
        let indices =
            parameters.flag("indices")?.then_some(Extent::Like(0).of("indices", DataType::U64));
        Ok([Extent::Like(0).of("sorted", types[0].as_number())]
            .into_iter()
            .chain(indices)
            .collect())
    },
    estimate,
    run: |context, inputs, parameters| {
        let [values] = take(inputs);
        with_type!(values.data_type, T => Box::pin(run::<T>(context, values, parameters)))
    },
};

fn estimate(_: Context<'_>, inputs: &[Outline], parameters: &Parameters) -> Result<Estimate> {
    let (values, number) = (&inputs[0], inputs[0].data_type.as_number());
    values.must_be_vector("values")?;
    let index_size = if parameters.flag("indices")? { size_of::<u64>() } else { 0 };
    // Each pass moves the keys and their indices from one pair of arrays to another, by counts of
    // digits that take less than a byte a key.
    let passes = Footprint::on_device(values.count(), 2 * (number.size() + index_size) + 1);
    let converted =
        if values.is_on_device { Footprint::default() } else { values.host_copy(number) };
    Ok((passes + converted).into())
}

type Alone<T> = (Sorter<T>, Pipeline<SharedMemRef<T>, MemRef<T>>);
type WithIndices<T> = Pipeline<SharedMemRef<T>, (MemRef<T>, MemRef<u64>)>;

async fn run<T: Scalar>(
    context: Context<'_>,
    values: Array,
    parameters: &Parameters,
) -> Result<Vec<Array>> {
    let (descending, shape) = (parameters.flag("descending")?, values.shape.clone());
    let sort = if descending { Sort::<T>::descending() } else { Sort::ascending() };
    let (actors, variant) = (context.actors, (descending.into(), None));

    if parameters.flag("indices")? {
        let spawn = async { Ok(sort.with_indices::<u64>(&actors.device).await?.pipeline()) };
        let sorter = actors.get::<WithIndices<T>>(variant, || Box::pin(spawn)).await?;
        let (sorted, indices) = sorter.send(values.into_device(context, "values").await?).await?;
        return Ok(vec![
            Array::on_device::<T>(shape.clone(), sorted),
            Array::on_device::<u64>(shape, indices),
        ]);
    }
    let spawn = async {
        sort.spawn(&actors.device).await.map(|sorter| (sorter.clone(), sorter.pipeline()))
    };
    let (on_host, on_device) = &*actors.get::<Alone<T>>(variant, || Box::pin(spawn)).await?;
    Ok(vec![match values.memory() {
        Some(memory) => Array::on_device::<T>(shape, on_device.send(memory).await?),
        None => Array::on_host(shape, on_host.send(values.into_host("values").await?).await?),
    }])
}
