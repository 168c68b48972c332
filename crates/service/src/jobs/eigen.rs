//! `eigen`

use cl_actors::{Limits, Pipeline};
use cl_actors_kernels::{Eigen, Float, Tridiagonal};

use super::{Array, Context, Job, take};
use crate::error::{Result, ensure};
use crate::model::{DataType, Parameters, Scalar};

/// Launches cannot be called back. With few under way, those whose callers give up are few too.
const AT_ONCE: usize = 8;

pub(super) const JOB: Job = Job {
    name: "eigen",
    inputs: &[("diagonal", 1), ("off_diagonal", 1)],
    parameters: &["tolerance", "range", "above", "up_to"],
    outputs: |types, parameters| {
        Question::<f64>::new(parameters).map(|_| vec![("eigenvalues", DataType::float_for(types))])
    },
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
}

async fn run<T: Scalar + Float>(
    context: Context<'_>,
    [diagonal, off_diagonal]: [Array; 2],
    parameters: &Parameters,
) -> Result<Vec<Array>> {
    diagonal.must_be_vector("diagonal")?;
    off_diagonal.must_be_vector("off_diagonal")?;
    let (Question { tolerance, range, between }, order) =
        (Question::<T>::new(parameters)?, diagonal.len());
    let wanted = range.map_or(0..order, |(start, end)| start..end.unwrap_or(order.max(start)));
    let count = wanted.len().min(order);
    context.check_work(
        "the order times the number of eigenvalues, which a range can lower,",
        order as u128 * count as u128,
    )?;
    context.ticket.reserve_each(count, size_of::<T>())?;

    let (diagonal, off_diagonal) = (
        diagonal.into_host::<T>(context, "diagonal").await?,
        off_diagonal.into_host(context, "off_diagonal").await?,
    );
    let matrix = Tridiagonal::new(diagonal, off_diagonal).tolerance(tolerance);
    let matrix = match between {
        Some((above, up_to)) => matrix.between(above, up_to),
        None => matrix.indices(wanted),
    };
    let actors = context.actors;
    let limits = Limits { requests: AT_ONCE, ..Limits::default() };
    let spawn = async { Ok(Eigen::<T>::new(&actors.device).await?.pipeline().with_limits(limits)) };
    let eigen =
        actors.get::<Pipeline<Tridiagonal<Vec<T>>, Vec<T>>>((0, None), || Box::pin(spawn)).await?;
    let eigenvalues = eigen.send(matrix).await?;
    Ok(vec![Array::on_host(vec![eigenvalues.len()], eigenvalues)])
}
