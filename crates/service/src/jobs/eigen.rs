//! `eigen`

use std::ops::Range;

use cl_actors_kernels::{Eigen, Float, Tridiagonal};

use super::{Array, Context, Estimate, Extent, Job, Outline, take};
use crate::error::{Result, ensure};
use crate::model::{DataType, Footprint, Parameters, Scalar};

/// The values that the kernels hold for each row: the matrix, its scaled copy, the results, and for
/// a part of the rows the states of searches that take several launches.
const WORKING_ARRAYS: usize = 8;

pub(super) const JOB: Job = Job {
    name: "eigen",
    inputs: &[("diagonal", 1), ("off_diagonal", 1)],
    parameters: &["tolerance", "range", "above", "up_to"],
    outputs: |types, parameters| {
        Question::<f64>::new(parameters)
            .map(|_| vec![Extent::Vector.of("eigenvalues", DataType::float_for(types))])
    },
    estimate,
    run: |context, inputs, parameters| match DataType::float_for(&[
        inputs[0].data_type,
        inputs[1].data_type,
    ]) {
        DataType::F32 => Box::pin(run::<f32>(context, take(inputs), parameters)),
        _ => Box::pin(run::<f64>(context, take(inputs), parameters)),
    },
};

struct Question<T> {
    tolerance: T,
    range: Option<(usize, Option<usize>)>,
    between: Option<(T, T)>,
}

impl<T: Scalar> Question<T> {
    fn new(parameters: &Parameters) -> Result<Self> {
        let range = parameters.text("range", "I..J, such as 0..10", |text| {
            let bound = |text: &str| (!text.is_empty()).then(|| text.parse()).transpose().ok();
            let (start, end) = text.split_once("..")?;
            Some((bound(start)?.unwrap_or(0), bound(end)?))
        })?;
        let (above, up_to) = (parameters.number("above")?, parameters.number("up_to")?);
        let between =
            above.or(up_to).map(|_| (above.unwrap_or(T::LEAST), up_to.unwrap_or(T::GREATEST)));
        ensure!(range.is_none() || between.is_none(), "give either range, or above and up_to");
        Ok(Self { tolerance: parameters.number("tolerance")?.unwrap_or_default(), range, between })
    }

    /// The places of the wanted eigenvalues among so many.
    fn places(&self, order: usize) -> Range<usize> {
        self.range.map_or(0..order, |(start, end)| start..end.unwrap_or(order.max(start)))
    }
}

fn estimate(context: Context<'_>, inputs: &[Outline], parameters: &Parameters) -> Result<Estimate> {
    let (diagonal, off_diagonal) = (&inputs[0], &inputs[1]);
    diagonal.must_be_vector("diagonal")?;
    off_diagonal.must_be_vector("off_diagonal")?;
    let order = diagonal.count();
    let count = Question::<f64>::new(parameters)?.places(order).len().min(order);
    context.check_work(
        "the order times the number of eigenvalues, which a range can lower,",
        order as u128 * count as u128,
    )?;
    let float = DataType::float_for(&[diagonal.data_type, off_diagonal.data_type]);
    let memory = diagonal.host_copy(float)
        + off_diagonal.host_copy(float)
        + Footprint::on_device(order, WORKING_ARRAYS * float.size());
    Ok(Estimate { memory, vector_len: count })
}

async fn run<T: Scalar + Float>(
    context: Context<'_>,
    [diagonal, off_diagonal]: [Array; 2],
    parameters: &Parameters,
) -> Result<Vec<Array>> {
    let question = Question::<T>::new(parameters)?;
    let (wanted, Question { tolerance, between, .. }) = (question.places(diagonal.len()), question);
    let (diagonal, off_diagonal) =
        (diagonal.into_host::<T>("diagonal").await?, off_diagonal.into_host("off_diagonal").await?);
    let matrix = Tridiagonal::new(diagonal, off_diagonal).tolerance(tolerance);
    let matrix = match between {
        Some((above, up_to)) => matrix.between(above, up_to),
        None => matrix.indices(wanted),
    };
    let actors = context.actors;
    let eigen = actors.get((0, None), || Box::pin(Eigen::<T>::new(&actors.device))).await?;
    let eigenvalues = eigen.send(matrix).await?;
    Ok(vec![Array::on_host(vec![eigenvalues.len()], eigenvalues)])
}
